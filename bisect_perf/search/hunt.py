"""Locating every step in one history: always work on the most suspicious stretch.

Nothing that steering believes is final. Each turn looks afresh at the levels, so a wrong turn is undone
as soon as later runs show it.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from bisect_perf.search.accusation import Accusation
from bisect_perf.search.bench import OutOfBudget, Progress, Untestable
from bisect_perf.search.findings import Findings, Level, Step, Stretch
from bisect_perf.search.history import History
from bisect_perf.search.lab import Lab
from bisect_perf.search.levels import UNKNOWN, Levels
from bisect_perf.search.probes import next_probe
from bisect_perf.search.stretches import leads
from bisect_perf.search.survey import Span, Survey
from bisect_perf.search.verdicts import LARGEST_LOG

LEAST_SHARE = 0.1
BOUNDED_FOR_GRADUAL = 2.5  # standard errors below the threshold, while `gradual` could be the answer
BOUNDED_FOR_REMAINDER = 1.3  # once a culprit is known, and only a lesser one could be missed
MOST_BRANCHES = 4  # followed out of one stretch; the commits of any others stay suspects

# Runs allowed: for the first step; after each step, for a rise that is clear; and for mere doubt.
FIRST_RUNS, FURTHER_RUNS, DOUBT_RUNS = 5000, 600, 80


class Task(NamedTuple):
    span: Span
    rise: float
    error: float
    clear: bool

    def urgency(self) -> tuple[bool, bool, float]:
        """Clear rises, then clear falls, then whatever might be largest."""
        return self.clear, self.clear and self.rise > 0, abs(self.rise) + (0 if self.clear else self.error)


class Hunt:
    """`min_effect` and `gap` are log ratios. `sign` is 1 to seek slowdowns, and -1 to seek speed-ups."""

    def __init__(self, lab: Lab, history: History, metric: str, min_effect: float, gap: float, sign: int):
        self._lab, self._history, self._metric, self._sign = lab, history, metric, sign
        self._min_effect, self._gap = min_effect, max(gap, 1e-9)
        self._threshold = max(min_effect, LEAST_SHARE * gap)
        self._levels = Levels(lab, metric, sign)
        self._trunk = Survey(history.trunk, lab)
        self._branches: dict[Span, list[Survey]] = {}
        self._accusations: dict[tuple[Span, bool, tuple[Span, ...]], Accusation] = {}
        self._confirmed: dict[Span, Step] = {}
        self._abandoned: list[Span] = []
        self._announced: Span | None = None
        self._runs_left, self._doubt_left, self._builds_left = FIRST_RUNS, FIRST_RUNS, math.inf
        self._clear_at = self._caution(history.trunk.revisions[len(history.trunk.revisions) // 2])

    def run(self) -> Findings:
        with suppress(OutOfBudget):
            while True:
                with suppress(Untestable):  # the lab remembers, and the next turn goes round it
                    if not self._turn():
                        break
        return self._findings()

    def _turn(self) -> bool:
        self._trunk.reach_ends()
        for surveys in self._branches.values():
            for survey in surveys:
                survey.reach_ends()
        task = max(self._tasks(self._trunk), key=Task.urgency, default=None)
        if task is None or self._runs_left <= 0 or self._builds_left < 0:
            return False
        if not task.clear and self._doubt_left <= 0:
            return False
        self._announce(task)
        runs = self._lab.runs
        self._work_on(task)
        self._runs_left -= self._lab.runs - runs
        self._doubt_left -= 0 if task.clear else self._lab.runs - runs
        return True

    def _tasks(self, survey: Survey) -> Iterator[Task]:
        """What is open on this track, and on the branches that explain its merges."""
        testable = survey.testable()
        rows = [testable[:1]]
        for start, stop in pairwise(testable):
            span = Span(survey, start, stop)
            if span in self._confirmed or span in self._abandoned:
                rows.append([])
            elif self._explained_by_branches(span):
                rows.append([])
                for branch in self._branches[span]:
                    yield from self._tasks(branch)
            rows[-1].append(stop)
        bounded_at = BOUNDED_FOR_REMAINDER if self._steps() else BOUNDED_FOR_GRADUAL
        for row in rows:
            if len(row) > 1:
                rises, errors = self._levels.rises([survey.track.revisions[index] for index in row])
                for lead in leads(rises, errors, self._threshold, self._clear_at, bounded_at):
                    yield Task(
                        Span(survey, row[lead.start], row[lead.stop]), lead.rise, lead.error, lead.clear
                    )

    def _work_on(self, task: Task) -> None:
        span, track = task.span, task.span.survey.track
        built = span.testable()
        if not task.clear:
            self._measure([span.before, span.after], task.error)
        elif len(built) > 2:
            self._measure(built, self._levels.rise(built[0], built[len(built) // 2])[1])
        elif doubtful := self._doubtful_end(task):
            self._measure(doubtful, math.inf)
        elif (probe := next_probe(track, span.start, span.stop, span.broken(), self._lab.bench)) is not None:
            self._clear_at = self._caution(track.revisions[probe])
            span.survey.build(probe)
            self._builds_left -= 1
        elif span not in self._branches:
            branches = self._history.branches(track, span.start, span.stop)[:MOST_BRANCHES]
            self._branches[span] = [Survey(branch, self._lab) for branch in branches]
        elif unmeasured := [b for b in self._branch_spans(span) if self._rise(b)[1] > abs(task.rise) / 3]:
            self._measure([span.before, unmeasured[0].before, unmeasured[0].after, span.after], math.inf)
        else:
            self._accuse(task)

    def _doubtful_end(self, task: Task) -> list[str]:
        """A level between its neighbours' is more often an outlier than two steps: look again, then build."""
        span, testable = task.span, task.span.survey.testable()
        at, revisions = testable.index(span.start), span.survey.track.revisions
        for end, beyond in ((at, at - 1), (at + 1, at + 2)):
            if 0 <= beyond < len(testable) and self._lab.runs_of(revisions[testable[end]]) < 2:
                rise, _ = self._levels.rise(revisions[testable[end]], revisions[testable[beyond]])
                if abs(rise) > abs(task.rise) / 3:
                    return [revisions[testable[index]] for index in sorted({at, at + 1, beyond})]
        return []

    def _measure(self, revisions: list[str], error: float) -> None:
        """Sweep back and forth over the revisions, enough to shrink the error noticeably."""
        sweep = list(dict.fromkeys(map(self._lab.build_of, revisions)))
        if self._lab.random.random() < 0.5:
            sweep.reverse()
        known = (self._levels.noise / max(error, 1e-9)) ** 2
        order = sweep[:1]
        for _ in range(max(1, min(round(known), 16 // len(sweep)))):
            order += sweep[1:]
            sweep.reverse()
        self._lab.run(order, "remainder" if self._steps() else "probe")

    def _accuse(self, task: Task) -> None:
        span, branches = task.span, tuple(self._branch_spans(task.span))
        key = (span, task.rise > 0, branches)
        if key not in self._accusations:
            change = self._sign * task.rise
            self._accusations[key] = Accusation(
                self._lab, span, branches, self._metric, change, self._threshold
            )
        accusation = self._accusations[key]
        accusation.advance()
        if accusation.proven:
            estimate = accusation.experiment.estimate(self._metric)
            self._confirmed[span] = Step(
                span.before,
                span.after,
                self._history.oldest_first(accusation.suspects()),
                estimate,
                share=self._sign * math.log(estimate.ratio) / self._gap,
                others=accusation.others(self._min_effect),
                missing=span.stop <= span.survey.track.backward,
            )
            if self._steps():
                self._runs_left, self._doubt_left = FURTHER_RUNS, DOUBT_RUNS
                self._builds_left = 6 + 2 * math.log2(self._history.trunk.positions[-1])
        elif accusation.exhausted:
            self._abandoned.append(span)

    def _caution(self, probe: str) -> float:
        """Standard errors that make a rise clear: more where a wrong turn would waste a slow build."""
        bench = self._lab.bench
        return math.sqrt(
            2 * math.log(15 + min(bench.build_seconds(probe) / (bench.run_seconds() + 1e-6), 1e4))
        )

    def _rise(self, span: Span) -> tuple[float, float]:
        return self._levels.rise(span.before, span.after)

    def _branch_spans(self, span: Span) -> list[Span]:
        return [branch for survey in self._branches.get(span, ()) if (branch := survey.span())]

    def _branch_rise(self, span: Span) -> float:
        return sum(rise for rise, error in map(self._rise, self._branch_spans(span)) if error < UNKNOWN)

    def _explained_by_branches(self, span: Span) -> bool:
        """A third is enough: the same slowdown is a different ratio on a branch than after the merge."""
        if not self._branches.get(span):
            return False
        rise, _ = self._rise(span)
        return self._branch_rise(span) * rise > rise**2 / 3

    def _steps(self) -> list[Step]:
        return [step for step in self._confirmed.values() if step.share > 0]

    def _announce(self, task: Task) -> None:
        span = task.span
        if span != self._announced:
            self._announced = span
            builds = math.ceil(math.log2(span.candidates))
            noisiness = (self._levels.noise / max(abs(task.rise), self._threshold)) ** 2
            runs = round(min(builds * (4 + 60 * noisiness) + 24 + 250 * noisiness, self._runs_left))
            self._lab.bench.narrowed(Progress(span.before, span.after, span.candidates, builds, runs))

    def _findings(self) -> Findings:
        whole = self._trunk.span()
        tasks = sorted(self._tasks(self._trunk), key=Task.urgency, reverse=True)
        spans = [*self._abandoned, *(task.span for task in tasks), *self._half_explained()]
        unresolved = [Stretch(span.before, span.after, span.candidates) for span in spans]
        if whole is None:
            everything = Stretch(self._history.older, self._history.newer, self._history.trunk.positions[-1])
            return Findings([], [], [everything], False, 1.0, [], None)
        confirmed = sorted(self._confirmed.values(), key=lambda step: -abs(step.share))
        steps = [step for step in confirmed if step.share > 0]
        rise, error = self._rise(whole)
        differ = rise >= self._threshold and rise > BOUNDED_FOR_GRADUAL * error
        explained = sum(self._rise(span)[0] for span in self._confirmed)
        return Findings(
            steps,
            offsets=[step for step in confirmed if step.share < 0],
            unresolved=unresolved,
            gradual=differ and not steps and not unresolved,
            unexplained=(rise - explained) / self._gap if error < UNKNOWN else 1.0,
            curve=self._curve(whole.before),
            ends=(whole.before, whole.after),
        )

    def _half_explained(self) -> list[Span]:
        """Merges that add clearly more than their branches do."""
        spans = []
        for span in filter(self._explained_by_branches, self._branches):
            rise, error = self._rise(span)
            error = math.hypot(error, *(self._rise(branch)[1] for branch in self._branch_spans(span)))
            if rise - self._branch_rise(span) - error > self._threshold:
                spans.append(span)
        return spans

    def _curve(self, origin: str) -> list[Level]:
        points: dict[str, Level] = {}
        for survey in (self._trunk, *(each for surveys in self._branches.values() for each in surveys)):
            for index in survey.testable():
                if index > 0 or survey is self._trunk:  # a fork point's place is not on its branch
                    revision = survey.track.revisions[index]
                    rise, error = self._levels.rise(origin, revision)
                    if error < UNKNOWN:
                        level = math.exp(min(self._sign * rise, LARGEST_LOG))
                        points.setdefault(revision, Level(revision, survey.track.positions[index], level))
        return sorted(points.values(), key=lambda point: point.position)
