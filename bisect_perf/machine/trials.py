"""Small experiments that ask the timings whether waiting helps. No I/O and no clock.

They use extra runs, which do not count, so the sides of a block are never paused differently.
"""

from statistics import median

from bisect_perf.machine.timings import CLEAR_SLOWDOWN, ENOUGH, Timings

UNPROVED_SHARE = 0.2  # of the time spent measuring
BLIND_SHARE = 0.04  # with no sign of a slowdown: the machine may have been hot from the start
SHORTEST, LONG_ENOUGH = 8.0, 60.0
# Evidence is a trial's gain in units of the noise. The cap on each makes proof take three trials.
HINT, CLEAR, PROOF = 2.0, 4.0, 10.0
LEAST_NOISE = 0.02
FAILURES = 3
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
        self._evidence = 0.0
        self._failures = 0
        self._last_at = 0.0  # on the measuring clock

    @property
    def proved(self) -> bool:
        return self._evidence >= PROOF

    def due(self, *, blind: bool) -> float | None:
        """The pause to try now, if there is cause and the budget has room."""
        timings = self._timings
        # Between trials the machine needs time to heat up again.
        if self.refuted or self.proved or timings.measuring - self._last_at < ENOUGH * timings.run_seconds:
            return None
        if (timings.slowed and not timings.is_crowded_out) or self._evidence >= CLEAR or self.heat_suspected:
            room = UNPROVED_SHARE * timings.measuring - self.spent
        elif blind and timings.contention < CLEAR_SLOWDOWN and not timings.is_crowded_out:
            room = BLIND_SHARE * timings.measuring - self.spent - (self._failures + 1) * timings.run_seconds
        else:
            return None
        return min(room, LONG_ENOUGH) if room >= self._least else None

    def tried(self, pause: float, revision: str, level: float | None) -> None:
        self._timings.paused()
        self.spent += pause
        self._last_at = self._timings.measuring
        last = self._timings.recent(revision)[-ENOUGH:]
        gain = median(last) - level if level is not None and level < min(last) else 0.0
        evidence = gain / max(self._timings.chance_gain, LEAST_NOISE)
        if evidence < HINT:
            self._failures += 1
            self.refuted = self._failures >= FAILURES or (pause >= LONG_ENOUGH and not self._evidence)
            self._evidence = self._evidence / 2 if gain else 0.0
            self._least = min(3 * pause, LONG_ENOUGH)
            return
        self._evidence += min(evidence, CLEAR)
        if evidence < CLEAR - 1:
            self._least = min(1.5 * pause, LONG_ENOUGH)


class WarmTrials:
    """Does the default temperature limit buy any speed? A trial is a few runs without waiting."""

    def __init__(self, timings: Timings) -> None:
        self.closed = False
        self._timings = timings
        self._waited_by_last = 0.0
        self._price = 2 * WARM_RUNS  # the waiting, in runs, that justifies a trial

    def due(self, waited: float) -> bool:
        return not self.closed and waited - self._waited_by_last > self._price * self._timings.run_seconds > 0

    def slower(self, revision: str, levels: list[float], waited: float) -> bool:
        """Judges the trial's runs so far. A clear loss of speed ends the trials; a small one may be noise."""
        self._waited_by_last = waited
        loss = median(levels) - median(self._timings.recent(revision))
        self.closed = loss > self._timings.clear_slowdown
        slightly = len(levels) == WARM_RUNS and loss > HARMLESS + self._timings.noise
        if slightly:
            self._price *= 3
        return self.closed or slightly
