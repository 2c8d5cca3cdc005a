"""Which Python to try: one for which nothing has to be compiled, wherever there is one."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bisect_perf.environments.resolver import wheels_suffice
from bisect_perf.environments.sources import Sources
from bisect_perf.errors import UserError
from bisect_perf.history.releases import MINORS, Release, between, last_patch_of
from bisect_perf.investigation.ends.revisions import Named
from bisect_perf.investigation.ends.running import other_requirements
from bisect_perf.system.pythons import (
    OLDEST_MINOR,
    Abi,
    Python,
    allows_minor,
    find_python,
    python_candidates,
    running_python,
)
from bisect_perf.workload.protocol import Needs

Dates = Sequence[datetime | None]  # of each end's dependencies; None for today's


class _Lacking(NamedTuple):
    """How many releases lack what, for one Python. The lowest is the best."""

    wheels: int  # of the ends
    compiled_wheels: int  # of the ends; users ran those wherever there were any, and not the pure fallback
    inner_wheels: int

    @classmethod
    def among(cls, ends: list[Release], inner: list[Release], python: Abi) -> "_Lacking":
        return cls(
            sum(not each.has_wheel(python) for each in ends),
            sum(not each.has_compiled_wheel(python) for each in ends),
            sum(not each.has_wheel(python) for each in inner),
        )


class Pythons:
    """`also` is a further specifier."""

    def __init__(self, ends: Sequence[Named], needs: Needs, sources: Sources, also: str = "") -> None:
        self._ends, self._needs, self._sources = ends, needs, sources
        self._given = find_python(sources.uv, sources.settings.python) if sources.settings.python else None
        self._allowed = needs.block.requires_python & needs.syntax
        for declared in [also, *(_declared_python(end, sources) for end in ends if end.commit)]:
            with suppress(InvalidSpecifier):
                self._allowed &= SpecifierSet(declared)
        releases = [end.release for end in ends if end.release]
        possible = [minor for minor in MINORS if allows_minor(self._allowed, minor)]
        self._minors = [
            m for m in possible if all(each.suits(last_patch_of(m)) for each in releases)
        ] or possible
        inner = self._inner(releases)
        self._lacking = {m: _Lacking.among(releases, inner, last_patch_of(m)) for m in self._minors}

    def best(self) -> Python:
        if python := self._given or self.with_wheels() or next(self._available(self._minors), None):
            return python
        wanted = ", ".join(f"3.{minor}" for minor in reversed(self._minors))
        stated = self._needs.block.requires_python
        raise UserError(
            f"No Python is available that the workload and both ends support: {wanted or self._allowed}."
            + f" The script requires Python {stated}." * bool(stated)
            + f" Workloads run on 3.{OLDEST_MINOR} or newer." * (not wanted),
            "Install one, or pass --python with an interpreter's path.",
        )

    def with_wheels(self, dates: Dates = ()) -> Python | None:
        """For the ends and all that they need."""
        if self._given:
            return self._given if not any(dates) or self._has_wheels(self._given, dates) else None
        minors = [minor for minor in self._minors if not self._lacking[minor].wheels]
        return next(self._available(minors, dates), None)

    def of_the_time(self, day: datetime | None, before: Python) -> Python | None:
        """An older one: the newest that there was on that day, or as near as can be had."""
        then = day.year - 2012 + (day.month > 10) if day else OLDEST_MINOR  # 3.8 came in October 2019
        older = [m for m in self._minors if m < before.version.minor and not self._given]
        for minor in sorted(older, key=lambda m: (self._lacking[m][:2], m > then, abs(m - then))):
            if python := next(python_candidates(self._sources.uv, self._allowed, [minor]), None):
                return python
        return None

    def _available(self, minors: list[int], dates: Dates | None = None) -> Iterator[Python]:
        """With `dates`, only those that have wheels."""
        known: dict[int, bool] = {}

        def fits(minor: int) -> bool:
            if dates is not None and minor not in known:
                known[minor] = self._has_wheels(minor, dates)
            return known.get(minor, True)

        own = sys.version_info.minor
        for ends_lacking in sorted({self._lacking[minor][:2] for minor in minors}):
            alike = [minor for minor in minors if self._lacking[minor][:2] == ends_lacking]
            alike.sort(key=lambda minor: (self._lacking[minor], minor != own))
            yield from python_candidates(self._sources.uv, self._allowed, alike, fits)

    def _has_wheels(self, python: Python | int, dates: Dates) -> bool:
        settings = self._sources.settings
        others = other_requirements(running_python(), self._needs, settings)
        for end, day in zip(self._ends, dates or [settings.as_of] * len(self._ends), strict=True):
            own = [f"{end.package}=={end.release.version}"] if end.release else []
            wanted = [*own, *(str(each) for each in others if not each.url and each.name != end.package.name)]
            if wanted and not wheels_suffice(self._sources.uv, wanted, python, day, end.package.name):
                return False
        return True

    def _inner(self, releases: list[Release]) -> list[Release]:
        if len(releases) != 2 or self._sources.settings.sides:
            return []
        older, newer = sorted(each.version for each in releases)
        return between(self._sources.catalog.releases(self._ends[0].package.name), older, newer)


def _declared_python(end: Named, sources: Sources) -> str:
    project = sources.project(end.package.name)
    text = project.repository.git.read(
        end.commit, f"{project.options.subdirectory}/pyproject.toml".lstrip("/")
    )
    declared = re.search(r"""^requires-python *= *["'](.*?)["']""", text or "", re.MULTILINE)
    return declared[1] if declared else ""
