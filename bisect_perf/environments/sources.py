"""Each package's repository, with the options and the builder for its commits."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_perf.builds.builder import Builder
from bisect_perf.builds.table import read_build_table
from bisect_perf.environments.frozen import Frozen
from bisect_perf.environments.spec import Package
from bisect_perf.errors import UserError
from bisect_perf.history.catalog import Catalog
from bisect_perf.history.repository import Repository
from bisect_perf.settings import BuildOptions, Settings
from bisect_perf.system.known_packages import build_table
from bisect_perf.system.pythons import Python
from bisect_perf.system.uv import Uv


@dataclass
class Project:
    repository: Repository
    options: BuildOptions

    @cached_property
    def skipped(self) -> set[str]:
        return self.repository.commits_in(self.options.skips)


@dataclass(frozen=True)
class Sources:
    settings: Settings
    package: Package  # the one that a bare --repo and the build options are for; any, if it has no name
    frozen: Mapping[str, Frozen]  # the ends that are whole environments, by what the user typed
    catalog: Catalog
    uv: Uv
    _projects: dict[str, Project] = field(default_factory=dict)
    _builders: dict[tuple[str, Python, Path | None], Builder] = field(default_factory=dict)

    def main_options(self) -> BuildOptions:
        project = self._projects.get(self.package.name)
        return project.options if project else self.settings.build

    def adopt(self, package: str, url: str) -> Repository:
        """Take a git+URL revision's repository as the package's; a second one, such as a fork, is added."""
        other = self.catalog.clone(url)
        if package not in self._projects and not self.given_source(package):
            self._projects[package] = self._project(package, other)
        elif (own := self.repository(package)).git_dir != other.git_dir:
            with self.catalog.cache.writing(own.git_dir):
                own.absorb(other)
        return other

    def given_source(self, package: str) -> str:
        """The --repo that applies to the package, or ""."""
        named = {canonicalize_name(name): source for name, source in self.settings.named_repositories.items()}
        is_main = self.package.name in ("", package)
        return named.get(canonicalize_name(package)) or (self.settings.repository if is_main else "")

    def project(self, package: str) -> Project:
        if package not in self._projects:
            source = self.given_source(package)
            found = self.catalog.clone(source) if source else self.catalog.published_repository(package)
            self._projects[package] = self._project(package, found)
        return self._projects[package]

    def repository(self, package: str) -> Repository:
        return self.project(package).repository

    def builder(self, package: str, python: Python, tree: Path | None = None) -> Builder:
        """For the package's commits, or for one working tree."""
        if (package, python, tree) not in self._builders:
            # A tree has the same options as the package's commits, if any are built beside it.
            if tree and package not in self._projects:
                options = self._options_for(package, _table(partial(_read, tree)))
            else:
                options = self.project(package).options
            source = Repository(tree / ".git", str(tree)) if tree else self.repository(package)
            cache, show = self.catalog.cache, self.catalog.observer.activity
            clones = self.settings.named_repositories
            self._builders[package, python, tree] = Builder(
                cache, self.uv, source.git_dir, source.origin, package, python.path, options, clones, show
            )
        return self._builders[package, python, tree]

    def _project(self, package: str, repository: Repository) -> Project:
        return Project(repository, self._options_for(package, _project_options(repository)))

    def _options_for(self, package: str, its_own: BuildOptions) -> BuildOptions:
        given = self.settings.build
        given = given if self.package.name in ("", package) else BuildOptions(variables=given.variables)
        return given.over(its_own).over(read_build_table(build_table(package), "the known packages", str))


def _project_options(repository: Repository) -> BuildOptions:
    """From the checkout as it stands, or else the default branch: old commits predate the table."""
    checkout = Path(repository.origin)

    def read(name: str) -> str:
        path = Path(repository.subdirectory, name).as_posix()
        as_it_stands = _read(checkout, path) if (checkout / ".git").exists() else ""
        return as_it_stands or repository.git.read("HEAD", path) or ""

    options = _table(read)
    return replace(options, subdirectory=options.subdirectory or repository.subdirectory)


def _read(folder: Path, name: str) -> str:
    path = folder / name
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def _table(read: Callable[[str], str]) -> BuildOptions:
    def read_patch(name: str) -> str:
        if not (text := read(name)):
            raise UserError(f"The project's pyproject.toml names the patch {name}, which it does not have.")
        return text

    try:
        document = tomllib.loads(read("pyproject.toml"))
    except tomllib.TOMLDecodeError:
        document = {}  # other commits may still build
    return read_build_table(document, "the project's pyproject.toml", read_patch, has_options=True)
