"""Whether the sensors say that a run must wait. No I/O and no clock."""

import math
from collections import Counter
from dataclasses import dataclass

from bisect_perf.machine.conditions import temperatures
from bisect_perf.machine.sensors.panel import Readings

ABOVE_IDLE = 12.0  # degrees
BELOW_LIMIT = 15.0
NEAR = 2.0
LONGEST_WAIT = 180.0
PLATEAU = 30.0  # seconds in which a cooling chip loses at least a degree
FAILED_WAITS = 2  # in a row, before a sensor is no longer waited for


@dataclass(frozen=True)
class Objection:
    sensor: str
    reason: str
    excess: float | None = None  # degrees above the limit; None for throttling


class Gate:
    def __init__(self, max_temp: float | None) -> None:
        self.max_temp = max_temp
        self.ever_warm = False
        self._idle: dict[str, float] = {}  # the lowest reading of each thermometer
        self._own_limit: dict[str, float] = {}
        self._harmless: dict[str, float] = {}  # temperatures that were seen to cost no speed
        self._strict = False
        self._failed_waits: Counter[str] = Counter()

    @property
    def has_thermometer(self) -> bool:
        return bool(self._idle)

    def limit(self, sensor: str) -> float:
        if self.max_temp is not None:
            return self.max_temp
        near_idle = self._idle[sensor] + ABOVE_IDLE
        own = self._own_limit.get(sensor)
        if own is None:
            derived = near_idle
        else:
            derived = min(own - BELOW_LIMIT, near_idle if self._strict else math.inf)
        return max(derived, self._harmless.get(sensor, -math.inf))

    def lowest_limit(self) -> float | None:
        return min(map(self.limit, self._idle), default=self.max_temp)

    def objections(self, readings: Readings) -> list[Objection]:
        found = [Objection(name, f"throttled ({name})") for name, each in readings.items() if each.throttled]
        for name, celsius in temperatures(readings).items():
            self._idle[name] = min(celsius, self._idle.get(name, celsius))
            if own := readings[name].limit:
                self._own_limit[name] = own
            if celsius > (limit := self.limit(name)):
                found.insert(
                    0,
                    Objection(
                        name, f"{celsius:.0f} °C, waiting for {limit:.0f} °C ({name})", celsius - limit
                    ),
                )
        # A sensor that was given up on counts again once it has been seen to cool.
        for name in readings.keys() - {objection.sensor for objection in found}:
            del self._failed_waits[name]
        return [objection for objection in found if self._failed_waits[objection.sensor] < FAILED_WAITS]

    def saw_throttling(self) -> None:
        """Starting just under the hardware's limit was not enough: start near idle."""
        self._strict = True
        self._harmless.clear()

    def allow(self, readings: Readings) -> None:
        """Runs that started this warm lost no speed."""
        for name, celsius in temperatures(readings).items():
            self._harmless[name] = max(celsius + NEAR, self._harmless.get(name, -math.inf))

    def withdraw_margin(self) -> None:
        """Warmer still did cost speed: allow only what was actually seen to be harmless."""
        self._harmless = {name: celsius - NEAR for name, celsius in self._harmless.items()}

    def wait_failed(self, objections: list[Objection], readings: Readings) -> None:
        for objection in objections:
            name, celsius = objection.sensor, temperatures(readings).get(objection.sensor)
            if self.max_temp is None and celsius and celsius < self._idle[name] + 2 * ABOVE_IDLE:
                # The whole case has warmed up, and this is what idle means now.
                self._idle[name] = celsius
                if celsius <= self.limit(name):
                    continue
            self._failed_waits[name] += 1
            self.ever_warm = True


class Wait:
    """One wait for the sensors: how long it may still take, and when to stop hoping."""

    def __init__(self, started: float) -> None:
        self._started = started
        self._first: float | None = None
        self._lowest = math.inf
        self._last_fall = started

    def seconds_left(self, objections: list[Objection], now: float) -> float:
        """An estimate; zero once waiting is pointless."""
        bound = max(0.0, self._started + LONGEST_WAIT - now)
        excess = objections[0].excess
        if excess is None:
            return bound
        if self._first is None:
            self._first = excess
        if excess <= self._lowest - 1:
            self._lowest, self._last_fall = excess, now
        if (fallen := self._first - excess) <= 0 or now - self._last_fall >= PLATEAU:
            return min(bound, max(0.0, self._last_fall + PLATEAU - now))
        # Cooling slows as it goes: extrapolate a decay towards idle.
        rate = math.log1p(fallen / (excess + ABOVE_IDLE)) / max(now - self._started, 1e-3)
        return min(bound, math.log1p(excess / ABOVE_IDLE) / rate)
