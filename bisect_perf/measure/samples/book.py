"""Every run so far, as the result stores it, and what else is remembered of them."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import median

from bisect_perf.measure.samples.journal import SECOND, WARM_UP, RunRecord
from bisect_perf.metrics import output_difference
from bisect_perf.result import Sample

OUTPUTS_KEPT, FINISHED_KEPT, DURATIONS_KEPT = 6, 5, 20


class Book:
    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self.seconds = 0.0  # of all runs
        self.steering_seconds = 0.0  # without first runs, of which a resumed search has more
        self.finished: dict[str, deque[RunRecord]] = defaultdict(lambda: deque(maxlen=FINISHED_KEPT))
        self.in_real_time: dict[str, list[RunRecord]] = defaultdict(list)
        self._outputs: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=OUTPUTS_KEPT))
        self._prices: deque[float] = deque(maxlen=DURATIONS_KEPT)
        self._blocks = 0

    @property
    def run_seconds(self) -> float:
        """What a timed run takes, with its pause and its draw."""
        return median(self._prices or [1])

    def output_difference(self, first: str, second: str) -> str:
        return output_difference(list(self._outputs[first]), list(self._outputs[second]))

    def add(self, order: Sequence[str], purpose: str, records: Sequence[RunRecord]) -> None:
        self._blocks += 1
        price = 0.0
        for record in records:
            revision, is_untimed = order[record.position], purpose in (WARM_UP, SECOND) or record.is_draw
            self.samples.append(
                Sample(
                    revision=revision,
                    block=self._blocks,
                    purpose=WARM_UP if is_untimed else purpose,
                    started=round(record.started, 3),
                    values={}
                    if record.failure
                    else {name: each.value for name, each in record.readings.items()},
                    unmeasured=record.endings,
                    failed=bool(record.failure),
                    timed_out=record.timed_out,
                    cut=record.cut,
                    way=record.way,
                    conditions=record.conditions,
                )
            )
            self.seconds += record.seconds
            has_finished = not (record.failure or record.timed_out or record.cut)
            if has_finished and not record.left_state:
                self._outputs[revision].append(record.output)
            if has_finished and record.way in ("whole", "queued"):
                self.in_real_time[revision].append(record)
            if purpose in (WARM_UP, SECOND):
                continue
            price += record.seconds + record.conditions.waited
            if not record.is_draw:
                self._prices.append(price)
                self.steering_seconds, price = self.steering_seconds + price, 0
            if has_finished and not record.is_draw and record.way == "whole":
                self.finished[revision].append(record)
