"""Runs that are alive together: they set up at once, and then take turns or are timed one after another."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import psutil

from bisect_perf.environments.environment import Environment
from bisect_perf.measure.executors.plan import Plan
from bisect_perf.measure.executors.recording import record_of
from bisect_perf.measure.executors.whole import WholeRuns
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.observer import log
from bisect_perf.result import Way
from bisect_perf.sandbox.company import Company, Spoilt
from bisect_perf.sandbox.pace import paces_of
from bisect_perf.sandbox.runner import Finished

MOST_AT_ONCE = 12  # a first look
MOST_SPOILT = 2  # blocks in a row, after which a way is given up
MOST_SLOWER = (
    1.6  # times the first runs. More shows a clock that counts the others' turns, or a crowded cache.
)
MOST_CLOCKS = 0.01  # of a run's time


@dataclass(frozen=True)
class JointRuns:
    """It falls back on whole runs, which also say what went wrong if anything did."""

    whole: WholeRuns
    _spoilt: Counter[Way] = field(default_factory=Counter)

    def run_block(self, plan: Plan) -> list[RunRecord]:
        for way in plan.ways:
            is_wanted = way == "queued" or not self.whole.settings.delay
            if is_wanted and self._spoilt[way] < MOST_SPOILT and (groups := _groups(plan, way)):
                try:
                    with self.whole.cache.timing():
                        self.whole.wait_for_quiet()
                        records = [each for group in groups for each in self._run_group(plan, group, way)]
                except Spoilt as why:
                    log.debug(f"The runs cannot be made as '{way}', since {why}.")
                    self._spoilt[way] += 1
                    plan.made.clear()
                else:
                    self._spoilt[way] = 0
                    return records
        return self.whole.run_block(plan)

    def _run_group(self, plan: Plan, group: range, way: Way) -> list[RunRecord]:
        whole, environments = self.whole, [plan.environments[at] for at in group]
        labels = ", ".join(dict.fromkeys(each.spec.label for each in environments))
        whole.observer.activity(f"Timing {labels}" if way == "queued" else f"Timing {labels} in turns")
        began, first = whole.elapsed(), whole.planned(environments[0], plan)[0]
        with whole.sandbox.company(first, way, plan.timeout and plan.timeout * len(group)) as company:
            timing = self._queued if way == "queued" else self._in_turns
            records = timing(company, environments, plan)
        busy = whole.elapsed() - began - sum(each.conditions.waited for each in records)
        # As in whole runs, those that count keep their place, and dropped ones take their revision's first.
        for record, position in zip(records[-len(group) :], group, strict=True):
            record.position = position
        for record in records:
            record.way, record.group, record.seconds = way, len(group), max(busy, 0) / len(records)
        metric = plan.metrics[0]
        slower = [
            each.readings[metric].cost > MOST_SLOWER * plan.usual[each.position].readings[metric].cost
            for each in records
        ]
        if median(slower) > 0.5:
            raise Spoilt("they were far slower than their first runs")
        plan.made.extend(records)
        return records

    def _in_turns(self, company: Company, environments: Sequence[Environment], plan: Plan) -> list[RunRecord]:
        def hold() -> list[int]:
            return company.hold([self.whole.planned(each, plan)[0] for each in environments])

        held = [hold()]

        def take_turns(_: str) -> list[RunRecord]:
            finished = company.finish(held.pop() if held else hold())
            return [self._record(*each, company, plan) for each in zip(finished, environments, strict=True)]

        records = []
        for paced in self.whole.pacer.run_block(["turns"], take_turns, lambda _: None):
            for number, record in enumerate(paced.outcome):
                waited = 0 if number else paced.conditions.waited
                record.conditions = paced.conditions.model_copy(update={"waited": waited})
                records.append(record)
        return records

    def _queued(self, company: Company, environments: Sequence[Environment], plan: Plan) -> list[RunRecord]:
        """The pacer cools the machine just before each timed part, and may ask for further runs."""
        by_id, held = {each.spec.id: each for each in environments}, defaultdict(list)

        def hold(some: Sequence[Environment]) -> None:
            numbers = company.hold([self.whole.planned(each, plan)[0] for each in some])
            for environment, number in zip(some, numbers, strict=True):
                held[environment.spec.id].append(number)

        def time_one(revision: str) -> RunRecord:
            if not held[revision]:
                hold([by_id[revision]])
            (finished,) = company.finish([held[revision].pop(0)])
            return self._record(finished, by_id[revision], company, plan)

        hold(environments)
        order, metric = [each.spec.id for each in environments], plan.metrics[0]
        runs = self.whole.pacer.run_block(order, time_one, lambda record: record.readings[metric].cost)
        for paced in runs:
            paced.outcome.conditions = paced.conditions
        return [paced.outcome for paced in runs]

    def _record(
        self, finished: Finished, environment: Environment, company: Company, plan: Plan
    ) -> RunRecord:
        whole, paces = self.whole, paces_of(finished)
        if company.way == "turns throughout":
            alone = finished.cpu
        elif not (first := next((each for each in paces if each.is_first), None)):
            raise Spoilt("one did not end as usual")
        elif company.way == "turns":
            alone = finished.setting_up - first.queued_before + finished.cpu - first.cpu_before
        else:
            alone = finished.wall - first.queued_before
        record = record_of(
            replace(finished, wall=max(alone, 1e-6)), plan, whole.workload, whole.settings, whole.elapsed()
        )
        if plan.checked(record).failure or record.timed_out or record.bounded:
            raise Spoilt(f"one {record.failure or 'did not finish'}")
        if any(each.clocks > MOST_CLOCKS for each in paces):
            raise Spoilt("they read the clock too often")
        record.position = plan.environments.index(environment)
        record.habits.waited = None  # it was stopped
        return record


def _groups(plan: Plan, way: Way) -> list[range]:
    """The block's places, in as few groups as memory allows. None where that is not worth while."""
    most_memory = max(each.memory for each in plan.usual)
    most = min(MOST_AT_ONCE, int(psutil.virtual_memory().available / 2 / max(most_memory, 1)))
    if sys.platform != "linux" and way != "turns throughout":  # only Linux tells how long a set-up queued
        most = min(most, os.cpu_count() or 1)
    count = len(plan.environments)
    if min(most, count) < 2:
        return []
    parts = -(-count // most)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
