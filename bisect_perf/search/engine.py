"""What an investigation can ask. An `estimate` only steers, and only a `test` gives a Proof."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bisect_perf.result import Seeking
from bisect_perf.search.costs import ratio_of
from bisect_perf.search.sampler import Pair, Sampler
from bisect_perf.search.state import SearchState
from bisect_perf.search.stats.comparison import Goal, SideBySide
from bisect_perf.search.stats.proving import ErrorBudget, Proof, StepTest
from bisect_perf.search.steer.finder import StepFinder
from bisect_perf.search.steer.graph import Graph
from bisect_perf.search.steer.ledger import Ledger
from bisect_perf.search.steer.levels import UNKNOWN
from bisect_perf.search.steer.merges import take_the_blame
from bisect_perf.search.steer.steering import Steering

LEAST_SHARE = 0.1  # of the gap, for a step to be named


class Search:
    """One for an investigation, so that all its runs steer and all its tests share one bound."""

    def __init__(self, sampler: Sampler, seed: int) -> None:
        self._state, self._errors = SearchState(sampler, seed), ErrorBudget()

    def side_by_side(
        self, sides: Sequence[str], asked: Sequence[str], min_effects: Mapping[str, float], goal: Goal
    ) -> SideBySide:
        for revision in sides:
            self._state.prepare(revision)
        return SideBySide(self._state, sides, asked, min_effects, goal)

    def estimate(self, pair: Pair, metric: str, level: float) -> float:
        """The log ratio of the second over the first, just exact enough to hold it against `level`."""
        return Steering(self._state, metric, 1, 2 * level).estimate(pair, level)

    def pursue(
        self,
        ends: Pair,
        metric: str,
        seeking: Seeking,
        gap: float,
        min_effects: Mapping[str, float],
        *,
        thorough: bool = False,
        blames: bool = True,
    ) -> "Pursuit":
        """`ends` are the older and the newer one. Unless it `blames`, its tests have a bound of their own."""
        self._state.forget_faults()
        steering = Steering(self._state, metric, 1 if seeking == "slowdown" else -1, gap)
        threshold = max(min_effects[metric], LEAST_SHARE * gap)
        ledger = Ledger(self._state, steering, ends, threshold, thorough=thorough)
        errors = self._errors if blames else ErrorBudget()
        return Pursuit(self._state, errors, steering, ledger, threshold, min_effects)


@dataclass
class Pursuit:
    """Of the steps that make up one metric's gap. Its rises are positive for the change that is sought."""

    _state: SearchState
    _errors: ErrorBudget
    _steering: Steering
    ledger: Ledger
    threshold: float
    _min_effects: Mapping[str, float]
    _tests: dict[tuple[object, ...], StepTest] = field(default_factory=dict)

    @property
    def sign(self) -> int:
        return self._steering.sign

    def finder(self, graph: Graph) -> StepFinder:
        return StepFinder(self._state, graph, self._steering, self.threshold)

    def estimate(self, pair: Pair, level: float, least_runs: int = 0) -> float:
        """The rise, just exact enough to hold it against `level`."""
        return self._steering.estimate(pair, level, least_runs)

    def ratio_so_far(self, pair: Pair) -> float | None:
        """Of the second over the first, with no further run."""
        rise, error = self._steering.levels.rise(*pair)
        return ratio_of(self.sign * rise) if error < UNKNOWN else None

    def test(self, pair: Pair, branches: Sequence[Pair], ratio: float) -> Proof | None:
        """That the pair differs much as `ratio` says. It pauses where that no longer seems so."""
        state, levels, change = self._state, self._steering.levels, math.log(ratio)
        for revision in (revision for each in (pair, *branches) for revision in each):
            state.prepare(revision)
        key = change > 0, *(tuple(map(state.build_of, each)) for each in (pair, *branches))
        if key not in self._tests:
            self._tests[key] = StepTest(
                state, self._errors, pair, branches, levels.metric, change, self.threshold
            )
        test = self._tests[key]
        while not test.is_over:
            test.advance()
            rise, error = levels.rise(*pair)
            moved = self.sign * math.copysign(1, change) * rise
            is_small = error < UNKNOWN and moved + error / 2 < self.threshold
            is_a_branchs = take_the_blame(branches, pair, levels, self.threshold)
            if is_small or is_a_branchs or not self.ledger.can_afford_more():
                break
        if test.is_contradicted:
            state.trusts_turns = False
            self._tests.clear()
            return self.test(pair, branches, ratio)
        if proof := test.proof(self._min_effects):
            self.ledger.take_in(pair, proof.estimate)
        return proof
