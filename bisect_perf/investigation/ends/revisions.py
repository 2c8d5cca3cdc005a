"""From what the user typed for an end or a side to a release or a commit."""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from packaging.version import Version

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Package, Published
from bisect_perf.errors import UserError
from bisect_perf.history.releases import MINORS, Release, as_version, find_release, last_patch_of, neighbours
from bisect_perf.history.repository import Repository
from bisect_perf.history.spellings import (
    dated,
    hashes_in,
    is_for_any_package,
    is_latest,
    is_only_a_series,
    release_meant,
)
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.notes import Notes
from bisect_perf.quantities import end_of_day
from bisect_perf.system.active import active_version
from bisect_perf.system.addresses import split_git_revision
from bisect_perf.system.git import GitUnusable, RepositoryUnreachable
from bisect_perf.system.uv import IndexUnreachable


@dataclass(frozen=True)
class Named:
    """A revision as the user named it."""

    package: Package
    text: str
    option: str  # that it was given with
    version: Version | None = None
    release: Release | None = None  # where it is taken from the index
    commit: str = ""
    unpublished: bool = False  # a version that had to be built from its tag

    @property
    def origin(self) -> Published | Commit:
        return published(self.release) if self.release else Commit(self.commit)

    @property
    def label(self) -> str:
        if self.release:
            return str(self.release.version)
        is_plain = not (self.commit.startswith(self.text) or re.search("[:+]", self.text) or dated(self.text))
        return self.text if is_plain else self.commit[:8]


def published(release: Release) -> Published:
    return Published(str(release.version), yanked=release.yanked)


def of_release(release: Release, option: str, sources: Sources) -> Named:
    return Named(sources.package, str(release.version), option, release.version, release)


def day_of(end: Named, sources: Sources) -> datetime | None:
    """The end of the day on which it came out."""
    moment = end.release.published if end.release else sources.repository(end.package.name).date(end.commit)
    return end_of_day(moment.date()) if moment else None


def default_bad(sources: Sources, notes: Notes) -> str:
    package = sources.package.name
    if version := active_version(package):
        notes.add(f"The slow end is {package} {version}, as your active environment has it.")
        return str(version)
    return "HEAD" if sources.given_source(package) and not sources.catalog.releases(package) else "latest"


def identify(text: str, option: str, sources: Sources, notes: Notes) -> Named:
    settings, package = sources.settings, sources.package.name
    named = Named(sources.package, text, option, as_version(text))
    if split := split_git_revision(text):
        return _in_git(sources.adopt(package, split[0]), package, replace(named, version=None), split[1])
    has_repository = bool(sources.given_source(package)) and not settings.releases_only
    if (is_for_any_package(text) or is_only_a_series(text)) and (
        found := _described(named, has_repository, sources)
    ):
        notes.add(f"{option} {text} is {package} {found.label}.")
        return found
    if re.search(r"@\{(?!(u|upstream|push)\})", text):
        hint = "For a branch as it was on some day, write main@{2025-03-15}."
        raise UserError(
            f"{text} would be read from git's reflog, which knows only your own clone's past.", hint
        )
    # With a repository at hand, only a version spelt as the index spells it is looked for there first.
    like_git = str(named.version) != text or re.fullmatch(r"[0-9a-f]{7,}", text)
    if has_repository and like_git and (commit := sources.repository(package).resolve(text)):
        return replace(named, commit=commit, version=_version_of_tag(text, package))
    if named.version is None:
        if settings.releases_only:
            raise UserError(f"{text} is not a version.", "Give a release, or leave out --releases-only.")
        return _in_git(sources.repository(package), package, named, text)
    try:
        release = release_meant(sources.catalog.releases(package), text)
    except IndexUnreachable:
        if not (has_repository and sources.repository(package).tagged(package, named.version)):
            raise
        notes.add("The index does not answer, so the ends are built from their tags.")
        release = None
    if release and _is_usable(release):
        return replace(named, version=release.version, release=release)
    if hashes := hashes_in(named.version):
        if settings.releases_only:
            raise UserError(
                f"{text} is a development version.", "Give a release, or leave out --releases-only."
            )
        repository = sources.repository(package)
        return _in_git(repository, package, named, next(filter(repository.resolve, hashes), hashes[-1]))
    return from_tag(
        package, named, "has nothing for this platform" if release else "is not on the index", sources, notes
    )


