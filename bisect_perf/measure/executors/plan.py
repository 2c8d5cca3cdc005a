"""What an executor is asked for, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bisect_perf.environments.environment import Environment
from bisect_perf.faults import NO_GPU, OUT_OF_MEMORY
from bisect_perf.machine.devices import difference
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.result import Way


@dataclass(frozen=True)
class Normal:
    """What the ends do, and so every revision has to."""

    status: int = 0
    exceptions: frozenset[str] = frozenset()  # that the workload may survive
    packages: frozenset[str] = frozenset()  # that it must be seen to load
    devices: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """All that decides what one block does."""

    environments: Sequence[Environment]  # in the order of their runs; one may come twice
    cold: bool  # a first run, which is watched and whose timing is dropped
    metrics: Sequence[str]  # what every run must give, the deciding one first
    attempts: int  # for each place, until one works
    timeout: float | None
    reference: RunRecord | None  # a run that finished, whose units the others must have
    normal: Normal | None  # None for the ends' own first runs
    cuts: Sequence[float | None] = ()  # for each place, the seconds after which its run has told enough
    is_second: bool = False  # the run after a first one that left state; its timing is dropped too
    ways: Sequence[Way] = ()  # that it may take besides whole runs, the best first
    usual: Sequence[RunRecord] = ()  # for those, a first run of each place's revision
    independent: bool = False  # a test will count each run as one draw of all luck
    # So that a stop loses nothing: each run as soon as it is made, and how long a first run has been going.
    made: list[RunRecord] = field(default_factory=list)
    on_progress: Callable[[float], None] | None = None

    def checked(self, record: RunRecord) -> RunRecord:
        """Fails one that is unlike the ends' runs."""
        if record.cut or record.failure:
            return record
        known = self.reference.readings if self.reference else {}
        record.readings = {
            name: own for name, own in record.readings.items() if known.get(name, own).unit == own.unit
        }
        missing = [name for name in self.metrics if name not in record.readings]
        if record.timed_out:
            # It bounds a time or a rate, and nothing else.
            deciding = (known.get(name) or record.readings.get(name) for name in self.metrics[:1])
            if any(not each or each.kind not in ("duration", "rate") for each in deciding):
                record.failure = f"timed out after {record.seconds:.0f} s"
        elif record.out_of_memory:
            if self.reference is None or any(name != "memory" for name in self.metrics[:1]):
                record.failure = OUT_OF_MEMORY
        elif self.normal and record.status != self.normal.status:
            usual = f", not {self.normal.status} as the ends do" if self.normal.status else ""
            record.failure = f"exited with status {record.status}{usual}"
        elif self.normal and (differs := difference(self.normal.devices, record.devices)):
            record.failure, record.details = NO_GPU, f"{differs[0]}: {differs[2]}"
        elif self.normal and (unusual := set(record.exceptions) - self.normal.exceptions):
            record.failure = f"swallowed {min(unusual)}"
        elif missing and not record.left_state:  # which may print it from now on
            why = record.unrun.get(missing[0], "")
            record.failure = f"cannot run {missing[0]}" if why else f"did not print {missing[0]!r}"
            record.details, record.lacks_metric = why or record.details, True
        return record


class Executor(Protocol):
    def run_block(self, plan: Plan) -> list[RunRecord]:
        """Every run made. For each position, the last one counts."""
