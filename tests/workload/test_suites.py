"""Suites, run for real by the Python that runs the tests."""

import os
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from bisect_perf.errors import UserError
from bisect_perf.result import AsvSuite
from bisect_perf.sandbox.opening import open_sandbox
from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache
from bisect_perf.workload.command import CommandWorkload
from bisect_perf.workload.suites.asv import AsvWorkload, read_configuration
from bisect_perf.workload.suites.exchange import SKIPPED, Request
from bisect_perf.workload.suites.outline import Outline
from bisect_perf.workload.suites.pyperf import PyperfWorkload, uses_pyperf
from bisect_perf.workload.suites.pytest import PytestWorkload, has_benchmarks, lacks_a_test

ASV = """
    import os, time
    from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params

    STATE = []

    def log(word):
        with open(os.environ["LOG"], "a") as file:
            print(word, file=file)

    class Cached:
        params, param_names = [[1, 2, 3], ["a"]], ["n", "letter"]
        def setup_cache(self):
            log("cache")
            open("made", "w").write("100")
            return 10
        def setup(self, cached, n, letter):
            if n == 3:
                raise NotImplementedError
            self.total = cached + n + int(open("made").read())
        def track_total(self, cached, n, letter):
            print("took 5 ms")
            return self.total
        track_total.unit = "objects"

    def time_sleep():
        log("sleep")
        STATE.append(1)
        time.sleep(0.04)

    def track_untouched():
        return len(STATE)

    def timeraw_sleep():
        return "time.sleep(0.01)", "import time"

    def peakmem_large():
        b"x" * 200_000_000

    def time_raises():
        raise AttributeError("no such thing")

    def time_dies():
        os._exit(3)

    def time_hangs():
        time.sleep(600)
    time_hangs.timeout = 0.5

    def time_skips():
        raise SkipNotImplemented
"""
PYTEST = """
    import time, pytest

    @pytest.mark.parametrize("n", [1, 2])
    def test_fixture(benchmark, n):
        assert benchmark(lambda: time.sleep(n / 100) or n) == n

    @pytest.mark.benchmark(max_rounds=10**6)
    def test_whole(tmp_path):
        time.sleep(0.01)

    def test_codspeeds(codspeed_benchmark):
        codspeed_benchmark(time.sleep, 0.01)

    def test_fails(benchmark):
        benchmark(time.no_such_thing)

    def test_no_benchmark():
        raise SystemExit("it must not run")
"""


class Project:
    def __init__(self, top, stack):
        self.folder, self.log, self._stack = top / "project", top / "log", stack
        self._cache = Cache(top / "cache")
        stack.callback(self._cache.close)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text))

    def open(self, kind, what):
        opening = open_sandbox(Settings(directory=self.folder), self._cache, [], print)
        self.sandbox, self._has_run = self._stack.enter_context(opening), False
        self.workload = kind(what, self.sandbox.view)

    def run(self, *wanted, limit=None):
        variables = self.workload.suite.variables(Request(wanted, limit=limit)) | {"LOG": str(self.log)}
        run = self.workload.invocation(Path(sys.executable), variables)
        if self._has_run:
            done = self.sandbox.run(run, None)
        else:
            done, self._has_run = self.sandbox.first_run(run, [], None, traced=False).finished, True
        assert done.status == 0, done.stdout + done.stderr
        return self.workload.suite.answers(done)


@pytest.fixture
def project(tmp_path):
    with ExitStack() as stack:
        yield Project(tmp_path, stack)


