import os
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from bisect_perf.explain import native, profile
from bisect_perf.explain.calls import Place, Times
from bisect_perf.explain.change import Change
from bisect_perf.explain.ranking import Aim
from bisect_perf.sandbox.inside.pace import TICK
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.runner import Runner

# Sleeping stands in for work, so that a busy machine cannot change the order.
LIBRARY = """
import time
class Page:
    def render(self):
        return self.strip()
    def strip(self):
        [time.sleep({seconds}) for _ in range(2)]
def main():
    Page().render()
if __name__ == "__main__":
    main()
"""
SCRIPT = ["-c", "import widgets; widgets.main()"]
FORKING = """
import multiprocessing, time, widgets
def wait_for(worker):
    while worker.is_alive():
        time.sleep(0.005)
(worker := multiprocessing.get_context("fork").Process(target=widgets.main)).start()
wait_for(worker)
"""
POOL = """
import multiprocessing, widgets
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.apply(widgets.main)
"""
ENDED_AS_IT_LEAVES = """
import os, signal, sys, widgets
if not os.fork():
    widgets.main()
    sys.addaudithook(lambda event, of: of[:1] == ("json.decoder",) and os.kill(os.getpid(), signal.SIGTERM))
    os._exit(0)
os.wait()
"""
ENDED_AS_IT_BEGINS = """
import os, signal, time, widgets
for _ in range(5):
    os.kill(os.fork() or time.sleep(600), signal.SIGTERM)
    os.wait()
widgets.main()
"""


@pytest.fixture(autouse=True)
def one_round(monkeypatch):
    monkeypatch.setattr(profile, "_REPEAT_WITHIN", 0)
    monkeypatch.setattr(native, "find_py_spy", lambda: None)


@pytest.fixture
def side(tmp_path):
    def make(seconds, arguments=SCRIPT, program=sys.executable, library=LIBRARY):
        folder = tmp_path / str(seconds) / "site-packages"
        folder.mkdir(parents=True)
        (folder / "widgets.py").write_text(library.format(seconds=seconds))
        env = {"PATH": os.defpath, "PYTHONPATH": str(folder)}
        return Invocation((program, *arguments), tmp_path, env, Path(sys.executable))

    return make


@pytest.fixture
def profile_difference(tmp_path):
    def run(invocation, limit):
        finished = runner.run(invocation, limit)
        return None if finished.timed_out else finished.status

    with closing(Runner(str(tmp_path))) as runner:

        def difference(before, after, change, run_seconds, direction=1, of_memory=False, timed=False):
            aim = Aim(direction, without_imports=timed)
            pair = profile.Pair(before, after, run, run_seconds, aim, tmp_path, skips_set_up=timed)
            made = profile.profile_difference(pair, change, of_memory=of_memory)
            return list(made.rows), made.note

        yield difference


def touching(*names):
    return Change(["src/widgets.py"], "", [], frozenset(("src/widgets.py", name) for name in names))


@pytest.mark.parametrize(
    ("program", "arguments"),
    [
        (sys.executable, SCRIPT),
        (sys.executable, ["-m", "widgets"]),
        ("sh", ["-c", f"'{sys.executable}' -m widgets; true"]),
        (sys.executable, ["-c", "import threading, widgets; threading.Thread(target=widgets.main).start()"]),
        (sys.executable, ["-c", "import os, widgets; widgets.main(); os._exit(0)"]),
        (sys.executable, ["-c", "import sys, widgets; sys.argv = ['other']; widgets.main()"]),
        (sys.executable, ["-c", FORKING]),
        (sys.executable, ["-c", POOL]),
        (sys.executable, ["-c", ENDED_AS_IT_LEAVES]),
        (sys.executable, ["-c", ENDED_AS_IT_BEGINS]),
    ],
    ids=[
        *("script", "module", "shell", "thread", "os._exit", "argv", "polled worker", "pool"),
        *("worker ended as it leaves", "worker ended as it begins"),
    ],
)
def test_the_function_that_grew_comes_first_and_not_its_callers(profile_difference, side, program, arguments):
    before, after = side(0, arguments, program), side(0.25, arguments, program)
    rows, note = profile_difference(before, after, None, run_seconds=1)
    assert (rows[0].function, rows[0].file, rows[0].touched) == ("Page.strip", "widgets.py", False)
    assert rows[0].after_seconds - rows[0].before_seconds > 0.3
    assert "cProfile" in note and all("wait_for" not in row.function for row in rows)
    assert (rows[0].line, rows[0].code) == ("widgets.py:7", "[time.sleep(0.25) for _ in range(2)]")


