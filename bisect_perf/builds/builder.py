"""Wheels by commit: from the cache, from the project's CI, or built here."""

import errno
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from bisect_perf.builds import failure, git, published
from bisect_perf.builds.backend import Backend
from bisect_perf.builds.checkout import Checkout, tree_of
from bisect_perf.builds.failure import MEGABYTE, BuildFailed
from bisect_perf.builds.job import Job
from bisect_perf.builds.recipe import Recipe
from bisect_perf.builds.shelf import Grade, Shelf, Wheel
from bisect_perf.builds.shell import Shell
from bisect_perf.builds.submodules import Submodule, Submodules
from bisect_perf.builds.toolchain import Toolchain
from bisect_perf.builds.workspace import Workspace
from bisect_perf.builds.worktree import WorkingTree
from bisect_perf.cache.store import Cache, digest
from bisect_perf.environments.uv import Uv
from bisect_perf.errors import UsageError

__all__ = ["BuildFailed", "Builder", "Wheel"]

_LEAST_FREE_BYTES = 250 * MEGABYTE


def _grades(clean: bool) -> tuple[Grade, ...]:
    """Best first."""
    return ("clean",) if clean else ("downloaded", "clean", "incremental")


def _name(commit: str, submodule_at: tuple[str, str] | None) -> str:
    return f"{commit}-{digest(submodule_at)}" if submodule_at else commit


