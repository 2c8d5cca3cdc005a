"""The one account of a metric's gap: what the proven steps leave of it, and what that is worth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bisect_perf.search.sampler import Pair, Untestable
from bisect_perf.search.state import SearchState
from bisect_perf.search.stats.evidence import Estimate
from bisect_perf.search.steer.steering import Steering

EVIDENT, CLOSED = 1.5, 1.0  # standard errors by which a rest is there; by which it is too small to name
LARGE_REST = 1 / 3  # of the gap
# After each step, a large rest gets 300 s of runs, within these counts, and about two more searches' builds.
FURTHER_SECONDS, FURTHER_RUNS, FURTHER_BUILDS = 300, (200, 600), 24
# A smaller one, or steps that exceed the gap, get what the first step took, or at least this.
LEAST_RUNS, LEAST_SECONDS = 48, 60
# On a rest that may well be too small to name: these, or a small part of what the first step took.
CHECKING_RUNS, CHECKING_SECONDS = 8, 10


class Rest(NamedTuple):
    """Log ratios, turned so that the change sought is positive."""

    size: float
    error: float


class Spent(NamedTuple):
    runs: int
    builds: int
    seconds: float


class Ledger:
    """With `thorough`, no effort is too much. `ends` are the older and the newer one."""

    def __init__(
        self, state: SearchState, steering: Steering, ends: Pair, threshold: float, *, thorough: bool
    ) -> None:
        self._state, self._steering, self._levels = state, steering, steering.levels
        self._ends, self._threshold, self._is_thorough = ends, threshold, thorough
        self._steps: list[Pair] = []
        self._tested: dict[tuple[str, ...], Rest] = {}
        self._start = self._so_far()
        self._first_took: Spent | None = None
        self._mark: Spent | None = None  # when the search went on after the last step

    def take_in(self, step: Pair, estimate: Estimate) -> None:
        """Its test may know its size better than the levels do, which runs that were cut leave vague."""
        low, ratio, high = (
            math.log(each) for each in (estimate.interval[0], estimate.ratio, estimate.interval[1])
        )
        self._tested[tuple(step)] = Rest(self._steering.sign * ratio, (high - low) / 2 / 1.96)

    def enter(self, step: Pair) -> None:
        self._steps.append(step)
        self._mark = None
        if not self._first_took and self._has_culprit:
            self._first_took = self._since(self._start)

    def strike(self, step: Pair) -> None:
        """It was real, and has turned out not to last."""
        self._steps.remove(step)

    @property
    def rest(self) -> Rest:
        return self.left_of(self._ends, self._steps)

    @property
    def seems_open(self) -> bool:
        """By the runs so far."""
        return not self._has_culprit or abs(self.rest.size) >= self._threshold / 2

    def leaves(self, share: float) -> bool:
        """Whether the runs so far show that more than that share of the gap is left."""
        size, error = self.rest
        return size - EVIDENT * error > max(self._threshold, share * self._levels.rise(*self._ends)[0])

    def left_of(self, whole: Pair, steps: Sequence[Pair]) -> Rest:
        rises, errors = zip(*map(self._rise, (whole, *steps)), strict=True)
        return Rest(rises[0] - sum(rises[1:]), math.hypot(*errors))

    def has_room(self, whole: Pair, steps: Sequence[Pair]) -> bool:
        """Whether to search on in a stretch in which those steps are proven. It may make runs to tell."""
        if not self._has_culprit:
            return True
        return self._is_open(self._ends, self._steps) and (not steps or self._is_open(whole, steps))

    def can_afford_more(self) -> bool:
        if self._is_thorough or not (self._has_culprit and self._first_took):
            return True
        self._mark = self._mark or self._so_far()
        spent, first, (size, error) = self._since(self._mark), self._first_took, self.rest
        if size + error / 2 >= LARGE_REST * self._levels.rise(*self._ends)[0]:
            affordable = FURTHER_SECONDS / (self._state.sampler.run_seconds() + 1e-6)
            most_runs = min(max(affordable, FURTHER_RUNS[0]), FURTHER_RUNS[1])
            return spent.runs < most_runs and spent.builds <= FURTHER_BUILDS
        if abs(size) - error / 2 >= self._threshold:
            return spent.runs < max(LEAST_RUNS, first.runs) and spent.seconds < max(
                LEAST_SECONDS, first.seconds
            )
        next_seconds = spent.seconds + 2 * self._state.sampler.run_seconds()
        return (
            spent.runs < max(CHECKING_RUNS, first.runs // 8)
            and next_seconds < CHECKING_SECONDS + first.seconds / 50
        )

    def _is_open(self, whole: Pair, steps: Sequence[Pair]) -> bool:
        while self.can_afford_more():
            size, error = self.left_of(whole, steps)
            if -size - EVIDENT * error > self._threshold:  # a step the other way, which may hide another
                return True
            if -self._threshold < size < self._threshold - CLOSED * error:
                return False
            if size - EVIDENT * error > self._threshold / 2:
                return True
            vaguest = max([whole, *steps], key=lambda pair: self._rise(pair).error)
            try:
                self._steering.sharpen(vaguest, "remainder", may_cut=False)  # a cut run tells no size
            except Untestable:
                return size > self._threshold
        return False

    def _rise(self, pair: Pair) -> Rest:
        fitted = Rest(*self._levels.rise(*pair))
        return min(fitted, self._tested.get(tuple(pair), fitted), key=lambda each: each.error)

    @property
    def _has_culprit(self) -> bool:
        return any(self._levels.rise(*step)[0] > 0 for step in self._steps)

    def _so_far(self) -> Spent:
        return Spent(self._state.runs, self._state.builds, self._state.sampler.spent_seconds())

    def _since(self, then: Spent) -> Spent:
        now = self._so_far()
        return Spent(now.runs - then.runs, now.builds - then.builds, now.seconds - then.seconds)
