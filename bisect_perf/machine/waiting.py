"""The waiting itself: a pause, then as long as the sensors object, then a warm-up."""

import math
from collections.abc import Callable

from bisect_perf.machine.clock import Clock
from bisect_perf.machine.gate import Gate, Wait
from bisect_perf.machine.sensors.panel import Panel, Readings

TICK = 0.5
FIRST_POLL, LONGEST_POLL = 0.05, 1.0
LONG_PAUSE, WARM_UP = 1.0, 0.1  # clocks ramp up within tens of milliseconds; heat takes seconds
HOT_FOR_RUNS = 10
UNANSWERED_POLLS = 3


class Waiter:
    def __init__(self, panel: Panel, gate: Gate, clock: Clock, on_wait: Callable[[float, str], None]) -> None:
        self.total = 0.0
        self.for_temperature = 0.0
        self._panel, self._gate, self._clock, self._on_wait = panel, gate, clock, on_wait
        self._thorough_runs = 0
        self._shown = ""

    def expect_heat(self, runs: int = 1) -> None:
        """Read even the slow sensors before the next runs."""
        self._thorough_runs = max(runs, self._thorough_runs)

    def wait(self, pause: float, reason: str, *, heed_sensors: bool, on_top: bool) -> tuple[Readings, float]:
        """Return the readings that the run starts with, and the seconds waited.

        `on_top` adds the pause to what the sensors ask for, instead of letting it count towards that.
        """
        self._shown = ""
        waited_before = self.total
        thorough = heed_sensors and self._thorough_runs > 0
        self._thorough_runs -= 1
        if heed_sensors and on_top:
            self._until_cool(self._panel.read(thorough=thorough))
        end = self._clock.now() + pause
        while (left := end - self._clock.now()) > 1e-6:
            self._sleep(min(TICK, left), left, reason)
        readings = self._panel.read(thorough=thorough)
        if heed_sensors:
            readings = self._until_cool(readings)
        waited = self.total - waited_before
        if self._shown:
            self._on_wait(0, self._shown)
        if waited >= LONG_PAUSE:
            self._clock.spin(WARM_UP)
        return readings, waited

    def _until_cool(self, readings: Readings) -> Readings:
        wait, poll, unanswered = Wait(self._clock.now()), FIRST_POLL, 0
        objections = self._gate.objections(readings)
        while objections:
            self.expect_heat(HOT_FOR_RUNS)
            started = self._clock.now()
            if not (left := wait.seconds_left(objections, started)):
                self._gate.wait_failed(objections, readings)
                break
            self._sleep(poll, left, objections[0].reason)
            poll = min(poll * math.sqrt(2), LONGEST_POLL)
            slept_until = self._clock.now()
            readings = self._panel.read(thorough=True)
            self.total += self._clock.now() - slept_until
            if objections[0].excess is not None:
                self.for_temperature += self._clock.now() - started
            # Silence from a sensor that was hot a moment ago is not a sign that it has cooled.
            silent = [objection for objection in objections if objection.sensor not in readings]
            unanswered = unanswered + 1 if silent else 0
            objections = self._gate.objections(readings) + (silent if unanswered < UNANSWERED_POLLS else [])
        return readings

    def _sleep(self, seconds: float, left: float, reason: str) -> None:
        self._shown = reason
        started = self._clock.now()
        self._on_wait(left, reason)
        self._clock.sleep(seconds)
        self.total += self._clock.now() - started
