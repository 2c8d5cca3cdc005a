"""Given the levels of some revisions in a row, which stretches between them may still hold a step."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from bisect_perf.search.steer.levels import Matrix

Flags = NDArray[np.bool_]

WORTH_HALVING = 0.5  # of the threshold: a rise so near it is cheaper to halve than to bound


@dataclass(frozen=True)
class Opening:
    """A stretch to work on, as indices into the row."""

    start: int
    stop: int
    rise: float
    error: float
    clear: bool  # the rise is real; otherwise it is only not yet bounded


def openings(
    rises: Matrix, errors: Matrix, threshold: float, clear_at: float, bounded_at: float
) -> list[Opening]:
    """The narrowest stretches with a clear rise or fall, then what is not bounded below the threshold.

    `clear_at` and `bounded_at` are numbers of standard errors.
    """
    places = np.arange(len(rises))
    forward, sizes = places[:, None] < places, np.abs(rises)
    clear = forward & (sizes > clear_at * errors) & (sizes >= WORTH_HALVING * threshold)
    # Level ends vouch for all between them, unless a bump has been seen there. A fall needs no proof
    # of being small: it can hide an offset, but no culprit.
    bounded = forward & (rises + bounded_at * errors < threshold) & (-rises < threshold + errors / 2)
    bounded &= ~_holding(clear & (sizes >= threshold))
    unsettled = ~_held(bounded).diagonal(1)
    so_far = np.concatenate([[0], unsettled.cumsum()])
    clear &= so_far[:, None] < so_far

    holding, narrowest = _holding(clear), clear.copy()
    narrowest[:-1] &= ~holding[1:]
    narrowest[:, 1:] &= ~holding[:, :-1]
    found = []
    for first, last in np.argwhere(narrowest).tolist():
        inside = (first + unsettled[first:last].nonzero()[0]).tolist()
        start, stop = inside[0], inside[-1] + 1  # the bounded fringes need no more runs
        found.append(Opening(start, stop, rises[start, stop], errors[start, stop], clear[start, stop]))
    for opening in found:
        unsettled[opening.start : opening.stop] = False
    start = 0
    for is_unsettled, group in groupby(unsettled.tolist()):
        stop = start + len(list(group))
        if is_unsettled:
            found.append(Opening(start, stop, rises[start, stop], errors[start, stop], clear=False))
        start = stop
    return found


def _holding(flagged: Flags) -> Flags:
    """The stretches that hold a flagged one, or are one."""
    return np.logical_or.accumulate(np.logical_or.accumulate(flagged[::-1], axis=0)[::-1], axis=1)


def _held(flagged: Flags) -> Flags:
    """The stretches that lie within a flagged one."""
    return _holding(flagged.T).T
