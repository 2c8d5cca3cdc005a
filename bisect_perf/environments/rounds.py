"""Which commits the cluster builds. The search is not told: it prefers built commits anyway."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bisect_perf.builds.cluster.transfer import RemoteBuild, Transfer
from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError

if TYPE_CHECKING:
    from bisect_perf.builds.cluster.pool import Pool


def split_points(length: int, workers: int, wanted: int | None = None) -> list[int]:
    """Indices that cut `length` untried commits into `workers` + 1 even parts, `wanted` being one of them."""
    if length <= workers:
        return list(range(length))
    points = [round((length + 1) * part / (workers + 1)) - 1 for part in range(1, workers + 1)]
    if wanted is not None and points:
        points[min(range(workers), key=lambda index: abs(points[index] - wanted))] = wanted
    return points


class Rounds:
    def __init__(self, pool: "Pool", transfer: Transfer, sources: Sources) -> None:
        self._pool, self._transfer, self._sources = pool, transfer, sources
        self._stretch: tuple[Spec, Spec] | None = None

    def narrowed(self, before: Spec, after: Spec) -> None:
        self._stretch = before, after
        if in_hand := self._pool.in_hand():
            still_open = set(self._between(before, after, every_branch=True))
            self._pool.cancel(job for job in in_hand if job not in still_open)

    def has(self, spec: Spec) -> bool:
        """Whether it is being built already."""
        return any(job.commit == spec.commit for job in self._pool.in_hand())

    def lacks_any(self, specs: Sequence[Spec]) -> bool:
        return any(job and self._is_needed(job) for job in map(self._job, specs))

    def obtain(self, specs: Sequence[Spec]) -> None:
        """Have these built, and with the other workers, the commits most likely to be wanted next."""
        wanted = [job for job in map(self._job, specs) if job and self._is_needed(job)]
        if not wanted or not (workers := self._pool.capacity(wanted[0])):
            return
        if not set(wanted) <= set(self._pool.in_hand()):
            jobs = list(dict.fromkeys([*wanted, *self._spare(specs, wanted, workers)]))
            self._sources.catalog.observer.note(f"A round of {len(jobs)} builds, on {workers} workers.")
            self._pool.start(jobs)
        self._pool.wait_for(wanted)

    def delivered(self, spec: Spec) -> bool:
        return self._job(spec) in self._transfer.delivered

    def _spare(self, specs: Sequence[Spec], wanted: list[RemoteBuild], workers: int) -> list[RemoteBuild]:
        ends = (specs[0], specs[-1]) if len(specs) == 2 else self._stretch
        if ends is None:
            return []
        line = self._between(*ends) or self._between(*ends[::-1])
        if len(line) < workers:  # what is left lies in merged branches
            line = self._between(*ends, every_branch=True) or line
        if wanted[0] in line:
            points = split_points(len(line), workers, line.index(wanted[0]))
        else:
            points = split_points(len(line), max(0, workers - len(wanted)))
        return [line[point] for point in points if self._is_needed(line[point])]

    def _between(self, before: Spec, after: Spec, *, every_branch: bool = False) -> list[RemoteBuild]:
        first, last = self._job(before), self._job(after)
        if not (first and last and after.package) or first.commit.submodule_at or last.commit.submodule_at:
            return []
        repository = self._sources.project(after.package.name).repository
        commits = repository.between(first.commit.hash, last.commit.hash, every_branch=every_branch)
        clean = first.commit.clean and last.commit.clean
        return [replace(last, commit=Commit(commit, clean=clean)) for commit in commits]

    def _job(self, spec: Spec) -> RemoteBuild | None:
        if not (spec.package and spec.commit) or spec.commit.patched:  # the workers lack those
            return None
        return RemoteBuild(self._sources.builder(spec.package.name, spec.surroundings.python), spec.commit)

    def _is_needed(self, job: RemoteBuild) -> bool:
        commit = job.commit
        if (
            job in self._transfer.delivered
            or commit.hash in self._sources.project(job.builder.package).skipped
        ):
            return False
        return not job.builder.is_cached(commit)


@contextmanager
def open_cluster(address: str, sources: Sources, scratch: Path) -> Iterator[Rounds]:
    try:
        from bisect_perf.builds.cluster.pool import Pool
    except ImportError as error:
        hint = "In your clone of perf-bisect, run `pip install '.[cluster]'`, here and on the workers."
        raise UserError("--cluster needs Dask.", hint) from error
    transfer = Transfer(scratch)
    with closing(Pool(address, transfer, sources.catalog.observer.note)) as pool:
        yield Rounds(pool, transfer, sources)
