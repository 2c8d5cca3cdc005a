import sys
from dataclasses import replace

import pytest

from bisect_perf.workload.inside.endless import KIND, ROUNDS, SECONDS
from bisect_perf.workload.probes import Probes


@pytest.mark.parametrize(
    ("code", "is_endless"),
    [
        ("while True: f()", True),
        ("def main():\n    while (1):\n        for x in y:\n            break", True),
        ("try:\n    for n in itertools.count(): f()\nexcept KeyboardInterrupt: pass", True),
        ("async def main():\n    while True: await f()\nasyncio.run(main())", True),
        ("async def watch():\n    while True: await f()\nasyncio.run(main())", False),
        ("while True:\n    if f(): break", False),
        ("while True:\n    if f(): sys.exit()", False),
        ("def items():\n    while True: yield 1", False),
        ("try:\n    while True: next(x)\nexcept StopIteration: pass", False),
        ("while f(): pass", False),
    ],
)
def test_which_loops_never_end(tmp_path, code, is_endless):
    placed = (probes := Probes(tmp_path)).placed(code)

    assert probes.has_endless_loop == is_endless == (placed != code)
    compile(placed, "a.py", "exec")


def test_the_loop_goes_round_as_often_as_asked_and_those_of_helpers_go_on(desk):
    desk.script("""
        import multiprocessing, threading, time
        def watch():
            while True:
                time.sleep(0.001)
        helpers = [multiprocessing.get_context("fork").Process(target=watch), threading.Thread(target=watch)]
        for each in helpers:
            each.start()
        while True:
            time.sleep(0.01)
            print(all(each.is_alive() for each in helpers))
    """)

    counted = desk.watch(**{SECONDS: "0.05"}).finished

    assert counted.told(KIND) == [str(counted.stdout.count("True"))]
    assert desk.again(**{ROUNDS: "9"}).split() == ["True"] * 9


def test_a_run_that_is_to_last_a_while_then_counts_as_finished(desk):
    desk.command("sleep", "600")

    finished = desk.sandbox.run(replace(desk.invocation(fresh=True), lasts=0.2), 100)

    assert (finished.status, finished.timed_out) == (0, False)


def test_a_run_is_ended_at_its_share_of_memory(desk):
    desk.command(sys.executable, "-c", "import time; held = b'x' * 2**27; time.sleep(600)")

    finished = desk.sandbox.run(replace(desk.invocation(fresh=True), most_memory=2**26), 100)

    assert finished.out_of_memory and finished.memory > 2**26 and not finished.crashed
