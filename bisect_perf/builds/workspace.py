"""The fixed paths at which a project is built, and what is remembered there from build to build."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bisect_perf.builds.compilers import stand_ins
from bisect_perf.builds.shell import MARK
from bisect_perf.system import apple
from bisect_perf.system.git import outside_any_repository
from bisect_perf.system.process import kill_marked
from bisect_perf.system.upkeep import remove_tree


@dataclass
class State:
    declared: list[str] | None = None  # the build environment's contents; None if unknown
    requested: list[str] = field(default_factory=list)
    submodules: list[str] = field(default_factory=list)
    patched: list[str] = field(default_factory=list)
    clean_seconds: float = 0.0  # the longest clean build
    wheel_bytes: int = 0
    build_trees: list[str] = field(default_factory=list)
    setup: str = ""  # see reuse.py for these three
    configuration: str = ""
    seen: list[str] = field(default_factory=list)


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.live = root / "live"
        self.source = self.live / "source"
        self.objects = self.live / "objects"
        self.environment = self.live / "environment"
        self.python = self.environment / "bin/python"
        self.scratch = self.live / "tmp"
        self.output = self.scratch / "wheel"
        self.compiler_cache = root / "compiler-cache"
        self.state = State()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """The caller holds the entry's lock. After an exception, the next user starts from nothing.

        Between builds the files are parked under another name. A wheel that still points into them
        then fails to load, instead of running the newest build's code.
        """
        parked, saved = self.root / "parked", self.root / "state.json"
        self.root.mkdir(exist_ok=True)
        if self.live.exists():
            self._discard()
        try:
            self.state = State(**json.loads(saved.read_text()))
            saved.unlink()
            parked.rename(self.live)
        except (OSError, ValueError, TypeError):
            self.state = State()
            remove_tree(parked)
        try:
            self.empty_scratch()
            yield
            remove_tree(self.scratch)
            saved.write_text(json.dumps(asdict(self.state)))
            self.live.rename(parked)
        except BaseException:
            self._discard()
            raise

    def empty_scratch(self) -> None:
        remove_tree(self.scratch)
        self.output.mkdir(parents=True)

    def _discard(self) -> None:
        kill_marked(MARK, str(self.root))
        remove_tree(self.live)

    def variables(
        self, inherited: Mapping[str, str], chosen: Mapping[str, str], uv_folder: Path, pythons_compiler: str
    ) -> dict[str, str]:
        """A build's whole environment. `chosen` is the user's word, and wins."""
        # Each of these would bring in code or objects from outside the workspace.
        foreign = (
            "PYTHONPATH",
            "PYTHONHOME",
            "CARGO_TARGET_DIR",
            "SKBUILD_BUILD_DIR",
            "CCACHE_",
            "MAKEFLAGS",
        )
        inherited = outside_any_repository(inherited)
        env = {name: value for name, value in inherited.items() if not name.startswith(foreign)}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # the backend would be compiled anew for every commit
        given = {**inherited, **chosen}
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        jobs = given.get("CMAKE_BUILD_PARALLEL_LEVEL") or given.get("MAX_JOBS") or str(cores)
        defaults = dict.fromkeys(("CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS", "CARGO_BUILD_JOBS"), jobs)
        defaults["CMAKE_POLICY_VERSION_MINIMUM"] = "3.5"  # CMake 4 refuses older projects without it
        defaults |= apple.build_defaults()
        search_path = given.get("PATH", os.defpath)
        defaults |= dict.fromkeys(("CCACHE_DIR", "SCCACHE_DIR"), str(self.compiler_cache))
        folders = (self.environment / "bin", self.root / "compilers", search_path, uv_folder)
        own = {
            "PATH": os.pathsep.join(map(str, folders)),
            "VIRTUAL_ENV": str(self.environment),
            "PYTHONUNBUFFERED": "1",
            "PERF_BISECT_WHEEL_DIR": str(self.output),
            MARK: str(self.root),
        }
        own |= stand_ins(self.root / "compilers", given, pythons_compiler)
        return {**defaults, **env, "TMPDIR": str(self.scratch), **chosen, **own}