@pytest.mark.parametrize(("added", "runs"), [(0.1, 2), (0.5, 6)])
def test_a_profile_is_repeated_unless_what_doubled_is_as_large_as_the_gap(monkeypatch, tmp_path, added, runs):
    made = []

    def trace(grown, *_):
        made.append(grown)
        own = Counter({Place("a.py", "steady"): 0.99, Place("a.py", "grown"): grown})
        return profile._Trace([], Times(own, own, frozenset(own), finished=True, tangled=False), 20, 1)

    monkeypatch.setattr(profile, "_REPEAT_WITHIN", 1000)
    monkeypatch.setattr(profile, "_trace", trace)

    growth = profile.profile_growth(
        profile.Pair(0.01, 0.11, None, 1, Aim(), tmp_path, added=added), is_compiled=False
    )

    assert (list(growth.shares), len(made)) == ([Place("a.py", "grown")], runs)


def test_a_fix_is_ranked_by_size_and_touched_callers_are_listed(profile_difference, side):
    rows, _ = profile_difference(side(0.25), side(0), touching("Page.render"), direction=-1, run_seconds=1)
    assert {(row.function, row.touched) for row in rows[:2]} == {("Page.render", True), ("Page.strip", False)}
    assert rows[0].after_seconds < rows[0].before_seconds


def test_a_side_that_takes_too_long_is_stopped_and_still_explained(profile_difference, side):
    rows, note = profile_difference(side(0), side(600), touching("Page.strip"), run_seconds=0)
    assert (rows[0].function, rows[0].touched) == ("Page.strip", True)
    assert "was stopped after" in note


@pytest.mark.parametrize(
    ("program", "arguments", "reason"),
    [
        (sys.executable, ["-c", "raise SystemExit(3)"], "exit status 3"),
        ("no-such-program", [], "exit status 127"),
    ],
)
def test_a_failed_profile_is_only_a_note(profile_difference, side, program, arguments, reason):
    rows, note = profile_difference(side(0), side(1, arguments, program), None, run_seconds=1)
    assert rows == []
    assert reason in note


def test_memory_goes_to_the_line_that_allocates_what_is_kept(profile_difference, side):
    library = "KEPT = []\ndef main():\n    len(bytes(2**19))\n"
    library += "    KEPT.extend(bytes(2**20) for _ in range({seconds}))"
    rows, _ = profile_difference(side(0, library=library), side(30, library=library), None, 1, of_memory=True)
    assert (rows[0].function, rows[0].line) == ("main", "widgets.py:4")
    assert rows[0].growth == pytest.approx(30 * 2**20, rel=0.05)


def test_native_samples_go_to_the_innermost_frame_of_the_package():
    stacks = (
        'process 7:"python a.py";<module> (/w/a.py:4);w::eval (/w/eval.cpp:9);sort<float> (/env/libw.so);'
        "memcpy (/lib/libc.so.6) 30\n"
        "<module> (/w/a.py:4);w::eval (/src/w/eval.cpp:12);0x7f3e1 (/env/libw.so) 5\n"
        "<module> (/w/a.py:4);w::call (/env/libw.so);back (/w/a.py:2);len (/py/Objects/list.c:1) 9\n"
    )
    expected = {Place("libw.so", "sort<float>"): 30, Place("eval.cpp", "w::eval"): 5}
    assert native.count_samples(stacks) == expected


def test_a_printed_time_is_explained_by_its_timed_part_and_not_by_the_set_up(side, profile_difference):
    library = """
import time
def compile_kernels():
    time.sleep(4 * {seconds})
def walk(depth):
    return visit(depth)
def visit(depth):
    return walk(depth - 1) if depth else time.sleep({seconds})
"""
    script = ["-c", f"import sys, widgets; widgets.compile_kernels(); sys.{TICK}(); widgets.walk(3)"]
    before, after = (side(seconds, script, library=library) for seconds in (0.01, 0.25))

    rows, note = profile_difference(before, after, None, 0.1, timed=True)

    assert rows[0].function == "visit" and "compile_kernels" not in [row.function for row in rows]
    assert "starts its clock" in note


def test_a_server_that_outlives_its_script_is_profiled(side, profile_difference):
    server = "import time, widgets; widgets.main(); print(flush=True); time.sleep(60)"
    script = ["-c", f"read -r _ < <(exec {sys.executable} -c '{server}')"]
    before, after = (side(seconds, script, "bash") for seconds in (0.01, 0.2))

    assert profile_difference(before, after, None, 0.1)[0][0].function == "Page.strip"
