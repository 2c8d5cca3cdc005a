"""Runs that do not finish: when one has shown which side it is on, and what it tells the search."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.result import BUILT_IN
from bisect_perf.search.sampler import Run

TIMES_THE_FAST, LEAST_MARGIN = 2.5, 0.25  # how long a run must outlast the fast side; the second in seconds
LEAST_SAVING = 0.5  # seconds
FOLLOWING = 0.8  # of the log ratio of their durations, which two revisions' metric has to show


def outlasting(fast_seconds: float) -> float:
    return max(TIMES_THE_FAST * fast_seconds, fast_seconds + LEAST_MARGIN)


def is_worth_cutting(seconds: float, limit: float) -> bool:
    return seconds > max(1.5 * limit, limit + LEAST_SAVING)


def typical_seconds(runs: Sequence[RunRecord]) -> float:
    return median(run.seconds for run in runs)


def cut_limits(finished: Mapping[str, Sequence[RunRecord]], metric: str) -> dict[str, float]:
    """Seconds after which a run of each far slower revision may end, given the runs that finished."""
    seconds = {revision: typical_seconds(runs) for revision, runs in finished.items()}
    if not seconds:
        return {}
    fast = min(seconds, key=seconds.__getitem__)
    limit = outlasting(seconds[fast])

    def shows_in_the_metric(revision: str) -> bool:
        low, high = (typical_costs(finished[each]).get(metric, 0) for each in (fast, revision))
        is_size = metric in (known := finished[fast][0].readings) and known[metric].kind == "size"
        return not is_size and high > low * math.pow(seconds[revision] / seconds[fast], FOLLOWING) > 0

    slow = (revision for revision, own in seconds.items() if is_worth_cutting(own, limit))
    return dict.fromkeys(filter(shows_in_the_metric, slow), limit)


def as_a_run(
    record: RunRecord,
    metrics: Sequence[str],
    finished: Sequence[RunRecord],
    reference: RunRecord,
    *,
    has_limit: bool,
) -> Run:
    """`finished` are other runs of its revision, and `reference` is one of the first revision's."""
    if record.cut:
        return Run(typical_costs(finished), cut_at=record.seconds, has_limit=True)
    costs = typical_costs([record])
    if not record.timed_out:
        in_turns = record.group if record.way.startswith("turns") else 0
        return Run(costs, frozenset(record.bounded), has_limit=has_limit, in_turns=in_turns)
    # A time that it never got to print is taken to have grown like the whole run.
    unprinted = [name for name in metrics if name not in costs and name in reference.readings]
    bounds = {name: reference.readings[name].cost * record.seconds / reference.seconds for name in unprinted}
    return Run(costs | bounds, frozenset([*bounds, *BUILT_IN]), has_limit=has_limit)


def typical_costs(runs: Sequence[RunRecord]) -> dict[str, float]:
    names = [name for name in runs[0].readings if all(name in run.readings for run in runs)] if runs else []
    return {name: median(run.readings[name].cost for run in runs) for name in names}
