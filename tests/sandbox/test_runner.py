import os
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.runner import Attention, Confinement, Runner
from bisect_perf.system import process


@pytest.fixture
def run(tmp_path):
    with closing(Runner(str(tmp_path))) as runner:

        def run(code, timeout=None):
            argv = (sys.executable, "-S", "-c", code)
            return runner.run(Invocation(argv, tmp_path, dict(os.environ), sys.executable), timeout)

        yield run


def test_peak_memory_is_the_runs_own(run):
    ballast = b"x" * 200 * 2**20

    small, large = run("pass"), run("held = b'x' * 60 * 2**20")

    assert small.memory < 40 * 2**20 < 60 * 2**20 < large.memory < len(ballast)


def test_a_flood_of_output_keeps_whole_lines_from_both_ends_and_costs_no_memory(run):
    before = run("pass").memory

    finished = run("import sys\nfor n in range(200_000): sys.stdout.write(f'{n:0500}\\n')")

    numbers = [int(line) for line in finished.stdout.splitlines() if len(line) == 500]
    assert len(numbers) == finished.stdout.count("\n") < 2**20 / 500
    assert (numbers[0], numbers[-1], numbers) == (0, 199_999, sorted(numbers))
    assert run("pass").memory < before + 2**21


def test_a_timeout_kills_children_even_in_another_session(run):
    code = (
        "import subprocess, time\n"
        "print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid, flush=True)\n"
        "time.sleep(600)"
    )
    attempts = (run(code, timeout) for timeout in (1, 5, 30))
    finished = next(each for each in attempts if each.stdout)

    assert finished.timed_out
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(finished.stdout))
        psutil.wait_procs([child], timeout=1)
        assert child.status() == psutil.STATUS_ZOMBIE


def test_a_child_left_behind_does_not_hold_up_the_run(run):
    finished = run("import subprocess; subprocess.Popen(['sleep', '600']); raise SystemExit(3)", timeout=100)

    assert (finished.status, finished.timed_out) == (3, False)


@pytest.mark.parametrize("adopts", [True, False])
@pytest.mark.parametrize("session", [True, False])
def test_a_server_that_is_never_waited_for_counts(desk, monkeypatch, adopts, session):
    server = (
        "import time\nheld = b'x' * 2**27\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\ninput()"
    )
    desk.script(
        "import subprocess as s, sys, time\n"
        f"p = s.Popen([sys.executable, '-c', {server!r}], stdin=-1, stdout=-1, start_new_session={session})\n"
        f"p.stdout.readline(), time.sleep({0 if adopts and sys.platform == 'linux' else 2})"
    )
    if not adopts:
        monkeypatch.setattr("bisect_perf.sandbox.runner.ADOPTS_ORPHANS", False)
        monkeypatch.setattr("bisect_perf.sandbox.guard.Guard.confinement", lambda *_: Confinement())

    finished = desk.sandbox.first_run(desk.invocation(), [], 100, traced=False, on_progress=float).finished

    assert finished.memory > 2**27 and finished.cpu >= 0.25


def test_signals_and_bytes_that_are_no_text(run):
    finished = run("import os; os.write(2, b'\\xff!'); os.kill(os.getpid(), 9)")

    assert finished.stderr == "\ufffd!"
    assert "signal 9" in finished.describe_failure()


@pytest.mark.parametrize(
    "options",
    [
        "env={}",
        "cwd='/'",
        pytest.param("env={}, cwd='/'", marks=pytest.mark.skipif(sys.platform != "linux", reason="prctl")),
    ],
)
def test_a_daemon_does_not_outlive_its_run(desk, options):
    sleeper = "[sys.executable, '-c', 'import time; time.sleep(99)']"
    desk.script(
        f"import subprocess, sys\nprint(subprocess.Popen({sleeper}, start_new_session=True, {options}).pid)"
    )

    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(desk.first())).status() == psutil.STATUS_ZOMBIE


def test_a_daemon_whose_variables_are_hidden_is_known_by_its_folder(run):
    finished = run(
        "import subprocess as s\nprint(s.Popen(['/bin/sleep', '99'], start_new_session=True, env={}).pid)"
    )

    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(finished.stdout)).status() == psutil.STATUS_ZOMBIE


def test_the_deadline_ends_a_run_and_any_other_program(run):
    with pytest.raises(process.Overdue), process.deadline(time.monotonic() + 0.2):
        run("import time; time.sleep(600)", timeout=500)
    with pytest.raises(process.Overdue), process.deadline(time.monotonic() + 0.2):
        process.run(["sleep", "600"])


@pytest.mark.parametrize(
    ("code", "crashed"),
    [
        ("print('f.py:1: unused import'); raise SystemExit(1)", False),
        ("1 / 0", True),
        ("def", True),
        ("import argparse; argparse.ArgumentParser().error('no')", True),
        ("raise SystemExit(127)", True),
    ],
)
def test_a_finding_is_no_crash(run, code, crashed):
    assert run(code).crashed == crashed


STOPPING = "import os, signal, sys; os.killpg(0, signal.SIGSTOP); print(sys.argv[1]); sum(range(10**6))"


@pytest.mark.parametrize("in_turns", [True, False])
def test_held_runs_have_their_own_output_and_none_outlives_its_line(tmp_path, in_turns):
    runs = {
        number: Invocation(
            (sys.executable, "-S", "-c", STOPPING, str(number)), tmp_path, os.environ, sys.executable
        )
        for number in range(3)
    }

    with closing(Runner(str(tmp_path))) as runner:
        with runner.line(os.devnull, Confinement(), Attention()) as line:
            assert line.hold(runs, 60, at_once=False)
            held = [each for each in psutil.Process().children(recursive=True) if each.status() == "stopped"]
            finished = line.finish([2, 0], 60, in_turns=in_turns)
            line.drop()
        assert len(held) == 3 and not any(each.is_running() for each in held)

    assert [(each.status, each.stdout) for each in finished] == [(0, "2\n"), (0, "0\n")]