class Builder:
    """Commits are full hashes. Builders with equal `key`s make interchangeable wheels, on any machine."""

    def __init__(
        self,
        cache: Cache,
        uv: Uv,
        *,
        git_dir: Path,
        origin: str,
        package: str,
        python: Path,
        recipe: Recipe,
        submodule_clones: Mapping[str, str],
        on_line: Callable[[str], None],
    ) -> None:
        if recipe.wheel_url:
            published.check_template(recipe.wheel_url)
        if os.path.isabs(recipe.subdirectory) or ".." in PurePosixPath(recipe.subdirectory).parts:
            raise UsageError(
                f"The subdirectory {recipe.subdirectory} is not inside the repository.",
                "Give it from the repository's top, for example --subdirectory bindings/python.",
            )
        self._cache = cache
        self._uv = uv
        self.git_dir = git_dir.absolute()
        self.origin = origin
        self.package = package.partition("[")[0]
        self.python = python.absolute()
        self.recipe = recipe
        self._clones = submodule_clones
        self._on_line = on_line
        self._submodules = Submodules(cache, origin, submodule_clones, on_line)
        self._failures: dict[Path, BuildFailed] = {}

    @cached_property
    def toolchain(self) -> Toolchain:
        return Toolchain.find(self.python, {**os.environ, **self.recipe.variables})

    @cached_property
    def key(self) -> str:
        return digest(canonicalize_name(self.package), asdict(self.toolchain), self.recipe.key())

    @cached_property
    def tool_pins(self) -> Path:
        """The file that holds every build to the same versions of the build tools."""
        tools = self._cache.entry("wheels", f"{self.key}-tools")
        tools.mkdir(exist_ok=True)
        return tools / "pins.txt"

    def is_cached(
        self, commit: str, *, clean: bool = False, submodule_at: tuple[str, str] | None = None
    ) -> bool:
        entry = f"{self._cache.root}/wheels/{self.key}-{_name(commit, submodule_at)}"
        return os.path.isdir(entry) and any(os.path.isdir(f"{entry}/{grade}") for grade in _grades(clean))

    @contextmanager
    def receiving(self, commit: str, submodule_at: tuple[str, str] | None) -> Iterator[Shelf]:
        """The place for what a builder with the same key made elsewhere."""
        with self._shelf(_name(commit, submodule_at)) as shelf:
            yield shelf

    def remember_failure(self, shelf: Shelf, failed: BuildFailed) -> None:
        self._failures[shelf.entry] = failed

    def build(
        self, commit: str, *, clean: bool = False, submodule_at: tuple[str, str] | None = None
    ) -> Wheel:
        """With `clean`, the wheel is built here and from nothing: never incremental, never downloaded."""
        with self._shelf(_name(commit, submodule_at)) as shelf:
            if wheel := self._cached(shelf, _grades(clean), self._submodules):
                return wheel
            if self.recipe.wheel_url and not clean and not submodule_at:
                wheel = self._download(commit, shelf)
            moved = dict([submodule_at] if submodule_at else [])
            return wheel or self._make(shelf, (self.git_dir, commit), None, self._submodules, moved, clean)

    def build_tree(self, path: Path) -> Wheel:
        tree = WorkingTree.read(path)
        submodules = Submodules(self._cache, str(tree.top), self._clones, self._on_line)
        commit = tree.head[1] if tree.head else ""
        with self._shelf(f"tree-{digest(commit, tree.subdirectory, tree.files)}") as shelf:
            wheel = self._cached(shelf, ("clean",), submodules)
            return wheel or self._make(shelf, tree.head, tree, submodules, {}, clean=True)

    def submodule_git_dir(self, commit: str, path: str) -> Path | None:
        """For reading only: it may be the user's own. `path` may lead into a submodule's submodule."""
        git_dir = self.git_dir
        parent: Submodule | None = None
        while parent is None or parent.path != path:
            _, links = tree_of(git_dir, commit)
            inside = self._submodules.within(git_dir, commit, links, parent)
            parent = next((found for found in inside if f"{path}/".startswith(f"{found.path}/")), None)
            if parent is None or (located := self._submodules.locate(parent)) is None:
                return None
            git_dir, commit = located, parent.commit
        return git_dir

    @contextmanager
    def _shelf(self, name: str) -> Iterator[Shelf]:
        try:
            entry = self._cache.entry("wheels", f"{self.key}-{name}")
            with self._cache.writing(entry):
                entry.mkdir(exist_ok=True)
                yield Shelf(entry)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise failure.no_space() from error
            raise

    @staticmethod
    def _cached(shelf: Shelf, grades: tuple[Grade, ...], submodules: Submodules) -> Wheel | None:
        for wheel in filter(None, map(shelf.find, grades)):
            # Made without a submodule that is now at hand, it would differ from its new neighbours.
            if not any(map(submodules.locate, wheel.missing)):
                return wheel
        return None

    def _download(self, commit: str, shelf: Shelf) -> Wheel | None:
        started = time.monotonic()
        failure.require_space(shelf.entry, _LEAST_FREE_BYTES)
        self._on_line("Looking for a published wheel")
        wheel = published.download(self.recipe.wheel_url, commit, self.package, self.toolchain, shelf.entry)
        if wheel is None:
            return None
        log = shelf.entry / "download.log"
        log.write_text(f"Downloaded {wheel.name}\n")
        return shelf.put("downloaded", wheel, log, time.monotonic() - started)

    def _make(
        self,
        shelf: Shelf,
        head: tuple[Path, str] | None,
        tree: WorkingTree | None,
        submodules: Submodules,
        moved: Mapping[str, str],
        clean: bool,
    ) -> Wheel:
        if shelf.entry in self._failures:
            raise self._failures[shelf.entry]
        root = self._cache.entry(
            "checkouts", digest(self.key, self.python, tree.top if tree else self.origin)
        )
        workspace = Workspace(root)
        log = shelf.entry / "build.log"
        with self._cache.writing(root), workspace.opened():
            failure.require_space(root, _LEAST_FREE_BYTES + 10 * workspace.state.wheel_bytes)
            log.write_text("")
            inherited = git.outside_any_repository(self._uv.env)
            env = workspace.variables(inherited, dict(self.recipe.variables), Path(self._uv.binary).parent)
            shell = Shell(env, log, self._on_line)
            backend = Backend(self._uv, self.python, self.recipe, workspace, shell, self.tool_pins)
            job = Job(self.package, head, tree, Checkout(workspace, submodules, moved), backend)
            outcome = job.run(shelf, clean=clean)
        if isinstance(outcome, BuildFailed):
            self.remember_failure(shelf, outcome)
            raise outcome
        return outcome
