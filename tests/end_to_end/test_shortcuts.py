"""Runs that are cut short, take turns or set up at once, for real."""

import sys

import pytest

TIMED = """
    import time, lib
    began = time.perf_counter()
    lib.work()
    print(f"step: {time.perf_counter() - began:f} s")
"""
SPINNING = """
    import time
    def work():
        until = time.process_time() + {}
        while time.process_time() < until:
            pass
"""
SLEEPING = "import time\ndef work():\n    time.sleep({})"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, a busy machine looks like waiting")


def ways_of(done, purpose):
    return {each["way"] for each in done.result["samples"] if each["purpose"] == purpose}


def test_slow_runs_are_cut_short_and_enough_finish(world):
    for version, seconds in {"1.0": 0, "2.0": 1.6}.items():
        world.index.wheel("lib", version, f"import time\ntime.sleep({seconds})\n")
    world.write("repro.py", "import lib\n")

    done = world.bisect("1.0", "2.0", "--releases-only")

    slow = [each for each in done.result["samples"] if each["revision"] == done.culprit["after"]]
    finished = [each["values"]["wall"] for each in slow if each["purpose"] == "confirm" and not each["cut"]]
    assert len(finished) >= 3 and min(finished) > 1.6
    assert any(each["cut"] and not each["values"] for each in slow)


def test_a_first_run_is_cut_short_where_the_gap_is_huge(world):
    for version, seconds in enumerate([0, 2.5, 2.5, 2.5, 2.5], 1):
        world.index.wheel("lib", str(version), f"import time\ntime.sleep({seconds})\n")
    world.write("repro.py", "import lib\n")

    done = world.bisect("1", "5", "--releases-only", "--no-profile")

    assert done.culprit["releases"] == ["1", "2"]
    assert any(each["cut"] and each["purpose"] == "warm-up" for each in done.result["samples"])


@on_linux
def test_code_that_computes_takes_turns_and_its_clock_counts_only_its_own(world):
    for version, seconds in {"1.0": 0.04, "2.0": 0.05}.items():
        world.index.wheel("lib", version, SPINNING.format(seconds))
    world.write("repro.py", TIMED)

    done = world.bisect("1.0", "2.0", "--releases-only", "--metric", "step")

    assert done.culprit["ratio"] == pytest.approx(1.25, rel=0.1) and "in turns" in done.stdout
    assert "turns" in ways_of(done, "confirm") and "turns" not in ways_of(done, "check")
    assert ways_of(done, "check")


def test_code_that_waits_sets_up_at_once_and_is_timed_alone(world):
    for version, seconds in {"1.0": 0.03, "2.0": 0.12}.items():
        world.index.wheel("lib", version, SLEEPING.format(seconds))
    world.write("repro.py", TIMED)

    done = world.bisect("1.0", "2.0", "--releases-only", "--metric", "step")

    assert done.culprit["ratio"] > 2 and "queued" in ways_of(done, "confirm") <= {"queued", "whole"}


def test_runs_that_cannot_be_alive_together_are_made_whole(world):
    world.index.releases({"1.0": 10, "2.0": 30})
    script = """
        import lib, os, fcntl, time
        fcntl.flock(lock := open(os.environ["OUTSIDE"] + "/lock"), fcntl.LOCK_EX | fcntl.LOCK_NB)
        began = time.perf_counter()
        took = time.perf_counter() - began
        print(f"step: {lib.COST} ms")
    """
    world.write("repro.py", script)
    (world.folder / "lock").touch()

    done = world.bisect("1.0", "2.0", "--releases-only")

    assert done.culprit["ratio"] == pytest.approx(3) and ways_of(done, "confirm") == {"whole"}
    assert not any(each["failed"] for each in done.result["samples"])


def test_a_dependency_is_compiled_once_and_only_as_far_as_it_is_imported(world):
    world.index.wheel(
        "big", "1", files={"big/__init__.py": "import big.used", "big/used.py": "", "big/unused.py": ""}
    )
    for version, cost in {"1": 10, "2": 10, "3": 30}.items():
        world.index.wheel("lib", version, f"import big\nCOST = {cost}", ["big"])
    world.env["PYTHONDONTWRITEBYTECODE"] = "1"

    assert world.bisect("1", "3", "--releases-only").culprit["releases"] == ["2", "3"]

    compiled = list((world.folder / "cache/environments").rglob("*used.*.pyc"))
    assert len(compiled) >= 3 and len({(each.name[:5], each.stat().st_ino) for each in compiled}) == 1
