"""Runs that only steer."""

import math
from collections.abc import Sequence

from bisect_perf.search.sampler import Pair, Purpose
from bisect_perf.search.state import SearchState
from bisect_perf.search.steer.levels import UNKNOWN, Levels

LONGEST_SWEEPS = 24  # runs in one block
SURE = 2.0  # standard errors that put a rise on one side of a level
ESTIMATING_RUNS = 24
# Of just two runs in turns, one is at home on their core, and gains some 4%. Among four, none does.
FINE_GAP, FEWEST_RUNS_IN_TURNS = math.log(1.3), 4


class Steering:
    """`gap` is the log ratio that is being traced."""

    def __init__(self, state: SearchState, metric: str, sign: int, gap: float) -> None:
        self._state, self.sign, self.levels = state, sign, Levels(state, metric, sign)
        self._is_fine = gap < FINE_GAP

    def sweep(
        self, revisions: Sequence[str], purpose: Purpose, error: float = math.inf, *, may_cut: bool = True
    ) -> None:
        """Over the revisions, often enough to shrink that error of their levels noticeably."""
        sweep = list(dict.fromkeys(map(self._state.build_of, revisions)))
        sweeps = max(1, min(round((self.levels.noise / max(error, 1e-9)) ** 2), LONGEST_SWEEPS // len(sweep)))
        if len(sweep) == 2 and self._is_fine and self.levels.is_in_turns:
            sweeps = max(sweeps, FEWEST_RUNS_IN_TURNS - 1)
        if self._state.random.random() < 0.5:
            sweep.reverse()
        order = sweep[:1]
        for _ in range(sweeps):
            order += sweep[1:]
            sweep.reverse()
        self._state.run(order, purpose, [self.levels.metric], may_cut=[may_cut] * len(order))

    def sharpen(self, pair: Pair, purpose: Purpose, *, may_cut: bool = True) -> None:
        """A few more runs of the two."""
        for revision in pair:
            self._state.prepare(revision)
        self.sweep(pair, purpose, max(self.levels.rise(*pair)[1], self.levels.noise / 2), may_cut=may_cut)

    def estimate(self, pair: Pair, level: float, least_runs: int = 0) -> float:
        """The rise, known well enough to say on which side of the level it is, if a few runs can."""
        for revision in pair:
            self._state.prepare(revision)
        first_run = self._state.runs
        while True:
            rise, error = self.levels.rise(*pair)
            is_sure, runs = (
                error < UNKNOWN and abs(rise - level) >= SURE * error,
                self._state.runs - first_run,
            )
            if (is_sure and runs >= least_runs) or runs >= ESTIMATING_RUNS:
                return rise
            self.sharpen(pair, "probe")
