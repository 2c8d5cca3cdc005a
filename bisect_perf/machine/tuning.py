"""Finds the shortest pause that keeps runs at their cool speed, once pausing is known to help.

Comparing one pause with the next fails: each step is smaller than the noise, and the revisions keep
changing. So every run is fitted at once, by a few thousand candidate machines that heat while they
work, cool while they wait, and slow down past some heat. No I/O and no clock.
"""

import itertools
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bisect_perf.machine.timings import Timed, Timings

Floats = NDArray[np.float64]

LONGEST_PAUSE = 120.0
LONGEST_IN_RUNS = 60  # nothing heats up while it works under 2% of the time
SHORTEST_IN_RUNS = 0.05
COOL_RUNS = 3  # at the longest pause, to show the cool level
TOLERANCE = 0.03
CONFIDENCE = 0.95
DOUBT_STEPS = 4  # how many choices, each about 10% longer, doubt may add to the likeliest
MOMENTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # of a run, at which its heat is taken


@dataclass
class _Revision:
    """Running means, with one heat for each candidate."""

    seconds: float  # of its first timed run
    runs: int
    level: float
    heat: Floats


class PauseTuner:
    def __init__(self, timings: Timings) -> None:
        self._timings = timings
        run = timings.run_seconds
        self.pause = min(LONGEST_PAUSE, LONGEST_IN_RUNS * run)
        self._choices = [0.0, *np.geomspace(SHORTEST_IN_RUNS * run, self.pause, 60).tolist()]
        candidates = itertools.product(
            np.geomspace(1, 200, 22),  # time constants, in seconds
            np.geomspace(run / 10, max(10 * run, 200), 14),
            (0, 0.2, 0.4, 0.6, 0.8),  # the heat at which it starts to slow
            (0.15, 0.5, 1),  # how soon past that knee the clock reaches its floor
            (False, True),  # a "build" may be a compiler or a download
        )
        self._cooling, self._heating, self._knee, ramp, self._builds_heat = np.array(list(candidates)).T
        self._ramp = ramp * (1 - self._knee)
        self._heat = np.zeros_like(self._knee)
        self._revisions: dict[str, _Revision] = {}
        # Sums of products around each revision's own means.
        self._heat_heat, self._heat_level = np.zeros_like(self._knee), np.zeros_like(self._knee)
        self._level_level, self._freedom = 0.0, 0
        self._fitted = 0
        self._take_in()
        self._first_decision = self._freedom + COOL_RUNS

    def reconsider(self) -> None:
        """Call between blocks only, so that the sides of a block get the same pause."""
        self._take_in()
        if self._freedom < self._first_decision:
            return
        gained = -np.expm1(-self._timings.longest_run / self._heating)

        def steady_heat(pause: float) -> Floats:
            kept = self._kept(pause)
            heat: Floats = gained * kept / (1 - kept * (1 - gained))
            return heat

        # The candidates are only approximations: go down gradually, seeing each step's effect.
        half = self.pause / 2 if self.pause / 2 > self._choices[1] else 0.0
        self.pause = self._shortest([pause for pause in self._choices if pause >= half], steady_heat)

    def after_build(self, seconds: float) -> float:
        """The pause before the next run, which may start hotter than runs leave the machine."""
        self._take_in()
        heat = self._after_gap(seconds, 0)
        choices = [self.pause, *(pause for pause in self._choices if pause > self.pause)]
        return self._shortest(choices, lambda pause: heat * self._kept(pause))

    def _shortest(self, choices: list[float], heat_after: Callable[[float], Floats]) -> float:
        """The first pause that is enough for nearly all of the candidates that fit the runs."""
        slope = np.maximum(0, self._heat_level) / (self._heat_heat + 1e-3)
        misfit = np.maximum(self._level_level - slope * self._heat_level, 1e-5 * max(1, self._freedom))
        weight = (misfit / misfit.min()) ** (-self._freedom / 2)
        noise = np.sqrt(misfit.min() / max(1, self._freedom))
        tolerance = max(TOLERANCE, noise / 3)  # no use waiting for what noise swamps
        run = self._timings.longest_run  # the slower side heats more
        cold = self._excess(np.zeros_like(self._heat), run)

        def is_enough(share: float, pause: float) -> bool:
            fine = slope * (self._excess(heat_after(pause), run) - cold) <= tolerance
            return bool(weight[fine].sum() >= share * weight.sum())

        safe, likely = (
            bisect_left(choices, True, hi=len(choices) - 1, key=partial(is_enough, share))
            for share in (CONFIDENCE, 0.5)
        )
        # Runs after a needlessly long pause teach nothing, so doubt would keep it long for ever.
        return choices[min(safe, likely + DOUBT_STEPS)]

    def _after_gap(self, building: float, idle: float) -> Floats:
        working = building * self._builds_heat
        return self._heated(self._heat, working) * self._kept(idle + building - working)

    def _kept(self, idle: float | Floats) -> Floats:
        """The share of its heat that each candidate still has after idling."""
        kept: Floats = np.exp(-idle / self._cooling)
        return kept

    def _take_in(self) -> None:
        for run in self._timings.history[self._fitted :]:
            self._heat = self._after_gap(run.building, run.idle)
            self._fit(run)
            self._heat = self._heated(self._heat, run.seconds)
        self._fitted = len(self._timings.history)

    def _fit(self, run: Timed) -> None:
        if run.level is None:
            return
        means = self._revisions.setdefault(run.revision, _Revision(run.seconds, 0, 0, np.zeros(1)))
        # Not this run's own length: a run that was long by chance would seem to be explained by heat.
        heat = self._excess(self._heat, means.seconds)
        means.runs += 1
        heat_gap, level_gap = heat - means.heat, run.level - means.level
        share = (means.runs - 1) / means.runs
        self._heat_heat += share * heat_gap**2
        self._heat_level += share * heat_gap * level_gap
        self._level_level += share * level_gap**2
        self._freedom += means.runs > 1
        means.heat = means.heat + heat_gap / means.runs
        means.level += level_gap / means.runs

    def _heated(self, heat: Floats, seconds: float | Floats) -> Floats:
        room: Floats = (1 - heat) * np.exp(-seconds / self._heating)
        return 1 - room

    def _excess(self, start: Floats, seconds: float) -> Floats:
        """How much of its greatest slowdown a run suffers that starts at this heat, from 0 to 1."""
        heats = np.array([self._heated(start, moment * seconds) for moment in MOMENTS])
        excess: Floats = np.clip((heats - self._knee) / self._ramp, 0, 1).mean(axis=0)
        return excess
