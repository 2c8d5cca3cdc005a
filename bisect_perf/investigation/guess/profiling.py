"""Profiles of a lead's two sides, made apart from the timed runs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from bisect_perf.explain.change import Change
from bisect_perf.explain.growth import Growth
from bisect_perf.explain.profile import Difference, Pair, profile_difference, profile_growth
from bisect_perf.explain.ranking import Aim
from bisect_perf.investigation.leads import Lead
from bisect_perf.measure.executors.whole import WholeRuns
from bisect_perf.measure.measurer import Measurer
from bisect_perf.result import BUILT_IN
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.workload.suites.exchange import Request

WHOLE_GAP = 0.8
BENCHMARK_SECONDS = 0.05  # for which a suite's benchmark is called


@dataclass(frozen=True)
class LocalProfiler:
    executor: WholeRuns
    measurer: Measurer
    _pairs: dict[tuple[str, ...], Pair] = field(default_factory=dict)

    def growth(self, lead: Lead) -> Growth:
        with self._profiling(lead) as pair:
            return profile_growth(pair, is_compiled=lead.after.is_compiled(lead.package))

    def difference(self, lead: Lead, change: Change | None) -> Difference:
        reading = self.measurer.first_run(lead.specs[0]).readings.get(lead.metric)
        of_memory = bool(reading and reading.unit == "B")
        for wider in (
            each for each in lead.lineage() if (*each.pair, lead.metric) in self._pairs and not of_memory
        ):
            # The profile that gave the suspects will do, where the step is its whole gap and shows in it.
            if math.log(lead.ratio) / math.log(wider.ratio) > WHOLE_GAP and wider.pair != lead.pair:
                with self._profiling(wider) as pair:
                    difference = profile_difference(pair, change)
                if difference.rows and difference.rows[0].touched:
                    sides = " and ".join(spec.label for spec in wider.specs)
                    return replace(difference, note=f"{difference.note} It is of {sides}.")
        with self._profiling(lead) as pair:
            return profile_difference(pair, change, of_memory=of_memory)

    @contextmanager
    def _profiling(self, lead: Lead) -> Iterator[Pair]:
        executor, metric = self.executor, lead.metric
        usual = min(map(self.measurer.first_run, lead.specs), key=lambda run: run.seconds)

        known = [self.measurer.first_run(spec).readings.get(metric) for spec in lead.specs]
        seconds = max((each.value for each in known if each and each.unit == "s"), default=0)
        calls = math.ceil(BENCHMARK_SECONDS / seconds) if seconds else 1  # the same on both sides

        def run(invocation: Invocation, limit: float) -> int | None:
            finished = executor.sandbox.run(invocation, limit)
            return None if finished.timed_out else 0 if finished.status == usual.status else finished.status

        aim = Aim(1 if lead.ratio > 1 else -1, metric not in BUILT_IN and "import" not in metric.lower())
        is_printed_speed = metric not in BUILT_IN and all(each and each.kind != "size" for each in known)
        skips_set_up = is_printed_speed and all(
            self.measurer.first_run(spec).habits.can_hold for spec in lead.specs
        )
        with executor.observer.busy("Profiling"), executor.cache.timing():
            before, after = (
                executor.invocation(each, Request([metric], calls), usual)
                for each in (lead.before, lead.after)
            )
            folder, files = executor.sandbox.view.exchange, executor.workload.stored().files
            added = max(lead.ratio, 1 / lead.ratio) - 1
            yield self._pairs.setdefault(
                (*lead.pair, metric),
                Pair(before, after, run, usual.seconds, aim, folder, files, skips_set_up, added),
            )
