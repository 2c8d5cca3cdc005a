"""The pause before each run, once pausing is known to help. No I/O and no clock.

It halves while speed holds, and doubles while longer ones help. A shorter pause is first tried on extra
runs, so those that count never start from one that is too short.
"""

import math
from collections.abc import Sequence
from statistics import fmean

from bisect_perf.machine.timings import ENOUGH, RECENT, Timings

LONGEST_PAUSE = 120.0
LONGEST_IN_RUNS = 60  # nothing heats up while it works under 2% of the time
TOLERANCE = 0.02
TRIAL_RUNS = 4
SHORTEST = 3.0  # seconds. With less, heat builds up over more runs than a trial has
HALF, HALF_A_STEP = 0.5, math.sqrt(0.5)


class PauseTuner:
    def __init__(self, timings: Timings) -> None:
        self._timings = timings
        self.pause = self._longest = min(LONGEST_PAUSE, LONGEST_IN_RUNS * timings.run_seconds)
        self._steps = [HALF, HALF_A_STEP]  # each is tried until it costs speed
        self._loss = 0.0  # of speed, by all the halvings so far
        self._since = len(timings.history)  # the first run that had this pause

    @property
    def after_a_build(self) -> float:
        """A build heats more than a run."""
        return min(2 * self.pause, self._longest)

    def to_try(self, revisions: Sequence[str]) -> tuple[str, float] | None:
        """A revision whose cool speed is known, and a shorter pause."""
        best = max(revisions, key=lambda revision: len(self._levels(revision, self.pause)))
        is_worth_it = self._steps and self._steps[0] * self.pause >= min(
            SHORTEST, 2 * self._timings.run_seconds
        )
        if is_worth_it and len(self._levels(best, self.pause)) >= ENOUGH:
            return best, self._steps[0] * self.pause
        return None

    def tried(self, revision: str, levels: Sequence[float | None]) -> bool:
        """Takes in the trial's runs so far, and says whether it is over."""
        known = [level for level in levels if level is not None]
        loss = (
            fmean(known) - fmean(self._levels(revision, self.pause))
            if len(known) == len(levels)
            else math.inf
        )
        loss = max(0, loss + self._loss)
        is_complete = len(levels) == TRIAL_RUNS
        if loss > TOLERANCE + (0 if is_complete else 2 * self._timings.noise / math.sqrt(len(levels))):
            del self._steps[0]
        elif is_complete:
            self.pause, self._loss = self.pause * self._steps[0], loss
            if self._steps[0] == HALF_A_STEP:  # another would make the halving that failed
                self._steps.clear()
        else:
            return False
        self._since = len(self._timings.history)
        return True

    def reconsider(self) -> None:
        """Call between blocks only, so that the sides of a block get the same pause."""
        losses = []
        for run in self._timings.history[self._since :][-RECENT:]:
            cooler = self._levels(run.revision, 1.2 * self.pause)
            if run.level is not None and len(cooler) >= ENOUGH:
                losses.append(run.level - fmean(cooler))
        if len(losses) >= ENOUGH and fmean(losses) > TOLERANCE + self._timings.noise / math.sqrt(len(losses)):
            self.pause, self._steps = min(2 * self.pause, self._longest), [HALF_A_STEP]
            self._loss, self._since = 0.0, len(self._timings.history)

    def _levels(self, revision: str, pause: float) -> list[float]:
        """Of its runs that came after at least that pause."""
        runs = (run for run in self._timings.history if run.revision == revision and run.idle >= 0.99 * pause)
        return [run.level for run in runs if run.level is not None]
