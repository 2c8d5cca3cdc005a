"""Which runs may share one core at the same moment."""

import os
from collections.abc import Sequence

import psutil

from bisect_perf.measure.journal import RunRecord

ONE_THREAD = 1.1  # the most CPU time per second of wall time


def can_share_a_core(cold_runs: Sequence[RunRecord]) -> bool:
    """They see the same files, so none may write any. macOS cannot pin a process."""
    if not hasattr(os, "sched_setaffinity") or not all(run.is_read_only for run in cold_runs):
        return False
    fit = sum(run.readings["memory"].value for run in cold_runs) < psutil.virtual_memory().available / 2
    return fit and all(run.readings["cpu"].value <= ONE_THREAD * run.seconds for run in cold_runs)
