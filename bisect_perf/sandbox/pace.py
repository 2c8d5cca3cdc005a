"""How a run's processes spent their time, as each of its Pythons tells."""

from collections.abc import Sequence
from typing import NamedTuple

from bisect_perf.sandbox.inside.pace import KIND
from bisect_perf.sandbox.runner import Finished


class Pace(NamedTuple):
    is_first: float  # it is the process that the run started with
    has_timed_part: float
    part_waited: float  # the largest share of a timed stretch, or of the time between two
    part_threads: float  # the share of the timed part's CPU time that was not the main thread's
    waited: float  # seconds, in the whole process
    threads: float
    queued_before: float  # seconds for which it waited for a core before its timed part
    cpu_before: float
    clocks: float  # the share of its time that went into slower clocks, where it took turns


def paces_of(finished: Finished) -> Sequence[Pace]:
    return [Pace(*map(float, text.split())) for text in finished.told(KIND)]