def _described(named: Named, has_repository: bool, sources: Sources) -> Named | None:
    """`latest`, a date or a series. None where the repository may have something of that name."""
    package, (branch, day) = named.package.name, dated(named.text) or (None, None)
    try:
        releases = [] if branch is not None else list(filter(_is_usable, sources.catalog.releases(package)))
    except IndexUnreachable:
        if not has_repository:
            raise
        releases = []
    if release := release_meant(releases, named.text):
        return replace(named, version=release.version, release=release)
    if day and (has_repository or branch is not None):
        repository = sources.repository(package)
        tip = _in_git(repository, package, named, branch or "HEAD").commit
        if commit := repository.as_of(tip, day):
            return replace(named, commit=commit)
        raise UserError(
            f"{branch or 'The default branch'} has no commit by {day:%Y-%m-%d}.", "Give a later date."
        )
    if has_repository:
        repository = sources.repository(package)
        is_the_tip = is_latest(named.text) and not repository.resolve(named.text)
        return _in_git(repository, package, named, "HEAD") if is_the_tip else None
    hint = "Give a version." + " A date needs an index that lists upload times." * bool(day)
    raise UserError(f"The index has no release of {package} that fits {named.text}.", hint)


def from_tag(package: str, named: Named, reason: str, sources: Sources, notes: Notes) -> Named:
    """Fall back from a release to the source build of its tag."""
    assert named.version
    commit, lack = None, ""
    if not sources.settings.releases_only:
        try:
            repository = sources.repository(package)
            commit = repository.tagged(package, named.version) or repository.resolve(named.text)
            lack = ", and its repository has no tag for it"
        except GitUnusable:
            raise
        except RepositoryUnreachable as error:
            lack = f", and its tag cannot be had. {error.message.rstrip('.')}"
    if not commit:
        hint = nearest_hint(package, sources) or "Pass --python with a version that it supports."
        raise UserError(f"{package} {named.text} {reason}{lack}.", hint)
    notes.add(f"{package} {named.text} {reason}, so it is built from its tag.")
    return replace(named, release=None, commit=commit, unpublished=True)


def nearest_hint(package: str, sources: Sources) -> str:
    """The releases around each end that the index cannot supply, and the command with the nearest."""
    settings, releases = sources.settings, []
    with suppress(IndexUnreachable):
        releases = sources.catalog.releases(package)
    if not releases:
        hint = "Check --package and the index's credentials, or pass --repo with a tag or a commit."
        return f"The index has no package {package}. {hint}"
    if all(each.version.is_devrelease for each in releases):
        return "That index has only nightlies. To use others too, set UV_INDEX_STRATEGY=unsafe-best-match."
    usable = list(filter(_is_usable, releases))
    typed = {"--good": settings.good, "--bad": settings.bad} | {
        side: side.split()[0] for side in settings.sides
    }
    versions = {option: version for option, text in typed.items() if (version := as_version(text))}
    lines, changes = [], {}
    for option, version in versions.items():
        if not find_release(releases, version):
            nearest = filter(None, neighbours(releases, version))
            lines.append(f"The nearest releases to {version}: {', '.join(map(str, nearest))}.")
        if not find_release(usable, version):
            below, above = neighbours(usable, version)
            # Outward, so that the change stays inside.
            changes[option] = (above or below) if version == max(versions.values()) else (below or above)
    if not changes:
        return ""
    if not usable:
        lines.append("No release can be installed on this platform. Pass --repo with a clone to build it.")
    elif not settings.sides and all(changes.values()) and len(set((versions | changes).values())) > 1:
        command = settings.command_line.changed({option: str(version) for option, version in changes.items()})
        lines.append(f"With the nearest that can be installed here:\n  {command}")
    return "\n".join(lines)


def _is_usable(release: Release) -> bool:
    return any(release.suits(last_patch_of(minor)) for minor in MINORS)


def _in_git(repository: Repository, package: str, named: Named, revision: str) -> Named:
    if commit := repository.resolve(revision):
        return replace(named, commit=commit, version=_version_of_tag(revision, package))
    similar = difflib.get_close_matches(revision, repository.tags)
    hint = (
        f"Similar tags: {', '.join(similar)}." if similar else "Give a release, a tag, a branch or a commit."
    )
    if repository.is_shallow:
        hint = "The clone is shallow: run `git fetch --unshallow --tags` in it."
    raise UserError(f"{revision} is neither a release of {package} nor in its repository.", hint)


def _version_of_tag(text: str, package: str) -> Version | None:
    return next(iter(version_tags([text], package)), None) if "." in text else None
