"""Which revision of a track to build next."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from bisect_perf.search.sampler import Sampler
from bisect_perf.search.steer.graph import Track

NEAR_THE_MIDDLE = 128  # revisions on either side of it that are checked for a cached build
RUNS_PER_PROBE = 6
ISLAND_SECONDS = 600  # spent looking for a testable revision in the midst of broken ones
ISLAND_TRIES = (8, 40)  # at least, at most


def next_probe(track: Track, start: int, stop: int, broken: Sequence[int], sampler: Sampler) -> int | None:
    """The most informative untried revision between two testable ones; None if no more is worth trying."""
    gaps = [(a, b) for a, b in pairwise([start, *broken, stop]) if b - a > 1]
    if broken and gaps:
        affordable = ISLAND_SECONDS / max(sampler.build_seconds(track.revisions[gaps[0][0] + 1]), 1e-3)
        if len(broken) >= min(max(affordable, ISLAND_TRIES[0]), ISLAND_TRIES[1]):
            gaps = [(a, b) for a, b in gaps if a == start or b == stop]
    if not gaps:
        return None

    def promise(gap: tuple[int, int]) -> float:
        beside_testable = gap[0] == start or gap[1] == stop  # between two broken ones, most are broken
        return (track.weights[gap[1]] - track.weights[gap[0]]) * (1 if beside_testable else 1 / 8)

    return _best_split(track, *max(gaps, key=promise), sampler)


def next_inward(length: int, broken: Sequence[int], testable: int | None) -> int | None:
    """From an untestable start: stride inward, then halve back to the outermost testable revision."""
    inner = length if testable is None else testable
    outer = max(index for index in broken if index < inner)
    if outer + 1 == inner:
        return None
    return min(2 * outer + 1, (outer + inner) // 2)


def caution(sampler: Sampler, probe: str) -> float:
    """Standard errors that make a rise clear: more where a wrong turn would waste a slow build."""
    runs_per_build = sampler.build_seconds(probe) / (sampler.run_seconds() + 1e-6)
    return math.sqrt(2 * math.log(4 + min(runs_per_build, 1e4)))


def _best_split(track: Track, start: int, stop: int, sampler: Sampler) -> int:
    """Most bits per second: a cached build off the middle can beat a new one on it."""
    low, high = track.weights[start], track.weights[stop]
    middle = bisect_left(track.weights, (low + high) / 2, start + 1, stop - 1)
    running = RUNS_PER_PROBE * sampler.run_seconds() + 1e-6

    def bits_per_second(index: int) -> float:
        part = (track.weights[index] - low) / (high - low)
        bits = -part * math.log2(part) - (1 - part) * math.log2(1 - part)
        # The culprit and its parent have to be built in any case.
        bits += (track.weights[index + 1] - track.weights[index - 1]) / (high - low) / 2
        return bits / (sampler.build_seconds(track.revisions[index]) + running)

    nearby = range(max(start + 1, middle - NEAR_THE_MIDDLE), min(stop, middle + NEAR_THE_MIDDLE))
    return max(nearby, key=bits_per_second)
