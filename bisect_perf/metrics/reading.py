"""A measured value, before and after it has a name."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

Better = Literal["lower", "higher"]
Kind = Literal["duration", "rate", "size", "other"]

UNSTATED_SIZE = "memory units"


@dataclass(frozen=True)
class Reading:
    """Durations are in "s", sizes in "B", rates per second; "" means that no unit was printed."""

    value: float
    unit: str
    better: Better
    # Its harness repeats it for a set time, so that the length of the whole run tells nothing of its speed.
    is_fitted: bool = field(default=False, compare=False)

    @property
    def cost(self) -> float:
        """The value, turned so that more is worse."""
        return self.value if self.better == "lower" else 1 / self.value if self.value else math.inf

    @property
    def kind(self) -> Kind:
        if not self.unit:
            return "duration" if self.better == "lower" else "rate"
        if self.unit == "s":
            return "duration"
        if self.unit in ("B", UNSTATED_SIZE):
            return "size"
        return "rate" if self.unit.endswith("/s") else "other"


class Rank(IntEnum):
    """Only the highest rank present in a run's output counts."""

    INCIDENTAL = 0  # a progress bar's rate, a test runner's total
    PRINTED = 1
    DECLARED = 2  # the one-line JSON form


@dataclass(frozen=True)
class Finding:
    label: str
    reading: Reading
    context: tuple[str, ...] = ()  # nearby text, nearest first, to tell equal labels apart
    verbatim: bool = False  # the label is a benchmark's own name, numbers and all
    rank: Rank = Rank.PRINTED

    def fitted(self) -> "Finding":
        return replace(self, reading=replace(self.reading, is_fitted=True))


@dataclass(frozen=True)
class Passage:
    """Consecutive lines that one reader understood."""

    length: int
    findings: Sequence[Finding] = ()
    rest: Sequence[str] = ()  # what they say apart from their measurements
