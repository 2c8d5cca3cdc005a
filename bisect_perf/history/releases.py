"""A package's releases, and which of them can be installed here."""

import sys
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from bisect_perf.errors import UserError

# Wheels for some platforms follow weeks later; those for a new Python, years later, are not the release.
UPLOAD_SPAN = timedelta(days=30)


class IndexUnreachable(UserError):
    def __init__(self, url: str, error: Exception) -> None:
        super().__init__(
            f"The package index at {url} does not answer: {str(error) or type(error).__name__}",
            "Check the network and uv's index settings (UV_DEFAULT_INDEX, uv.toml), then run again.",
        )


@dataclass(frozen=True)
class ReleaseFile:
    url: str
    wheel_tags: frozenset[tags.Tag]  # empty for an sdist
    requires_python: str = ""
    uploaded: datetime | None = None
    yanked: bool = False

    def suits(self, python: Version) -> bool:
        try:
            allowed = SpecifierSet(self.requires_python).contains(python, prereleases=True)
        except InvalidSpecifier:
            allowed = True
        return allowed and (not self.wheel_tags or not self.wheel_tags.isdisjoint(_tags_for(python.minor)))


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[ReleaseFile, ...]

    @property
    def yanked(self) -> bool:
        return all(file.yanked for file in self.files)

    @property
    def published(self) -> datetime | None:
        times = sorted(file.uploaded for file in self.files if file.uploaded)
        return max(time for time in times if time - times[0] <= UPLOAD_SPAN) if times else None

    def suits(self, python: Version) -> bool:
        return any(file.suits(python) for file in self.files)

    def has_wheel(self, python: Version) -> bool:
        return any(file.wheel_tags and file.suits(python) for file in self.files)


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
def _tags_for(minor: int) -> frozenset[tags.Tag]:
    platforms = list(tags.platform_tags())
    python = (sys.version_info.major, minor)
    return frozenset(
        [
            *tags.cpython_tags(python, platforms=platforms),
            *tags.compatible_tags(python, f"cp3{minor}", platforms),
        ]
    )
