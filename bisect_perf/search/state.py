"""The sampler with a memory: what was built, what failed, and every run so far."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bisect_perf.search.costs import CostValues, Ruler
from bisect_perf.search.sampler import Purpose, Run, Sampler, Untestable


class Observation(NamedTuple):
    revision: str
    costs: Mapping[str, float]
    bounded: frozenset[str]
    dither: float
    cut_at: float | None
    has_limit: bool
    doubt: float
    in_turns: int


class SearchState:
    def __init__(self, sampler: Sampler, seed: int) -> None:
        self.sampler = sampler
        self.random = random.Random(seed)
        self.blocks: list[list[Observation]] = []
        self.runs = 0
        self.trusts_turns = True  # until runs in real time contradict them
        self._builds: dict[str, str] = {}  # revision to the first revision with the same files
        self._by_fingerprint: dict[str, str] = {}
        self._runs_of = Counter[str]()
        self._broken: set[str] = set()
        self._read: set[tuple[str, str]] = set()
        self._readings: defaultdict[str, CostValues] = defaultdict(CostValues)

    def prepare(self, revision: str) -> None:
        try:
            fingerprint = self.sampler.prepare(revision)
        except Untestable:
            self._broken.add(revision)
            raise
        self._broken.discard(revision)
        self._builds[revision] = self._by_fingerprint.setdefault(fingerprint, revision)

    def run(
        self,
        order: Sequence[str],
        purpose: Purpose,
        metrics: Sequence[str],
        may_cut: Sequence[bool] = (),
        *,
        in_real_time: bool = False,
    ) -> list[Observation]:
        turns = self.trusts_turns and not in_real_time
        try:
            return self._add(
                order, self.sampler.run_block(order, purpose, metrics, may_cut, may_take_turns=turns)
            )
        except Untestable as error:
            self._broken.update((error.revision, self.build_of(error.revision)))
            raise

    def _add(self, order: Sequence[str], runs: Sequence[Run]) -> list[Observation]:
        block = []
        for revision, run in zip(order, runs, strict=True):
            costs = {metric: cost for metric, cost in run.costs.items() if not math.isnan(cost)}
            dither = self.random.random() - 0.5
            block.append(
                Observation(
                    revision, costs, run.bounded, dither, run.cut_at, run.has_limit, run.doubt, run.in_turns
                )
            )
            self._runs_of[self._builds[revision]] += 1
            self._read.update((metric, self._builds[revision]) for metric in costs)
            for metric, cost in costs.items() if not (run.cut_at or run.doubt) else ():
                self._readings[metric].add(revision, cost, metric in run.bounded)
        self.blocks.append(block)
        self.runs += len(block)
        return block

    def forget_faults(self) -> None:
        """A revision that lacked one metric may give the next. The sampler tells again which are broken."""
        self._broken.clear()

    @property
    def builds(self) -> int:
        """Those that succeeded."""
        return len(self._builds)

    def build_of(self, revision: str) -> str:
        """The revision that stands for all those with the same installed files."""
        return self._builds.get(revision, revision)

    def tried(self, revision: str) -> bool:
        return revision in self._builds or revision in self._broken

    def broken(self, revision: str) -> bool:
        return revision in self._broken or self.build_of(revision) in self._broken

    def runs_of(self, revision: str) -> int:
        return self._runs_of[self.build_of(revision)]

    def has_read(self, metric: str, revision: str) -> bool:
        return (metric, self.build_of(revision)) in self._read

    def ruler(self, metric: str) -> Ruler:
        return self._readings[metric].ruler()
