"""What a stranger's result or issue would run."""

import shlex
from collections.abc import Mapping, Sequence

from bisect_perf.result import REDACTED, Result, Revision
from bisect_perf.settings import Settings


def disclosure(result: Result, pair: Sequence[Revision], settings: Settings) -> str:
    """In full: nothing that would run is shortened, and control characters show as escapes."""
    build = settings.build
    sections: dict[str, list[str]] = {
        f"File {name}": text.split("\n") for name, text in result.workload.files.items()
    }
    sections["Command"] = [
        shlex.join([*(["python", result.workload.script] if settings.script else []), *settings.arguments])
    ]
    if suite := settings.asv:
        sections["Command"] = [
            f"the asv benchmarks in {suite.folder} that match {' or '.join(suite.patterns)}"
        ]
    sections["Variables"] = [f"{name}={value}" for name, value in settings.variables.items()]
    sections["Metric pattern"] = [settings.metric_pattern]
    if any(revision.source or revision.undo for revision in pair):
        sections["Repository"] = [settings.repository or "the https address in the package's metadata"]
    for number, revision in enumerate(pair, 1):
        source = revision.source
        origin = f"built from commit {source.commit}" if source else revision.version
        sections[f"Environment {number}: {revision.label}, Python {revision.python}"] = [
            f"{revision.package} {origin}".strip(),
            f"with its shipped files changed as from {undo.newer} to {undo.older}"
            if (undo := revision.undo)
            else "",
            f"in the folder {source.subdirectory}" if source and source.subdirectory else "",
            "with {} at {}".format(*source.submodule_at) if source and source.submodule_at else "",
            *(source.patch.split("\n") if source else ()),
            ", ".join(f"{name} {pin}" for name, pin in revision.pins.items()),
            *(f"{name}={value}" for name, value in revision.variables.items()),
        ]
    sections["Build settings"] = [
        *(f"{name}={value}" for name, value in build.variables.items()),
        *build.config_settings,
        build.command and f"command: {build.command}",
        build.wheel_url and f"wheels from: {build.wheel_url}",
        *(line for patch in build.patches for line in patch.split("\n")),
    ]
    return _shown(sections)


def issue_disclosure(files: Mapping[str, str], requirements: Sequence[str], versions: Sequence[str]) -> str:
    return _shown(
        {
            **{f"File {name}": text.split("\n") for name, text in files.items()},
            "It installs": list(requirements),
            "Versions in its text": [", ".join(versions)],
        }
    )


def _shown(sections: dict[str, list[str]]) -> str:
    lines = [
        "This would run with your permissions, on packages from your index and any that the script names."
    ]
    if any(REDACTED in line for content in sections.values() for line in content):
        lines.append(f"{REDACTED} stands where a secret was taken out, so it may not run as it is.")
    for title, content in sections.items():
        if any(content):
            lines += ["", title, *(f"  | {line}" for line in content if line or title.startswith("File "))]
    return "\n".join(
        "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in line) for line in lines
    )
