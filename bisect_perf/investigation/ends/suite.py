"""Where a suite's files come from: the working directory's checkout, or else the newer end."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_perf.builds.project import project_names
from bisect_perf.errors import UsageError
from bisect_perf.history.catalog import Catalog
from bisect_perf.history.releases import as_version
from bisect_perf.history.repository import Repository
from bisect_perf.investigation.ends.package import parse_package
from bisect_perf.investigation.ends.sides import Side, repository_among
from bisect_perf.investigation.notes import Notes
from bisect_perf.result import AsvSuite
from bisect_perf.settings import Settings
from bisect_perf.system.upkeep import remove_tree
from bisect_perf.workload.suites.asv import configuration_among, read_configuration
from bisect_perf.workload.suites.pytest import lacks_a_test, pytest_arguments


def with_its_suite(given: Settings, catalog: Catalog, notes: Notes) -> Settings:
    """With the directory that holds the benchmarks. Every revision runs those."""
    sides = [Side.parse(text) for text in given.sides]
    source = given.repository or repository_among(sides)
    named = [given.bad or "HEAD", given.good] if not sides else [side.revision for side in sides]
    if given.asv and not given.asv.folder:
        return _with_asv_suite(given, source, named, catalog, notes)
    arguments = None if given.script else pytest_arguments(given.arguments)
    if arguments and (source or given.package) and lacks_a_test(arguments, given.directory):
        repository = _repository(given, source, catalog)
        for commit in _newest_first(repository, named, given):
            if not lacks_a_test(arguments, top := _checked_out(repository, commit, catalog)):
                notes.add(f"The tests are those of commit {commit[:8]}, at every revision.")
                return replace(given, directory=top)
    return given


def _with_asv_suite(
    given: Settings, source: str, named: list[str], catalog: Catalog, notes: Notes
) -> Settings:
    here = given.directory.resolve()
    checkout = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    own = _configuration_near(here) or _configuration_near(checkout)
    if own and (not source or Path(source).expanduser().resolve().is_relative_to(checkout)):
        return _of_the_checkout(given, own, checkout, notes)
    if source or given.package:
        repository = _repository(given, source, catalog)
        for commit in _newest_first(repository, named, given):
            if name := configuration_among(repository.git.tree(commit)[0]):
                top = _checked_out(repository, commit, catalog)
                notes.add(f"The benchmarks are those of commit {commit[:8]}, at every revision.")
                return _configured(given, top / name, top)
    if own:
        return _of_the_checkout(given, own, checkout, notes)
    raise UsageError(
        f"There is no asv.conf.json here{' or in the repository' * bool(source or given.package)}.",
        "Start in the project's checkout, or name the project with --repo or --package.",
    )


def _configuration_near(folder: Path) -> Path | None:
    found = (path for depth in ("", "*/") for path in folder.glob(f"{depth}asv.conf.json*"))
    name = configuration_among(str(path.relative_to(folder)) for path in found)
    return folder / name if name else None


def _of_the_checkout(given: Settings, file: Path, checkout: Path, notes: Notes) -> Settings:
    notes.add("The benchmarks are those of the working directory's checkout, at every revision.")
    configuration, settings = read_configuration(file), _configured(given, file, checkout)
    clone = Path(os.path.normpath(file.parent / configuration.repository))
    is_its_project = not given.package or parse_package(given.package).name == canonicalize_name(
        configuration.project
    )
    if given.repository or not is_its_project:
        return settings
    if (clone / ".git").exists():
        return replace(
            settings,
            repository="" if given.releases_only else str(clone),
            package=given.package or configuration.project * given.releases_only,
        )
    return replace(settings, package=given.package or configuration.project)


def _configured(given: Settings, file: Path, top: Path) -> Settings:
    assert given.asv
    configuration = read_configuration(file)
    top = top if top in configuration.folder.parents else configuration.folder.parent
    folder = configuration.folder.relative_to(top).as_posix()
    beside = "/".join(file.parent.relative_to(top).parts) if file.is_relative_to(top) else ""
    suite = AsvSuite(
        patterns=given.asv.patterns,
        folder=folder,
        timeout=configuration.timeout,
        project=configuration.project,
        configuration_folder=beside,
    )
    return replace(given, asv=suite, directory=top, variables={**configuration.variables, **given.variables})


def _repository(given: Settings, source: str, catalog: Catalog) -> Repository:
    return (
        catalog.clone(source) if source else catalog.published_repository(parse_package(given.package).name)
    )


def _newest_first(repository: Repository, named: list[str], given: Settings) -> Iterator[str]:
    """The newest of the revisions that were named, and then the default branch."""
    package = parse_package(given.package).name if given.package else ""
    package = package or next(iter(project_names(repository.git_dir, "HEAD")), "")

    def commit_of(text: str) -> str | None:
        version = as_version(text)
        return (version and repository.tagged(package, version)) or repository.resolve(text)

    commits = [commit_of(text) for text in named if text]
    if all(commits):  # one that git does not know, such as `latest`, may be the newest
        tips = repository.git.run("merge-base", "--independent", *map(str, commits)).split()
        yield max(tips, key=repository.date)
    yield from filter(None, [repository.resolve("HEAD")])


def _checked_out(repository: Repository, commit: str, catalog: Catalog) -> Path:
    """At a path that stays the same, since a resumed run goes by it."""
    entry = catalog.cache.entry("checkouts", f"suite-{commit}")
    with catalog.cache.writing(entry):
        if not (entry / "files").is_dir():
            remove_tree(entry)
            (entry / "partial").mkdir(parents=True)
            repository.git.write_files(commit, entry / "partial")
            (entry / "partial").rename(entry / "files")
    return entry / "files"
