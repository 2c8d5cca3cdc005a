"""Runs that are cut short, and runs that share a core, for real."""

import os

import pytest

UNSTEADY = """
    import random, time, lib
    seconds = lib.COST / 200 * random.Random(round(time.time() * 4)).uniform(1, 1.8)
    while time.process_time() < seconds:
        pass
    print(f"step: {seconds * 1000:.2f} ms")
"""


def test_slow_runs_are_cut_short_and_enough_finish(world):
    for version, seconds in {"1.0": 0, "2.0": 1.6}.items():
        world.index.wheel("lib", version, f"import time\ntime.sleep({seconds})\n")
    world.write("repro.py", "import lib\n")

    done = world.bisect("1.0", "2.0", "--releases-only")

    slow = [each for each in done.result["samples"] if each["revision"] == done.culprit["after"]]
    finished = [each["values"]["wall"] for each in slow if each["purpose"] == "confirm" and not each["cut"]]
    assert len(finished) >= 3 and min(finished) > 1.6
    assert any(each["cut"] and not each["values"] for each in slow)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux can pin a process")
def test_a_noisy_metric_is_steered_on_a_shared_core_and_confirmed_by_itself(world):
    world.index.releases({"1": 10, "2": 10, "3": 10, "4": 15, "5": 15})
    world.write("repro.py", UNSTEADY)

    done = world.bisect("1", "5", "--releases-only", "--metric", "step")

    assert done.culprit["releases"] == ["3", "4"]
    measured = {each["purpose"]: list(each["values"]) for each in done.result["samples"]}
    assert measured["together"] == ["cpu on a shared core"] and "step" in measured["confirm"]
