"""The Python interface, and what the command adds to it."""

import signal
import subprocess
import sys
import textwrap
from datetime import date

import pytest

import bisect_perf
from bisect_perf.options import settings_from
from tests.end_to_end.test_interruption import wait_for

CALLER = """
import json, logging, os, resource, signal, sys, threading
import numpy, psutil, threadpoolctl
import bisect_perf

os.environ.pop("KMP_DUPLICATE_LIB_OK")
os.environ["GIT_DIR"] = "/as/in/a/hook"
logging.basicConfig()
resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
threadpoolctl.threadpool_limits(2)

def state():
    threads = {each["num_threads"] for each in threadpoolctl.threadpool_info() if "numpy" in each["filepath"]}
    return (
        dict(os.environ), os.getcwd(), os.listdir(), resource.getrlimit(resource.RLIMIT_NOFILE), threads,
        signal.getsignal(signal.SIGTERM), psutil.Process().children(),
    )
"""


def caller(world, code, **popen):
    command = [sys.executable, "-c", CALLER + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=world.cwd, env=world.env, **pipes, **popen)


def test_each_function_returns_a_result_in_silence_and_leaves_the_caller_as_it_was(world):
    repo = world.repo()
    commits = repo.line(10, 10, 20, 20)
    process = caller(
        world,
        f"""
        before, repo = state(), {str(repo.path)!r}
        found = bisect_perf.bisect("repro.py", good="main~3", bad="main", repo=repo, json="../found.json")
        compared = bisect_perf.compare("--", "python", "repro.py", side=["main", "main~3"], repo=repo)
        try:
            bisect_perf.verify(found)
        except bisect_perf.UserError as error:
            assert "import lib" in error.details
            verified = bisect_perf.verify("../found.json", yes=True, repo=repo)
        assert bisect_perf.load_result("../found.json") == found and isinstance(found, bisect_perf.Result)
        assert state() == before, (before, state())
        print(*found.culprits[0].commits, compared.comparisons[0].verdict, verified.comparisons[0].verdict)
        """,
    )

    assert process.communicate() == (f"{commits[2]} faster slower\n", "")


def test_ctrl_c_comes_through_after_the_reports(world):
    world.index.releases({"1.0": 10, "2.0": 20})
    world.write("repro.py", f"import lib, time\nopen({str(world.folder / 'began')!r}, 'w')\ntime.sleep(600)")
    process = caller(
        world,
        """
        try:
            bisect_perf.bisect("repro.py", good="1.0", bad="2.0", output="out")
        except KeyboardInterrupt:
            print(bisect_perf.load_result("out/result.json").reason, psutil.Process().children())
        """,
    )
    wait_for(lambda: (world.folder / "began").exists() or process.poll() is not None)
    process.send_signal(signal.SIGINT)

    assert process.communicate() == ("The run was interrupted. []\n", "")


def test_keywords_take_values_as_well_as_text(tmp_path):
    values = {"env": {"A": 1}, "max_time": 90, "min_effect": 0.05, "as_of": date(2024, 2, 1), "delay": 0}
    values |= {"repo": {"dep": tmp_path}, "with_": "six", "no_profile": True, "check_latest": False}
    texts = {"env": ["A=1"], "max_time": "1.5m", "min_effect": "5%", "as_of": "2024-02-01", "delay": "0"}
    texts |= {"repo": f"dep={tmp_path}", "with_": ["six"], "no_profile": True}

    first, second = settings_from("", values), settings_from("", texts)

    assert vars(first) | {"command_line": None} == vars(second) | {"command_line": None}
    assert (first.delay, first.variables) == (0, {"A": "1"})
    assert "--env A=1 --max-time 90" in first.command_line.changed({})


def test_an_unknown_keyword_is_the_tools_own_error():
    with pytest.raises(bisect_perf.UsageError, match="max_tiem"):
        bisect_perf.bisect("repro.py", good="1", bad="2", max_tiem=3)


def test_the_log_holds_commands_and_decisions_and_no_secret(world):
    world.index.releases({"1.0": 10, "2.0": 20})
    world.env["UV_DEFAULT_INDEX"] = world.index.url.replace("//", "//me:hunter2secret@")

    options = "--releases-only", "--verbose", "--env", "API_TOKEN=tok3n-of-mine"
    done = world.bisect("1.0", "2.0", *options, workload=("repro.py", "tok3n-of-mine"))

    log = (done.folder / "debug.log").read_text()
    assert log == done.stderr
    assert all(
        text in log for text in ("uv pip install", "GET http", "repro.py", "2.0 against 1.0", "'slower'")
    )
    assert "hunter2secret" not in log and "tok3n" not in log


def test_an_error_in_mid_search_still_writes_the_report(world):
    repo = world.repo()
    first = repo.commit(10)
    repo.commit(10, {"steps.py": "raise OSError(28, 'No space left on device')"})
    last = repo.commit(20, {"steps.py": None})

    done = world.bisect(first, last, "--repo", repo.path)

    assert done.failed_with(1, "disk is full")
    assert done.result["outcome"] == "inconclusive" and "2.00× slower" in done.markdown.splitlines()[0]
    assert "disk is full" in done.markdown and not any(each["skipped"] for each in done.result["revisions"])
    assert "build_wheel" in (done.folder / "debug.log").read_text()
