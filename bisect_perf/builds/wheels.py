"""Finished wheels in the cache. Each appears whole or not at all."""

import os
import shutil
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from bisect_perf.builds.submodules import Submodule
from bisect_perf.system.cache import file_digest
from bisect_perf.system.upkeep import remove_tree

Grade = Literal[
    "clean", "incremental", "downloaded"
]  # an incremental one may hold another commit's leftovers


@dataclass(frozen=True)
class Wheel:
    path: Path
    grade: Grade
    seconds: float  # what it took when it was made
    notes: tuple[str, ...] = ()  # for the report: a patch that was left out, a submodule that was not fetched
    missing: tuple[Submodule, ...] = ()  # the submodules that it was built without
    cached: bool = False
    held: tuple[str, ...] = ()  # the older build tools that it was to be made with

    @property
    def log(self) -> Path:
        return self.path.with_name("build.log")


_STORED = TypeAdapter(tuple[Wheel, str])  # with its digest


@lru_cache(maxsize=4096)
def _digest(path: Path, changed: int) -> str:
    """The search asks after each cached wheel many times."""
    return file_digest(path)


@dataclass(frozen=True)
class WheelEntry:
    """One revision's cache entry, with a folder for each grade of wheel."""

    entry: Path

    def find(self, grade: Grade) -> Wheel | None:
        try:
            wheel, digest = _STORED.validate_json((self.entry / grade / "wheel.json").read_bytes())
            path = self.entry / grade / wheel.path.name
            return (
                replace(wheel, path=path, cached=True)
                if _digest(path, path.stat().st_mtime_ns) == digest
                else None
            )
        except (OSError, ValueError):
            return None

    def put(self, wheel: Wheel, log: Path) -> Wheel:
        """Moves both in. The caller holds the entry's lock."""
        partial, folder = self.entry / "partial", self.entry / wheel.grade
        remove_tree(partial)
        partial.mkdir()
        shutil.move(log, partial / "build.log")
        with open(shutil.move(wheel.path, partial / wheel.path.name), "rb") as file:
            os.fsync(file.fileno())
        (partial / "wheel.json").write_bytes(_STORED.dump_json((wheel, file_digest(file.name))))
        remove_tree(folder)
        partial.rename(folder)
        return replace(wheel, path=folder / wheel.path.name, cached=False)
