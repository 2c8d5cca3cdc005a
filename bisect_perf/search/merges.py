"""Following a rise that is pinned on a merge into the branches that it brought in."""

import math
from collections.abc import Callable, Iterator

from bisect_perf.search.graph import Graph
from bisect_perf.search.levels import UNKNOWN
from bisect_perf.search.state import SearchState
from bisect_perf.search.tracks import Span, TrackState

MOST_BRANCHES = 4  # followed out of one span; the commits of any others stay suspects


class Merges:
    """A branch is measured from its own fork point: what it lacks of the main line is no fault of its."""

    def __init__(
        self,
        graph: Graph,
        state: SearchState,
        rise: Callable[[str, str], tuple[float, float]],
        threshold: float,
    ) -> None:
        self._graph, self._state, self._rise, self._threshold = graph, state, rise, threshold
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

    def explain(self, span: Span) -> bool:
        """Whether the branches rise enough to take the blame from the merge.

        A part is enough, since one slowdown is a different ratio on its branch than after the merge.
        """
        if not self._opened.get(span):
            return False
        rise, _ = self._rise(span.before, span.after)
        branch_rise, _ = self._branch_rise(span)
        return math.copysign(1, rise) * branch_rise > min(abs(rise) / 3, self._threshold)

    def half_explained(self) -> Iterator[Span]:
        """Merges that add clearly more than their rising branches do."""
        for span in filter(self.explain, self._opened):
            rise, error = self._rise(span.before, span.after)
            branch_rise, branch_error = self._branch_rise(span)
            if rise - branch_rise - math.hypot(error, branch_error) > self._threshold:
                yield span

    def _branch_rise(self, span: Span) -> tuple[float, float]:
        rises = (self._rise(branch.before, branch.after) for branch in self.branches(span))
        known = [(rise, error) for rise, error in rises if error < UNKNOWN]
        return sum(rise for rise, _ in known), math.hypot(*(error for _, error in known))
