"""A pytest plugin that has pytest-benchmark time its own and pytest-codspeed's tests, and tells each."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import pytest
from perf_bisect_suite import request, tell

FIXTURES = ("benchmark", "codspeed_benchmark")
WANTED, CALLS = request()["wanted"], request()["calls"]
NAMES: dict[str, str] = {}  # by node
FACTS: dict[str, dict[str, object]] = {}


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--codspeed", action="store_true")
    for name in ("mode", "warmup-time", "max-time", "max-rounds"):
        parser.addoption(f"--codspeed-{name}")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "codspeed_benchmark: the whole test is a benchmark")
    if CALLS:  # it would turn off the profiler
        sys.modules["pytest_benchmark.fixture"].__dict__["PauseInstrumentation"] = lambda *_, **__: (
            nullcontext()
        )


@pytest.fixture  # type: ignore[untyped-decorator, unused-ignore]
def codspeed_benchmark(benchmark: Any) -> Any:
    return benchmark


def is_benchmark(item: Any) -> bool:
    return any(
        name in getattr(item, "fixturenames", ()) or item.get_closest_marker(name) for name in FIXTURES
    )


@pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator, unused-ignore]
def pytest_collection_modifyitems(items: list[Any]) -> None:
    benchmarks = list(filter(is_benchmark, items))
    uses = Counter(item.name for item in benchmarks)
    for item in benchmarks:
        NAMES[item.nodeid] = item.name if uses[item.name] == 1 else item.nodeid
        for marker in item.iter_markers("benchmark"):
            for setting in ("max_time", "max_rounds"):  # a sample is a few calls
                marker.kwargs.pop(setting, None)
        if CALLS:
            item.add_marker(
                pytest.mark.benchmark(min_rounds=CALLS, min_time=1e-9, max_time=1e-9), append=False
            )
        if "benchmark" not in item.fixturenames:
            item.fixturenames = [*item.fixturenames, "benchmark"]
            item.is_timed_whole = True
    if benchmarks:
        items[:] = [item for item in benchmarks if not WANTED or NAMES[item.nodeid] in WANTED]


@pytest.hookimpl(tryfirst=True)  # type: ignore[untyped-decorator, unused-ignore]
def pytest_pyfunc_call(pyfuncitem: Any) -> bool | None:
    if not hasattr(pyfuncitem, "is_timed_whole"):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    pyfuncitem.funcargs["benchmark"](pyfuncitem.obj, **arguments)
    return True


@pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator, unused-ignore]
def pytest_runtest_makereport(item: Any, call: Any) -> Iterator[None]:
    outcome: Any = yield
    report, name = outcome.get_result(), NAMES.get(item.nodeid)
    timed = getattr((item.funcargs or {}).get("benchmark"), "stats", None) if name else None
    if name and report.failed:
        FACTS[name] = failure(call.excinfo.exconly() if call.excinfo else "it failed", report)
    elif name and report.skipped:
        FACTS[name] = {"skipped": True, "details": report.longreprtext[-300:]}
    elif name and report.when == "call" and timed:
        FACTS[name] = {"value": timed.stats.median, "unit": "seconds"}


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        last = report.longreprtext.strip().rpartition("\n")[2]
        FACTS[report.nodeid] = failure(last[1:].strip() if last.startswith("E ") else last, report)


def failure(summary: str, report: Any) -> dict[str, object]:
    return {"failed": summary.partition("\n")[0][:300], "details": report.longreprtext[-2000:]}


def pytest_sessionfinish(session: Any) -> None:
    if FACTS and session.exitstatus in (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        session.exitstatus = pytest.ExitCode.OK  # the tool judges each benchmark for itself


def pytest_unconfigure() -> None:
    for name, facts in FACTS.items():
        tell(1, name, **facts)
