"""The state of one track: which revisions were tried, and which stretches are closed."""

from bisect import insort
from dataclasses import dataclass

from bisect_perf.search.state import SearchState
from bisect_perf.search.steer.graph import Track
from bisect_perf.search.steer.probes import next_inward


class TrackState:
    def __init__(self, track: Track, state: SearchState) -> None:
        self.track = track
        self._state = state
        self._tried = [index for index, revision in enumerate(track.revisions) if state.tried(revision)]

    def build(self, index: int) -> None:
        try:
            self._state.prepare(self.track.revisions[index])
        finally:
            if self._state.tried(self.track.revisions[index]) and index not in self._tried:
                insort(self._tried, index)

    def testable(self) -> list[int]:
        return [index for index in self._tried if not self._state.broken(self.track.revisions[index])]

    def broken(self) -> list[int]:
        return [index for index in self._tried if self._state.broken(self.track.revisions[index])]

    def span(self) -> "Span | None":
        """From the first testable revision to the last."""
        testable = self.testable()
        return Span(self, testable[0], testable[-1]) if len(testable) > 1 else None

    def out_of_reach(self) -> list["Span"]:
        """What lies between an untestable end and the nearest testable revision."""
        testable, last = self.testable(), len(self.track.revisions) - 1
        return [Span(self, a, b) for a, b in ((0, testable[0]), (testable[-1], last)) if a < b]

    def reach_ends(self, metric: str) -> None:
        """Find the outermost testable revisions. Raises Untestable at each failure: call it again."""
        indices = range(len(self.track.revisions))
        self._reach_end(indices, metric)
        self._reach_end(indices[::-1], metric)

    def _reach_end(self, inward: range, metric: str) -> None:
        """`inward` maps distances from that end to indices."""
        while (outermost := min(map(inward.index, self.testable()), default=None)) != 0:
            broken = [inward.index(index) for index in self.broken()]
            if 0 not in broken:
                self.build(inward[0])
                continue
            if outermost is not None:
                revision = self.track.revisions[inward[outermost]]
                if not self._state.runs_of(revision):  # it built, but may crash like its neighbours
                    self._state.run([revision], "probe", [metric])
            distance = next_inward(len(inward), broken, outermost)
            if distance is None:
                return
            self.build(inward[distance])


@dataclass(frozen=True)
class Span:
    """Part of a track, from one revision to a later one."""

    line: TrackState
    start: int
    stop: int

    @property
    def before(self) -> str:
        return self.line.track.revisions[self.start]

    @property
    def after(self) -> str:
        return self.line.track.revisions[self.stop]

    @property
    def pair(self) -> tuple[str, str]:
        return self.before, self.after

    def overlaps(self, other: "Span") -> bool:
        return self.line is other.line and self.start < other.stop and other.start < self.stop

    @property
    def candidates(self) -> int:
        return self.line.track.candidates(self.start, self.stop)

    def changes(self) -> list[str]:
        return self.line.track.changes_between(self.start, self.stop)

    def testable(self) -> list[str]:
        """Those built so far, the ends included."""
        indices = (index for index in self.line.testable() if self.start <= index <= self.stop)
        return [self.line.track.revisions[index] for index in indices]

    def broken(self) -> list[int]:
        return [index for index in self.line.broken() if self.start < index < self.stop]