def test_every_kind_of_asv_benchmark_runs_under_its_own_name(project):
    broken = "from os import newer\nclass New:\n    def time_new(self): pass\n"
    project.write({"b/__init__.py": "", "b/deep/__init__.py": "", "b/deep/m.py": ASV, "b/new.py": broken})
    project.open(AsvWorkload, AsvSuite(patterns=["."], folder="b"))

    answers = project.run()

    values = {
        name.removeprefix("deep.m."): (each.value, each.unit) for name, each in answers.readings.items()
    }
    assert values.pop("time_sleep") >= (0.04, "s") and values.pop("timeraw_sleep") >= (0.01, "s")
    assert answers.timed_out == ["deep.m.time_hangs"] and values.pop("time_hangs") == (0.25, "s")
    assert values["peakmem_large"][0] > 2e8 and values.pop("peakmem_large")[1] == "B"
    assert values == {
        "Cached.track_total(1, 'a')": (111, "objects"),
        "Cached.track_total(2, 'a')": (112, "objects"),
        "track_untouched": (0, "unit"),
    }
    assert {name: why.partition(" from")[0] for name, why in answers.unrun.items()} == {
        "deep.m.Cached.track_total(3, 'a')": SKIPPED,
        "deep.m.time_raises": "AttributeError: no such thing",
        "deep.m.time_dies": "its process ended with status 3",
        "deep.m.time_hangs": "it took over 0.5 s",
        "deep.m.time_skips": SKIPPED,
        "new.New.time_new": "ImportError: cannot import name 'newer'",
    }
    assert project.log.read_text().split() == ["cache", "sleep", "sleep"]

    for wanted in (["deep.m.Cached.track_total(2, 'a')"], ["deep.m.track_untouched", "deep.m.peakmem_large"]):
        again = project.run(*wanted)
        assert (set(again.readings), again.unrun) == (set(wanted), {})
    assert len(project.log.read_text().split()) == 3 and sorted(os.listdir(project.folder)) == ["b"]


def test_a_pattern_chooses_by_name_and_by_parameter(project):
    project.write({"b/__init__.py": "", "b/m.py": ASV, "b/other.py": "import missing\ndef time_x(): pass"})
    project.open(AsvWorkload, AsvSuite(patterns=[r"total\(2", "untouched"], folder="b"))

    answers = project.run()

    assert (list(answers.readings), answers.unrun) == (
        ["m.Cached.track_total(2, 'a')", "m.track_untouched"],
        {},
    )


def test_asv_benchmarks_get_what_asv_gives_them(project):
    module = """
        import os, time
        from concurrent.futures import ThreadPoolExecutor
        POOL, CALLS = ThreadPoolExecutor(1), []
        POOL.submit(int).result()
        def track_threads():
            return POOL.submit(len, open(os.environ["ASV_CONF_DIR"] + "/rows").read()).result()
        def mem_rows():
            return [0] * 10_000
        async def time_async(): pass
        class Jit:
            warmup_time, number, repeat, timer = 0, 1, 1, CALLS.__len__
            def time_first(self):
                CALLS.extend([0] * (1 if CALLS else 7))
    """
    project.write({"b/__init__.py": "", "b/m.py": module, "conf/rows": "abc"})
    project.open(AsvWorkload, AsvSuite(patterns=["."], folder="b", configuration_folder="conf"))

    answers = project.run()

    values = {name: each.value for name, each in answers.readings.items()}
    assert values.pop("m.mem_rows") >= 80_000 and values == {"m.track_threads": 3, "m.Jit.time_first": 7}
    assert "never awaits" in answers.unrun["m.time_async"]
    assert [each.name for each in project.workload.needs.block.dependencies] == ["pympler"]


def test_only_modules_that_may_hold_a_wanted_benchmark_are_imported():
    outline = Outline(
        {
            "base": "class _Base:\n    def time_shared(self): pass",
            "heir": "from .base import _Base\nclass Heir(_Base): pass",
            "sized": "class A:\n    params = SIZES\n    def time_sum(self, n): pass",
            "renamed": "def f(): pass\nf.benchmark_name = 'old.time_f'",
            "helper": "def benchmark_name_from_call(): pass\ndef time_other(): pass",
        }
    )

    assert outline.matching(["Heir.time_shared"]) == outline.holding(["heir.Heir.time_shared"]) == ["heir"]
    assert outline.matching([r"time_sum\(10", "^old"]) == ["renamed", "sized"]
    assert outline.holding(["sized.A.time_sum(10)", "old.time_f"]) == ["sized", "renamed"]
    assert len(outline.matching(["1000"])) == 5


def test_a_suite_past_the_limit_is_refused(project):
    module = "def track_n(n): return n\ntrack_n.params = range(3001)"
    project.write({"b/__init__.py": "", "b/m.py": module})
    project.open(AsvWorkload, AsvSuite(patterns=["."], folder="b"))

    with pytest.raises(UserError, match="over 3,000"):
        project.run()


