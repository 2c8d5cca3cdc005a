"""Runs that only steer, and the choice of the signal that they steer by."""

import math
from collections.abc import Sequence

import numpy as np

from bisect_perf.search.levels import UNKNOWN, Levels
from bisect_perf.search.sampler import CPU_TIME, Purpose
from bisect_perf.search.state import SearchState

LONGEST_SWEEPS = 24  # runs in one block
QUIETER = 1.5  # how much more clearly CPU time has to show the whole rise than the metric does
APART = 2.5  # standard errors by which the two may differ on any stretch


class Steering:
    """`levels` are the metric's. `guide` gives CPU time's, while that follows it and is quieter."""

    def __init__(self, state: SearchState, metric: str, sign: int) -> None:
        self._state, self._metric, self._sign = state, metric, sign
        self.levels = Levels(state, metric, sign)
        self._cpu = Levels(state, CPU_TIME, sign) if metric != CPU_TIME else None

    def guide(self, revisions: Sequence[str], threshold: float) -> Levels | None:
        """`revisions` are all that were built, from the older end to the newer."""
        if not self._cpu or not self._state.has_read(CPU_TIME):
            return None
        self._cpu.scale = 1
        (rises, errors), (quiet, quiet_errors) = (each.rises(revisions) for each in (self.levels, self._cpu))
        whole, quiet_whole = rises[0, -1], quiet[0, -1]
        if not 0 < QUIETER * whole * quiet_errors[0, -1] < quiet_whole * errors[0, -1]:
            return None
        # A process also spends time outside what the metric covers, so its steps are smaller ratios.
        scale = self._cpu.scale = float(whole / quiet_whole)
        margins = APART * np.hypot(errors, scale * quiet_errors) + threshold / 2
        if (np.abs(rises - scale * quiet) > margins)[errors < UNKNOWN].any():
            self._cpu = None
        return self._cpu

    def sweep(self, revisions: Sequence[str], purpose: Purpose, error: float = math.inf) -> None:
        """Back and forth over the revisions, enough to shrink that error, in units of the noise."""
        sweep = list(dict.fromkeys(map(self._state.build_of, revisions)))
        if self._state.random.random() < 0.5:
            sweep.reverse()
        order = sweep[:1]
        for _ in range(max(1, min(round(max(error, 1e-9) ** -2), LONGEST_SWEEPS // len(sweep)))):
            order += sweep[1:]
            sweep.reverse()
        self._state.run(order, purpose, [self._metric], may_cut=[True] * len(order))

    def gauge(self, before: str, after: str, level: float, sure_at: float, most_runs: int) -> float:
        """The rise, known well enough to say on which side of the level it is, if the runs allow."""
        for revision in (before, after):
            self._state.prepare(revision)
        last_run = self._state.runs + most_runs
        while True:
            rise, error = self.levels.rise(before, after)
            if abs(rise - level) >= sure_at * error or self._state.runs >= last_run:
                return rise
            self.sweep([before, after], "probe", max(error / self.levels.noise, 0.5))
