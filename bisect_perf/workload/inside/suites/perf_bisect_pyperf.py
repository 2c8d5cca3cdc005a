"""One sample of a pyperf script, which its arguments name. As in pyperf, each benchmark has a process."""

from __future__ import annotations

import os
import runpy
import statistics
import sys
from typing import Any

import pyperf
from perf_bisect_suite import SAMPLE_SECONDS, apart, begin, events, failure, request, serve, settled, tell

ASKED = request()
WORDS = sys.argv[1:]
VALUES = 3


def value_of(task: Any) -> float:
    """One round warms up, or as many as it takes to find the number of loops."""
    loops = ASKED["calls"] or task.loops or 1
    seconds = task.task_func(task, loops)
    while seconds < SAMPLE_SECONDS / VALUES and loops < 2**32 and not (ASKED["calls"] or task.loops):
        loops *= 2
        seconds = task.task_func(task, loops)
    count = VALUES if seconds < SAMPLE_SECONDS else 1
    total = statistics.median(float(task.task_func(task, loops)) for _ in range(count))
    return total / loops / float(task.inner_loops or 1)


def sample_next() -> None:
    """Runs the script, and in it the first wanted benchmark that has no account yet."""
    done, found = settled(events()), []

    def in_place_of_workers(runner: Any, task: Any) -> None:
        runner.args.worker = True  # a script expects no result there
        if task.name in done or (ASKED["wanted"] and task.name not in ASKED["wanted"]):
            return
        found.append(task.name)
        tell("", found=[[task.name]])
        if len(found) == 1:
            begin(task.name, 2 * (task.loops or 1) * (task.inner_loops or 1), task.metadata["unit"])
            try:
                tell(task.name, value=value_of(task), unit=task.metadata["unit"])
            except Exception:
                tell(task.name, **failure())

    pyperf.Runner._main = in_place_of_workers
    is_module = WORDS[0] == "-m"
    sys.argv = WORDS[is_module:]
    sys.path[0] = os.getcwd() if is_module else os.path.dirname(os.path.realpath(WORDS[0]))
    try:
        if is_module:
            runpy.run_module(WORDS[1], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(WORDS[0], run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise


def main() -> None:
    has_more = True
    while has_more:
        step = apart(os.path.basename(WORDS[WORDS[0] == "-m"]), ASKED["limit"], sample_next)
        has_more = step.was_cut_short or sum("found" in event for event in step.told) > 1


if __name__ == "__main__":
    serve(main)
