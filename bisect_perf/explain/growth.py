"""How the difference between two profiles divides among functions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from bisect_perf.explain.calls import Place, Times, least_times
from bisect_perf.explain.functions import TOP_LEVEL
from bisect_perf.explain.ranking import LEAST_CHANGE, LEAST_SECONDS, Aim

CALLERS_PART = 0.4  # a function may be the cause by what it calls, and less often is than by its own lines
SPEED_LIMITS = 2 / 3, 3 / 2  # of the machine during one profile against the other
ENOUGH_FUNCTIONS = 8  # to tell that speed by


@dataclass(frozen=True)
class Growth:
    shares: Mapping[Place, float] = field(default_factory=dict)  # of the difference; callers' overlap
    ran: frozenset[Place] = frozenset()


def growth_between(old: Sequence[Times], new: Sequence[Times], aim: Aim) -> Growth:
    quick, slow = (least_times(old), least_times(new))[:: aim.direction]
    ran, working = frozenset(quick.total) | frozenset(slow.total), quick.working | slow.working
    quick_own, quick_total = (_as_named_in(slow, times) for times in (quick.own, quick.total))
    ratios = [
        slow.own[place] / time for place, time in quick_own.items() if min(time, slow.own[place]) > 1e-4
    ]
    speed = min(max(median(ratios), SPEED_LIMITS[0]), SPEED_LIMITS[1]) if ratios[ENOUGH_FUNCTIONS:] else 1

    def grown(before: Counter[Place], after: Counter[Place]) -> dict[Place, float]:
        counted = (place for place in after if place in working or not aim.without_imports)
        excess = {place: after[place] - speed * (1 + LEAST_CHANGE) * before[place] for place in counted}
        return {place: seconds for place, seconds in excess.items() if seconds > LEAST_SECONDS}

    own, total = grown(quick_own, slow.own), grown(quick_total, slow.total)
    whole = max(sum(own.values()), *total.values(), LEAST_SECONDS)
    shares = {
        place: ((1 - CALLERS_PART) * own.get(place, 0) + CALLERS_PART * total.get(place, 0)) / whole
        for place in sorted({*own, *total})
    }
    return Growth(shares, ran)


def _as_named_in(other: Times, times: Counter[Place]) -> Counter[Place]:
    """A function that moved to another file has not grown from nothing."""
    newcomers = {place.function: place for place in other.total if place not in times}
    newcomers.pop(TOP_LEVEL, None)
    renamed: Counter[Place] = Counter()
    for place, seconds in times.items():
        renamed[place if place in other.total else newcomers.get(place.function, place)] += seconds
    return renamed
