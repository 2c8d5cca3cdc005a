"""Finds the shortest pause that keeps runs at their cool speed, once pausing is known to help.

It starts with a pause that is surely long enough, which shows each revision's cool level, and
steps down from there, so the machine is never far from cool while it learns. No I/O and no clock.
"""

import math
from collections import defaultdict
from statistics import fmean, median

from bisect_perf.machine.timings import Timings

LONGEST_PAUSE = 120.0
LONGEST_IN_RUNS = 60  # nothing heats up while it works under 2% of the time
SHORTEST_IN_RUNS = 0.05
STEP = 2**0.5
FIRST_BATCH, BATCH, POOL = 4, 6, 18  # runs
TOLERANCE = 0.02


class PauseTuner:
    def __init__(self, timings: Timings) -> None:
        self.useless = False
        self.settled = False
        self._timings = timings
        self._hot = timings.present_levels()
        self._ladder = [min(LONGEST_PAUSE, LONGEST_IN_RUNS * timings.run_seconds)]
        while self._ladder[-1] / STEP > SHORTEST_IN_RUNS * timings.run_seconds:
            self._ladder.append(self._ladder[-1] / STEP)
        self._ladder.append(0.0)
        self._rung = 0
        self._batch: list[tuple[str, float]] = []
        self._cool: dict[str, list[float]] = defaultdict(list)  # estimates of each revision's cool level
        self._slowdowns: dict[int, list[float]] = defaultdict(list)  # against those, by rung

    @property
    def pause(self) -> float:
        return 0.0 if self.useless else self._ladder[self._rung]

    def add(self, revision: str, level: float) -> None:
        self._batch.append((revision, level))

    def reconsider(self) -> None:
        """Call between blocks only, so that the sides of a block get the same pause."""
        if not self._cool:
            if len(self._batch) >= FIRST_BATCH:
                self._leave_the_top()
            return
        known = [level - fmean(self._cool[name]) for name, level in self._batch if name in self._cool]
        if len(known) < BATCH and len(self._batch) < 2 * BATCH:
            return
        self._slowdowns[self._rung] += known
        slowdown, error = self._estimate(self._rung)
        too_slow = slowdown > TOLERANCE + (2 if self.settled else 0.5) * error
        self._close_batch(max(0.0, slowdown))
        if too_slow and self._rung == 0:
            # No pause explains this, so the machine itself has changed: measure the levels afresh.
            self._cool.clear()
            self._slowdowns.clear()
            self.settled = False
        elif too_slow:
            self._rung -= 1
            self._slowdowns[self._rung].clear()
            self.settled = True
        elif self._rung == len(self._ladder) - 1:
            self.settled = True
        elif not self.settled or self._worth_another_try(slowdown):
            self._rung += 1

    def _leave_the_top(self) -> None:
        gains = [self._hot[name] - level for name, level in self._batch if name in self._hot]
        self.useless = bool(gains) and median(gains) < TOLERANCE
        self._hot = {}
        self._close_batch(0.0)
        self._rung = 2

    def _close_batch(self, slowdown: float) -> None:
        # A revision met late has never run cool: its level follows from those that ran beside it.
        fresh = {name for name, _ in self._batch if len(self._cool[name]) < BATCH}
        for name, level in self._batch:
            if name in fresh:
                self._cool[name].append(level - slowdown)
        self._batch.clear()

    def _estimate(self, rung: int) -> tuple[float, float]:
        """The slowdown at a rung and its standard error, half of which comes from the cool levels."""
        pool = sorted(self._slowdowns[rung][-POOL:])
        if not pool:
            return 0.0, math.inf
        return fmean(
            pool[len(pool) // 6 :][: len(pool) - 2 * (len(pool) // 6)]
        ), self._timings.noise * math.sqrt(2 / len(pool))

    def _worth_another_try(self, slowdown: float) -> bool:
        """Noise may have failed the next shorter pause, or the room may have cooled since."""
        here, below = len(self._slowdowns[self._rung]), len(self._slowdowns[self._rung + 1])
        return slowdown < TOLERANCE / 2 and here >= max(POOL, 2 * below)
