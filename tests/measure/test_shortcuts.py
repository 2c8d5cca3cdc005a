import pytest

from bisect_perf.measure.samples.cutting import cut_limits
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.measure.samples.ways import Habits, best_first, ways_for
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


COMPUTING = Habits(can_hold=True, part_computes=True, waited=0.5)


@pytest.mark.parametrize(
    ("habits", "metric", "best"),
    [
        ([COMPUTING], "step", ["turns", "queued"]),
        ([Habits(can_hold=True), COMPUTING], "step", ["turns", "queued"]),
        ([Habits(can_hold=True, waited=0)], "step", ["queued"]),
        ([COMPUTING], "wall", []),
        ([Habits(waited=0.01)], "wall", ["turns throughout"]),
        ([Habits(waited=0.01)], "step", []),  # which may be all waiting
        ([Habits(waited=0)], "step", ["turns throughout"]),
        ([Habits()], "wall", []),
        ([Habits(waited=0)], "memory", []),
    ],
)
def test_only_what_computes_takes_turns(habits, metric, best):
    ways = ways_for([(each, run(1, step=0.02).readings) for each in habits], [metric])
    assert best_first(ways, may_take_turns=True) == best
    assert best_first(ways, may_take_turns=False) == [way for way in best if way == "queued"]
