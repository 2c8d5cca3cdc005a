"""One sample of asv benchmarks: each in a fresh process, as in asv, but with only a few calls."""

from __future__ import annotations

import importlib
import inspect
import itertools
import os
import pickle
import re
import statistics
from typing import Any

from asv_runner import discovery
from perf_bisect_suite import (
    MOST_BENCHMARKS,
    NEVER_AWAITED,
    SAMPLE_SECONDS,
    apart,
    begin,
    failure,
    request,
    serve,
    settled,
    tell,
)

ASKED = request()
ROOT = os.path.abspath(ASKED["folder"])
MOST_REPEATS = 10  # each after a set-up of its own


def is_wanted(name: str) -> bool:
    if ASKED["wanted"]:
        return name in ASKED["wanted"]
    return any(re.search(pattern, name) for pattern in ASKED["patterns"])


def load(module: str) -> None:
    discovery.update_sys_path(ROOT)
    loaded = importlib.import_module(".".join(filter(None, [os.path.basename(ROOT), module])))
    discovery.disc_modules = lambda *_, **__: [loaded]  # asv would import the whole suite


def discover(module: str) -> None:
    """Tells the wanted ones, by the names that asv gives them. To spare an import, it runs the first."""
    try:
        load(module)
        benchmarks = {each.name: each for each in discovery.disc_benchmarks(ROOT)}
    except (Exception, SystemExit):
        tell("", module=module, **failure())
        return
    found: list[tuple[str, str, int, str | None]] = []
    for stem, benchmark in benchmarks.items():
        for number, values in enumerate(itertools.product(*benchmark.params)):
            if is_wanted(name := f"{stem}({', '.join(values)})" if values else stem):
                found.append((name, stem, number, benchmark.setup_cache_key))
    tell("", found=found)
    for name, stem, number, key in found[:1] if len(found) <= MOST_BENCHMARKS else []:
        if not lacks_cache(key):
            measure(name, benchmarks[stem], number)


def sample(module: str, name: str, stem: str, number: int) -> None:
    load(module)
    measure(name, discovery.get_benchmark_from_name(ROOT, stem), number)


def make_cache(module: str, name: str, stem: str) -> None:
    load(module)
    benchmark = discovery.get_benchmark_from_name(ROOT, stem)
    begin(name, 1, "", timeout_of(benchmark.setup_cache_timeout or benchmark.timeout))
    enter_folder(benchmark)
    try:
        content = pickle.dumps(benchmark.do_setup_cache())
    except NotImplementedError:
        tell(name, skipped=True)
        return
    with open(cache_of(benchmark.setup_cache_key), "wb") as file:
        file.write(content)
    tell(name, cached=True)


def cache_of(key: str | None) -> str:
    """In the revision's own temporary folder, which later runs find as it was left."""
    return os.path.join(os.environ["TMPDIR"], re.sub(r"\W", "-", f"asv-{key}"), "cache")


def lacks_cache(key: str | None) -> bool:
    return bool(key) and not os.path.exists(cache_of(key))


def enter_folder(benchmark: Any) -> None:
    os.makedirs(folder := os.path.dirname(cache_of(benchmark.setup_cache_key)), exist_ok=True)
    os.chdir(folder)


def timeout_of(own: float | None) -> float:
    return float(ASKED["given_timeout"] or own or ASKED["timeout"])


def shorten(benchmark: Any) -> None:
    """Only what it leaves to asv. One that sets its warm-up to nothing means the first call to count."""
    if calls := ASKED["calls"]:
        is_repeated = benchmark._setups or benchmark.number
        benchmark.repeat = min(calls, MOST_REPEATS) if is_repeated else 1
        benchmark.number = benchmark.number if is_repeated else calls
    elif benchmark.warmup_time or not benchmark.repeat:
        benchmark.repeat = (1 if benchmark.warmup_time else 3, MOST_REPEATS, SAMPLE_SECONDS)
    if benchmark.warmup_time < 0:  # two profiles must hold the same calls, so they get just one
        benchmark.warmup_time = 1e-9 if calls else SAMPLE_SECONDS
    if not any(hasattr(source, "sample_time") for source in benchmark._attr_sources):
        benchmark.sample_time = 0.002


def measure(name: str, benchmark: Any, number: int) -> None:
    is_timed = benchmark.type == "time" and hasattr(benchmark, "warmup_time")
    calls = max(benchmark.number, 1) * (2 if benchmark.warmup_time else 1) if is_timed else 1
    begin(name, calls, benchmark.unit if is_timed else "", timeout_of(benchmark.timeout))
    if inspect.iscoroutinefunction(benchmark.func):
        tell(name, failed=NEVER_AWAITED)
        return
    try:
        enter_folder(benchmark)
        result = result_of(benchmark, number, is_timed=is_timed)
        value: Any = statistics.median(result["samples"]) if isinstance(result, dict) else result
        if value is None or value != value:
            raise NotImplementedError
        tell(name, value=float(value), unit=benchmark.unit)
    except NotImplementedError:
        tell(name, skipped=True)
    except (Exception, SystemExit):
        tell(name, **failure())


def result_of(benchmark: Any, number: int, *, is_timed: bool) -> Any:
    benchmark.set_param_idx(number)
    if benchmark.setup_cache_key:
        with open(cache_of(benchmark.setup_cache_key), "rb") as file:
            benchmark.set_cache(pickle.load(file))
    if benchmark.do_setup():
        return None
    try:
        if is_timed:
            shorten(benchmark)  # after the set-up, which may set these too
        return benchmark.do_run()
    finally:
        benchmark.do_teardown()


def sample_module(module: str) -> int:
    """Gives how many it holds."""
    told = apart(f"{module}.py", ASKED["limit"], discover, module).told
    found = [each for event in told for each in event.get("found", ())]
    without_cache: dict[str, dict[str, Any]] = {}  # how the making of each ended
    for name, stem, number, key in found if len(found) <= MOST_BENCHMARKS else []:
        if lacks_cache(key) and key not in without_cache:
            without_cache[key] = apart(name, ASKED["limit"], make_cache, module, name, stem).told[-1]
        if lacks_cache(key):
            tell(**{**without_cache[key], "name": name})
        elif name not in settled(told):
            apart(name, ASKED["limit"], sample, module, name, stem, number)
    return len(found)


def main() -> None:
    count = 0
    for module in ASKED["modules"]:
        if count <= MOST_BENCHMARKS:
            count += sample_module(module)


if __name__ == "__main__":
    serve(main)
