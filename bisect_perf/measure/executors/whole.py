"""Whole runs, one after another."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, zip_longest

from bisect_perf.environments.environment import Environment
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.machine.crowding import Crowding
from bisect_perf.machine.devices import gpus_in
from bisect_perf.machine.pacing import Pacer
from bisect_perf.measure.executors.ending import made_to_end
from bisect_perf.measure.executors.plan import Plan
from bisect_perf.measure.executors.probing import DeviceProbe
from bisect_perf.measure.executors.recording import record_of
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.observer import Observer
from bisect_perf.result import BUILT_IN
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.runner import Finished
from bisect_perf.sandbox.runs import Sandbox
from bisect_perf.sandbox.witness import Seen
from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache
from bisect_perf.system.process import last_lines
from bisect_perf.workload.protocol import Workload
from bisect_perf.workload.suites.exchange import Request

DRAW = "new state of "
_USE_ITS_OWN = "Add --with and the package that provides the command, and name the command without a path."


@dataclass(frozen=True)
class WholeRuns:
    workload: Workload
    settings: Settings
    sandbox: Sandbox
    pacer: Pacer
    cache: Cache
    observer: Observer
    elapsed: Callable[[], float]
    wait_for_quiet: Callable[[], object]  # returns once the tool's own background work has ended
    crowding: Crowding
    devices: DeviceProbe = field(default_factory=DeviceProbe)

    def invocation(
        self, environment: Environment, request: Request, reference: RunRecord | None
    ) -> Invocation:
        """`request` is for a suite. `reference` is the first revision's run."""
        spec, settings = environment.spec, self.settings
        variables = {**settings.variables, **dict(spec.surroundings.variables)}
        if suite := self.workload.suite:
            wanted = [name for name in request.wanted if name not in BUILT_IN]
            revision = spec.commit.hash if spec.commit else spec.label
            variables |= suite.variables(
                replace(request, wanted=wanted, given_timeout=settings.timeout, revision=revision)
            )
        invocation = self.workload.invocation(environment.venv.python, variables)
        invocation = replace(invocation, owner=spec.id, fresh=spec.surroundings.fresh)
        return made_to_end(
            invocation, reference, settings.run_for, has_loop=self.workload.probes.has_endless_loop
        )

    def planned(self, environment: Environment, plan: Plan) -> tuple[Invocation, float | None]:
        """With its timeout. A suite applies that to each benchmark, so that one does not cost the others."""
        invocation = self.invocation(environment, Request(plan.metrics, limit=plan.timeout), plan.reference)
        return invocation, None if self.workload.suite else plan.timeout

    def run_block(self, plan: Plan) -> list[RunRecord]:
        order = [environment.spec.id for environment in plan.environments]
        by_id = dict(zip(order, plan.environments, strict=True))
        # The pacer may repeat the block, and asks for runs by revision.
        cuts = {id: cycle([cut for own, cut in zip_longest(order, plan.cuts) if own == id]) for id in by_id}

        drawn = self.sandbox.needing_draws(order) if plan.independent else set()
        # A draw is paced like any run, so that the machine has cooled again when the timed one starts.
        steps: list[tuple[str, int]] = []
        for position, id in enumerate(order):
            steps += [(DRAW + id, position), (id, position)] if id in drawn else [(id, position)]

        def attempts_at(step: str) -> list[RunRecord]:
            environment = by_id[step.removeprefix(DRAW)]
            if step.startswith(DRAW):
                return self._attempts(environment, plan, "Making new state for", self._drawing)
            if plan.cold:
                return self._attempts(environment, plan, "First run of", self._watched)
            if plan.is_second:
                return self._attempts(environment, plan, "Second run of", self._second)
            timed = partial(self._timed, cut=next(cuts[step]), drawn=step in drawn)
            return self._attempts(environment, plan, "Timing", timed)

        def cost(attempts: list[RunRecord]) -> float | None:
            reading = attempts[-1].readings.get(plan.metrics[0]) if plan.metrics else None
            is_timed = len(attempts) == 1 and not (plan.cold or plan.is_second or attempts[0].is_draw)
            return reading.cost if reading and is_timed else None

        def own_seconds() -> float:
            runs = [attempt for run in paced for attempt in run.outcome]
            return sum(run.readings["cpu"].value if "cpu" in run.readings else run.seconds for run in runs)

        with self.cache.timing():
            if not plan.cold:
                self.wait_for_quiet()
            with nullcontext() if plan.cold else self.crowding.watching(own_seconds):
                paced = self.pacer.run_block([step for step, _ in steps], attempts_at, cost)
            self.sandbox.inputs.check()
        # Runs of the block that counts keep their place; those before it take their revision's first.
        for place, run in enumerate(paced, len(steps) - len(paced)):
            for attempt in run.outcome:
                attempt.position = steps[place][1] if place >= 0 else attempt.position
                attempt.conditions = run.conditions
        return [attempt for run in paced for attempt in run.outcome]

    def _attempts(
        self, environment: Environment, plan: Plan, doing: str, run: Callable[[Environment, Plan], RunRecord]
    ) -> list[RunRecord]:
        self.observer.activity(f"{doing} {environment.spec.label}")
        attempts: list[RunRecord] = []
        while len(attempts) < plan.attempts and (not attempts or attempts[-1].failure):
            attempts.append(plan.checked(run(environment, plan)))
            attempts[-1].position = plan.environments.index(environment)
            plan.made.append(attempts[-1])
            if plan.cold and not Fault(attempts[-1].failure, attempts[-1].details).may_be_chance:
                break
        return attempts

    def _drawing(self, environment: Environment, plan: Plan) -> RunRecord:
        record = self._record(self.sandbox.draw(*self.planned(environment, plan)), plan)
        record.is_draw = record.left_state = True
        return record

    def _second(self, environment: Environment, plan: Plan) -> RunRecord:
        finished = self.sandbox.second_run(*self.planned(environment, plan))
        environment.venv.bytecode.collect()
        return self._record(finished, plan)

    def _timed(self, environment: Environment, plan: Plan, cut: float | None, drawn: bool) -> RunRecord:
        invocation, timeout = self.planned(environment, plan)
        limit = min(filter(None, (cut, timeout)), default=None)
        record = self._record(self.sandbox.run(invocation, limit, drawn=drawn), plan)
        return _as_cut(record) if record.timed_out and limit != timeout else record

    def _watched(self, environment: Environment, plan: Plan) -> RunRecord:
        (invocation, timeout), package = self.planned(environment, plan), environment.package
        limit = min(filter(None, (*plan.cuts, timeout)), default=None)
        environment.venv.bytecode.supply()
        watched = self.sandbox.first_run(
            invocation,
            environment.under_test,
            limit,
            traced=self.workload.catches,
            on_progress=plan.on_progress,
        )
        environment.venv.bytecode.collect()
        finished, seen = watched.finished, watched.seen
        self._check_own_code(environment, seen)
        record = self._record(finished, plan)
        record.inputs = self.sandbox.inputs.new_digests()
        if record.timed_out and limit != timeout:
            return _as_cut(record)
        record.left_state = watched.left_state and not (invocation.fresh or record.is_a_suites)
        record.is_self_contained = watched.is_self_contained and not (
            record.failure or record.timed_out or record.is_endless
        )
        record.exceptions = (
            [] if self.workload.suite else sorted(seen.of("raised") or finished.printed_exceptions)
        )
        if record.exceptions and not record.details:
            record.details = last_lines(finished.stderr)
        # Where the ends have no GPU, no other revision can lose it.
        if not record.failure and (not plan.normal or gpus_in(plan.normal.devices)):
            record.devices = self.devices.facts(environment, invocation)
        # A dependency need not be loaded at each of its own revisions.
        wanted = package if package and (not plan.normal or package.name in plan.normal.packages) else None
        if record.failure or record.timed_out or (seen.loads(wanted) if wanted else seen.ran_in_environment):
            return record
        if not (plan.normal or finished.status):
            raise _unproven(environment, invocation, seen)
        unseen = f"never imports {wanted.name}" if wanted else "runs nothing of its environment"
        record.failure = finished.describe_failure() if finished.status else unseen
        return record

    def _check_own_code(self, environment: Environment, seen: Seen) -> None:
        if other := seen.foreign_python:
            where, label = self.sandbox.view.plain(other), environment.spec.label
            raise UserError(
                f"The command runs in {where}, not in the environment of {label}.",
                _USE_ITS_OWN,
            )
        if environment.venv.has_other_packages:
            raise UserError(
                f"The workload changes the packages in the environment of {environment.spec.label}.",
                "Take out the step that installs them, and name what it needs with --with.",
            )
        for package in environment.under_test:
            foreign = self.sandbox.view.plain(seen.foreign_module(package))
            if environment.package:
                foreign = foreign or seen.foreign_library(package, self.cache.root / "checkouts")
            if foreign:
                raise UserError(
                    f"The workload loads {foreign}, not the installed {package.name} {package.version}.",
                    "That would time the wrong code. Remove what points there: a change to sys.path, "
                    "PYTHONPATH, LD_LIBRARY_PATH, or a script named like the package.",
                )

    def _record(self, finished: Finished, plan: Plan) -> RunRecord:
        return record_of(finished, plan, self.workload, self.settings, self.elapsed())


def _as_cut(record: RunRecord) -> RunRecord:
    return record.model_copy(update={"timed_out": False, "cut": True, "readings": {}})


def _unproven(environment: Environment, invocation: Invocation, seen: Seen) -> UserError:
    same = "so it would time the same code at every revision"
    if seen.ran_in_environment and environment.package:
        return UserError(
            f"The workload never imports {environment.package.name}, {same}.", "Check --package."
        )
    name, label = os.path.basename(invocation.argv[0]), environment.spec.label
    return UserError(f"{name} runs nothing from the environment of {label}, {same}.", _USE_ITS_OWN)
