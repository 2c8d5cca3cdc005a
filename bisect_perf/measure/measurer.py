"""The search's sampler: revisions run on demand, or recalled from the journal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.measure.executors.plan import Executor, Normal, Plan
from bisect_perf.measure.glimpsing import Glimpsing, are_alike
from bisect_perf.measure.revisions import Revisions
from bisect_perf.measure.samples.book import Book
from bisect_perf.measure.samples.cutting import (
    as_a_run,
    cut_limits,
)
from bisect_perf.measure.samples.journal import SECOND, WARM_UP, Block, Hints, Journal, RunRecord
from bisect_perf.measure.samples.limits import Limits
from bisect_perf.measure.samples.ways import best_first, ways_for
from bisect_perf.metrics import Reading
from bisect_perf.observer import Observer, Tally, log
from bisect_perf.result import Conditions, Way
from bisect_perf.search.sampler import Progress, Purpose, Run, Untestable

TIMEOUT_FACTOR, SHORTEST_TIMEOUT = 50, 60.0
# Crashes in a row that make a revision untestable; more once the workload is known to crash at random.
ATTEMPTS, ATTEMPTS_IF_FLAKY = 3, 12
TESTED = ("ends", "confirm", "compare")  # the purposes of runs that do more than steer
STEERING = ("probe", "remainder")
LONG_RUN, FAR_SLOWER = 5, 3  # seconds, and times the first revision's, from which a first run is told of
ON_AND_ON = 30  # seconds, from which the very first one is
STOPPED = "the search was stopped within its block"


@dataclass
class Measurer:
    """Methods that do new work raise Untestable or Stopped. Those that the search calls take ids."""

    revisions: Revisions
    _executor: Executor
    journal: Journal
    limits: Limits
    _observer: Observer
    _timeout: float | None = None

    def __post_init__(self) -> None:
        self.book = Book()
        self.ends: Sequence[Spec] = ()  # those that were started last
        self.cold_runs: dict[str, RunRecord] = {}
        self._first_runs: dict[str, RunRecord] = {}  # the same, or the second where that left state
        self._glimpsing = Glimpsing(self.cold_runs, self._finished, self._glimpse)
        self._normal: Normal | None = Normal()
        self._warm: set[str] = set()  # has run since the tool started, whatever the journal says
        self._progress: Progress | None = None
        self._new_runs, self._is_flaky = 0, False

    def start(self, ends: Sequence[Spec]) -> list[RunRecord]:
        """Their first runs, which show what is normal for all revisions."""
        earlier, self._normal, self.ends = self._normal or Normal(), None, ends
        try:
            runs = [self._cold_run(spec) for spec in ends]
        finally:
            self._normal = earlier
        statuses = {run.status for run in runs if not run.timed_out}
        self._normal = Normal(
            status=min(statuses) if len(statuses) == 1 else 0,
            exceptions=earlier.exceptions.union(*(run.exceptions for run in runs)),
            packages=earlier.packages | {spec.package.name for spec in ends if spec.package},
            devices=runs[0].devices,
        )
        for spec, run in zip(ends, runs, strict=True):
            if run.status != self._normal.status and not run.timed_out:  # a crash, though it may be by chance
                del self.cold_runs[spec.id]
        runs = [self.first_run(spec) for spec in ends]
        self.revisions.overcome.update(self.revisions.faults)
        return runs

    def first_run(self, spec: Spec, metrics: Sequence[str] = ()) -> RunRecord:
        """One that prints what later runs do."""
        record = self._cold_run(spec, metrics)
        if spec.id not in self._first_runs:
            if record.left_state and not (metrics and record.readings.keys() >= set(metrics)):
                (record,) = self._block([spec.id], SECOND, metrics)
            self._first_runs[spec.id] = record
        return self._first_runs[spec.id]

    def is_testable(self, spec: Spec, metric: str) -> bool:
        try:
            self.first_run(spec, [metric])
        except Untestable:
            return False
        return True

    def can_take_turns(self, specs: Sequence[Spec], metrics: Sequence[str]) -> bool:
        """As far as the runs so far show. Each has had its first."""
        return any(way.startswith("turns") for way in self._ways([spec.id for spec in specs], metrics))

    def hints(
        self, pair: Sequence[Spec], metric: str, profile: Callable[[], dict[str, float]]
    ) -> dict[str, float]:
        """No two profiles are alike, and a resumed search has to take the same path."""
        key = " ".join([*(self.revisions.ready(spec.id).fingerprint for spec in pair), metric])
        if key not in self.journal.hints:
            with self.limits.work():
                self.journal.hints[key] = profile()
            self.journal.add(Hints(pair=key, chances=self.journal.hints[key]))
        return self.journal.hints[key]

    def prepare(self, revision: str) -> str:
        revisions, spec = self.revisions, self.revisions.specs[revision]
        made = revisions.in_a_search(revision) if self._progress else revisions.environment(spec)
        self._count()
        return made.fingerprint

    def run_block(
        self,
        order: Sequence[str],
        purpose: Purpose,
        metrics: Sequence[str],
        may_cut: Sequence[bool] = (),
        *,
        may_take_turns: bool = False,
    ) -> list[Run]:
        ends = [end.id for end in self.ends]
        glimpses = (
            self._glimpsing.runs(order, ends, metrics[0])
            if purpose in STEERING and self._colds_tell(metrics[0])
            else {}
        )
        if not (wanted := [revision for revision in order if revision not in glimpses]):
            return [glimpses[revision] for revision in order]
        for revision in wanted:
            self.first_run(self.revisions.specs[revision], metrics)
        limits = cut_limits(self._finished(order), metrics[0]) if any(may_cut) else {}
        cuts = [limits.get(revision) if may else None for revision, may in zip(wanted, may_cut, strict=False)]
        ways = [] if any(cuts) else best_first(self._ways(wanted, metrics), may_take_turns=may_take_turns)
        finished, reference = self._finished(wanted), next(iter(self._first_runs.values()))
        runs = (
            as_a_run(record, metrics, finished.get(revision, []), reference, has_limit=revision in limits)
            for revision, record in zip(
                wanted, self._block(wanted, purpose, metrics, cuts, ways), strict=True
            )
        )
        return [glimpses.get(revision) or next(runs) for revision in order]

    def build_seconds(self, revision: str) -> float:
        if revision in self.revisions.prepared:
            return 0
        return self.revisions.preparer.expected_seconds(self.revisions.specs[revision])

    def run_seconds(self) -> float:
        return self.book.run_seconds

    def spent_seconds(self) -> float:
        return self.book.steering_seconds + sum(made.seconds for made in self.revisions.prepared.values())

    def narrowed(self, progress: Progress | None) -> None:
        self._progress, specs = progress, self.revisions.specs
        if progress:
            before, after = specs[progress.before], specs[progress.after]
            self._observer.narrowed(before.label, after.label, progress.candidates)
            self._observer.standing([(specs[id].label, f"{level:.2f}×") for id, level in progress.levels])
            self.revisions.preparer.narrowed(before, after)
        self._count()

    def _finished(self, revisions: Sequence[str]) -> dict[str, list[RunRecord]]:
        """Runs that tell how long each takes. One that was only glimpsed has those of a slow neighbour."""
        known = {each: runs for each, runs in self._glimpsing.taken_for.items() if each in revisions}
        for revision in revisions:
            if (
                first := self._first_runs.get(revision) or self.cold_runs.get(revision)
            ) and not first.is_a_suites:
                known[revision] = list(self.book.finished[revision]) or [first]
        return known

    def _colds_tell(self, metric: str) -> bool:
        """Not where the state that a first run leaves spares later runs much of the work."""
        pairs = [(self.cold_runs.get(end.id), self._first_runs.get(end.id)) for end in self.ends]
        return all(cold and later and are_alike(cold, later, metric) for cold, later in pairs)

    def _glimpse(self, revision: str, metric: str, limit: float | None) -> RunRecord:
        """Its first run, which with a limit may be cut. Then it has had none."""
        spec = self.revisions.specs[revision]
        if not limit:
            return self._cold_run(spec, [metric])
        self.revisions.environment(spec)
        (record,) = self._block([revision], WARM_UP, [metric], [limit])
        return record if record.cut else self.cold_runs.setdefault(revision, record)

    def _ways(self, order: Sequence[str], metrics: Sequence[str]) -> set[Way]:
        """Those that suit all the revisions."""
        if not all(self.cold_runs[revision].is_self_contained for revision in order):
            return set()
        runs = (self.book.in_real_time[revision] for revision in set(order))
        return set.intersection(
            *(ways_for([(run.habits, run.readings) for run in own], metrics) for own in runs)
        )

    def _cold_run(self, spec: Spec, metrics: Sequence[str] = ()) -> RunRecord:
        self.revisions.environment(spec)
        while spec.id not in self.cold_runs:
            (record,) = self._block([spec.id], WARM_UP, metrics)
            if record.cut:  # a journal's, from another path through the search
                continue
            if record.timed_out and not self.cold_runs:
                raise UserError(f"Even {spec.label} takes longer than the timeout.", "Raise --timeout.")
            self.cold_runs[spec.id] = record
        return self.cold_runs[spec.id]

    def _block(
        self,
        order: Sequence[str],
        purpose: str,
        metrics: Sequence[str],
        cuts: Sequence[float | None] = (),
        ways: Sequence[Way] = (),
    ) -> list[RunRecord]:
        block = self.journal.recall(
            purpose, [self.revisions.ready(revision).fingerprint for revision in order]
        )
        if block is None:
            for revision in order:
                if purpose != WARM_UP and revision not in self._warm:  # its cold run was before a restart
                    self._store([revision], self._measure([revision], WARM_UP, metrics), metrics)
            block = self._measure(order, purpose, metrics, cuts, ways)
        return self._store(order, block, metrics)

    def _measure(
        self,
        order: Sequence[str],
        purpose: str,
        metrics: Sequence[str],
        cuts: Sequence[float | None] = (),
        ways: Sequence[Way] = (),
    ) -> Block:
        # The good end's. Its cold run sets the timeout, since other cold runs must meet that.
        cold = next(iter(self.cold_runs.values()), None)
        going: list[float] = []  # how long a first run had taken at each look
        plan = Plan(
            environments=[self.revisions.ready(revision) for revision in order],
            cold=purpose == WARM_UP,
            metrics=metrics,
            attempts=ATTEMPTS_IF_FLAKY if self._is_flaky or order[0] in self._first_runs else ATTEMPTS,
            timeout=self._timeout or (max(SHORTEST_TIMEOUT, TIMEOUT_FACTOR * cold.seconds) if cold else None),
            reference=cold if purpose == WARM_UP else next(iter(self._first_runs.values()), cold),
            normal=self._normal,
            cuts=cuts,
            is_second=purpose == SECOND,
            ways=ways,
            usual=[self._first_runs[revision] for revision in order] if ways else (),
            independent=purpose in TESTED,
            on_progress=partial(self._still_going, order[0], going),
        )
        try:
            with self.limits.work(self._new_runs + len(order)):
                runs = self._executor.run_block(plan)
        except BaseException:
            self._keep_unfinished(order, purpose, plan.made, going[-1] if going and not plan.made else 0)
            raise
        block = Block(
            purpose=purpose, environments=[each.fingerprint for each in plan.environments], runs=runs
        )
        self.journal.add(block)
        self._new_runs += len(runs)
        self._warm.update(order[run.position] for run in runs if not run.cut)
        return block

    def _still_going(self, revision: str, going: list[float], seconds: float) -> None:
        """Tells of a first run that goes on and on, and again each time that doubles."""
        earlier, going[:] = going[-1] if going else 0, [seconds]
        other, cold = next(iter(self.cold_runs.items()), (revision, None))
        due = max(LONG_RUN, FAR_SLOWER * cold.seconds) if cold else ON_AND_ON
        if int(seconds / due).bit_length() == int(earlier / due).bit_length():
            return
        slow, fast = (self.revisions.specs[each].label for each in (revision, other))
        news = f"{slow} has run for {seconds:.0f} s"
        if cold:
            times = int(seconds / cold.seconds)
            self._observer.note(
                f"{news}, against {cold.seconds:.2g} s for {fast}: at least {times} times slower."
            )
        else:
            self._observer.note(f"{news}. If the workload never ends, press Ctrl-C and add --run-for 5s.")

    def _keep_unfinished(
        self, order: Sequence[str], purpose: str, made: list[RunRecord], seconds: float
    ) -> None:
        """They are no whole block, so they give no verdict."""
        records = [each.model_copy(update={"conditions": Conditions(dropped=STOPPED)}) for each in made]
        if seconds:
            started, wall = max(0, self.limits.elapsed() - seconds), Reading(seconds, "s", "lower")
            records.append(
                RunRecord(
                    position=0, started=started, seconds=seconds, readings={"wall": wall}, timed_out=True
                )
            )
        self.book.add(order, purpose, records)

    def _store(self, order: Sequence[str], block: Block, metrics: Sequence[str]) -> list[RunRecord]:
        """Take in a block, new or recalled, and return the run that counts for each place."""
        specs = [self.revisions.specs[revision] for revision in order]
        for record in block.runs:
            shown = {
                name: own.value for name, own in record.readings.items() if name in (*metrics[:1], "wall")
            }
            log.debug(f"{block.purpose} run of {specs[record.position].label}: {record.failure or shown}")
        self.book.add(order, block.purpose, block.runs)
        self._count()
        last = {record.position: record for record in block.runs}
        counting = [last[position] for position in range(len(order))]
        for spec, record in zip(specs, counting, strict=True):
            if record.failure:
                fault = Fault(record.failure, record.details, is_of_a_run=True)
                news = f"The workload {record.failure} at {spec.label}."
                self.revisions.fail(spec, fault, news, lacks_metric=record.lacks_metric)
                raise Untestable(spec.id)
        self._is_flaky |= any(record.failure for record in block.runs)
        return counting

    def _count(self) -> None:
        left, progress, revisions = None, self._progress, self.revisions
        if progress:
            left = progress.builds_left * revisions.preparer.typical_seconds(revisions.specs[progress.after])
            left += progress.runs_left * self.run_seconds()
        builds = sum(made.built for made in revisions.prepared.values())
        self._observer.counted(
            Tally(builds, len(self.book.samples), progress.builds_left if progress else 0, left)
        )
