"""Laying out an issue that holds several files, so that it runs as any folder of the user's would."""

from dataclasses import replace

from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache, digest
from bisect_perf.workload.pasted.files import RUNNER, IssueFiles


def with_its_files(given: Settings, project: IssueFiles, cache: Cache) -> Settings:
    """At a path that stays the same, since a resumed run goes by it."""
    entry = cache.entry("checkouts", f"issue-{digest(project.files)}")
    with cache.writing(entry):
        for name, text in project.files.items():
            if not (path := entry / name).is_file() or path.read_bytes() != text.encode():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
    requirements = (*map(str, project.requirements), *given.requirements)
    if project.main == RUNNER:
        return replace(
            given, directory=entry, script=None, arguments=("bash", RUNNER), requirements=requirements
        )
    return replace(given, directory=entry, script=entry / project.main, requirements=requirements)
