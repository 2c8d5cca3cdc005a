"""A package's releases, and which of them can be installed here."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from bisect_perf.system.pythons import NEWEST_MINOR, OLDEST_MINOR, Abi

if TYPE_CHECKING:
    from unearth import Link

MINORS = range(NEWEST_MINOR, OLDEST_MINOR - 1, -1)
# Wheels for some platforms follow weeks later; those for a new Python, years later, are not the release.
UPLOAD_SPAN = timedelta(days=30)


@dataclass(frozen=True)
class ReleaseFile:
    url: str
    wheel_tags: frozenset[tags.Tag]  # empty for an sdist
    requires_python: str = ""
    uploaded: datetime | None = None
    yanked: bool = False

    def suits(self, python: Abi) -> bool:
        try:
            allowed = SpecifierSet(self.requires_python).contains(python.version, prereleases=True)
        except InvalidSpecifier:
            allowed = True
        return allowed and (
            not self.wheel_tags
            or not self.wheel_tags.isdisjoint(_tags_for(python.version.minor, python.is_free_threaded))
        )


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[ReleaseFile, ...]

    @property
    def yanked(self) -> bool:
        return all(file.yanked for file in self.files)

    @property
    def first_upload(self) -> datetime | None:
        return min((file.uploaded for file in self.files if file.uploaded), default=None)

    @property
    def published(self) -> datetime | None:
        times = sorted(file.uploaded for file in self.files if file.uploaded)
        return max(time for time in times if time - times[0] <= UPLOAD_SPAN) if times else None

    def suits(self, python: Abi) -> bool:
        return any(file.suits(python) for file in self.files)

    def has_wheel(self, python: Abi) -> bool:
        return any(file.wheel_tags and file.suits(python) for file in self.files)

    def has_compiled_wheel(self, python: Abi) -> bool:
        compiled = (file for file in self.files if any(tag.platform != "any" for tag in file.wheel_tags))
        return any(file.suits(python) for file in compiled)


def releases_in(links: Iterable["Link"], package: str) -> list[Release]:
    """Oldest first, yanked ones included. Of a version's local forms, only those for this platform."""
    files: dict[Version, list[ReleaseFile]] = defaultdict(list)
    for link in links:
        with suppress(ValueError):  # eggs, installers and other files that uv would not take either
            if link.is_wheel:
                name, version, _, offered = parse_wheel_filename(link.filename)
            else:
                (name, version), offered = parse_sdist_filename(link.filename), frozenset()
            if name == package:
                python = link.requires_python or ""
                files[version].append(
                    ReleaseFile(link.url, offered, python, link.upload_time, link.is_yanked)
                )
    releases = [Release(version, tuple(files[version])) for version in sorted(files)]
    # PyTorch's 2.5.1 is for a Mac, and its 2.5.1+cpu for Linux.
    twins = Counter(each.version.public for each in releases)
    fitting = {each.version for each in releases if twins[each.version.public] > 1 and has_any_wheel(each)}
    served = {version.public for version in fitting}
    return [each for each in releases if each.version in fitting or each.version.public not in served]


def last_patch_of(minor: int) -> Abi:
    """Stands for a Python that need not be installed."""
    return Abi(Version(f"3.{minor}.99"))


def has_any_wheel(release: Release) -> bool:
    return any(release.has_wheel(last_patch_of(minor)) for minor in MINORS)


def as_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def find_release(releases: list[Release], version: Version) -> Release | None:
    """As for uv, 2.13.0 means 2.13.0+cpu where an index has that."""
    matches = [r for r in releases if version in (r.version, Version(r.version.public))]
    return matches[-1] if matches else None


def between(releases: list[Release], older: Version, newer: Version) -> list[Release]:
    prereleases = older.is_prerelease or newer.is_prerelease
    return [
        release
        for release in releases
        if Version(older.public) < Version(release.version.public) < Version(newer.public)
        and release.version.local in (older.local, newer.local)
        and (prereleases or not release.version.is_prerelease)
    ]


def neighbours(releases: list[Release], version: Version) -> tuple[Version | None, Version | None]:
    """The nearest releases below and above."""
    versions = [r.version for r in releases if version.is_prerelease or not r.version.is_prerelease]
    below = max((other for other in versions if other < version), default=None)
    return below, min((other for other in versions if other > version), default=None)


@cache
def _tags_for(minor: int, is_free_threaded: bool) -> frozenset[tags.Tag]:
    own = [f"cp3{minor}t" if is_free_threaded else f"cp3{minor}"]
    return frozenset([*tags.cpython_tags((3, minor), own), *tags.compatible_tags((3, minor), f"cp3{minor}")])
