"""Simulated machines. Each yields, run after run, the factor by which it stretches the true cost."""

import math
import random
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count, cycle, repeat
from pathlib import Path

Machine = Callable[[random.Random], Iterator[float]]


@cache
def _recording(name: str) -> list[float]:
    """Wall times of one 65 ms script on a shared two-core VM, over their tenth percentile."""
    return [float(line) for line in (Path(__file__).parent / "noise" / f"{name}.txt").read_text().split()]


def _replay(name: str, rng: random.Random) -> Iterator[float]:
    factors = _recording(name)
    start = rng.randrange(len(factors))
    return cycle(factors[start:] + factors[:start])


def calm(rng: random.Random) -> Iterator[float]:
    return _replay("calm", rng)


def busy(rng: random.Random) -> Iterator[float]:
    return _replay("busy", rng)


def exact(_: random.Random) -> Iterator[float]:
    """Memory, or a count."""
    return repeat(1.0)


def quiet(rng: random.Random) -> Iterator[float]:
    while True:
        yield rng.lognormvariate(0, 0.01)


def throttling(rng: random.Random) -> Iterator[float]:
    """Heats up by a third within some tens of runs, then hunts around that."""
    warming, period = rng.uniform(8, 30), rng.uniform(20, 70)
    for run, factor in enumerate(calm(rng)):
        heat = 1 - math.exp(-run / warming)
        yield factor * (1 + heat * (0.33 + 0.1 * math.cos(math.tau * run / period)))


def heavy_tails(rng: random.Random) -> Iterator[float]:
    """Half of the runs lose over 3%, and one in thirty takes twice as long."""
    while True:
        yield 1 + 0.035 * (rng.paretovariate(1) - 1)


def two_speed(rng: random.Random) -> Iterator[float]:
    """Switches between two speeds 70% apart, every twelve runs on average."""
    slow = rng.random() < 0.5
    for factor in quiet(rng):
        slow ^= rng.random() < 1 / 12
        yield factor * (1.7 if slow else 1)


def crowded(rng: random.Random) -> Iterator[float]:
    """Other work takes the core for part of each run."""
    while True:
        yield 1 + rng.expovariate(1 / 0.18)


def alternating(rng: random.Random) -> Iterator[float]:
    """Every other run is 10% slow: the worst case for a fixed order of runs."""
    for run, factor in zip(count(), quiet(rng)):
        yield factor * (1.1 if run % 2 else 1)
