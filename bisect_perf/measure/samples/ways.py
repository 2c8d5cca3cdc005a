"""Which way of running a block is the quickest that measures the same as whole runs."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel

from bisect_perf.metrics import Reading
from bisect_perf.result import Way
from bisect_perf.sandbox.pace import Pace

MOST_WAITING = 0.02  # of the time, which turns would not count
MOST_THREADS = 0.1  # of the CPU time, since turns are taken on one core


class Habits(BaseModel):
    """What one run in real time shows of its revision."""

    can_hold: bool = False  # its first process has a timed part, before which it can be stopped
    part_computes: bool = False  # no timed stretch waits for anything
    waited: float | None = None  # seconds, of a run that is one process with one busy thread


def habits_of(paces: Sequence[Pace], *, is_a_suites: bool) -> Habits:
    first = next((each for each in paces if each.is_first), None)
    timed = [each for each in paces if each.has_timed_part and (is_a_suites or each.is_first)]
    computes = all(each.part_waited <= MOST_WAITING and each.part_threads <= MOST_THREADS for each in timed)
    return Habits(
        can_hold=bool(timed) and not is_a_suites,
        part_computes=bool(timed) and computes,
        waited=first.waited if first and first.threads <= MOST_THREADS and not is_a_suites else None,
    )


def ways_for(runs: Sequence[tuple[Habits, dict[str, Reading]]], metrics: Sequence[str]) -> set[Way]:
    """For one revision. A run that waited may have been disturbed, so any one that did not is proof."""
    ways: set[Way] = {"whole"}
    for habits, readings in runs:
        judged = [readings[name] for name in metrics if name in readings]
        if len(judged) < len(metrics) or all(each.kind == "size" for each in judged):
            continue
        if habits.can_hold and not {"wall", "cpu"} & {*metrics}:
            ways |= {"queued", "turns"} if habits.part_computes else {"queued"}
        elif habits.part_computes and "wall" not in readings:
            ways.add("turns throughout")
        elif habits.waited is not None:
            seconds = [each.value if each.kind == "duration" else 0 for each in judged if each.kind != "size"]
            if habits.waited <= MOST_WAITING * min(seconds):
                ways.add("turns throughout")
    return ways


def best_first(ways: Collection[Way], *, may_take_turns: bool) -> list[Way]:
    """Without "whole", which always serves."""
    order: list[Way] = ["turns", "turns throughout", "queued"] if may_take_turns else ["queued"]
    return [way for way in order if way in ways]
