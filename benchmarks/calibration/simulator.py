"""A sampler that answers from a simulated history and machine, and the scoring of one trial."""

import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from benchmarks.calibration.locating import locate, min_effects
from benchmarks.calibration.machines import Machine
from benchmarks.calibration.worlds import World
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import Progress, Purpose, Run, Stopped, Untestable
from bisect_perf.search.stats.comparison import ENDS

METRIC = "time"
CRASHES = 3  # runs before a crashing revision is given up
PROCESS_LUCK = 0.02  # the standard deviation that turns leave

Timer = Callable[[float], Run]
Score = Literal["right", "vague", "wrong"]


def fine_timer(cost: float) -> Run:
    return Run({METRIC: cost})


class SimulatedSampler:
    def __init__(
        self,
        world: World,
        machine: Machine,
        seed: int = 0,
        *,
        timer: Timer = fine_timer,
        scatter: float = 0.0,  # by which builds of the same speed differ
        most_runs: int = 5000,
        build_seconds: float = 5.0,
    ) -> None:
        self.world = world
        self.runs = 0  # cold ones and crashes included
        self.built: list[str] = []
        self.blocks: list[tuple[Purpose, list[str]]] = []
        self.progress: list[Progress] = []
        self._random = random.Random(f"bench/{seed}")
        self._noise = machine(random.Random(f"machine/{seed}"))
        self._timer, self._scatter = timer, scatter
        self._most_runs, self._build_seconds = most_runs, build_seconds
        self._costs: dict[str, float] = {}

    def prepare(self, revision: str) -> str:
        if revision not in self.built:
            self.built.append(revision)
        if revision in self.world.unbuildable:
            raise Untestable(revision)
        return revision

    def run_block(
        self,
        order: Sequence[str],
        purpose: Purpose,
        metrics: Sequence[str],
        may_cut: Sequence[bool] = (),
        *,
        may_take_turns: bool = False,
    ) -> list[Run]:
        if self.runs + len(order) > self._most_runs:
            raise Stopped
        for revision in order:
            if revision not in self.built:
                raise AssertionError(f"{revision} was run without being prepared")
            if revision in self.world.crashing:
                self.runs += CRASHES
                raise Untestable(revision)
            if revision not in self._costs:
                luck = self._random.lognormvariate(0, self._scatter)
                self._costs[revision] = self.world.cost(revision) * luck
                self._run(revision)  # the cold one
        self.blocks.append((purpose, list(order)))
        if may_take_turns and self.world.effects_in_turns is not None:
            return self._in_turns(order)
        return [self._run(revision) for revision in order]

    def first_ratio(self, older: str, newer: str) -> float:
        """As first runs would give it."""
        fast, slow = (self.world.cost(each) * next(self._noise) for each in (older, newer))
        return slow / fast if fast else math.inf

    def build_seconds(self, revision: str) -> float:
        return 0.0 if revision in self.built else self._build_seconds

    def run_seconds(self) -> float:
        return 0.5

    def spent_seconds(self) -> float:
        return self.runs * self.run_seconds() + len(self.built) * self._build_seconds

    def narrowed(self, progress: Progress | None) -> None:
        self.progress += [progress] if progress else []

    def _run(self, revision: str) -> Run:
        self.runs += 1
        return self._timer(self._costs[revision] * next(self._noise))

    def _in_turns(self, order: Sequence[str]) -> list[Run]:
        """All meet one speed of the machine, and each process has its own luck."""
        self.runs += len(order)
        speed, world = next(self._noise), self.world
        luck = (
            self._costs[each] / world.cost(each) * self._random.lognormvariate(0, PROCESS_LUCK)
            for each in order
        )
        costs = (
            speed * own * world.cost(each, world.effects_in_turns)
            for each, own in zip(order, luck, strict=True)
        )
        return [replace(self._timer(cost), in_turns=len(order)) for cost in costs]


@dataclass(frozen=True)
class Trial:
    score: Score
    blamed_innocent: bool
    runs: int
    builds: int


def investigate(sampler: SimulatedSampler, seed: int, *, thorough: bool = False) -> Trial:
    """Judge the ends, then locate, as the command does. "wrong" is false blame or a false outcome."""
    world, search = sampler.world, Search(sampler, seed)
    sides = search.side_by_side([world.older, world.newer], [METRIC], min_effects(METRIC), ENDS)
    named, is_gradual = [], False
    with suppress(Stopped):
        expected = sampler.first_ratio(world.older, world.newer)
        if not sides.glance(expected, in_turns=world.effects_in_turns is not None):
            sides.settle(hasty=True)
        if (hasty := sides.judgements()[METRIC]).verdict == "slower":
            found = locate(
                search, world.history(), [METRIC], math.log(hasty.estimate.ratio), thorough=thorough
            )
            named, is_gradual = [set(step.suspects) for step in found.steps], found.gradual
        if not named:
            sides.settle()
    ends = sides.judgements()[METRIC]
    unnamed = {"same": "no-regression", "slower": "gradual" if is_gradual else "inconclusive"}
    outcome = "found" if named else unnamed.get(ends.verdict, "inconclusive")

    blamed_innocent = any(all(not culprit <= suspects for culprit in world.culprits) for suspects in named)
    exact = len(named) == len(world.culprits) and all(suspects in world.culprits for suspects in named)
    score: Score = "right" if exact and outcome == world.outcome else "vague"
    if blamed_innocent or outcome not in (world.outcome, "inconclusive"):
        score = "wrong"
    return Trial(score, blamed_innocent, sampler.runs, len(sampler.built))
