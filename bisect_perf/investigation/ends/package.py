"""Working out which package the user means."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bisect_perf.builds.project import project_names, tree_name
from bisect_perf.environments.frozen import is_frozen
from bisect_perf.environments.spec import Package
from bisect_perf.errors import UsageError
from bisect_perf.history.catalog import Catalog
from bisect_perf.history.releases import Release, as_version, has_any_wheel, neighbours
from bisect_perf.history.spellings import is_for_any_package, release_meant
from bisect_perf.history.tags import version_tags
from bisect_perf.observer import Observer
from bisect_perf.settings import Settings
from bisect_perf.system.active import active_version, providers
from bisect_perf.system.addresses import split_git_revision
from bisect_perf.system.git import RepositoryUnreachable
from bisect_perf.system.installed import parse_requirements
from bisect_perf.system.known_packages import is_harness, known_provider, whole_of
from bisect_perf.workload.protocol import Needs

ASK = "Name it with --package, as you would to pip."


@dataclass(frozen=True)
class Candidate:
    name: str
    shown_by: str  # a module or a command; "" where the workload names the package
    is_guess: bool = False


def parse_package(text: str) -> Package:
    with suppress(InvalidRequirement):
        requirement = Requirement(text)
        if not (requirement.specifier or requirement.url or requirement.marker):
            return Package(canonicalize_name(requirement.name), tuple(sorted(requirement.extras)))
    raise UsageError(
        f"--package takes NAME or NAME[EXTRAS], not {text!r}.", "Versions go in --good and --bad."
    )


def choose_package(
    revisions: Sequence[str], settings: Settings, needs: Needs, catalog: Catalog, observer: Observer
) -> Package:
    """The one that `revisions` are of. It has no name where they are whole environments."""
    if settings.package:
        return parse_package(settings.package)
    candidates = _candidates(needs)
    if any(map(is_frozen, revisions)):
        return Package(_named_by_source([], settings, candidates, catalog))
    name, why = _named_by_source(revisions, settings, candidates, catalog), ""
    if not name:
        name, why = _named_by_workload(revisions, settings, candidates, needs, catalog)
    observer.note(f"The package is {name}{why}.")
    return Package(name)


def _candidates(needs: Needs) -> list[Candidate]:
    found = [Candidate(canonicalize_name(each.name), "") for each in needs.block.dependencies]
    for name in [*needs.programs, *(each for each in needs.imports if each not in needs.local_names)]:
        known = known_provider(name)
        sure = [package.name for package in providers(name)] or ([known.name] if known else [])
        found += [Candidate(whole_of(canonicalize_name(each)), name) for each in sure]
        if not sure and name[0].isalpha():
            found.append(Candidate(canonicalize_name(name), name, is_guess=True))
    return list({each.name: each for each in reversed(found)}.values())[::-1]


def _named_by_source(
    revisions: Sequence[str], settings: Settings, candidates: list[Candidate], catalog: Catalog
) -> str:
    """From --repo, a git+URL or a working tree; "" where there is none, or it does not tell."""
    urls = [split[0] for split in map(split_git_revision, revisions) if split]
    if source := settings.repository or next(iter(urls), ""):
        repository = catalog.clone(source)
        mentioned = {each.name for each in candidates}
        names = project_names(repository.git_dir, "HEAD")
        subdirectory = settings.build.subdirectory or repository.subdirectory
        names = {name: at for name, at in names.items() if at == subdirectory.strip("/") or not subdirectory}
        # A name may be computed at build time. Then the folder's name must agree with the workload.
        folder = canonicalize_name(Path(repository.origin).name.removesuffix(".git"))
        wanted = [name for name in names if name in mentioned]
        if not wanted and folder in mentioned and "" not in names.values():
            return folder
        best = [name for name in wanted or names if not names[name]] or wanted or list(names)
        if len(best) > 1:
            raise UsageError(f"The repository holds several packages: {', '.join(names)}.", ASK)
        return "".join(best)
    trees = (Path(text) for text in revisions if Path(text).is_dir())
    return next(filter(None, map(tree_name, trees)), "")


def _named_by_workload(
    revisions: Sequence[str], settings: Settings, candidates: list[Candidate], needs: Needs, catalog: Catalog
) -> tuple[str, str]:
    """With the reason, where others would fit too."""
    if not candidates:
        raise UsageError("The workload does not show which package is meant.", ASK)
    if settings.repository and len(candidates) == 1:  # the repository will bear the guess out, or not
        return candidates[0].name, ""
    fitting = _with_the_releases(revisions, settings, candidates, catalog)

    def newest(each: Candidate) -> Release | None:
        releases = catalog.releases(each.name)
        meant = (release_meant(releases, text) for text in [*reversed(revisions), "latest"])
        return next(filter(None, meant), None)

    def requires(each: Candidate) -> set[str]:
        lines = catalog.metadata(release).get_all("Requires-Dist", []) if (release := newest(each)) else []
        return {canonicalize_name(r.name) for r in parse_requirements(lines) if "extra" not in str(r.marker)}

    def is_installed_at_bad(each: Candidate) -> bool:
        release = release_meant(catalog.releases(each.name), settings.bad)
        return bool(release and release.version == active_version(each.name))

    for wrong in [each for each in fitting if each.is_guess]:
        if (release := newest(wrong)) and catalog.lacks(release, wrong.shown_by):
            fitting.remove(wrong)
            if not fitting:
                raise UsageError(
                    f"The package {wrong.name} on the index does not hold {wrong.shown_by}.", ASK
                )
    preferences: list[tuple[str, Callable[[Candidate], bool]]] = [
        ("", lambda each: not is_harness(each.name)),
        ("which the command runs", lambda each: each.shown_by in needs.programs),
        ("which you have at the slow version", is_installed_at_bad),
        ("whose release has wheels", lambda each: bool((release := newest(each)) and has_any_wheel(release))),
        (
            "which builds on the others",
            lambda each: not any(each.name in requires(o) for o in fitting if o != each),
        ),
        ("which the timed code calls", lambda each: each.shown_by in needs.timed_imports),
    ]
    others, why = [each.name for each in fitting], ""
    for reason, holds in preferences:
        if len(fitting) > 1 and (preferred := list(filter(holds, fitting))):
            fitting, why = preferred, reason
    if len(fitting) > 1:
        raise UsageError(
            f"It is not clear which package is meant: {', '.join(each.name for each in fitting)}.", ASK
        )
    others.remove(fitting[0].name)
    return fitting[0].name, f", {why}, and not {' or '.join(others)}; --package names another" if why else ""


def _with_the_releases(
    revisions: Sequence[str], settings: Settings, candidates: list[Candidate], catalog: Catalog
) -> list[Candidate]:
    """At least one."""
    telling = [text for text in revisions if not is_for_any_package(text)]
    published = [each for each in candidates if catalog.releases(each.name)]
    present = {
        each: [t for t in telling if release_meant(catalog.releases(each.name), t)] for each in published
    }
    fitting = [each for each in published if present[each] == telling] or [
        each
        for each in published
        if present[each]
        and (
            not each.is_guess
            or settings.releases_only
            or _may_have(each.name, {*telling} - {*present[each]}, catalog)
        )
    ]
    if fitting or (len(candidates) == 1 and not candidates[0].is_guess):
        return fitting or candidates
    sure = [each for each in candidates if not each.is_guess]
    if sure and not any(map(as_version, telling)):
        return sure  # the ends are commits
    near_misses = "".join(
        f" {each.name} lacks {wanted}; the nearest are "
        f"{' and '.join(map(str, filter(None, neighbours(catalog.releases(each.name), wanted))))}."
        for each in published
        for wanted in filter(None, map(as_version, {*telling} - {*present[each]}))
        if present[each]
    )
    which = f" with the releases {' and '.join(telling)}" if telling else " on the index"
    names = ", ".join(each.name for each in candidates)
    raise UsageError(f"None of the workload's imports ({names}) is a package{which}.{near_misses}", ASK)


def _may_have(name: str, revisions: set[str], catalog: Catalog) -> bool:
    """A withdrawn release, or a branch, shows in the package's own repository.

    Without that repository the guess may stand: the missing end stops the run before anything is installed.
    """
    try:
        repository = catalog.published_repository(name)
    except RepositoryUnreachable:
        return True
    tags = version_tags(repository.tags, name)
    return all(as_version(text) in tags or repository.resolve(text) for text in revisions)
