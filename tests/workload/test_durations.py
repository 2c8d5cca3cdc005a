import ast
import contextlib
import io
import itertools
import sys
import time

import pytest

from bisect_perf.metrics import read_metrics
from bisect_perf.sandbox.inside.pace import TICK
from bisect_perf.sandbox.runner import CHANNEL, Finished
from bisect_perf.workload.durations.prints import KIND, BareDurations
from bisect_perf.workload.probes import Probes


@pytest.fixture
def read(monkeypatch, tmp_path):
    """Each look at a clock finds it 0.25 s later."""

    def printed(code):
        ticks, output = itertools.count(1000, 0.25), io.StringIO()
        with monkeypatch.context() as patch, contextlib.redirect_stdout(output):
            patch.setattr(time, "time", lambda: next(ticks))
            patch.setattr(time, "perf_counter_ns", lambda: int(next(ticks) * 1e9))
            exec(code, {})
        return output.getvalue()

    def read(code, seconds=10):
        probes, code = Probes(tmp_path), f"import time, timeit\nloss = 0.5\n{code}"
        (channel := tmp_path / "channel").write_text("")
        monkeypatch.setenv(CHANNEL, str(channel))
        output = printed(placed := probes.placed(code))
        assert output == printed(code) and placed.count("\n") == code.count("\n")
        told = Finished(0, events=channel.read_text().split("\0")).told(KIND)
        text = probes.durations.with_units(output, told, seconds)
        return {name: each.value for name, each in read_metrics(text, "").items()}

    return read


@pytest.mark.parametrize(
    "code",
    [
        "t = time.time()\nprint(loss)\nprint(time.time() - t)\nprint(loss / 2)",
        "from time import time as now\nt = now()\nt = now() - t\nprint('é', loss, t)",
        "a = time.time(); b = time.time()\nprint(f'{loss} parse {b - a:.3f}')",
        "a = time.time()\nprint('%d rows %.2f' % (7, time.time() - a))",
        "a = time.time()\nprint('{}: {took}'.format('lib', took=round((time.time() - a) * 1000, 1)))",
        "a = time.perf_counter_ns()\nprint(\n    time.perf_counter_ns() - a\n)",
        "def f():\n    t = time.time()\n    return loss, time.time() - t\nx, y = f()\nprint(x)\nprint(y)",
        "s = []\nfor _ in 'ab':\n    t = time.time()\n    s.append(time.time() - t)\nprint(sum(s) / len(s))",
        "print(timeit.timeit('1', timer=time.time, number=1))",
        "print(timeit.repeat('1', timer=time.time, number=1, repeat=3))",
        "timeit.Timer('1', timer=time.time).timeit(1)",
    ],
)
def test_a_duration_is_read(read, code):
    assert list(read(code).values()) == [0.25]


@pytest.mark.parametrize(
    "code",
    [
        "print(loss)",
        "print(time.time())",
        "t = time.time()\nprint(0.1 / (time.time() - t))",
        "t = time.time()\na, b = time.time() - t, time.time() - t\nprint(a / b)",
        "t = time.time()\nx = time.time() - t\nx = loss\nprint(x)",
        "t = time.time()\nx = time.time() - t\ndef show(x):\n    print(x)\nshow(loss)",
    ],
)
def test_other_numbers_are_not(read, code):
    assert read(code) == {}


def test_a_number_longer_than_the_run_is_not(read):
    assert read("t = time.time()\nprint(time.time() - t)", seconds=0.1) == {}


@pytest.mark.parametrize("line", ["f'{n},{d}'", "n, d", "f'{n},{d},{d}'", "f'{d},{n}'"])
def test_rows_of_sizes_and_durations(read, line):
    found = read(f"for n in (100, 4096):\n    t = time.time()\n    d = time.time() - t\n    print({line})")

    assert set(found.values()) == {0.25} and len(found) >= 2


def test_two_prints_are_two_metrics(read):
    assert list(read("t = time.time()\nprint(time.time() - t)\nprint(time.time() - t)").values()) == [
        0.25,
        0.5,
    ]


def test_a_print_that_names_its_unit_is_left_alone():
    code = "import time\nt = time.time()\nprint(f'{time.time() - t} s')\nprint('elapsed:', time.time() - t)"

    assert not list(BareDurations().edits(ast.parse(code)))


@pytest.mark.parametrize(
    ("code", "events"),
    [
        ("work(); t = time.time(); work(); print(f'{time.time() - t}'); work()", "w.w.w"),
        (
            "def f():\n    t = time.time()\n    work()\n    return 1, time.time() - t\nassert f()[0] == 1",
            ".w.",
        ),
        ("t = time.time()\nfor _ in 1, 2:\n    work()\n    took = time.time() - t", ".w.w."),
        ("timeit.timeit(work, number=2) / 2", ".ww."),
        ("def now(): return time.time()\nt = now(); work(); now() - t", "w"),  # it may be either end
    ],
)
def test_ticks_lie_just_outside_what_is_timed(tmp_path, monkeypatch, code, events):
    seen = []
    monkeypatch.setattr(sys, TICK, lambda: seen.append("."), raising=False)

    exec(Probes(tmp_path).placed(f"import time, timeit\n{code}"), {"work": lambda: seen.append("w")})

    assert "".join(seen) == events


@pytest.mark.parametrize(
    "text",
    [
        "\nreal\t1m1.500s\nuser\t0m0.900s\nsys\t0m0.100s\n",
        "real 61.50\nuser 0.90\nsys 0.10\n",
        "0.90user 0.10system 1:01.50elapsed 1%CPU (0avgtext+0avgdata 9maxresident)k\n0inputs+0outputs\n",
        "       61.50 real         0.90 user         0.10 sys\n",
        "python a.py  0.90s user 0.10s system 1% cpu 1:01.50 total\n",
    ],
)
def test_the_output_of_time(text):
    assert {name: each.value for name, each in read_metrics("", text).items()} == {"real": 61.5}


def test_import_times():
    rows = [
        ("self [us]", "cumulative", "imported package"),
        (1, 900, "site"),
        (5, 7, "  a.b"),
        (9, 2500, "a"),
    ]
    text = "".join(f"import time: {own:>9} | {total:>10} | {name}\n" for own, total, name in rows)

    assert {name: each.value for name, each in read_metrics("", text).items()} == {"import a": 0.0025}
