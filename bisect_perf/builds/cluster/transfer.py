"""Repositories out to the workers, and wheels back into the local cache."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from bisect_perf.builds.builder import Builder
from bisect_perf.builds.cluster.messages import BuildReply, BuildRequest, Setup
from bisect_perf.builds.recipe import Commit
from bisect_perf.builds.wheels import Wheel
from bisect_perf.faults import Fault
from bisect_perf.settings import DISTRIBUTION
from bisect_perf.system.addresses import public_address
from bisect_perf.system.cache import digest
from bisect_perf.system.git import Git

CHUNK_BYTES = 16 * 2**20


@dataclass(frozen=True)
class RemoteBuild:
    builder: Builder
    commit: Commit


@dataclass
class Transfer:
    scratch: Path
    delivered: set[RemoteBuild] = field(default_factory=set)
    _bundles: dict[Path, str] = field(default_factory=dict)

    def setup(self, job: RemoteBuild) -> Setup:
        builder = job.builder
        tool = version(DISTRIBUTION)
        return Setup(
            tool, builder.package, str(builder.python), builder.toolchain, builder.recipe, builder.key
        )

    def request(self, job: RemoteBuild) -> BuildRequest:
        builder, commit = job.builder, job.commit
        stores = {
            path: builder.submodule_git_dir(commit.hash, path)
            for path in Git.of(builder.git_dir).tree(commit.hash)[1]
        }
        return BuildRequest(
            self.setup(job),
            commit,
            repository=self._bundle(builder.git_dir),
            origin=public_address(builder.origin) or "repository",
            submodules={path: self._bundle(store) for path, store in stores.items() if store},
            tool_pins=builder.tool_pins.read_text(),
        )

    def chunks(self, name: str) -> Iterator[tuple[int, bytes]]:
        with (self.scratch / name).open("rb") as bundle:
            while chunk := bundle.read(CHUNK_BYTES):
                yield bundle.tell() - len(chunk), chunk

    def accept(self, job: RemoteBuild, reply: BuildReply) -> None:
        """Raises ValueError where the worker is at fault."""
        builder, outcome = job.builder, reply.outcome
        if isinstance(outcome, Fault) and outcome.missing_tool:
            raise ValueError(f"it lacks {outcome.missing_tool}")
        if isinstance(outcome, Wheel) and hashlib.sha256(reply.content).hexdigest() != reply.sha256:
            raise ValueError("its wheel arrived damaged")
        with builder.wheels_of(job.commit.name) as wheels:
            log = wheels.entry / "build.log"
            log.write_bytes(reply.log)
            if isinstance(outcome, Fault):
                builder.remember_failure(wheels, replace(outcome, log=log))
            else:
                (path := self.scratch / outcome.path.name).write_bytes(reply.content)
                wheels.put(replace(outcome, path=path), log)
        if not builder.tool_pins.read_text():
            builder.tool_pins.write_text(reply.tool_pins)
        self.delivered.add(job)

    def _bundle(self, git_dir: Path) -> str:
        if git_dir not in self._bundles:
            name = digest(Git.of(git_dir).run("show-ref", "--head"))
            Git.of(git_dir).run("bundle", "create", "--quiet", self.scratch / name, "--all")
            self._bundles[git_dir] = name
        return self._bundles[git_dir]
