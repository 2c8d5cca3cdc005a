"""One sample of asv benchmarks: each in a process of its own, as in asv, but with only a few calls."""

from __future__ import annotations

import ast
import importlib
import itertools
import multiprocessing
import os
import pickle
import re
import statistics
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from asv_runner import discovery
from perf_bisect_suite import SAMPLE_SECONDS, request, tell

ASKED = request()
ROOT = os.path.abspath(ASKED["folder"])
MOST_REPEATS = 10  # each after a set-up of its own
# Apple's libraries do not survive a fork.
PROCESSES: Any = multiprocessing.get_context("spawn" if sys.platform == "darwin" else "fork")


def modules() -> Iterator[tuple[str, str]]:
    """Each one's name within the suite, and its text."""
    for folder, subfolders, files in os.walk(ROOT):
        subfolders[:] = sorted(each for each in subfolders if os.path.isfile(f"{folder}/{each}/__init__.py"))
        for file in sorted(each for each in files if each.endswith(".py")):
            parts = os.path.relpath(os.path.join(folder, file[:-3]), ROOT).split(os.sep)
            with open(os.path.join(folder, file), encoding="utf-8", errors="replace") as source:
                yield ".".join(part for part in parts if part != "__init__"), source.read()


def is_wanted(name: str) -> bool:
    if ASKED["wanted"]:
        return name in ASKED["wanted"]
    return any(re.search(pattern, name) for pattern in ASKED["patterns"])


def may_hold_one(module: str, text: str) -> bool:
    """Of the wanted ones. Importing a module may take seconds."""
    names = [name.partition("(")[0].split(".") for name in ASKED["wanted"]]
    is_named = any(module in (".".join(parts[:-1]), ".".join(parts[:-2])) for parts in names)
    return is_named or not names or "benchmark_name" in text


def likely_names(module: str, text: str) -> Iterator[str]:
    """Of the benchmarks in a module that cannot be imported."""
    try:
        nodes = ast.parse(text).body
    except SyntaxError:
        nodes = []
    for node in nodes:
        owner, members = ([node.name], node.body) if isinstance(node, ast.ClassDef) else ([], [node])
        for member in members:
            if isinstance(member, ast.FunctionDef) and re.match(
                "time(raw)?_|(peak)?mem_|track_", member.name
            ):
                yield ".".join(filter(None, [module, *owner, member.name]))


def benchmarks_in(module: str) -> list[tuple[str, Any, int | None]]:
    """The wanted ones, each by the name that asv gives it, with the number of its parameters."""
    discovery.update_sys_path(ROOT)
    loaded = importlib.import_module(".".join(filter(None, [os.path.basename(ROOT), module])))
    discovery.disc_modules = lambda *_, **__: [loaded]  # asv would import the whole suite
    found: dict[str, tuple[Any, int | None]] = {}
    for each in discovery.disc_benchmarks(ROOT):
        for number, values in enumerate(itertools.product(*each.params)):
            name = f"{each.name}({', '.join(values)})" if values else each.name
            found[name] = each, number if values else None
    return [(name, *found[name]) for name in found if is_wanted(name)]


def answers() -> int:
    """The descriptor for them. What benchmarks print goes to stderr."""
    descriptor = os.dup(1)
    os.dup2(2, 1)
    return descriptor


def failure() -> str:
    return "".join(traceback.format_exception_only(*sys.exc_info()[:2])).strip().splitlines()[-1][:300]


def apart(name: str, limit: float | None, work: Callable[..., None], *arguments: object) -> None:
    if len(ASKED["wanted"]) == 1:  # which also lets a profiler see it
        work(*arguments)
        return
    process = PROCESSES.Process(target=work, args=arguments)
    process.start()
    process.join(limit)
    if process.exitcode is None:
        process.kill()
        process.join()
        tell(1, name, failed=f"it took over {limit:g} s")
    elif process.exitcode:
        tell(1, name, failed=f"its process ended with status {process.exitcode}")


def sample_module(module: str, text: str) -> None:
    told = answers()
    try:
        FOUND[module] = benchmarks_in(module)
    except (Exception, SystemExit):
        stems = {name.partition("(")[0]: name for name in ASKED["wanted"]}
        for name in likely_names(module, text):
            if is_wanted(name := stems.get(name, name)):
                tell(told, name, failed=failure(), details=traceback.format_exc()[-2000:])
        tell(told, "", failed=failure(), details=traceback.format_exc()[-2000:])
        return
    sys.stdout.flush()
    os.dup2(told, 1)
    for place, (name, benchmark, _) in enumerate(FOUND[module]):
        if benchmark.setup_cache_key and not os.path.exists(cache_of(benchmark)):
            apart(name, benchmark.setup_cache_timeout, sample, module, place, make_cache)
        if not benchmark.setup_cache_key or os.path.exists(cache_of(benchmark)):
            apart(name, benchmark.timeout or ASKED["timeout"], sample, module, place, measure)


def sample(module: str, place: int, act: Callable[[Any, int | None], dict[str, object]]) -> None:
    told = answers()
    name, benchmark, number = (FOUND.get(module) or benchmarks_in(module))[place]
    folder = os.path.dirname(cache_of(benchmark))
    os.makedirs(folder, exist_ok=True)
    os.chdir(folder)
    try:
        facts = act(benchmark, number)
    except NotImplementedError:
        facts = {"skipped": True}
    except (Exception, SystemExit):
        facts = {"failed": failure(), "details": traceback.format_exc()[-2000:]}
    sys.stdout.flush()
    os.dup2(told, 1)
    if facts:
        tell(1, name, **facts)


def cache_of(benchmark: Any) -> str:
    """In the revision's own temporary folder, which later runs find as it was left."""
    return os.path.join(os.environ["TMPDIR"], re.sub(r"\W", "-", f"asv-{benchmark.setup_cache_key}"), "cache")


def make_cache(benchmark: Any, _: int | None) -> dict[str, object]:
    content = pickle.dumps(benchmark.do_setup_cache())
    with open(cache_of(benchmark), "wb") as file:
        file.write(content)
    return {}


def calls_of(benchmark: Any) -> dict[str, object]:
    """One warms up."""
    if not (calls := ASKED["calls"]):
        return {"warmup_time": 1e-9, "sample_time": 0.002, "repeat": (1, MOST_REPEATS, SAMPLE_SECONDS)}
    if benchmark._setups or getattr(benchmark, "number", 0):
        return {"warmup_time": 1e-9, "repeat": min(calls, MOST_REPEATS)}
    return {"warmup_time": 0, "repeat": 1, "number": calls}


def measure(benchmark: Any, number: int | None) -> dict[str, object]:
    if number is not None:
        benchmark.set_param_idx(number)
    if benchmark.setup_cache_key:
        with open(cache_of(benchmark), "rb") as file:
            benchmark.set_cache(pickle.load(file))
    benchmark._attr_sources.insert(0, type("Calls", (), calls_of(benchmark)))  # as asv's --attribute does
    is_skipped = benchmark.do_setup()
    try:
        result = None if is_skipped else benchmark.do_run()
    finally:
        if not is_skipped:
            benchmark.do_teardown()
    value: Any = statistics.median(result["samples"]) if isinstance(result, dict) else result
    is_number = value is not None and value == value
    return {"value": float(value), "unit": benchmark.unit} if is_number else {"skipped": True}


FOUND: dict[str, list[tuple[str, Any, int | None]]] = {}

if __name__ == "__main__":
    for each in list(modules()):
        if may_hold_one(*each):
            apart("", None, sample_module, *each)
    tell(1, "", skipped=True)  # so that a run with no benchmark is still known as a suite's
