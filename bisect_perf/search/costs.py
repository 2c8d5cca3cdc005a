"""Costs as finite logarithms, whatever the timer: coarse ticks, zeros and infinities included."""

import math
from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

LARGEST_LOG = 700.0  # its exponential is still a float


def ratio_of(shift: float) -> float:
    return math.exp(min(max(shift, -LARGEST_LOG), LARGEST_LOG))


class Ruler(NamedTuple):
    """How to read one metric, given all its values so far."""

    tick: float = 0.0  # the step of a timer so coarse that it ties most runs
    zero: float = 1.0  # what stands in for a cost of nothing
    infinity: float = 1.0

    def log(self, cost: float, dither: float) -> float:
        """`dither`, in [-0.5, 0.5), spreads a rounded value over its tick, so ranks see between ticks."""
        if cost <= 0:
            return math.log(self.zero) + (math.log1p(dither) if self.tick else 0)
        if cost == math.inf:
            return math.log(self.infinity)
        return math.log(cost) + math.log1p(dither * min(self.tick / cost, 1))


class CostValues:
    """The values that one metric has taken, by build."""

    def __init__(self) -> None:
        self._values: defaultdict[str, Counter[float]] = defaultdict(Counter)
        self._count = self._repeats = 0
        self._least, self._most = math.inf, 0.0
        self._zeros = self._infinities = False

    def add(self, build: str, cost: float, timed_out: bool) -> None:
        if cost <= 0:
            self._zeros = True
        elif cost == math.inf:
            self._infinities = True
        else:
            self._least, self._most = min(self._least, cost), max(self._most, cost)
        if not timed_out and cost < math.inf:
            self._count += 1
            self._repeats += cost in self._values[build]
            self._values[build][cost] += 1

    def ruler(self) -> Ruler:
        least, most = (self._least, self._most) if self._most else (1.0, 1.0)
        return Ruler(
            self._tick(),
            zero=least / 2 or least if self._zeros else 1.0,
            infinity=min(most * 2, 1e308) if self._infinities else 1.0,
        )

    def _tick(self) -> float:
        """A constant with a stray outlier has no tick: some build must waver between values."""
        if 3 * self._repeats < self._count:
            return 0.0
        wavering = (seen for seen in self._values.values() if max(seen.values()) < 0.8 * seen.total())
        return min((b - a for seen in wavering for a, b in pairwise(sorted(seen))), default=0.0)
