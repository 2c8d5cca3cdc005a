"""Locating every step in one graph: always work on the most suspicious stretch.

Nothing that steering believes is final. Each turn looks afresh at the levels, so a wrong turn is undone
as soon as later runs show it.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from bisect_perf.result import Point, Suspect
from bisect_perf.search.confirmation import PROVEN_PART, Confirmation
from bisect_perf.search.effort import Effort
from bisect_perf.search.findings import Findings, Step, agreeing, without_backports
from bisect_perf.search.graph import Graph
from bisect_perf.search.levels import UNKNOWN, Levels
from bisect_perf.search.merges import Merges
from bisect_perf.search.probes import caution, next_probe
from bisect_perf.search.sampler import OutOfBudget, Progress, Purpose, Untestable
from bisect_perf.search.state import SearchState
from bisect_perf.search.steering import Pair, Steering
from bisect_perf.search.stretches import WORTH_HALVING, openings
from bisect_perf.search.tracks import Span, TrackState
from bisect_perf.search.verdicts import LARGEST_LOG, Proof, normal_estimate

LEAST_SHARE = 0.1
BOUNDED = 2.0  # standard errors below the threshold that close a stretch
BOUNDED_REMAINDER = 1.0  # once a culprit is known, for a stretch that looks level
LIKELY = 3.0  # standard errors at which a step is searched further without being confirmed
MOST_STEERING_RUNS = 8  # of each side of such a step, after which it is confirmed after all


def threshold_for(min_effect: float, gap: float) -> float:
    return max(min_effect, LEAST_SHARE * gap)


class Task(NamedTuple):
    span: Span
    rise: float
    error: float
    clear: bool

    def urgency(self) -> tuple[bool, bool, float]:
        """Clear rises, then clear falls, then whatever might be largest."""
        return self.clear, self.clear and self.rise > 0, abs(self.rise) + (0 if self.clear else self.error)

    def mere_doubt(self, threshold: float) -> bool:
        """Whether the stretch was measured, and nothing so far points to a step in it."""
        return self.error < UNKNOWN and not self.is_suspicious(threshold)

    def is_suspicious(self, threshold: float) -> bool:
        rising = self.rise > max(WORTH_HALVING * threshold, self.error)
        return rising or (self.clear and -self.rise > threshold)


class StepFinder:
    """`min_effect` and `gap` are log ratios."""

    def __init__(
        self,
        state: SearchState,
        graph: Graph,
        steering: Steering,
        min_effect: float,
        gap: float,
        strict: bool,
    ) -> None:
        self._state, self._graph, self._steering = state, graph, steering
        self._metric, self._sign = steering.levels.metric, steering.sign
        self._min_effect, self._gap = min_effect, max(gap, min_effect)
        self._threshold, self._strict = threshold_for(min_effect, gap), strict
        self._guide: Levels | None = None
        self._levels = self._steering.levels  # or those of a quieter signal, for one turn
        self._trunk = TrackState(graph.trunk, state)
        self._merges = Merges(graph, state, lambda *pair: self._levels.rise(*pair), self._threshold)
        self._effort = Effort(state, graph.trunk.positions[-1])
        self._confirmations: dict[tuple[Span, bool, tuple[Span, ...]], Confirmation] = {}
        self._steps: dict[Span, Step] = {}
        self._abandoned: list[Span] = []
        self._announced: Span | None = None
        self._clear_at = caution(state.sampler, graph.trunk.revisions[len(graph.trunk.revisions) // 2])

    def run(self) -> Iterator[Findings]:
        with suppress(OutOfBudget):
            while True:
                known = len(self._steps)
                with suppress(Untestable):  # the state remembers, and the next turn goes round it
                    if not self._turn():
                        break
                if len(self._steps) > known:
                    self._effort.found_step()
                    yield self._findings()
                    self._take_stock()
        yield self._findings()

    def _take_stock(self) -> None:
        if self._has_culprit():
            if not self._strict:
                with suppress(Untestable):
                    self._steering.check_the_gap(self._threshold)
            self._effort.renew()

    def _turn(self) -> bool:
        for line in (self._trunk, *self._merges.lines()):
            line.reach_ends(self._metric)
        whole = self._trunk.span()
        self._guide = self._steering.guide(whole.testable(), self._threshold) if whole else None
        # The metric has the last word on what is left: CPU time also has steps of its own, as in imports.
        for levels in filter(None, (None if self._seems_explained() else self._guide, self._steering.levels)):
            for task in self._agenda(levels):
                if self._is_worth(task):
                    self._announce(task)
                    self._work_on(task)
                    return True
        return False

    def _agenda(self, levels: Levels) -> list[Task]:
        self._levels = levels
        tasks = sorted(self._tasks(self._trunk), key=Task.urgency, reverse=True)
        is_explained = self._is_explained()
        return [task for task in tasks if task.is_suspicious(self._threshold) or not is_explained]

    def _is_explained(self) -> bool:
        """Whether the steps so far leave no room for another between the ends."""
        if not (self._trunk.span() and self._has_culprit()):
            return False
        steps, ends = self._steps_and_ends()
        if self._guide and self._levels is not self._guide and self._steering.hold_most(steps, ends):
            return True  # what the guide leaves open is on its own agenda
        return self._steering.leave_no_room(steps, ends, self._levels, self._threshold)

    def _seems_explained(self) -> bool:
        """By the culprits that this stage's steps have led to."""
        return (
            not self._strict and self._has_culprit() and self._steering.seems_accounted_for(self._threshold)
        )

    def _is_worth(self, task: Task) -> bool:
        if self._is_explained() or self._seems_explained():
            return self._effort.can_spare(is_clear=task.clear)
        # What a guide cannot see has had next to no runs.
        is_unseen = self._levels is not self._guide and self._steering.has_guided and self._has_culprit()
        if is_unseen and self._steering.leave_much(*self._steps_and_ends()):
            return self._effort.allows(mere_doubt=False)
        return self._effort.allows(mere_doubt=task.mere_doubt(self._threshold))

    def _steps_and_ends(self) -> tuple[list[Pair], Pair]:
        whole = self._trunk.span()
        assert whole
        return [(span.before, span.after) for span in self._steps], (whole.before, whole.after)

    def _tasks(self, line: TrackState) -> Iterator[Task]:
        """What is open on this track, and on the branches that explain its merges."""
        testable = line.testable()
        closed = [span for span in (*self._steps, *self._abandoned) if span.line is line]
        rows = [testable[:1]]
        for start, stop in pairwise(testable):
            if any(span.start < stop and start < span.stop for span in closed):
                rows.append([])
            elif self._merges.explain(span := Span(line, start, stop)):
                rows.append([])
                for branch in self._merges.branches(span):
                    yield from self._tasks(branch.line)
            rows[-1].append(stop)
        for whole_row in rows:
            inner = (index for index in whole_row[1:-1] if self._is_seen(line.track.revisions[index]))
            row = sorted({*whole_row[:1], *inner, *whole_row[-1:]})
            if len(row) > 1:
                rises, errors = self._levels.rises([line.track.revisions[index] for index in row])
                level = rises[0, -1] < WORTH_HALVING * self._threshold
                bounded_at = BOUNDED_REMAINDER if level and self._has_culprit() else BOUNDED
                for opening in openings(rises, errors, self._threshold, self._clear_at, bounded_at):
                    span = Span(line, row[opening.start], row[opening.stop])
                    yield Task(span, opening.rise, opening.error, opening.clear)

    def _is_seen(self, revision: str) -> bool:
        """Runs for one signal say nothing of the others."""
        return self._state.has_read(self._levels.metric, revision) or not self._state.runs_of(revision)

    def _work_on(self, task: Task) -> None:
        span, track = task.span, task.span.line.track
        built = span.testable()
        if not task.clear:
            self._measure([span.before, span.after], task.error)
        elif len(built) > 2:
            self._measure(built, self._levels.rise(built[0], built[len(built) // 2])[1])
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
            self._measure([span.before, branch.before, branch.after, span.after])
        elif self._strict or task.rise < 0 or self._seems_explained():
            self._confirm(task)
        else:
            self._take_on_trust(task)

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
        for branch in self._merges.branches(task.span):
            if self._levels.rise(branch.before, branch.after)[1] > abs(task.rise) / 3:
                return branch
        return None

    def _measure(self, revisions: list[str], error: float = math.inf) -> None:
        purpose: Purpose = "remainder" if self._has_culprit() else "probe"
        self._steering.sweep(self._levels, revisions, purpose, error)

    def _take_on_trust(self, task: Task) -> None:
        span = task.span
        fewest_runs = min(map(self._state.runs_of, (span.before, span.after)))
        if fewest_runs > 1 and task.rise - LIKELY * task.error >= PROVEN_PART * self._threshold:
            estimate = normal_estimate(self._sign * task.rise, task.error)
            self._record(span, Proof(estimate, {}), is_confirmed=False)
        elif fewest_runs < MOST_STEERING_RUNS:
            self._measure([span.before, span.after], task.error)
        else:
            self._confirm(task)

    def _confirm(self, task: Task) -> None:
        span, branches = task.span, tuple(self._merges.branches(task.span))
        key = (span, task.rise > 0, branches)
        pair = self._state.build_of(span.before), self._state.build_of(span.after), self._metric
        if not branches and pair in self._state.proven:
            self._record(span, self._state.proven[pair])
            return
        if key not in self._confirmations:
            self._confirmations[key] = Confirmation(
                self._state, span, branches, self._metric, self._sign * task.rise, self._threshold
            )
        confirmation = self._confirmations[key]
        confirmation.advance()
        if confirmation.proven:
            self._state.proven[pair] = confirmation.proof(self._min_effect)
            self._record(span, self._state.proven[pair])
        elif confirmation.exhausted:
            self._abandoned.append(span)

    def _record(self, span: Span, proof: Proof, *, is_confirmed: bool = True) -> None:
        merged = (branch.changes() for branch in self._merges.branches(span))
        self._steps[span] = Step(
            span.before,
            span.after,
            self._graph.oldest_first(set(span.changes()).difference(*merged)),
            proof.estimate,
            share=self._sign * math.log(proof.estimate.ratio) / self._gap,
            others=proof.others,
            missing=span.stop <= span.line.track.backward,
            is_confirmed=is_confirmed,
        )

    def _has_culprit(self) -> bool:
        return any(step.share > 0 for step in self._steps.values())

    def _announce(self, task: Task) -> None:
        span = task.span
        if span != self._announced:
            self._announced = span
            builds = math.ceil(math.log2(span.candidates))
            expected = self._threshold if self._has_culprit() else self._gap / 2
            noisiness = (self._levels.noise / max(abs(task.rise), expected)) ** 2
            runs = builds * (4 + 30 * noisiness) + 24 + 150 * noisiness  # as seen in calibration
            runs = round(min(runs, self._effort.runs_left(mere_doubt=task.mere_doubt(self._threshold))))
            progress = Progress(
                span.before, span.after, span.candidates, builds, runs, self._levels_near(span)
            )
            self._state.sampler.narrowed(progress)

    def _levels_near(self, span: Span) -> tuple[tuple[str, float], ...]:
        whole = self._trunk.span()
        points = self._curve(whole.before) if whole else []
        at = next((index for index, point in enumerate(points) if point.revision == span.after), 0)
        nearest = sorted(
            range(len(points)), key=lambda index: (0 < index < len(points) - 1, abs(index - at + 0.5))
        )
        return tuple((points[index].revision, points[index].level) for index in sorted(nearest[:8]))

    def _findings(self) -> Findings:
        self._announced = None
        self._state.sampler.narrowed(None)
        whole = self._trunk.span()
        if whole is None:
            graph = self._graph
            everything = Suspect(before=graph.older, after=graph.newer, candidates=graph.trunk.positions[-1])
            return Findings([], [], [everything], False, [])
        tasks = self._agenda(self._steering.levels)
        if self._seems_explained():
            tasks = [task for task in tasks if task.clear]
        elif self._guide and not tasks:
            tasks = self._agenda(self._guide)
        spans = [
            *self._abandoned,
            *(task.span for task in tasks),
            *self._merges.half_explained(),
        ]
        spans += self._trunk.out_of_reach()
        self._levels = self._steering.levels
        is_gradual = not self._has_culprit() and not spans and self._creeps(whole)
        self._levels = self._guide or self._levels
        confirmed = without_backports(sorted(self._steps.values(), key=lambda step: -abs(step.share)))
        steps = [step for step in confirmed if step.share > 0]
        return Findings(
            steps,
            offsets=[step for step in confirmed if step.share < 0],
            unresolved=[Suspect(before=s.before, after=s.after, candidates=s.candidates) for s in spans],
            gradual=is_gradual,
            curve=agreeing(self._curve(whole.before), confirmed),
        )

    def _creeps(self, whole: Span) -> bool:
        """Whether the ends differ, and not by one step that falls just short of the threshold."""
        rises, errors = self._levels.rises(whole.testable())
        rise = rises[0, -1]
        differ = rise >= max(self._threshold, BOUNDED * errors[0, -1])
        parts = zip(pairwise(self._trunk.testable()), rises.diagonal(1), strict=True)
        return bool(differ) and all(
            part < 0.75 * rise or self._merges.explain(Span(self._trunk, *ends)) for ends, part in parts
        )

    def _curve(self, origin: str) -> list[Point]:
        points: dict[str, Point] = {}
        for line in (self._trunk, *self._merges.lines()):
            for index in line.testable():
                if index > 0 or line is self._trunk:  # a fork point's place is not on its branch
                    revision = line.track.revisions[index]
                    rise, error = self._levels.rise(origin, revision)
                    if error < UNKNOWN:
                        level = math.exp(min(self._sign * rise, LARGEST_LOG))
                        point = Point(revision=revision, position=line.track.positions[index], level=level)
                        points.setdefault(revision, point)
        return sorted(points.values(), key=lambda point: point.position)
