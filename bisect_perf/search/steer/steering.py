"""Runs that only steer, and the choice of the signal that they steer by."""

import math
from collections.abc import Sequence

import numpy as np

from bisect_perf.search.sampler import CPU_TIME, SHARED_CORE, Pair, Purpose
from bisect_perf.search.state import SearchState
from bisect_perf.search.steer.levels import UNKNOWN, Levels

LONGEST_SWEEPS = 24  # runs in one block
QUIETER = {CPU_TIME: 1.5, SHARED_CORE: 1}  # how many times less noise each must have than the metric
CLEAR = 3.0  # standard errors by which it must show the gap
SURE = 2.0  # standard errors that put a rise on one side of a level
APART = 2.5  # standard errors by which the two may differ on any stretch
NOISY = 1 / 6  # of the gap: a metric with less noise needs too few runs for sharing a core to pay
SAME_NOISE = 0.5  # the least correlation of the metric with CPU time, for that
TRIAL_ROUNDS = 6, 24  # of sharing a core; the second while it is far quieter than the metric
MOST_AT_ONCE = 4
ESTIMATING_RUNS = 24


class Steering:
    """`levels` are the metric's. A guide is a quieter signal that follows it, scaled to the gap of `ends`.

    CPU time leaves out the wait for a core. Runs that share one core at the same moment also meet the same
    clock speed and the same neighbours.
    """

    def __init__(self, state: SearchState, metric: str, sign: int, ends: Sequence[str] = ()) -> None:
        self._state, self._metric, self.sign, self._ends = state, metric, sign, ends[::sign]
        self.levels = Levels(state, metric, sign)
        names = [name for name in (CPU_TIME, SHARED_CORE) if ends and name != metric]
        self._signals = {name: Levels(state, name, sign) for name in names}
        self._quieter: set[str] = set()
        self._has_tried_sharing = False

    def guide(self, revisions: Sequence[str], threshold: float) -> Levels | None:
        """One that parts from the metric among these revisions is never used again."""
        if not (self._signals and self._state.has_read(CPU_TIME, self._ends[0])):
            return None
        gap, _ = self.levels.rise(*self._ends)
        quietest = self._quietest(gap)
        if not self._has_tried_sharing and (quietest or self.levels).noise > NOISY * gap > 0:
            self._try_sharing()
            quietest = self._quietest(gap)
        if quietest:
            (rises, errors), (quiet, quiet_errors) = (
                each.rises(revisions) for each in (self.levels, quietest)
            )
            margins = APART * np.hypot(errors, quiet_errors) + np.maximum(threshold / 2, np.abs(quiet) / 4)
            if (np.abs(rises - quiet) > margins).any():
                self._signals.clear()
                return None
        return quietest

    def sweep(
        self, levels: Levels, revisions: Sequence[str], purpose: Purpose, error: float = math.inf
    ) -> None:
        """Over the revisions, often enough to shrink that error of those levels noticeably."""
        sweep = list(dict.fromkeys(map(self._state.build_of, revisions)))
        sweeps = max(1, min(round((levels.noise / max(error, 1e-9)) ** 2), LONGEST_SWEEPS // len(sweep)))
        if self._state.random.random() < 0.5:
            sweep.reverse()
        if levels.metric == SHARED_CORE:
            groups = [
                sweep[at : at + MOST_AT_ONCE] for at in range(0, max(len(sweep) - 1, 1), MOST_AT_ONCE - 1)
            ]
            if not all(map(self._state.run_together, groups)):
                self._signals.pop(SHARED_CORE)
            return
        order = sweep[:1]
        for _ in range(sweeps):
            order += sweep[1:]
            sweep.reverse()
        self._state.run(order, purpose, [self._metric], may_cut=[True] * len(order))

    def sharpen(self, levels: Levels, pair: Pair, purpose: Purpose) -> None:
        """A few more runs of the two."""
        for revision in pair:
            self._state.prepare(revision)
        self.sweep(levels, pair, purpose, max(levels.rise(*pair)[1], levels.noise / 2))

    def estimate(self, pair: Pair, level: float, threshold: float) -> float:
        """The rise, known well enough to say on which side of the level it is, if a few runs can."""
        for revision in pair:
            self._state.prepare(revision)
        last_run = self._state.runs + ESTIMATING_RUNS
        while True:
            levels = self.guide(pair, threshold) or self.levels
            rise, error = levels.rise(*pair)
            if (error < UNKNOWN and abs(rise - level) >= SURE * error) or self._state.runs >= last_run:
                return rise
            self.sharpen(levels, pair, "probe")

    def _quietest(self, gap: float) -> Levels | None:
        """Noise comes in spells, so a signal that has once been the quieter stays in use."""
        for name, signal in self._signals.items():
            signal.scale = 1
            rise, error = signal.rise(*self._ends)
            if gap > 0 and rise > 0:
                signal.scale = gap / rise  # a process also spends time that the metric leaves out
                if rise > CLEAR * error and QUIETER[name] * signal.noise < self.levels.noise:
                    self._quieter.add(name)
        usable = [signal for name, signal in self._signals.items() if name in self._quieter]
        return usable[-1] if usable else None

    def _try_sharing(self) -> None:
        self._has_tried_sharing = True
        signal, pair = self._signals[SHARED_CORE], list(self._ends)
        if self._correlation() < SAME_NOISE:
            return
        for rounds in range(1, TRIAL_ROUNDS[1] + 1):
            if not self._state.run_together(pair[:: (-1) ** rounds]):
                return
            rise, error = signal.rise(*pair)
            is_promising = rise > error and 2 * signal.noise < self.levels.noise
            if (rise > CLEAR * error and rounds > 1) or (rounds >= TRIAL_ROUNDS[0] and not is_promising):
                return

    def _correlation(self) -> float:
        """Low where the time goes into sleep, a GPU or a fixed duration."""
        costs = [
            (run.costs.get(self._metric, 0), run.costs.get(CPU_TIME, 0))
            for block in self._state.blocks
            for run in block
            if run.revision in self._ends and run.cut_at is None
        ]
        logs = np.log([pair for pair in costs if min(pair) > 0 and max(pair) < math.inf] or [(1, 1)])
        return float(np.corrcoef(logs.T)[0, 1]) if np.ptp(logs, axis=0).all() else 0
