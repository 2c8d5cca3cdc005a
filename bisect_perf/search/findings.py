"""What a search of one history comes back with."""

import math
from dataclasses import dataclass, field

from bisect_perf.result import Point, Suspect
from bisect_perf.search.verdicts import LARGEST_LOG, Estimate, Judgement


@dataclass(frozen=True)
class Step:
    """A change between two revisions with nothing testable between them."""

    before: str
    after: str
    suspects: list[str]  # oldest first; several where untestable revisions hide which
    estimate: Estimate  # after over before: below 1 for a speed-up
    share: float  # of the gap; negative for an offset
    others: dict[str, Judgement] = field(default_factory=dict)  # every other metric, from the same runs
    missing: bool = False  # the suspects are on the older end's own branch, and the newer end lacks them
    is_confirmed: bool = True  # on fresh runs; else it is only a place to search on


@dataclass(frozen=True)
class Findings:
    steps: list[Step]  # largest first
    offsets: list[Step]  # steps the other way
    unresolved: list[Suspect]  # most suspicious first
    gradual: bool  # the ends differ, and every stretch was bounded below the threshold
    curve: list[Point]


def without_backports(steps: list[Step]) -> list[Step]:
    """Drop a missing change together with its twin on the main line: the newer end has it after all."""
    kept = list(steps)
    for step in steps:
        if step.missing and step.share > 0:
            twins = (other for other in kept if not other.missing and _cancel(step, other))
            if twin := next(twins, None):
                kept.remove(step)
                kept.remove(twin)
    return kept


def agreeing(curve: list[Point], steps: list[Step]) -> list[Point]:
    """Where a step was confirmed, its own ratio is the better figure."""
    levels, arriving = {point.revision: point.level for point in curve}, {step.after: step for step in steps}
    for point in curve:
        if (step := arriving.get(point.revision)) and step.before in levels:
            levels[point.revision] = min(levels[step.before] * step.estimate.ratio, math.exp(LARGEST_LOG))
    return [point.model_copy(update={"level": levels[point.revision]}) for point in curve]


def _cancel(step: Step, other: Step) -> bool:
    return abs(step.share + other.share) < step.share / 3
