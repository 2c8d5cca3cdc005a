"""Several runs at the same moment on one core. Their CPU times steer, and prove nothing."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from bisect_perf.measure.executors.plan import Normal, Plan
from bisect_perf.measure.executors.whole import WholeRuns
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.metrics import Reading
from bisect_perf.sandbox.runner import Finished
from bisect_perf.search.sampler import SHARED_CORE

ONE_THREAD = 1.1  # the most CPU time per second of wall time


def can_share_a_core(cold_runs: Sequence[RunRecord]) -> bool:
    """They see the same files, so none may write any. macOS cannot pin a process."""
    if not hasattr(os, "sched_setaffinity") or not all(run.is_read_only for run in cold_runs):
        return False
    fit = sum(run.readings["memory"].value for run in cold_runs) < psutil.virtual_memory().available / 2
    return fit and all(run.readings["cpu"].value <= ONE_THREAD * run.seconds for run in cold_runs)


@dataclass(frozen=True)
class SharedCore:
    whole: WholeRuns

    def run_block(self, plan: Plan) -> list[RunRecord]:
        """They have no readings unless all went well."""
        whole, count = self.whole, len(plan.environments)
        invocations = [whole.planned(each, plan)[0] for each in plan.environments]
        whole.observer.activity(f"Timing {', '.join(each.spec.label for each in plan.environments)} at once")

        def run(_: str) -> tuple[Finished, list[tuple[int, float]]]:
            return whole.sandbox.run_together(invocations, plan.timeout and count * plan.timeout)

        with whole.cache.timing():
            paced = whole.pacer.run_block([SHARED_CORE], run, lambda _: None)[-1]
        finished, each = paced.outcome
        is_normal = {status for status, _ in each} == {(plan.normal or Normal()).status}
        return [
            RunRecord(
                position=position,
                started=max(0, whole.elapsed() - finished.wall),
                seconds=finished.wall / count,
                readings={SHARED_CORE: Reading(each[position][1], "s", "lower")} if is_normal else {},
                conditions=paced.conditions,
            )
            for position in range(count)
        ]
