"""The folders that have a meaning for one investigation, on this machine."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bisect_perf.sandbox import known
from bisect_perf.sandbox.paths import is_within, ways_to
from bisect_perf.settings import Settings

_REPORTS = re.compile(r"perf-bisect-\d{8}-\d{6}(-\d+)?")


@dataclass(frozen=True)
class Landmarks:
    folders: tuple[str, ...]  # in which the workload runs and lies, the working directory first
    home: str
    temporary: frozenset[str]
    cache_homes: frozenset[str]
    downloads: frozenset[str]
    credentials: frozenset[str]
    allowed: frozenset[str]  # by --allow-write
    tools: str  # the tool's cache
    reports: frozenset[str]

    @cached_property
    def shelves(self) -> frozenset[str]:
        """Folders that many programs share, and that no workload has to itself."""
        in_home = (f"{self.home}/{name}" for name in known.HOME_SHELVES)
        return frozenset([*ways_to([self.home, *self.temporary]), *in_home, *self.cache_homes])

    @cached_property
    def project(self) -> frozenset[str]:
        return frozenset(self.folders) - self.shelves

    @cached_property
    def ways(self) -> frozenset[str]:
        """What must be there for the workload to start, and to find its downloads."""
        return frozenset(ways_to([*self.folders, *self.shelves, *self.downloads, *self.allowed]))

    def is_omitted(self, path: str) -> bool:
        """What the tool writes is no part of a run's world, nor is bytecode from another Python."""
        name = os.path.basename(path)
        is_unwanted = path == self.tools or path in self.reports or name == "__pycache__"
        return bool(is_unwanted or _REPORTS.fullmatch(name)) and path not in self.ways

    def is_download(self, path: str) -> bool:
        return is_within(path, self.downloads) or any(map(known.HUB_FOLDER.fullmatch, path.split("/")))

    def is_common(self, path: str) -> bool:
        """It serves all revisions as it is, and may change meanwhile."""
        return self.is_download(path) or is_within(path, self.credentials | self.allowed)

    def is_temporary(self, path: str) -> bool:
        """A project or a home folder is not, even under /tmp."""
        lasting = {*self.project, self.home, self.tools} - self.temporary - {"/"}
        return is_within(path, self.temporary) and not is_within(path, lasting) and path not in self.ways


def find_landmarks(settings: Settings, tools: Path, reports: Iterable[Path]) -> Landmarks:
    variables = {**os.environ, **settings.variables}
    places = [settings.directory, *([settings.script.resolve().parent] if settings.script else [])]
    folders = tuple(dict.fromkeys(map(os.path.realpath, places)))
    home = os.path.realpath(variables.get("HOME") or os.path.expanduser("~"))
    cache_home = variables.get("XDG_CACHE_HOME") or f"{home}/.cache"
    bases = {"HOME": home, "XDG_CACHE_HOME": cache_home}
    bases |= {name: variables.get(name) or f"{cache_home}/{at}" for name, at in known.HUB_HOMES.items()}

    def listed(table: Mapping[str, Iterable[str]]) -> list[str]:
        return [f"{bases[name]}/{at}" for name in table for at in table[name]]

    def apart(paths: Iterable[str]) -> frozenset[str]:
        return _real(paths) - ways_to([home, *folders])

    runtime = variables.get("XDG_RUNTIME_DIR", "")
    return Landmarks(
        folders=folders,
        home=home,
        temporary=_real(filter(os.path.isdir, [*known.TEMPORARY, tempfile.gettempdir(), runtime])),
        cache_homes=_real([cache_home, *(f"{home}/{name}" for name in known.CACHE_HOMES)]),
        downloads=apart(
            [*listed(known.DOWNLOADS), *filter(None, map(variables.get, known.DOWNLOAD_VARIABLES))]
        ),
        credentials=apart(listed(known.CREDENTIALS)),
        allowed=_real(settings.allow_write),
        tools=str(tools),
        reports=_real(reports),
    )


def _real(paths: Iterable[str | Path]) -> frozenset[str]:
    return frozenset(map(os.path.realpath, paths))