def test_pytest_runs_each_kind_of_test_and_outlives_any(project):
    tests = """
        import asyncio, os, time, unittest, pytest

        def test_dies(benchmark):
            os._exit(3)

        @pytest.mark.asyncio
        @pytest.mark.benchmark
        async def test_async():
            await asyncio.sleep(0.01)

        class TestOld(unittest.TestCase):
            @pytest.mark.benchmark
            def test_method(self):
                time.sleep(0.01)

        def test_unawaited(benchmark):
            benchmark(asyncio.sleep, 1)

        def test_idle(benchmark):
            pass
    """
    project.write({"test_a.py": tests})
    project.open(PytestWorkload, ("python", "-m", "pytest"))

    answers = project.run()

    assert {name for name, each in answers.readings.items() if each.value >= 0.01} == {
        "test_async",
        "test_method",
    }
    assert list(answers.unrun) == ["test_dies", "test_unawaited", "test_idle"]
    assert "pytest-asyncio" in [each.name for each in project.workload.needs.block.dependencies]


def test_a_pyperf_script_is_a_suite(project):
    script = """
        import pyperf
        SEEN = []
        def alone(loops, seconds):
            SEEN.append(seconds)
            return loops * seconds * len(set(SEEN))
        runner = pyperf.Runner()
        runner.bench_time_func("first", alone, 0.002, inner_loops=2)
        runner.bench_func("fails", lambda: 1 / 0)
        runner.bench_time_func("last", alone, 0.5)
    """
    project.write({"bench.py": script})
    project.open(
        lambda words, view: PyperfWorkload(CommandWorkload(words, view), view), ("python", "bench.py")
    )

    answers = project.run()

    assert uses_pyperf(project.workload)
    assert {name: each.value for name, each in answers.readings.items()} == {"first": 0.001, "last": 0.5}
    assert answers.unrun == {"fails": "ZeroDivisionError: division by zero"}
    assert list(project.run("last").readings) == ["last"]


def test_a_configuration_is_read_as_people_save_it(project):
    text = '\ufeff{ // why\r\n"benchmark_dir": "../b", "matrix": {"env": {"A": ["1", "2"], "B": [null]}},}'
    project.write(
        {"asv/asv.conf.json": text, "b/__init__.py": "", "asv.conf.json": "{", "c/asv.conf.json": "{}"}
    )

    read = read_configuration(project.folder / "asv/asv.conf.json")

    assert (read.folder, read.variables) == (project.folder / "b", {"A": "1"})
    for name, message in (("asv.conf.json", "Cannot read"), ("c/asv.conf.json", "no folder")):
        with pytest.raises(UserError, match=message):
            read_configuration(project.folder / name)


def test_pytest_benchmarks_run_whatever_the_projects_own_options(project):
    options = (
        "[pytest]\naddopts = --cov=lib -n auto --benchmark-disable -m 'not benchmark'\nfilterwarnings = error"
    )
    twin = "def test_whole(benchmark):\n    benchmark(int)\n"
    files = {"t/test_a.py": PYTEST, "t/test_b.py": twin, "t/test_new.py": "from os import newer"}
    project.write({"pytest.ini": options, **files})
    project.open(PytestWorkload, ("python", "-m", "pytest", "t", "--codspeed"))

    answers = project.run()

    whole = ["t/test_a.py::test_whole", "t/test_b.py::test_whole"]
    assert set(answers.readings) == {"test_fixture[1]", "test_fixture[2]", "test_codspeeds", *whole}
    assert answers.readings["test_fixture[2]"].value >= 0.02 and answers.readings[whole[0]].value >= 0.01
    assert {name: why.partition(":")[0] for name, why in answers.unrun.items()} == {
        "t/test_new.py": "ImportError",
        "test_fails": "AttributeError",
    }
    assert list(project.run(whole[1]).readings) == whole[1:]
    assert project.workload.stored().arguments == ["python", "-m", "pytest", "t", "--codspeed"]


@pytest.mark.parametrize(
    ("command", "is_suite", "is_lacking"),
    [
        ("pytest", True, False),
        ("uv run pytest t/test_a.py::test_whole -k other", True, False),
        ("pytest t/test_plain.py -p x.y --tb short", False, False),
        ("pytest t --benchmark-skip", False, False),
        ("pytest t/test_a.py::test_later[1]", True, True),
        ("pytest t/test_later.py", False, True),
        ("black pytest t", False, False),
    ],
)
def test_which_commands_are_suites(project, command, is_suite, is_lacking):
    project.write({"t/test_a.py": PYTEST, "t/test_plain.py": "def test_benchmark_like(x): pass"})
    words = command.split()

    assert has_benchmarks(words, project.folder) == is_suite
    assert lacks_a_test(words[words.index("pytest") + 1 :], project.folder) == is_lacking
