"""Following a rise that is pinned on a merge into the branches that it brought in."""

import math
from collections.abc import Iterator, Sequence

from bisect_perf.search.sampler import Pair
from bisect_perf.search.state import SearchState
from bisect_perf.search.steer.graph import Graph
from bisect_perf.search.steer.levels import UNKNOWN, Levels
from bisect_perf.search.steer.tracks import Span, TrackState

MOST_BRANCHES = 4  # followed out of one span; the commits of any others stay suspects


class Merges:
    """A branch is measured from its own fork point: what it lacks of the main line is no fault of its."""

    def __init__(self, graph: Graph, state: SearchState, threshold: float) -> None:
        self._graph, self._state, self._threshold = graph, state, threshold
        self._opened: dict[Span, list[TrackState]] = {}

    def open(self, span: Span) -> None:
        tracks = self._graph.branches(span.line.track, span.start, span.stop)[:MOST_BRANCHES]
        self._opened[span] = [TrackState(track, self._state) for track in tracks]

    def is_open(self, span: Span) -> bool:
        return span in self._opened

    def lines(self) -> list[TrackState]:
        return [line for lines in self._opened.values() for line in lines]

    def branches(self, span: Span) -> list[Span]:
        """The testable part of each branch that was merged within the span."""
        return [branch for line in self._opened.get(span, ()) if (branch := line.span())]

    def explain(self, span: Span, levels: Levels) -> bool:
        return take_the_blame([each.pair for each in self.branches(span)], span.pair, levels, self._threshold)

    def half_explained(self, levels: Levels) -> Iterator[Span]:
        """Merges that add clearly more than their rising branches do."""
        for span in self._opened:
            rise, error = levels.rise(*span.pair)
            branch_rise, branch_error = _rise([each.pair for each in self.branches(span)], levels)
            if (
                self.explain(span, levels)
                and rise - branch_rise - math.hypot(error, branch_error) > self._threshold
            ):
                yield span


def take_the_blame(branches: Sequence[Pair], merge: Pair, levels: Levels, threshold: float) -> bool:
    """A part of its rise is enough, since one slowdown is a different ratio on its branch than after it."""
    if not branches:
        return False
    rise, _ = levels.rise(*merge)
    return math.copysign(1, rise) * _rise(branches, levels)[0] > min(abs(rise) / 3, threshold)


def _rise(branches: Sequence[Pair], levels: Levels) -> tuple[float, float]:
    known = [(rise, error) for rise, error in (levels.rise(*pair) for pair in branches) if error < UNKNOWN]
    return sum(rise for rise, _ in known), math.hypot(*(error for _, error in known))
