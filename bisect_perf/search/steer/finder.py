"""Finding the steps in one graph: always work on the most suspicious stretch.

Nothing that steering believes is final. Each turn looks afresh at the levels, so a wrong turn is undone
as soon as later runs show it.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from bisect_perf.result import Point
from bisect_perf.search.costs import ratio_of
from bisect_perf.search.sampler import PLAIN_RATIO, Pair, Progress, Untestable
from bisect_perf.search.state import SearchState
from bisect_perf.search.steer.graph import Graph
from bisect_perf.search.steer.levels import UNKNOWN
from bisect_perf.search.steer.merges import Merges
from bisect_perf.search.steer.probes import caution, next_probe
from bisect_perf.search.steer.steering import Steering
from bisect_perf.search.steer.stretches import WORTH_HALVING, openings
from bisect_perf.search.steer.tracks import Span, TrackState

BOUNDED = 2.0  # standard errors below the threshold that close a stretch
LIKELY = 3.0  # standard errors by which a step is over two thirds of the threshold, to be offered at once
RUNS_AT_A_BUMP = 3
PATIENCE, MOST_RUNS = 8, 600  # of each side of a step, after which it is offered anyway; or given up


@dataclass(frozen=True)
class Step:
    """A change between two revisions with nothing testable between them. It is only a place to look."""

    span: Span
    suspects: list[str]  # oldest first; several where untestable revisions hide which
    ratio: float  # after over before
    branches: list[Pair]  # that were merged there
    missing: bool  # the suspects are on the older end's own branch, and the newer end lacks them


class Task(NamedTuple):
    span: Span
    rise: float
    error: float
    clear: bool

    def urgency(self) -> tuple[bool, bool, float]:
        """Clear rises, then clear falls, then whatever might be largest."""
        return self.clear, self.clear and self.rise > 0, abs(self.rise) + (0 if self.clear else self.error)


class StepFinder:
    def __init__(self, state: SearchState, graph: Graph, steering: Steering, threshold: float) -> None:
        self._state, self._graph, self._steering, self._threshold = state, graph, steering, threshold
        self._trunk, self._merges = TrackState(graph.trunk, state), Merges(graph, state, threshold)
        self._clear_at = caution(state.sampler, graph.trunk.revisions[len(graph.trunk.revisions) // 2])
        self._offered: dict[Span, int] = {}  # with the runs that its ends had by then
        self._answered: set[Span] = set()
        self._given_up: set[Span] = set()
        self._announced: Span | None = None
        self._levels = steering.levels
        self.passing: list[Span] = []  # within each, the cost rose and came back

    def presume(self, rise: float) -> Step:
        """For a graph of one change, whose undo has shown that rise. Runs that belie it open it again."""
        self._trunk.reach_ends(self._levels.metric)
        return self._offer(Task(Span(self._trunk, 0, 1), rise, 0, clear=True))

    def next_step(self, goes_on: Callable[[], bool]) -> Step | None:
        """None once every stretch is settled. A step comes again only if it has seemed smaller meanwhile."""
        step, has_work = None, True
        while has_work and not step and goes_on():
            with suppress(Untestable):  # the state remembers, and the next turn goes round it
                task = self._most_urgent()
                has_work = task is not None
                step = self._work_on(task) if task else None
        self._announced = None
        self._state.sampler.narrowed(None)
        return step

    def close(self, step: Step) -> None:
        """It has its answer."""
        self._answered.add(step.span)

    def unresolved(self, *, in_doubt_too: bool) -> list[Span]:
        """Where a step was neither answered nor ruled out, the likeliest first."""
        if not self._trunk.span():
            return [Span(self._trunk, 0, len(self._trunk.track.revisions) - 1)]
        steps = [span for span in reversed(self._closed()) if span not in (*self._answered, *self.passing)]
        rising = WORTH_HALVING * self._threshold
        tasks = [task for task in self._agenda() if in_doubt_too or task.rise > max(rising, task.error)]
        halves = self._merges.half_explained(self._levels)
        return [*steps, *(task.span for task in tasks), *halves, *self._trunk.out_of_reach()]

    def creeps(self) -> bool:
        """Whether the ends differ with no step between them, not even one just short of the threshold."""
        whole = self._trunk.span()
        if not whole or self._answered or self.unresolved(in_doubt_too=True):
            return False
        rises, errors = self._levels.rises(whole.testable())
        # Every stretch is settled, so a part above the threshold is an outlier.
        parts = zip(
            pairwise(self._trunk.testable()), rises.diagonal(1).clip(max=self._threshold), strict=True
        )
        return bool(rises[0, -1] >= max(self._threshold, BOUNDED * errors[0, -1])) and all(
            part < 0.75 * rises[0, -1] or self._merges.explain(Span(self._trunk, *ends), self._levels)
            for ends, part in parts
        )

    def curve(self) -> list[Point]:
        """The cost of each revision that was run, over that of the oldest."""
        points: dict[str, Point] = {}
        if not (whole := self._trunk.span()):
            return []
        for line in (self._trunk, *self._merges.lines()):
            for index in line.testable():
                revision = line.track.revisions[index]
                rise, error = self._levels.rise(whole.before, revision)
                if error < UNKNOWN and (index > 0 or line is self._trunk):  # a fork is not on its branch
                    level, position = ratio_of(self._steering.sign * rise), line.track.positions[index]
                    points.setdefault(revision, Point(revision=revision, position=position, level=level))
        return sorted(points.values(), key=lambda point: point.position)

    def _most_urgent(self) -> Task | None:
        for line in (self._trunk, *self._merges.lines()):
            line.reach_ends(self._levels.metric)
        self._reopen()
        return next(iter(self._agenda()), None)

    def _agenda(self) -> list[Task]:
        tasks = list(self._tasks(self._trunk, self._closed()))
        for span in self.passing:  # its ends have to be shown level, as those of any stretch
            rise, error = self._levels.rise(*span.pair)
            if rise + BOUNDED * error >= self._threshold:
                tasks.append(Task(span, rise, error, clear=False))
        return sorted(tasks, key=Task.urgency, reverse=True)

    def _closed(self) -> list[Span]:
        return [*self.passing, *self._given_up, *self._offered]

    def _reopen(self) -> None:
        """What later runs have made look otherwise."""
        self.passing = [span for span in self.passing if self._levels.rise(*span.pair)[0] < self._threshold]
        for span, runs in list(self._offered.items()):
            is_small = self._runs_at(span) > runs and abs(self._levels.rise(*span.pair)[0]) < self._threshold
            if span not in self._answered and (is_small or self._merges.explain(span, self._levels)):
                del self._offered[span]

    def _tasks(self, line: TrackState, closed: list[Span]) -> Iterator[Task]:
        """What is open on this track, and on the branches that explain its merges."""
        testable, revisions = line.testable(), line.track.revisions
        rows = [testable[:1]]
        for start, stop in pairwise(testable):
            span = Span(line, start, stop)
            if any(map(span.overlaps, closed)):
                rows.append([])
            elif self._merges.explain(span, self._levels):
                rows.append([])
                for branch in self._merges.branches(span):
                    yield from self._tasks(branch.line, closed)
            rows[-1].append(stop)
        for whole_row in rows:
            inner = (index for index in whole_row[1:-1] if self._is_seen(revisions[index]))
            row = sorted({*whole_row[:1], *inner, *whole_row[-1:]})
            if len(row) > 1:
                rises, errors = self._levels.rises([revisions[index] for index in row])
                for each in openings(rises, errors, self._threshold, self._clear_at, BOUNDED):
                    yield Task(Span(line, row[each.start], row[each.stop]), each.rise, each.error, each.clear)

    def _is_seen(self, revision: str) -> bool:
        """A suite's runs for one metric say nothing of the others."""
        return self._state.has_read(self._levels.metric, revision) or not self._state.runs_of(revision)

    def _work_on(self, task: Task) -> Step | None:
        span, track, built = task.span, task.span.line.track, task.span.testable()
        self._announce(task)
        if not task.clear:
            self._measure(span.pair, task.error)
        elif passing := self._passing_around(task):
            self._set_aside(passing, span)
        elif len(built) > 2:
            halves = [built[0], built[len(built) // 2], built[-1]]
            self._measure(halves, self._levels.rise(*halves[:2])[1])
        elif doubtful := self._doubtful_end(task):
            self._measure(doubtful)
        elif (
            probe := next_probe(track, span.start, span.stop, span.broken(), self._state.sampler)
        ) is not None:
            self._clear_at = caution(self._state.sampler, track.revisions[probe])
            span.line.build(probe)
        elif not self._merges.is_open(span):
            self._merges.open(span)
        elif branch := self._unmeasured_branch(task):
            self._measure([span.before, *branch.pair, span.after])
        elif self._is_likely(task):
            return self._offer(task)
        elif self._runs_at(span) < MOST_RUNS:
            self._measure(span.pair, task.error)
        else:
            self._given_up.add(span)
        return None

    def _set_aside(self, passing: Span, change: Span) -> None:
        """Unless an outlier could still be all there is to it."""
        revisions = list(dict.fromkeys([passing.before, *change.pair, passing.after]))
        if min(map(self._state.runs_of, revisions)) < RUNS_AT_A_BUMP:
            self._measure(revisions)
            return
        self.passing.append(passing)
        self._answered = {span for span in self._answered if not span.overlaps(passing)}
        self._offered = {span: runs for span, runs in self._offered.items() if not span.overlaps(passing)}

    def _passing_around(self, task: Task) -> Span | None:
        """A rise and the fall that takes it back again, whichever of the two the task is."""
        span, size = task.span, abs(task.rise)
        if task.rise > 0:
            around = [Span(span.line, span.start, at) for at in span.line.testable() if at > span.stop]
        else:
            around = [
                Span(span.line, at, span.stop) for at in reversed(span.line.testable()) if at < span.start
            ]
        for each in around:
            left, error = self._levels.rise(*each.pair)
            is_back = left < self._threshold and left + BOUNDED * error < size / 3
            if is_back and (task.rise > 0 or -left < size / 3):
                return each
        return None

    def _doubtful_end(self, task: Task) -> list[str]:
        """A level between its neighbours' is more often an outlier than two steps: look again first."""
        testable, revisions = task.span.line.testable(), task.span.line.track.revisions
        at = testable.index(task.span.start)
        for end, beyond in ((at, at - 1), (at + 1, at + 2)):
            if 0 <= beyond < len(testable) and self._state.runs_of(revisions[testable[end]]) < 2:
                rise, _ = self._levels.rise(revisions[testable[end]], revisions[testable[beyond]])
                if abs(rise) > abs(task.rise) / 3:
                    return [revisions[testable[index]] for index in sorted({at, at + 1, beyond})]
        return []

    def _unmeasured_branch(self, task: Task) -> Span | None:
        branches, most = self._merges.branches(task.span), abs(task.rise) / 3
        vague = (each for each in branches if self._levels.rise(*each.pair)[1] > most)
        return next(vague, None)

    def _is_likely(self, task: Task) -> bool:
        size, runs = abs(task.rise), self._runs_at(task.span)
        is_sure = (
            runs > 1 or size > math.log(PLAIN_RATIO)
        ) and size - LIKELY * task.error >= 2 / 3 * self._threshold
        return size >= self._threshold and (is_sure or runs >= PATIENCE)

    def _offer(self, task: Task) -> Step:
        span, branches = task.span, self._merges.branches(task.span)
        self._offered.pop(span, None)
        self._offered[span] = self._runs_at(span)
        own = set(span.changes()).difference(*(branch.changes() for branch in branches))
        return Step(
            span,
            self._graph.oldest_first(own),
            ratio_of(self._steering.sign * task.rise),
            [branch.pair for branch in branches],
            missing=span.stop <= span.line.track.backward,
        )

    def _runs_at(self, span: Span) -> int:
        return min(map(self._state.runs_of, span.pair))

    def _measure(self, revisions: Pair, error: float = math.inf) -> None:
        self._steering.sweep(revisions, "remainder" if self._answered else "probe", error)

    def _announce(self, task: Task) -> None:
        span = task.span
        if span == self._announced:
            return
        self._announced = span
        builds = math.ceil(math.log2(span.candidates))
        noisiness = (self._levels.noise / max(abs(task.rise), self._threshold)) ** 2
        runs = round(builds * (4 + 30 * noisiness) + 24 + 150 * noisiness)  # as seen in calibration
        points = self.curve()
        at = next((index for index, point in enumerate(points) if point.revision == span.after), 0)
        inner = sorted(range(1, len(points) - 1), key=lambda index: abs(index - at + 0.5))[:6]
        shown = [point for index, point in enumerate(points) if index in (0, *inner, len(points) - 1)]
        near = tuple((point.revision, point.level) for point in shown)
        self._state.sampler.narrowed(Progress(*span.pair, span.candidates, builds, runs, near))
