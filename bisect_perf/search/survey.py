"""The state of one track: which revisions were tried, and which stretches are closed."""

from bisect import insort
from dataclasses import dataclass

from bisect_perf.search.history import Track
from bisect_perf.search.lab import Lab
from bisect_perf.search.probes import next_inward


class Survey:
    def __init__(self, track: Track, lab: Lab) -> None:
        self.track = track
        self._lab = lab
        self._tried = [index for index, revision in enumerate(track.revisions) if lab.tried(revision)]

    def build(self, index: int) -> None:
        try:
            self._lab.prepare(self.track.revisions[index])
        finally:
            if self._lab.tried(self.track.revisions[index]) and index not in self._tried:
                insort(self._tried, index)

    def testable(self) -> list[int]:
        return [index for index in self._tried if not self._lab.broken(self.track.revisions[index])]

    def broken(self) -> list[int]:
        return [index for index in self._tried if self._lab.broken(self.track.revisions[index])]

    def span(self) -> "Span | None":
        """From the first testable revision to the last."""
        testable = self.testable()
        return Span(self, testable[0], testable[-1]) if len(testable) > 1 else None

    def reach_ends(self) -> None:
        """Find the outermost testable revisions. Raises Untestable at each failure: call it again."""
        last = len(self.track.revisions) - 1
        for turn in (lambda index: index, lambda index: last - index):
            while True:
                outermost = min(map(turn, self.testable()), default=None)
                if outermost == 0:
                    break
                broken = [turn(index) for index in self.broken()]
                if outermost is not None and 0 in broken:
                    revision = self.track.revisions[turn(outermost)]
                    if not self._lab.runs_of(revision):  # it built, but may crash like its neighbours
                        self._lab.run([revision], "probe")
                index = next_inward(last + 1, broken, outermost) if 0 in broken else 0
                if index is None:
                    break
                self.build(turn(index))


@dataclass(frozen=True)
class Span:
    """Part of a track, between two testable revisions."""

    survey: Survey
    start: int
    stop: int

    @property
    def before(self) -> str:
        return self.survey.track.revisions[self.start]

    @property
    def after(self) -> str:
        return self.survey.track.revisions[self.stop]

    @property
    def candidates(self) -> int:
        return self.survey.track.candidates(self.start, self.stop)

    def changes(self) -> list[str]:
        return self.survey.track.changes_between(self.start, self.stop)

    def testable(self) -> list[str]:
        """Those built so far, the ends included."""
        indices = (index for index in self.survey.testable() if self.start <= index <= self.stop)
        return [self.survey.track.revisions[index] for index in indices]

    def broken(self) -> list[int]:
        return [index for index in self.survey.broken() if self.start < index < self.stop]
