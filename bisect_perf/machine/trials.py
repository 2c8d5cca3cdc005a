"""Small experiments that ask the timings whether waiting helps. No I/O and no clock.

They use extra runs, which do not count, so the sides of a block are never paused differently.
"""

from statistics import median

from bisect_perf.machine.timings import ENOUGH, Timings

UNPROVED_SHARE = 0.2  # of the time spent measuring
BLIND_SHARE = 0.04  # with no sign of a slowdown: the machine may have been hot from the start
SHORTEST, LONG_ENOUGH = 8.0, 60.0
LEAST_GAIN = 0.04
SUCCESSES, FAILURES = 3, 3
WARM_RUNS = 3
HARMLESS = 0.02


class PauseTrials:
    """Does a pause bring speed back, time after time? A trial is one pause and one run."""

    def __init__(self, timings: Timings) -> None:
        self.spent = 0.0
        self.refuted = False
        self.heat_suspected = False
        self._timings = timings
        self._least = SHORTEST
        self._successes = 0
        self._failures = 0
        self._last_at = 0.0  # on the measuring clock

    @property
    def proved(self) -> bool:
        return self._successes >= SUCCESSES

    def due(self, *, blind: bool) -> float | None:
        """The pause to try now, if there is cause and the budget has room."""
        timings = self._timings
        # Between trials the machine needs time to heat up again.
        if self.refuted or self.proved or timings.measuring - self._last_at < ENOUGH * timings.run_seconds:
            return None
        if timings.slowed or self._successes or self.heat_suspected:
            room = UNPROVED_SHARE * timings.measuring - self.spent
        elif blind:
            room = BLIND_SHARE * timings.measuring - self.spent - (self._failures + 1) * timings.run_seconds
        else:
            return None
        return min(room, LONG_ENOUGH) if room >= self._least else None

    def tried(self, pause: float, revision: str, level: float | None) -> None:
        self.spent += pause
        self._last_at = self._timings.measuring
        if level is not None and self._restored(self._timings.recent(revision), level):
            self._successes += 1
            return
        self._failures += 1
        self.refuted = self._failures >= FAILURES or (pause >= LONG_ENOUGH and not self._successes)
        self._successes = 0
        self._least = min(3 * pause, LONG_ENOUGH)

    def _restored(self, recent: list[float], level: float) -> bool:
        # The median of the last few, too: a machine that was speeding up anyway proves nothing.
        before = min(median(recent), median(recent[-ENOUGH:]))
        return before - level >= max(LEAST_GAIN, 3 * self._timings.noise)


class WarmTrials:
    """Does the default temperature limit buy any speed? A trial is a few runs without waiting."""

    def __init__(self, timings: Timings) -> None:
        self.closed = False
        self._timings = timings
        self._waited_by_last = 0.0

    def due(self, waited: float) -> bool:
        price = WARM_RUNS * self._timings.run_seconds
        return not self.closed and waited - self._waited_by_last > 2 * price > 0

    def slower(self, revision: str, levels: list[float], waited: float) -> bool:
        """Judges the trial's runs so far. Once warmth has cost speed, there are no more trials."""
        self._waited_by_last = waited
        margin = HARMLESS + 2 * self._timings.noise / len(levels) ** 0.5
        self.closed = median(levels) - median(self._timings.recent(revision)) > margin
        return self.closed
