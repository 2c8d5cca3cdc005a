"""Wheels by commit: from the cache, from the project's CI, or built here."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from bisect_perf.builds import failure, published
from bisect_perf.builds.backend import Backend
from bisect_perf.builds.checkout import Checkout
from bisect_perf.builds.failure import MEGABYTE
from bisect_perf.builds.inside import lenient
from bisect_perf.builds.job import BuildJob
from bisect_perf.builds.recipe import Commit, recipe_key
from bisect_perf.builds.shell import Shell
from bisect_perf.builds.submodules import Submodule, Submodules
from bisect_perf.builds.toolchain import Toolchain
from bisect_perf.builds.wheels import Grade, Wheel, WheelEntry
from bisect_perf.builds.workspace import Workspace
from bisect_perf.builds.worktree import TreeSnapshot
from bisect_perf.errors import UsageError
from bisect_perf.faults import Fault
from bisect_perf.settings import BuildOptions
from bisect_perf.system.cache import Cache, digest
from bisect_perf.system.git import Git
from bisect_perf.system.uv import Uv

_LEAST_FREE_BYTES = 250 * MEGABYTE


def _grades(clean: bool) -> tuple[Grade, ...]:
    """Best first."""
    return ("clean",) if clean else ("downloaded", "clean", "incremental")


@dataclass(eq=False)
class Builder:
    """Builders with equal `key`s make interchangeable wheels, on any machine. Paths are absolute."""

    cache: Cache
    uv: Uv
    git_dir: Path
    origin: str
    package: str
    python: Path
    recipe: BuildOptions
    submodule_clones: Mapping[str, str]
    on_line: Callable[[str], None]

    def __post_init__(self) -> None:
        if self.recipe.wheel_url:
            published.check_template(self.recipe.wheel_url)
        if os.path.isabs(folder := self.recipe.subdirectory) or ".." in PurePosixPath(folder).parts:
            raise UsageError(
                f"The subdirectory {folder} is not inside the repository.",
                "Give it from the repository's top, for example --subdirectory bindings/python.",
            )
        self._submodules = Submodules(self.cache, self.origin, self.submodule_clones, self.on_line)
        self._failures: dict[Path, Fault] = {}
        self.held: tuple[str, ...] = ()  # older build tools that one commit needed, and so all get

    @cached_property
    def toolchain(self) -> Toolchain:
        return Toolchain.find(self.python, {**os.environ, **self.recipe.variables})

    @cached_property
    def key(self) -> str:
        return digest(canonicalize_name(self.package), asdict(self.toolchain), recipe_key(self.recipe))

    @cached_property
    def tool_pins(self) -> Path:
        """The file that holds every build to the same versions of the build tools."""
        tools = self.cache.entry("wheels", f"{self.key}-tools")
        tools.mkdir(exist_ok=True)
        (tools / "pins.txt").touch()
        return tools / "pins.txt"

    def is_cached(self, commit: Commit) -> bool:
        entry = f"{self.cache.root}/wheels/{self.key}-{commit.name}"
        return os.path.isdir(entry) and any(
            os.path.isdir(f"{entry}/{grade}") for grade in _grades(commit.clean)
        )

    def remember_failure(self, wheels: WheelEntry, failed: Fault) -> None:
        self._failures[wheels.entry] = failed

    def build(self, commit: Commit) -> Wheel:
        with self.wheels_of(commit.name) as wheels:
            if wheel := self._cached(wheels, _grades(commit.clean), self._submodules):
                return wheel
            if self.recipe.wheel_url and not (commit.clean or commit.submodule_at or commit.patched):
                wheel = self._download(commit.hash, wheels)
            head, moved = (self.git_dir, commit.hash), dict(filter(None, [commit.submodule_at]))
            return wheel or self._make(wheels, head, None, self._submodules, moved, commit.clean)

    def build_tree(self, path: Path) -> Wheel:
        tree = TreeSnapshot.read(path)
        submodules = Submodules(self.cache, str(tree.top), self.submodule_clones, self.on_line)
        commit = tree.head[1] if tree.head else ""
        with self.wheels_of(f"tree-{digest(commit, tree.subdirectory, tree.files)}") as wheels:
            wheel = self._cached(wheels, ("clean",), submodules)
            return wheel or self._make(wheels, tree.head, tree, submodules, {}, clean=True)

    def submodule_git_dir(self, commit: str, path: str) -> Path | None:
        """For reading only: it may be the user's own. `path` may lead into a submodule's submodule."""
        git_dir = self.git_dir
        parent: Submodule | None = None
        while parent is None or parent.path != path:
            _, links = Git.of(git_dir).tree(commit)
            inside = self._submodules.within(git_dir, commit, links, parent)
            parent = next((found for found in inside if f"{path}/".startswith(f"{found.path}/")), None)
            if parent is None or (located := self._submodules.locate(parent)) is None:
                return None
            git_dir, commit = located, parent.commit
        return git_dir

    @contextmanager
    def wheels_of(self, name: str) -> Iterator[WheelEntry]:
        entry = self.cache.entry("wheels", f"{self.key}-{name}")
        with self.cache.writing(entry):
            entry.mkdir(exist_ok=True)
            yield WheelEntry(entry)

    def _cached(self, wheels: WheelEntry, grades: tuple[Grade, ...], submodules: Submodules) -> Wheel | None:
        for wheel in filter(None, map(wheels.find, grades)):
            # Made without a submodule that is now at hand, it would differ from its new neighbours.
            if {*wheel.held} >= {*self.held} and not any(map(submodules.locate, wheel.missing)):
                self.held = wheel.held
                return wheel
        return None

    def _download(self, commit: str, wheels: WheelEntry) -> Wheel | None:
        started = time.monotonic()
        failure.require_space(wheels.entry, _LEAST_FREE_BYTES)
        self.on_line("Looking for a published wheel")
        wheel = published.download(self.recipe.wheel_url, commit, self.package, self.toolchain, wheels.entry)
        if wheel is None:
            return None
        log = wheels.entry / "download.log"
        log.write_text(f"Downloaded {wheel.name}\n")
        return wheels.put(Wheel(wheel, "downloaded", time.monotonic() - started, held=self.held), log)

    def _make(
        self,
        wheels: WheelEntry,
        head: tuple[Path, str] | None,
        tree: TreeSnapshot | None,
        submodules: Submodules,
        moved: Mapping[str, str],
        clean: bool,
    ) -> Wheel:
        if wheels.entry in self._failures:
            raise self._failures[wheels.entry]
        root = self.cache.entry("checkouts", digest(self.key, self.python, tree.top if tree else self.origin))
        workspace = Workspace(root)
        log = wheels.entry / "build.log"
        with self.cache.writing(root), workspace.opened():
            failure.require_space(root, _LEAST_FREE_BYTES + 10 * workspace.state.wheel_bytes)
            log.write_text("")
            env = workspace.variables(
                self.uv.env,
                self.recipe.variables,
                Path(self.uv.binary).parent,
                self.toolchain.pythons_compiler,
            )
            shell = Shell(env | {lenient.LOG: str(log)}, log, self.on_line)
            backend = Backend(self.uv, self.python, self.recipe, workspace, shell, self.tool_pins)
            job = BuildJob(self.package, head, tree, Checkout(workspace, submodules, moved), backend)
            outcome = job.run(wheels, self.held, clean=clean)
        if isinstance(outcome, Fault):
            self.remember_failure(wheels, outcome)
            raise outcome
        self.held = outcome.held
        return outcome
