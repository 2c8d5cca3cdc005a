"""From a finished run to its record."""

from dataclasses import replace

from bisect_perf.faults import up_to_the_cause
from bisect_perf.measure.executors.plan import Plan
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.measure.samples.ways import habits_of
from bisect_perf.metrics import Reading, read_metrics, rest_of_output
from bisect_perf.result import BUILT_IN
from bisect_perf.sandbox.pace import paces_of
from bisect_perf.sandbox.runner import Finished
from bisect_perf.settings import Settings
from bisect_perf.system.process import last_lines
from bisect_perf.workload.durations import prints
from bisect_perf.workload.inside import endless
from bisect_perf.workload.protocol import Workload

NO_BENCHMARK = "runs no benchmark"


def record_of(
    finished: Finished, plan: Plan, workload: Workload, settings: Settings, now: float
) -> RunRecord:
    started = max(0, now - finished.wall)
    record = RunRecord(position=0, started=started, seconds=finished.wall, timed_out=finished.timed_out)
    record.memory, record.habits = (
        finished.memory,
        habits_of(paces_of(finished), is_a_suites=bool(workload.suite)),
    )
    if finished.status and not finished.timed_out:
        record.status = finished.status
        record.details = last_lines(up_to_the_cause(finished.stderr)) or last_lines(finished.stdout)
    if finished.crashed:
        record.failure = finished.describe_failure()
        return record
    if workload.suite and (answers := workload.suite.answers(finished)):
        record.readings, record.unrun, record.bounded = answers.readings, answers.unrun, answers.timed_out
        if not (answers.readings.keys() - record.bounded or plan.reference):
            reasons = [f"{name}: {why}" for name, why in answers.unrun.items() if name in record.bounded]
            record.failure, record.details = NO_BENCHMARK, answers.details or "\n".join(reasons[:20])
        if settings.metric.lower() not in BUILT_IN:
            return record
    else:  # what a run printed before it hung was measured all the same
        longest = max(finished.wall, finished.cpu)
        stdout = workload.probes.durations.with_units(finished.stdout, finished.told(prints.KIND), longest)
        record.readings = read_metrics(stdout, finished.stderr, settings.metric_pattern)
        record.output, record.is_abridged = rest_of_output(stdout), finished.is_abridged
    record.rounds = max(map(int, finished.told(endless.KIND)), default=0)
    record.readings |= {
        "wall": Reading(finished.wall, "s", "lower"),
        "cpu": Reading(finished.cpu, "s", "lower"),
        "memory": Reading(finished.memory, "B", "lower"),
    }
    if record.rounds or settings.run_for:
        record.readings["memory"] = replace(record.readings["memory"], is_fitted=True)
    if finished.out_of_memory:
        record.bounded, record.out_of_memory = [*record.bounded, *BUILT_IN], True
    return record
