"""`perf-bisect verify`: show what a stranger's file would run, ask, run it, and answer."""

import os
import shlex
import sys
import tempfile
from contextlib import ExitStack, chdir
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from bisect_perf.cli.display import progress_display
from bisect_perf.cli.main import INTERRUPTED_STATUS
from bisect_perf.demo.staging import DEMO_ADDRESS, demo_settings
from bisect_perf.errors import UserError
from bisect_perf.investigation.session import open_session
from bisect_perf.investigation.verification import Check, Claim, claim_of, settings_for, verify
from bisect_perf.lab.lab import INTERRUPTED
from bisect_perf.report.files import load_result
from bisect_perf.report.privacy import REDACTED
from bisect_perf.report.result import Result
from bisect_perf.report.text import one_line
from bisect_perf.settings import Settings


def run_verification(path: Path, given: Settings, *, agreed: bool) -> int:
    result = load_result(path)
    claim = claim_of(result)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perf-bisect-verify-")))
        settings = settings_for(result, claim, given, folder)
        print(_disclosure(result, claim, settings), file=sys.stderr)
        if not agreed:
            _ask()
        if settings.repository == DEMO_ADDRESS:
            settings = replace(settings, repository=stack.enter_context(demo_settings()).repository)
        if (
            not settings.script and result.workload.files
        ):  # a command finds its files in the working directory
            if os.path.isdir(settings.repository):
                settings = replace(settings, repository=os.path.abspath(settings.repository))
            stack.enter_context(chdir(folder))
        with progress_display() as display, open_session(settings, display, []) as session:
            check = verify(session, claim)
    if session.lab.stopped == INTERRUPTED:
        return INTERRUPTED_STATUS
    return _answer(result, claim, check)


def _disclosure(result: Result, claim: Claim, settings: Settings) -> str:
    """In full: nothing that would run is shortened, and control characters show as escapes."""
    build = settings.build
    sections: dict[str, list[str]] = {
        f"File {name}": text.split("\n") for name, text in result.workload.files.items()
    }
    sections["Command"] = [
        shlex.join([*(["python", result.workload.script] if settings.script else []), *settings.arguments])
    ]
    sections["Variables"] = [f"{name}={value}" for name, value in settings.variables.items()]
    sections["Metric pattern"] = [settings.metric_pattern]
    if claim.fast.source or claim.slow.source:
        sections["Repository"] = [settings.repository or "the https address in the package's metadata"]
    for number, revision in enumerate((claim.fast, claim.slow), 1):
        source = revision.source
        origin = f"built from commit {source.commit}" if source else revision.version
        sections[f"Environment {number}: {revision.label}, Python {revision.python}"] = [
            f"{revision.package} {origin}".strip(),
            f"in the folder {source.subdirectory}" if source and source.subdirectory else "",
            "with {} at {}".format(*source.submodule_at) if source and source.submodule_at else "",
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


def _ask() -> None:
    print("\nRun it? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin and sys.stdin.isatty() else ""
    if answer.strip().lower() not in ("y", "yes"):
        print(file=sys.stderr)
        raise UserError("Nothing was run.", "Answer y at a terminal, or pass --yes if you trust the file.")


def _answer(result: Result, claim: Claim, check: Check) -> int:
    console, judgement = Console(highlight=False), check.judgement
    verdict = judgement.verdict if judgement else "unclear"
    headline, status = {"slower": ("Reproduced", 0), "unclear": ("Inconclusive", 4)}.get(
        verdict, ("Not reproduced", 3)
    )
    pair = f"{claim.slow.label} against {claim.fast.label}, on {claim.metric}"
    console.print(Text(f"{headline}: {one_line(pair, 300)}", "bold"), soft_wrap=True)
    measured = "not measured"
    if judgement:
        estimate, (low, high) = judgement.estimate, judgement.estimate.interval
        measured = f"{'at least ' * estimate.at_least}×{estimate.ratio:.3g}"
        measured += f" ({low:.3g} to {high:.3g}), p = {estimate.p:.2g}"
    table = Table("", "Reported", "Here", box=None, pad_edge=False)
    table.add_row("Cost", f"×{claim.ratio:.3g}", measured)
    theirs, ours = result.machine.facts, check.machine.facts
    for label in {**theirs, **ours}:
        table.add_row(
            *(Text(one_line(cell, 200)) for cell in (label, theirs.get(label, ""), ours.get(label, "")))
        )
    console.print(table)
    return status
