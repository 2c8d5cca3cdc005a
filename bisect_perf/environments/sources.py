"""Each package's repository, with the options and the builder for its commits."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from bisect_perf.build_table import read_build_table
from bisect_perf.builds.builder import Builder
from bisect_perf.builds.recipe import Recipe
from bisect_perf.cache.store import Cache
from bisect_perf.environments.pythons import Python
from bisect_perf.environments.uv import Uv
from bisect_perf.environments.uv_settings import UvSettings
from bisect_perf.errors import UserError
from bisect_perf.history.addresses import public_address, repository_in
from bisect_perf.history.repository import Repository, RepositoryUnreachable
from bisect_perf.observer import Observer
from bisect_perf.settings import BuildOptions, Settings

if TYPE_CHECKING:
    from bisect_perf.history.index import Index


def recipe_of(options: BuildOptions) -> Recipe:
    return Recipe(
        variables=options.variables,
        config_settings=options.config_settings,
        patches=options.patches,
        command=options.command,
        wheel_url=options.wheel_url,
        subdirectory=options.subdirectory,
    )


@dataclass
class Project:
    repository: Repository
    options: BuildOptions

    @cached_property
    def skipped(self) -> set[str]:
        return self.repository.commits_in(self.options.skips)


@dataclass
class Sources:
    settings: Settings
    options: BuildOptions
    cache: Cache
    uv: Uv
    uv_settings: UvSettings
    observer: Observer
    main_package: str = ""  # the one that a bare --repo and the build options are for
    _clones: dict[str, Repository] = field(default_factory=dict)
    _projects: dict[str, Project] = field(default_factory=dict)
    _builders: dict[tuple[str, Python, Path | None], Builder] = field(default_factory=dict)

    @cached_property
    def index(self) -> "Index":
        from bisect_perf.history.index import Index  # slow to load, and a search of commits needs none

        return Index(self.uv_settings)

    def clone(self, source: str) -> Repository:
        if source not in self._clones:
            with self.observer.busy(f"Fetching {public_address(source) or source}"), self.cache.working():
                self._clones[source] = Repository.clone(self.cache, source)
        return self._clones[source]

    def offer(self, tree: str) -> None:
        """Without --repo, branches and commits are looked for where a side's working tree is."""
        if not self.settings.repository and any(
            (folder / ".git").exists() for folder in (Path(tree, "x").resolve().parents)
        ):
            self.settings = replace(self.settings, repository=tree)

    def main_options(self) -> BuildOptions:
        project = self._projects.get(self.main_package)
        return project.options if project else self.options

    def adopt(self, package: str, url: str) -> None:
        """Take a git+URL revision's repository as the package's; a second one, such as a fork, is added."""
        if package in self._projects or self.given_source(package):
            repository = self.project(package).repository
            if (other := self.clone(url)).git_dir != repository.git_dir:
                with self.cache.writing(repository.git_dir):
                    repository.absorb(other)
        else:
            self._projects[package] = self._project(package, url)

    def given_source(self, package: str) -> str:
        """The --repo that applies to the package, or ""."""
        named = {canonicalize_name(name): source for name, source in self.settings.named_repositories.items()}
        is_main = self.main_package in ("", package)
        return named.get(canonicalize_name(package)) or (self.settings.repository if is_main else "")

    def published_address(self, package: str) -> str:
        """From the newest release's metadata, which knows where a repository has moved to."""
        releases = self.index.releases(package)
        return repository_in(self.index.metadata(releases[-1])) if releases else ""

    def project(self, package: str) -> Project:
        if package not in self._projects:
            source = self.given_source(package)
            if not source:
                if not (source := self.published_address(package)):
                    raise RepositoryUnreachable(
                        f"The metadata of {package} names no repository.",
                        "Pass --repo with its URL or a clone.",
                    )
                self.observer.note(f"Using the repository {source}, from the metadata of {package}.")
            self._projects[package] = self._project(package, source)
        return self._projects[package]

    def _project(self, package: str, source: str) -> Project:
        repository = self.clone(source)
        return Project(repository, self._options_for(package).over(_project_options(repository)))

    def builder(self, package: str, python: Python, tree: Path | None = None) -> Builder:
        """For the package's commits, or for one working tree."""
        if (package, python, tree) not in self._builders:
            if tree:
                git_dir, origin = tree / ".git", str(tree)
                # The same options as the package's commits, if any are built beside it.
                known = self._projects.get(package)
                options = (
                    known.options if known else self._options_for(package).over(_table(partial(_read, tree)))
                )
            else:
                project = self.project(package)
                git_dir, origin, options = (
                    project.repository.git_dir,
                    project.repository.origin,
                    project.options,
                )
            self._builders[package, python, tree] = Builder(
                self.cache,
                self.uv,
                git_dir=git_dir,
                origin=origin,
                package=package,
                python=python.path,
                recipe=recipe_of(options),
                submodule_clones=self.settings.named_repositories,
                on_line=self.observer.activity,
            )
        return self._builders[package, python, tree]

    def _options_for(self, package: str) -> BuildOptions:
        is_main = self.main_package in ("", package)
        return self.options if is_main else BuildOptions(variables=self.options.variables)


def _project_options(repository: Repository) -> BuildOptions:
    """From the checkout as it stands, or else the default branch: old commits predate the table."""
    checkout = Path(repository.origin)

    def read(name: str) -> str:
        path = Path(repository.subdirectory, name).as_posix()
        return (_read(checkout, path) if (checkout / ".git").exists() else "") or repository.read(
            "HEAD", path
        )

    options = _table(read)
    return replace(options, subdirectory=options.subdirectory or repository.subdirectory)


def _read(folder: Path, name: str) -> str:
    return (
        (folder / name).read_text(encoding="utf-8-sig", errors="replace") if (folder / name).is_file() else ""
    )


def _table(read: Callable[[str], str]) -> BuildOptions:
    def read_patch(name: str) -> str:
        if not (text := read(name)):
            raise UserError(f"The project's pyproject.toml names the patch {name}, which it does not have.")
        return text

    try:
        document = tomllib.loads(read("pyproject.toml"))
    except tomllib.TOMLDecodeError:
        document = {}  # other commits may still build
    return read_build_table(document, "the project's pyproject.toml", read_patch)
