"""Sampled or allocating stacks: the line of a function that grew, and the tree for a flame graph."""

import linecache
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from bisect_perf.explain.calls import Place, Times, Written, place_at
from bisect_perf.explain.functions import TOP_LEVEL
from bisect_perf.result import Frame

MOST_FRAMES, LEAST_SHARE = 600, 0.003  # of a flame graph
_WAITING = re.compile(
    r"/(threading|selectors|queue|subprocess|thread|connection|synchronize|popen_fork)\.py$"
)


class Spot(NamedTuple):
    place: Place
    line: int
    code: str
    is_pythons: bool


Stacks = Counter[tuple[Spot, ...]]  # seconds or bytes, by their frames from the outside in


def stacks_of(processes: Sequence[Written], own_files: Mapping[str, str], *, of_time: bool) -> Stacks:
    """`own_files` are the workload's, without what runs have added to them."""
    stacks, own = Stacks(), {name: text.split("\n") for name, text in own_files.items()}
    known: dict[tuple[str, int], Spot] = {}

    def spot(file: str, line: int, library: str) -> Spot:
        if (file, line) not in known:
            place, is_pythons = place_at(file, line, library)
            lines = own.get(place.file) or linecache.getlines(file)
            known[file, line] = Spot(place, line, "".join(lines[line - 1 : line]).strip(), is_pythons)
        return known[file, line]

    for process in processes:
        for frames, amount in process.stacks:
            if frames and not (of_time and _WAITING.search(frames[0][0])):
                spots = (
                    spot(file, line, process.library) for file, line in reversed(frames) if file[:1] != "<"
                )
                stacks[tuple(each for each in spots if each.place.file != "sitecustomize.py")] += amount  # type: ignore[assignment]
    linecache.clearcache()
    return stacks


def amounts_of(stacks: Stacks) -> Times:
    """By function, as a profile gives time."""
    total, own = Counter[Place](), Counter[Place]()
    for stack, amount in stacks.items():
        if places := [spot.place for spot in stack if not spot.is_pythons]:
            total.update(dict.fromkeys(places, amount))
            own[places[-1]] += amount
    working = frozenset(place for place in total if place.function != TOP_LEVEL)
    return Times(total, own, working, finished=True, tangled=False)


def busiest_line(place: Place, quick: Stacks, slow: Stacks) -> Spot | None:
    """That of the function which grew most. For a native function, the innermost line that names it."""

    def spots_in(stack: Sequence[Spot]) -> Iterable[Spot]:
        if place.file.endswith(".py"):
            return {spot for spot in stack if spot.place == place}
        return [spot for spot in stack if not spot.is_pythons][-1:]

    growth, spots = Counter[tuple[Place, str]](), {}
    for sign, stacks in ((-1, quick), (1, slow)):
        for stack, amount in stacks.items():
            for spot in spots_in(stack):  # by its text, since lines move from one version to the next
                growth[spot.place, spot.code] += sign * amount
                spots[spot.place, spot.code] = spot
    grown = [spots[key] for key, amount in growth.most_common() if amount > 0 and key[1]]
    if place.file.endswith(".py"):
        return next(iter(grown), None)
    return next((spot for spot in grown if place.function.rpartition(".")[2] in spot.code), None)


def growth_by_code(quick: Stacks, slow: Stacks) -> dict[str, float]:
    growth: dict[str, float] = defaultdict(float)
    for sign, stacks in ((-1, quick), (1, slow)):
        for stack, amount in stacks.items():
            for code in {spot.code for spot in stack}:
                growth[code] += sign * amount
    return {code: amount for code, amount in growth.items() if amount > 0}


def flame(before: Stacks, after: Stacks) -> list[Frame]:
    """Parents come before their children. Frames too thin to be seen count for their parents."""
    amounts: dict[tuple[Place, ...], list[float]] = {}
    for side, stacks in enumerate((before, after)):
        for stack, amount in stacks.items():
            places = tuple(spot.place for spot in stack)
            for depth in range(1, len(places) + 1):
                amounts.setdefault(places[:depth], [0, 0])[side] += amount
    least = LEAST_SHARE * max(before.total(), after.total())
    widest = sorted(amounts, key=lambda path: (-max(amounts[path]), len(path)))[:MOST_FRAMES]
    kept = {
        path: at for at, path in enumerate(sorted(each for each in widest if max(amounts[each]) >= least))
    }
    return [
        Frame(
            parent=kept.get(path[:-1], -1),
            function=path[-1].function,
            file=path[-1].file,
            amounts=(round(amounts[path][0], 6), round(amounts[path][1], 6)),
        )
        for path in kept
    ]
