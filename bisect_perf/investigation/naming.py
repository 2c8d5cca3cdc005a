"""Working out which package the user means."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_perf.builds.project import project_names, tree_name
from bisect_perf.environments.active import providers
from bisect_perf.environments.frozen import is_frozen
from bisect_perf.environments.spec import Package
from bisect_perf.errors import UsageError
from bisect_perf.history.addresses import split_git_revision
from bisect_perf.history.releases import as_version, find_release, neighbours
from bisect_perf.history.repository import RepositoryUnreachable
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.session import Session

ASK = "Name it with --package, as you would to pip."


def parse_package(text: str) -> Package:
    with suppress(InvalidRequirement):
        requirement = Requirement(text)
        if not (requirement.specifier or requirement.url or requirement.marker):
            return Package(canonicalize_name(requirement.name), tuple(sorted(requirement.extras)))
    raise UsageError(
        f"--package takes NAME or NAME[EXTRAS], not {text!r}.", "Versions go in --good and --bad."
    )


def choose_package(session: Session, revisions: Sequence[str]) -> Package:
    if session.settings.package:
        return parse_package(session.settings.package)
    name = named_by_source(session, revisions) or _named_by_script(session, revisions)
    session.observer.note(f"The package is {name}.")
    return Package(name)


def named_by_source(session: Session, revisions: Sequence[str]) -> str:
    """From --repo, a git+URL or a working tree; "" where there is none, or it does not tell."""
    urls = [split[0] for split in map(split_git_revision, revisions) if split]
    if source := session.settings.repository or next(iter(urls), ""):
        repository = session.sources.clone(source)
        names = project_names(repository.git_dir, "HEAD")
        subdirectory = session.sources.options.subdirectory or repository.subdirectory
        names = {name: at for name, at in names.items() if at == subdirectory.strip("/") or not subdirectory}
        wanted = [name for name in names if name in _mentioned(session)]
        if len(wanted or names) == 1:
            return next(iter(wanted or names))
        if names:
            raise UsageError(f"The repository holds several packages: {', '.join(names)}.", ASK)
        # Its name is computed at build time, so the folder's name must agree with the script.
        folder = canonicalize_name(Path(repository.origin).name.removesuffix(".git"))
        return folder if folder in _mentioned(session) else ""
    trees = (Path(text) for text in revisions if Path(text).is_dir() and not is_frozen(text))
    return next(filter(None, map(tree_name, trees)), "")


def _mentioned(session: Session) -> set[str]:
    declared = [requirement.name for requirement in session.workload.block.dependencies]
    return set(map(canonicalize_name, [*declared, *session.workload.imports]))


def _named_by_script(session: Session, revisions: Sequence[str]) -> str:
    workload = session.workload
    known: list[str] = [canonicalize_name(requirement.name) for requirement in workload.block.dependencies]
    imports = [name for name in workload.imports if name not in workload.local_names]
    known += [package.name for name in imports for package in providers(name)]
    guessed: list[str] = [
        canonicalize_name(name) for name in imports if not providers(name) and name[0].isalpha()
    ]
    known, guessed = list(dict.fromkeys(known)), [name for name in guessed if name not in known]
    versions = [version for version in map(as_version, revisions) if version]

    candidates = known + guessed
    if session.settings.repository and len(candidates) == 1:  # the repository will bear the guess out, or not
        return candidates[0]
    published = {name: _published(session, name, versions) for name in candidates}
    fitting = [name for name in candidates if versions and len(published[name]) == len(revisions)]
    if not fitting:
        partly = [name for name in candidates if published[name]]
        fitting = [
            name
            for name in partly
            if name in known or _may_have_the_rest(session, name, revisions, published[name])
        ]
    if not fitting and len(known) == 1 and not guessed:
        fitting = known
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise UsageError(f"It is not clear which package is meant: {', '.join(fitting)}.", ASK)
    if not candidates:
        raise UsageError("The workload does not show which package is meant.", ASK)
    raise UsageError(
        f"None of the script's imports ({', '.join(candidates)}) is a package with "
        f"the releases {' and '.join(revisions)}.{_near_misses(session, published, versions)}",
        ASK,
    )


def _published(session: Session, name: str, versions: list[Version]) -> list[Version]:
    return [version for version in versions if find_release(session.sources.index.releases(name), version)]


def _may_have_the_rest(
    session: Session, name: str, revisions: Sequence[str], published: list[Version]
) -> bool:
    """A withdrawn release, or a branch, shows in the package's own repository.

    Without that repository the guess may stand: the missing end stops the run before anything is installed.
    """
    if session.settings.releases_only:
        return True
    try:
        repository = session.sources.project(name).repository
    except RepositoryUnreachable:
        return True
    tags = version_tags(repository.tags, name)
    return all(as_version(text) in (*published, *tags) or repository.resolve(text) for text in revisions)


def _near_misses(session: Session, published: dict[str, list[Version]], versions: list[Version]) -> str:
    remarks = []
    for name, present in published.items():
        for version in versions if present else []:
            if version not in present:
                nearest = filter(None, neighbours(session.sources.index.releases(name), version))
                remarks.append(f" {name} lacks {version}; the nearest are {' and '.join(map(str, nearest))}.")
    return "".join(remarks)
