import os

import pytest

from bisect_perf.measure.executors.shared_core import can_share_a_core
from bisect_perf.measure.samples.cutting import cut_limits
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.metrics import Reading


def run(seconds, step=None, cpu=None, memory=1e7, **more):
    values = {
        "wall": (seconds, "s"),
        "step": (step or seconds, "s"),
        "cpu": (cpu or seconds, "s"),
        "memory": (memory, "B"),
    }
    readings = {name: Reading(value, unit, "lower") for name, (value, unit) in values.items()}
    return RunRecord(position=0, started=0, seconds=seconds, readings=readings, **more)


@pytest.mark.parametrize(
    ("slow", "metric", "limits"),
    [
        (run(40), "wall", {"slow": 2.5}),
        (run(40), "step", {"slow": 2.5}),
        (run(3), "wall", {}),
        (run(40, step=1.5), "step", {}),  # the time goes elsewhere
        (run(40, memory=1e9), "memory", {}),
    ],
)
def test_only_a_far_slower_side_is_cut(slow, metric, limits):
    assert cut_limits({"fast": [run(1)], "slow": [slow]}, metric) == limits


def test_slow_runs_beside_one_another_finish():
    assert cut_limits({"a": [run(40)], "b": [run(44)]}, "wall") == {}


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux can pin a process")
@pytest.mark.parametrize(
    ("other", "can"),
    [
        (run(1, is_read_only=True), True),
        (run(1), False),
        (run(1, cpu=1.8, is_read_only=True), False),
        (run(1, memory=1e15, is_read_only=True), False),
    ],
)
def test_only_small_single_threaded_readers_share_a_core(other, can):
    assert can_share_a_core([run(1, is_read_only=True), other]) == can
