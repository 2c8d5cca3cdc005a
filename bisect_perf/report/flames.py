"""A step's sampled stacks: as a differential flame graph for the page, and as a file for speedscope."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_perf.report.quantities import quantity
from bisect_perf.report.text import one_line
from bisect_perf.result import Explanation, Frame

THINNEST = 1  # percent; a few samples differ by chance
MOST_FRAMES, DEEPEST = 1000, 60  # that are drawn


@dataclass(frozen=True)
class Box:
    """Its place is in percent of the graph's width."""

    label: str
    title: str
    left: float
    width: float
    depth: int
    grown: int  # the percentage of it that the quicker side lacks


def name_of(frame: Frame) -> str:
    return frame.file if frame.function == "<module>" else frame.function


def unit_of(explanation: Explanation) -> str:
    return explanation.profile[0].unit if explanation.profile else "s"


def boxes(explanation: Explanation, *, slow_side: int) -> list[Box]:
    """Widths are the slow side's."""
    frames, unit = explanation.frames[:MOST_FRAMES], unit_of(explanation)
    children = _children(frames)
    whole = sum(max(frames[at].amounts[slow_side], 0) for at in children[-1])
    drawn: list[Box] = []
    pending = [(-1, 0.0, 100.0, 0)] if whole > 0 else []
    while pending:
        parent, left, room, depth = pending.pop()
        for at in sorted(children[parent], key=lambda each: -frames[each].amounts[slow_side]):
            frame = frames[at]
            slow, quick = frame.amounts[slow_side], frame.amounts[1 - slow_side]
            if (width := min(room, 100 * slow / whole)) >= THINNEST and depth < DEEPEST:
                old, new = (quantity(amount, unit) for amount in frame.amounts)
                title = one_line(f"{frame.function} in {frame.file}: {old} → {new}", 300)
                grown = round(100 * min(max(1 - quick / slow, 0), 1))
                drawn.append(
                    Box(one_line(name_of(frame), 100), title, round(left, 2), round(width, 2), depth, grown)
                )
                pending.append((at, left, width, depth + 1))
                left, room = left + width, room - width
    return drawn


def speedscope(explanation: Explanation, labels: Sequence[str]) -> str:
    """Both sides' profiles, in its sampled format."""
    frames = explanation.frames[:MOST_FRAMES]
    children = _children(frames)
    names = {key: at for at, key in enumerate(dict.fromkeys((name_of(each), each.file) for each in frames))}
    stacks: list[list[int]] = []
    for at, frame in enumerate(frames):
        stacks.append(
            [*(stacks[frame.parent] if 0 <= frame.parent < at else []), names[name_of(frame), frame.file]]
        )
    profiles = []
    for side, label in enumerate(labels):
        weights = [
            max(0, frame.amounts[side] - sum(frames[child].amounts[side] for child in children[at]))
            for at, frame in enumerate(frames)
        ]
        unit = "bytes" if unit_of(explanation) == "B" else "seconds"
        bounds = {"startValue": 0, "endValue": sum(weights)}
        profiles.append(
            {"type": "sampled", "name": label, "unit": unit, **bounds, "samples": stacks, "weights": weights}
        )
    shared = {"frames": [{"name": name, "file": file} for name, file in names]}
    schema = "https://www.speedscope.app/file-format-schema.json"
    return json.dumps({"exporter": "perf-bisect", "$schema": schema, "shared": shared, "profiles": profiles})


def _children(frames: Sequence[Frame]) -> defaultdict[int, list[int]]:
    """A stranger's result may name any parent."""
    children = defaultdict(list)
    for at, frame in enumerate(frames):
        children[frame.parent if 0 <= frame.parent < at else -1].append(at)
    return children
