"""The search's sampler: revisions prepared and run on demand, or recalled from the journal."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Pin, Spec
from bisect_perf.errors import Fault, UserError
from bisect_perf.measure.budget import Budget
from bisect_perf.measure.cutting import cut_limits, typical_costs
from bisect_perf.measure.executor import Executor, Normal, Plan
from bisect_perf.measure.journal import Block, Hints, Journal, RunRecord
from bisect_perf.measure.preparing import Prepared, Preparer
from bisect_perf.measure.sharing import can_share_a_core
from bisect_perf.observer import Observer, Tally, log
from bisect_perf.result import Sample
from bisect_perf.search.sampler import SHARED_CORE, Progress, Purpose, Run, Untestable
from bisect_perf.workload.metrics import output_difference

TIMEOUT_FACTOR, SHORTEST_TIMEOUT = 50, 60.0
# Crashes in a row that make a revision untestable; more once the workload is known to crash at random.
ATTEMPTS, ATTEMPTS_IF_FLAKY = 3, 12
OUTPUTS_KEPT, FINISHED_KEPT = 6, 5
WARM_UP, SECOND = "warm-up", "second"  # neither counts
TOGETHER = "together"
TESTED = ("ends", "confirm", "compare")  # the purposes of runs that do more than steer


def _cause(fault: Fault) -> str:
    """Where the user can mend it."""
    first, _, rest = fault.details.partition("\n")
    said = " ".join(
        [*first.split(), *rest.partition("\n")[0].split()] if first.endswith(":") else first.split()
    )
    return f": {said}" if said and fault.remedy else "."


@dataclass
class Measurer:
    """It only remembers what it has done itself; its public fields are for reading.

    Methods that do new work raise Untestable or OutOfBudget. Those that the search calls take ids.
    """

    _preparer: Preparer
    _executor: Executor
    _journal: Journal
    budget: Budget
    _observer: Observer
    _timeout: float | None = None

    def __post_init__(self) -> None:
        self.specs: dict[str, Spec] = {}
        self.prepared: dict[str, Prepared] = {}  # in the order tried
        self.faults: dict[str, Fault] = {}  # why each untestable revision is so
        self.overcome: set[str] = set()  # those of them that failed on the way to ends that run
        self.samples: list[Sample] = []
        self.run_time = 0.0
        self.progress: Progress | None = None  # of a search that has not ended
        self.cold_runs: dict[str, RunRecord] = {}
        self._first_runs: dict[str, RunRecord] = {}  # the same, or the second where that left state
        self._normal: Normal | None = Normal()
        self._warm: set[str] = set()  # has run since the tool started, whatever the journal says
        self._outputs: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=OUTPUTS_KEPT))
        self._finished: dict[str, deque[RunRecord]] = defaultdict(lambda: deque(maxlen=FINISHED_KEPT))
        self._recent_seconds: deque[float] = deque(maxlen=20)
        self._blocks = self._new_runs = 0
        self._flaky = False
        self._lacking: set[str] = set()  # those among the faults that only lacked a metric
        self._forgiven: set[str] = set()

    @property
    def seed(self) -> int:
        """For a search that starts now. A resumed run gets the same."""
        return self._journal.seed + len(self.samples)

    @property
    def earlier_seconds(self) -> float:
        """Of the work that was resumed."""
        return self._journal.earlier_seconds

    def add(self, spec: Spec) -> str:
        return self.specs.setdefault(spec.id, spec).id

    def pins(self, spec: Spec) -> dict[str, Pin]:
        """What a release would be installed with. Raises Fault."""
        with self.budget.in_time():
            return self._preparer.pins(spec)

    def foresee(self, specs: Sequence[Spec]) -> None:
        with self.budget.work():
            self._preparer.foresee([spec for spec in specs if spec.id not in self.prepared])

    def environment(self, spec: Spec) -> Environment:
        self.prepare(self.add(spec))
        return self.ready(spec.id)

    def installed(self, spec: Spec) -> Environment | None:
        """Its environment if it has one by now, whether or not the workload runs there."""
        return self.prepared[spec.id].environment if spec.id in self.prepared else None

    def ready(self, revision: str) -> Environment:
        environment = self.prepared[revision].environment
        assert environment, "not installed"
        return environment

    def start(self, ends: Sequence[Spec]) -> list[RunRecord]:
        """Their first runs, which show what is normal for all revisions."""
        earlier, self._normal = self._normal or Normal(), None
        try:
            runs = [self._cold_run(spec) for spec in ends]
        finally:
            self._normal = earlier
        statuses = {run.status for run in runs if not run.timed_out}
        self._normal = Normal(
            status=min(statuses) if len(statuses) == 1 else 0,
            exceptions=earlier.exceptions.union(*(run.exceptions for run in runs)),
            packages=earlier.packages | {spec.package.name for spec in ends if spec.package},
        )
        for spec, run in zip(ends, runs, strict=True):
            if run.status != self._normal.status and not run.timed_out:  # a crash, though it may be by chance
                del self.cold_runs[spec.id]
        runs = [self.first_run(spec) for spec in ends]
        self.overcome.update(self.faults)
        return runs

    def first_run(self, spec: Spec, metrics: Sequence[str] = ()) -> RunRecord:
        """One that prints what later runs do."""
        record = self._cold_run(spec, metrics)
        if spec.id not in self._first_runs:
            if record.left_state and not (metrics and record.readings.keys() >= set(metrics)):
                (record,) = self._block([spec.id], SECOND, metrics)
            self._first_runs[spec.id] = record
        return self._first_runs[spec.id]

    def _cold_run(self, spec: Spec, metrics: Sequence[str] = ()) -> RunRecord:
        self.environment(spec)
        if spec.id not in self.cold_runs:
            (record,) = self._block([spec.id], WARM_UP, metrics)
            if record.timed_out and not self.cold_runs:
                raise UserError(f"Even {spec.label} takes longer than the timeout.", "Raise --timeout.")
            self.cold_runs[spec.id] = record
        return self.cold_runs[spec.id]

    def is_testable(self, spec: Spec, metric: str) -> bool:
        try:
            self.first_run(spec, [metric])
        except Untestable:
            return False
        return True

    def output_difference(self, first: Spec, second: Spec) -> str:
        return output_difference(list(self._outputs[first.id]), list(self._outputs[second.id]))

    def prepare(self, revision: str) -> str:
        if revision not in self.prepared:
            spec = self.specs[revision]
            with self.budget.work():
                made = self.prepared[revision] = self._preparer.prepare(spec)
                if (fault := made.fault) and fault.missing_tool and self.progress:  # the next would fail too
                    hint = f"{fault.remedy} The same command then resumes.\nThe build's log: {fault.log}"
                    raise UserError(f"Building {spec.label} needs {fault.missing_tool}.", hint, fault.details)
            self._executor.after_build()
            fell_back = spec.compiled and made.environment and not made.environment.has_extensions
            if fault := Fault("fell back to pure Python") if fell_back else made.fault:
                self.faults[revision] = fault
                self._tell(spec, f"{spec.label} {fault.summary}{_cause(fault)}")
            self._count()
        if revision in self.faults and revision not in self._forgiven:
            raise Untestable(revision)
        return self.ready(revision).fingerprint

    def run_block(
        self, order: Sequence[str], purpose: Purpose, metrics: Sequence[str], may_cut: Sequence[bool] = ()
    ) -> list[Run]:
        firsts = {revision: self.first_run(self.specs[revision], metrics) for revision in order}
        finished = {
            revision: list(self._finished[revision] or ([] if first.left_state else [first]))
            for revision, first in firsts.items()
            if not (first.timed_out or first.is_a_suites)
        }
        limits = cut_limits(finished, metrics[0]) if any(may_cut) else {}
        cuts = [limits.get(revision) if may else None for revision, may in zip(order, may_cut, strict=False)]

        def run_of(revision: str, record: RunRecord) -> Run:
            if record.cut:
                return Run(typical_costs(finished[revision]), cut_at=record.seconds)
            return Run(typical_costs([record]), record.timed_out)

        return list(map(run_of, order, self._block(order, purpose, metrics, cuts)))

    def run_together(self, revisions: Sequence[str]) -> list[float] | None:
        cold_runs = [self._cold_run(self.specs[revision]) for revision in revisions]
        if not can_share_a_core(cold_runs):
            return None
        readings = [record.readings.get(SHARED_CORE) for record in self._block(revisions, TOGETHER, [])]
        return [reading.value for reading in readings if reading] or None

    def forgive_lacking(self) -> None:
        """Revisions that only lacked a metric may be tried for another."""
        self._forgiven |= self._lacking

    def hints(
        self, pair: Sequence[Spec], metric: str, profile: Callable[[], dict[str, float]]
    ) -> dict[str, float]:
        """No two profiles are alike, and a resumed search has to take the same path."""
        key = " ".join([*(self.ready(spec.id).fingerprint for spec in pair), metric])
        if key not in self._journal.hints:
            with self.budget.work():
                self._journal.hints[key] = profile()
            self._journal.add(Hints(pair=key, chances=self._journal.hints[key]))
        return self._journal.hints[key]

    def build_seconds(self, revision: str) -> float:
        return 0 if revision in self.prepared else self._preparer.expected_seconds(self.specs[revision])

    def typical_build_seconds(self, like: Spec) -> float:
        return self._preparer.typical_seconds(like)

    def run_seconds(self) -> float:
        return median(self._recent_seconds or [1])

    def narrowed(self, progress: Progress | None) -> None:
        self.progress = progress
        if progress:
            before, after = self.specs[progress.before], self.specs[progress.after]
            self._observer.narrowed(before.label, after.label, progress.candidates)
            self._observer.standing(
                [(self.specs[id].label, f"{level:.2f}×") for id, level in progress.levels]
            )
            self._preparer.narrowed(before, after)
        self._count()

    def _tell(self, spec: Spec, fault: str) -> None:
        """An undo is only a try, and often fails."""
        if is_a_try := spec.undone or (spec.commit and spec.commit.patched):
            self.overcome.add(spec.id)
        (log.debug if is_a_try else self._observer.note)(fault)

    def _block(
        self, order: Sequence[str], purpose: str, metrics: Sequence[str], cuts: Sequence[float | None] = ()
    ) -> list[RunRecord]:
        block = self._journal.recall(purpose, [self.ready(revision).fingerprint for revision in order])
        if block is None:
            for revision in order:
                if purpose != WARM_UP and revision not in self._warm:  # its cold run was before a restart
                    self._store([revision], self._measure([revision], WARM_UP, metrics), metrics)
            block = self._measure(order, purpose, metrics, cuts)
        return self._store(order, block, metrics)

    def _measure(
        self, order: Sequence[str], purpose: str, metrics: Sequence[str], cuts: Sequence[float | None] = ()
    ) -> Block:
        # The good end's. Its cold run sets the timeout, since other cold runs must meet that.
        cold = next(iter(self.cold_runs.values()), None)
        usual = max(SHORTEST_TIMEOUT, TIMEOUT_FACTOR * cold.seconds) if cold else None
        warm = None if purpose == WARM_UP else next(iter(self._first_runs.values()), None)
        plan = Plan(
            environments=[self.ready(revision) for revision in order],
            cold=purpose == WARM_UP,
            metrics=metrics,
            attempts=ATTEMPTS_IF_FLAKY if self._flaky or order[0] in self._first_runs else ATTEMPTS,
            timeout=self._timeout or usual,
            reference=warm or cold,
            normal=self._normal,
            cuts=cuts,
            independent=purpose in TESTED,
        )
        run = self._executor.run_together if purpose == TOGETHER else self._executor.run_block
        with self.budget.work(self._new_runs + len(order)):
            fingerprints = [environment.fingerprint for environment in plan.environments]
            block = Block(purpose=purpose, environments=fingerprints, runs=run(plan))
            self._journal.add(block)
        self._new_runs += len(block.runs)
        self._warm.update(order)
        return block

    def _store(self, order: Sequence[str], block: Block, metrics: Sequence[str]) -> list[RunRecord]:
        """Take in a block, new or recalled, and return the run that counts for each place."""
        self._blocks += 1
        drawing = 0.0  # seconds, which are part of the next run's price
        for record in block.runs:
            revision = order[record.position]
            values = {name: reading.value for name, reading in record.readings.items()}
            shown = {name: values[name] for name in [*metrics[:1], "wall", SHARED_CORE] if name in values}
            log.debug(f"{block.purpose} run of {self.specs[revision].label}: {record.failure or shown}")
            self.samples.append(
                Sample(
                    revision=revision,
                    block=self._blocks,
                    purpose=WARM_UP if block.purpose == SECOND or record.is_draw else block.purpose,
                    started=round(record.started, 3),
                    values={} if record.failure else values,
                    failed=bool(record.failure),
                    timed_out=record.timed_out,
                    cut=record.cut,
                    conditions=record.conditions,
                )
            )
            self.run_time += record.seconds
            is_whole = not (record.failure or record.timed_out or record.cut or block.purpose == TOGETHER)
            # A resumed run has more first runs, and must steer the same way.
            if record.is_draw:
                drawing += record.seconds + record.conditions.waited
            elif block.purpose not in (WARM_UP, SECOND, TOGETHER):
                self._recent_seconds.append(drawing + record.seconds + record.conditions.waited)
                drawing = 0
                self._finished[revision].extend([record] * is_whole)
            if is_whole and not record.left_state:
                self._outputs[revision].append(record.output)
        self._count()
        last = {record.position: record for record in block.runs}
        counting = [last[position] for position in range(len(order))]
        for revision, record in zip(order, counting, strict=True):
            if record.failure:
                self.faults[revision] = Fault(record.failure, record.details)
                self._forgiven.discard(revision)
                (self._lacking.add if record.lacks_metric else self._lacking.discard)(revision)
                self._tell(
                    self.specs[revision], f"The workload {record.failure} at {self.specs[revision].label}."
                )
                raise Untestable(revision)
        self._flaky |= any(record.failure for record in block.runs)
        return counting

    def _count(self) -> None:
        left = None
        if progress := self.progress:
            left = progress.builds_left * self._preparer.typical_seconds(self.specs[progress.after])
            left += progress.runs_left * self.run_seconds()
        builds = sum(made.built for made in self.prepared.values())
        self._observer.counted(
            Tally(builds, len(self.samples), progress.builds_left if progress else 0, left)
        )
