"""The bench that the search drives."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import median

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Spec
from bisect_perf.lab.journal import Block, Journal, RunRecord
from bisect_perf.lab.preloading import Preloading
from bisect_perf.lab.subject import Subject
from bisect_perf.lab.trial import Trials
from bisect_perf.lab.workshop import Workshop
from bisect_perf.machine.pacing import Pacer
from bisect_perf.observer import Observer, Tally
from bisect_perf.report.result import Sample
from bisect_perf.search.bench import OutOfBudget, Progress, Purpose, Run, Untestable
from bisect_perf.settings import Settings
from bisect_perf.workload.metrics import Reading

TIMEOUT_FACTOR, SHORTEST_TIMEOUT = 50, 60.0
# Crashes in a row that make a revision untestable; more once the workload is known to crash at random.
ATTEMPTS, ATTEMPTS_IF_FLAKY = 3, 12
WARM_UP = "warm-up"
FELL_BACK = "fell back to pure Python"
INTERRUPTED = "The run was interrupted."


def cost_of(reading: Reading) -> float:
    if reading.better == "lower":
        return reading.value
    return 1 / reading.value if reading.value else math.inf


class Lab:
    def __init__(
        self,
        settings: Settings,
        workshop: Workshop,
        trials: Trials,
        pacer: Pacer,
        journal: Journal,
        observer: Observer,
    ) -> None:
        self._settings, self._workshop, self._trials = settings, workshop, trials
        self._pacer, self._journal, self._observer = pacer, journal, observer
        self._specs: dict[str, Spec] = {}
        self.subjects: dict[str, Subject] = {}  # those tried, in order
        self.samples: list[Sample] = []
        self.metrics: list[str] = []  # what every run must give, the deciding one first
        self.reference: RunRecord | None = None  # the good end's first run
        self.must_be_compiled = ""  # a package that has extensions at both ends of the current search
        self.stopped = ""  # why no more runs are made
        self.progress: Progress | None = None
        self.run_time = 0.0
        self._recent_seconds: list[float] = []
        self._blocks = self._new_runs = 0
        self._flaky = False
        self._preloading = Preloading()

    def add(self, spec: Spec) -> str:
        self._specs.setdefault(spec.id, spec)
        return spec.id

    def spec(self, revision: str) -> Spec:
        return self._specs[revision]

    def foresee(self, specs: Sequence[Spec]) -> None:
        with self._interruptible():
            self._workshop.foresee([spec for spec in specs if spec.id not in self.subjects])

    def environment(self, revision: str) -> Environment:
        self.prepare(revision)
        return self.subjects[revision].ready

    def is_testable(self, revision: str) -> bool:
        try:
            self.first_run(revision)
        except Untestable:
            return False
        return True

    def prepare(self, revision: str) -> str:
        subject = self.subjects.get(revision)
        if subject is None:
            with self._interruptible():
                subject = self.subjects[revision] = self._workshop.prepare(self._specs[revision])
            self._pacer.after_build()
            if subject.environment:
                self._trials.unshadow(subject.environment)
            compiled = self.must_be_compiled
            if compiled and subject.environment and not subject.environment.is_compiled(compiled):
                subject.fault = CannotInstall(FELL_BACK)
            if subject.fault:
                self._observer.note(f"{subject.spec.label} {subject.fault.summary}.")
            self._count()
        if subject.fault:
            raise Untestable(revision)
        return subject.ready.fingerprint

    def first_run(self, revision: str) -> RunRecord:
        self.prepare(revision)
        subject = self.subjects[revision]
        if subject.first_run is None:
            subject.first_run = self._block([revision], WARM_UP)[0]
        return subject.first_run

    def run_block(self, order: Sequence[str], purpose: Purpose) -> list[Run]:
        for revision in order:
            self.first_run(revision)
        return [
            Run({name: cost_of(reading) for name, reading in record.readings.items()}, record.timed_out)
            for record in self._block(order, purpose)
        ]

    def build_seconds(self, revision: str) -> float:
        return 0 if revision in self.subjects else self._workshop.expected_seconds(self._specs[revision])

    def run_seconds(self) -> float:
        return median(self._recent_seconds) if self._recent_seconds else 1

    def narrowed(self, progress: Progress) -> None:
        self.progress = progress
        before, after = self._specs[progress.before], self._specs[progress.after]
        self._observer.narrowed(before.label, after.label, progress.candidates)
        if self._workshop.cluster:
            self._workshop.cluster.narrowed(before, after)
        self._count()

    @contextmanager
    def _interruptible(self) -> Iterator[None]:
        """Around each piece of new work. Stopping this way lets the search hand in what it has."""
        limit = self._settings.max_time
        if not self.stopped and limit and time.monotonic() - self._trials.began > limit:
            self.stopped = f"The time limit of {limit:g} s was reached."
        if self.stopped:
            raise OutOfBudget
        try:
            yield
        except KeyboardInterrupt:
            self.stopped = INTERRUPTED
            raise OutOfBudget from None

    def _block(self, order: Sequence[str], purpose: str) -> list[RunRecord]:
        subjects = [self.subjects[revision] for revision in order]
        block = self._journal.recall(purpose, [subject.ready.fingerprint for subject in subjects])
        if block is None:
            for subject in subjects:
                if purpose != WARM_UP and not subject.warm:  # its cold run was before a restart
                    self._store([subject], self._measure([subject], WARM_UP))
            block = self._measure(subjects, purpose)
        return self._store(subjects, block)

    def _measure(self, subjects: list[Subject], purpose: str) -> Block:
        if not self.stopped and self._new_runs + len(subjects) > self._settings.max_runs:
            self.stopped = f"The limit of {self._settings.max_runs:,} runs was reached."
        by_id = {subject.spec.id: subject for subject in subjects}

        def cost(attempts: list[RunRecord]) -> float | None:
            reading = attempts[-1].readings.get(self.metrics[0]) if self.metrics else None
            return cost_of(reading) if reading and purpose != WARM_UP and len(attempts) == 1 else None

        with self._interruptible(), self._workshop.cache.timing():
            if purpose != WARM_UP:
                self._preloading.finish()
            paced = self._pacer.run_block(
                [subject.spec.id for subject in subjects], lambda id: self._attempts(by_id[id], purpose), cost
            )
        runs = []
        for index, run in enumerate(paced):
            for attempt in run.outcome:
                # Runs of the block that counts keep their place; a revision may be in it twice.
                from_the_end = index - len(paced) + len(subjects)
                attempt.position = from_the_end if from_the_end >= 0 else subjects.index(by_id[run.revision])
                attempt.conditions = run.conditions
                runs.append(attempt)
        self._new_runs += len(runs)
        block = Block(
            purpose=purpose, environments=[subject.ready.fingerprint for subject in subjects], runs=runs
        )
        self._journal.add(block)
        return block

    def _attempts(self, subject: Subject, purpose: str) -> list[RunRecord]:
        """Run until it works, or has crashed too often."""
        self._observer.activity(f"{'First run of' if purpose == WARM_UP else 'Timing'} {subject.spec.label}")
        run = self._trials.cold if purpose == WARM_UP else self._trials.timed
        attempts: list[RunRecord] = []
        limit = ATTEMPTS_IF_FLAKY if self._flaky or subject.first_run else ATTEMPTS
        while len(attempts) < limit and (not attempts or attempts[-1].failure):
            attempts.append(self._complete(run(subject, self._timeout())))
        subject.warm = True
        return attempts

    def _timeout(self) -> float | None:
        if self._settings.timeout or self.reference is None:
            return self._settings.timeout
        return max(SHORTEST_TIMEOUT, TIMEOUT_FACTOR * self.reference.seconds)

    def _complete(self, record: RunRecord) -> RunRecord:
        """Give a run that timed out its lower bounds, and fail one that lacks a metric."""
        if record.timed_out and self.reference:
            slowdown = record.seconds / self.reference.seconds
            for name, known in self.reference.readings.items():
                if known.kind in ("duration", "rate") and name not in record.readings:
                    bound = known.value * slowdown if known.better == "lower" else known.value / slowdown
                    record.readings[name] = Reading(bound, known.unit, known.better)
        missing = [name for name in self.metrics if name not in record.readings]
        if record.timed_out:
            if self.metrics and (
                self.metrics[0] in missing or record.readings[self.metrics[0]].kind == "size"
            ):
                record.failure = f"timed out after {record.seconds:.0f} s"
        elif missing and not record.failure:
            record.failure = f"did not print {missing[0]!r}"
        return record

    def _store(self, subjects: list[Subject], block: Block) -> list[RunRecord]:
        """Take in a block, new or recalled, and return the run that counts for each place."""
        self._blocks += 1
        for record in block.runs:
            subject = subjects[record.position]
            values = {name: reading.value for name, reading in record.readings.items()}
            self.samples.append(
                Sample(
                    revision=subject.spec.id,
                    block=self._blocks,
                    purpose=block.purpose,
                    started=round(record.started, 3),
                    values={} if record.failure else values,
                    failed=bool(record.failure),
                    timed_out=record.timed_out,
                    conditions=record.conditions,
                )
            )
            self.run_time += record.seconds
            if block.purpose != WARM_UP:  # a resumed run has more of those, and must steer the same way
                self._recent_seconds = [
                    *self._recent_seconds[-19:],
                    record.seconds + record.conditions.waited,
                ]
            if not record.failure and not record.timed_out:
                subject.outputs.append(record.output)
        self._count()
        last = {record.position: record for record in block.runs}
        counting = [last[position] for position in range(len(subjects))]
        for subject, record in zip(subjects, counting, strict=True):
            if record.failure:
                subject.fault = CannotInstall(record.failure, record.details)
                self._observer.note(f"The workload {record.failure} at {subject.spec.label}.")
                raise Untestable(subject.spec.id)
        self._flaky |= any(record.failure for record in block.runs)
        return counting

    def _count(self) -> None:
        left = None
        if progress := self.progress:
            left = progress.builds_left * self._workshop.typical_seconds(self._specs[progress.after])
            left += progress.runs_left * self.run_seconds()
        builds = sum(subject.built for subject in self.subjects.values())
        self._observer.counted(
            Tally(builds, len(self.samples), progress.builds_left if progress else 0, left)
        )
