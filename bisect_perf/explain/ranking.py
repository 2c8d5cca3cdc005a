"""Which functions a profile's difference points at."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from bisect_perf.explain.calls import Place, Times, least_times
from bisect_perf.explain.change import Change
from bisect_perf.explain.functions import TOP_LEVEL
from bisect_perf.result import FunctionGrowth

LEAST_SECONDS, LEAST_CHANGE = 0.001, 0.1  # below these, one run differs from the next
LEAST_SHARE, PREFERRED_SHARE = 0.02, 0.2  # of the largest change


@dataclass(frozen=True)
class Aim:
    direction: int = 1  # -1 for a step that made it faster
    without_imports: bool = False  # the metric leaves them out
    least: float = LEAST_SECONDS


def ranked(
    old: Sequence[Times], new: Sequence[Times], change: Change | None, aim: Aim
) -> list[FunctionGrowth]:
    """Those that moved the step's way. A caller grows with its callee, so it needs a reason of its own."""
    (before, own_before), (after, own_after) = (
        (each.total, each.own) for each in map(least_times, (old, new))
    )
    quick, slow = (before, after)[:: aim.direction]
    at_worst: Counter[Place] = reduce(or_, (run.total for run in (old if aim.direction > 0 else new)))
    working = old[0].working | new[0].working
    growth = {
        place: slow[place] - quick[place]
        for place in slow
        if slow[place] - at_worst[place] > max(aim.least, LEAST_CHANGE * quick[place])
        and (place in working or not aim.without_imports)
    }
    largest, rows = max(growth.values(), default=0), []
    for place in sorted(growth, key=lambda place: (-growth[place], place)):
        touched = change is not None and (
            change.touches(*place) if place.file else change.touches_native(place.function)
        )
        own = aim.direction * (own_after[place] - own_before[place])
        if (
            place.function == TOP_LEVEL and place in working
        ):  # a program's own, as where an operator is native
            touched = False
        if growth[place] > LEAST_SHARE * largest and (touched or own >= growth[place] / 3):
            rows.append(row_of(place, before[place], after[place], touched, is_native=not place.file))
    return likeliest_first(rows)


def likeliest_first(rows: Sequence[FunctionGrowth]) -> list[FunctionGrowth]:
    def size(row: FunctionGrowth) -> float:
        return abs(row.growth)

    least = PREFERRED_SHARE * max(map(size, rows), default=0)
    return sorted(rows, key=lambda row: (not (row.touched and size(row) >= least), -size(row)))


def row_of(place: Place, before: float, after: float, touched: bool, *, is_native: bool) -> FunctionGrowth:
    return FunctionGrowth(
        function=place.function,
        file=place.file,
        before_seconds=round(before, 6),
        after_seconds=round(after, 6),
        touched=touched,
        native=is_native,
    )
