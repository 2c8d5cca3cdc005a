"""Repositories out to the workers, and wheels back into the local cache."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from bisect_perf import process
from bisect_perf.builds.builder import Builder
from bisect_perf.builds.checkout import tree_of
from bisect_perf.cache.store import digest
from bisect_perf.cluster.orders import Order, Parcel, Setup
from bisect_perf.environments.spec import Commit
from bisect_perf.history.addresses import public_address

CHUNK_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Job:
    builder: Builder
    commit: Commit


@dataclass
class Shipping:
    scratch: Path
    delivered: set[Job] = field(default_factory=set)
    _bundles: dict[Path, str] = field(default_factory=dict)

    def setup(self, job: Job) -> Setup:
        builder = job.builder
        return Setup(
            version("perf-bisect"),
            builder.package,
            str(builder.python),
            builder.toolchain,
            builder.recipe,
            builder.key,
        )

    def order(self, job: Job) -> Order:
        builder, commit = job.builder, job.commit
        stores = {
            path: builder.submodule_git_dir(commit.hash, path)
            for path in tree_of(builder.git_dir, commit.hash)[1]
        }
        return Order(
            self.setup(job),
            commit.hash,
            commit.clean,
            commit.submodule_at,
            repository=self._bundle(builder.git_dir),
            origin=public_address(builder.origin) or "repository",
            submodules={path: self._bundle(store) for path, store in stores.items() if store},
            tool_pins=builder.tool_pins.read_text() if builder.tool_pins.exists() else "",
        )

    def chunks(self, name: str) -> Iterator[tuple[int, bytes]]:
        with (self.scratch / name).open("rb") as bundle:
            while chunk := bundle.read(CHUNK_BYTES):
                yield bundle.tell() - len(chunk), chunk

    def accept(self, job: Job, parcel: Parcel) -> None:
        """Raises ValueError where the worker is at fault."""
        builder, commit = job.builder, job.commit
        if parcel.failure and parcel.failure.missing_tool:
            raise ValueError(f"it lacks {parcel.failure.missing_tool}")
        if not parcel.failure and hashlib.sha256(parcel.wheel).hexdigest() != parcel.sha256:
            raise ValueError("its wheel arrived damaged")
        with builder.receiving(commit.hash, commit.submodule_at) as shelf:
            log = shelf.entry / "build.log"
            log.write_bytes(parcel.log)
            if parcel.failure:
                parcel.failure.log = log
                builder.remember_failure(shelf, parcel.failure)
            else:
                wheel = self.scratch / Path(parcel.name).name
                wheel.write_bytes(parcel.wheel)
                shelf.put(parcel.grade, wheel, log, parcel.seconds, parcel.notes, parcel.missing)
        if parcel.tool_pins and not builder.tool_pins.exists():
            builder.tool_pins.write_text(parcel.tool_pins)
        self.delivered.add(job)

    def _bundle(self, git_dir: Path) -> str:
        if git_dir not in self._bundles:
            name = digest(process.run(["git", "--git-dir", git_dir, "show-ref", "--head"]))
            process.run(
                ["git", "--git-dir", git_dir, "bundle", "create", "--quiet", self.scratch / name, "--all"]
            )
            self._bundles[git_dir] = name
        return self._bundles[git_dir]
