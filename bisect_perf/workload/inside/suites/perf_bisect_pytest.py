"""A pytest plugin that has pytest-benchmark time its own and pytest-codspeed's tests, and tells each."""

from __future__ import annotations

import inspect
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import pytest
from perf_bisect_suite import MOST_BENCHMARKS, NEVER_AWAITED, begin, events, request, settled, tell

FIXTURES = ("benchmark", "codspeed_benchmark")
WANTED, CALLS = request()["wanted"], request()["calls"]
NAMES: dict[str, str] = {}  # by node
FACTS: dict[str, dict[str, object]] = {}  # by name, until its test is torn down
FEWEST_CALLS = 4  # that pytest-benchmark makes


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--codspeed", action="store_true")
    for name in ("mode", "warmup-time", "max-time", "max-rounds"):
        parser.addoption(f"--codspeed-{name}")


def pytest_configure(config: Any) -> None:
    config.addinivalue_line("markers", "codspeed_benchmark: the whole test is a benchmark")
    fixture: Any = sys.modules["pytest_benchmark.fixture"]
    if CALLS:  # it would turn off the profiler
        fixture.PauseInstrumentation = lambda *_, **__: nullcontext()
    make_runner = fixture.BenchmarkFixture._make_runner

    def refusing_coroutines(self: Any, function: Any, *rest: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            raise TypeError(NEVER_AWAITED)
        return make_runner(self, function, *rest)

    fixture.BenchmarkFixture._make_runner = refusing_coroutines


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
        done = settled(events())  # by a process that one of them brought down
        wanted = (item for item in benchmarks if not WANTED or NAMES[item.nodeid] in WANTED)
        items[:] = [item for item in wanted if NAMES[item.nodeid] not in done]


def pytest_collection_finish(session: Any) -> None:
    if NAMES:
        tell("", found=[[NAMES[item.nodeid]] for item in session.items])
        if len(session.items) > MOST_BENCHMARKS:
            session.items.clear()


@pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator, unused-ignore]
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    if not (name := NAMES.get(item.nodeid)):
        yield
        return
    if hasattr(item, "is_timed_whole"):  # as pytest-codspeed does, so that plugins and unittest run it
        item.runtest = lambda run=item.runtest: item.funcargs["benchmark"](run)
    begin(name, FEWEST_CALLS)
    yield
    tell(name, **FACTS.pop(name, {"failed": "it never calls its benchmark fixture"}))


@pytest.hookimpl(hookwrapper=True)  # type: ignore[untyped-decorator, unused-ignore]
def pytest_runtest_makereport(item: Any, call: Any) -> Iterator[None]:
    outcome: Any = yield
    report, name = outcome.get_result(), NAMES.get(item.nodeid)
    timed = getattr((item.funcargs or {}).get("benchmark"), "stats", None) if name else None
    if name and report.failed:
        FACTS[name] = failure(call.excinfo.exconly() if call.excinfo else "it failed", report)
    elif name and report.skipped:
        FACTS[name] = {"skipped": True, "details": report.longreprtext}
    elif name and report.when == "call" and timed:
        FACTS[name] = {"value": timed.stats.median, "unit": "seconds"}


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        last = report.longreprtext.strip().rpartition("\n")[2]
        tell(report.nodeid, **failure(last[1:].strip() if last.startswith("E ") else last, report))


def failure(summary: str, report: Any) -> dict[str, object]:
    return {"failed": summary.partition("\n")[0], "details": report.longreprtext}
