"""Ending a workload that never does: after equal work where that can be counted, else equal time."""

from dataclasses import replace

from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.workload.inside.endless import ROUNDS, SECONDS

COUNTING_SECONDS = 2  # for which the first run goes round, without --run-for
SETTING_UP_SECONDS = 10  # that it gets for reaching its loop, with it
PLAIN_LEAK = 2**30  # bytes more than the first run held, after which going on would tell nothing new


def made_to_end(
    invocation: Invocation, reference: RunRecord | None, run_for: float | None, *, has_loop: bool
) -> Invocation:
    """`reference` is the first revision's run, once there is one."""
    if reference is None and has_loop:
        seconds = {SECONDS: str(run_for or COUNTING_SECONDS)}
        return replace(
            invocation, env={**invocation.env, **seconds}, lasts=run_for and run_for + SETTING_UP_SECONDS
        )
    if reference is None or not reference.is_endless:
        return replace(invocation, lasts=run_for)
    capped = replace(invocation, most_memory=2 * reference.readings["memory"].value + PLAIN_LEAK)
    if reference.rounds:
        return replace(capped, env={**invocation.env, ROUNDS: str(reference.rounds)})
    return replace(capped, lasts=run_for)
