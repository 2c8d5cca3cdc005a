"""JSON and printed dictionaries: the explicit one-line form, harnesses' reports, anything else."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from bisect_perf.metrics.keys import unit_of_key
from bisect_perf.metrics.reading import Finding, Passage, Rank
from bisect_perf.metrics.records import read_record
from bisect_perf.metrics.units import SECONDS, Unit, parse_unit

_OPENING = re.compile(r"""[.sFxX]*(?=\{\s*(?:["']|$)|\[\s*(?:\{|$))""")  # pytest's dots may come first
_PYTHON_WORDS = re.compile(r"'|\b(?:True|False|None|nan|inf)\b|\((?=\d+,)|(?<=[\d,])\)")
_AS_JSON = {"'": '"', "True": "true", "False": "false", "None": "null", "nan": "NaN", "inf": "Infinity"}
_AS_JSON |= {"(": "[", ")": "]"}
_DEEPEST = 8
_LLAMA_RESULT = re.compile("avg_|stddev_|samples_|test_time|build_|n_prompt|n_gen$")
_TOKENS_PER_SECOND = Unit("tokens/s", better="higher")


def read_document(line: str, lines: Sequence[str], at: int, on_stderr: bool) -> Passage | None:
    """A document runs from `line` through the indented lines below it to its closing bracket."""
    opening = _OPENING.match(line)
    if not opening:
        return None
    end = at + 1
    if not line.endswith(("}", "]")):
        while end < len(lines) and lines[end].startswith((" ", "\t")):
            end += 1
        end += end < len(lines) and lines[end].startswith(("}", "]"))
    document = _parsed("\n".join([line[opening.end() :], *lines[at + 1 : end]]))
    if document is None:
        return None
    try:
        if findings := list(_harness_report(document)):
            return Passage(end - at, findings)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        pass  # only a likeness: it lacks fields that the harness always writes
    findings, rest = [], []
    for found, others in _records(document, "", on_stderr, _DEEPEST):
        findings += found
        rest += others
    return Passage(end - at, findings, rest)


def _parsed(text: str) -> Any:
    for python in (False, True):
        try:
            source = _PYTHON_WORDS.sub(lambda word: _AS_JSON[word[0]], text) if python else text
            return json.JSONDecoder().raw_decode(source)[0]
        except (ValueError, RecursionError):
            continue
    return None


def _finding(name: str, unit: Unit | None, value: float, *context: str) -> Iterator[Finding]:
    if unit and not isinstance(value, bool) and (reading := unit.reading(float(value))):
        yield Finding(" ".join(name.split()), reading, context, verbatim=True)


def _harness_report(document: Any) -> Iterator[Finding]:
    if isinstance(document, list):
        for test in document:  # llama-bench
            yield from _llama_bench(test)
    elif "avg_ts" in document:
        yield from _llama_bench(document)
    elif "metric" in document and "value" in document:
        yield from _declared(document)
    elif "benchmarks" in document:
        for benchmark in document["benchmarks"]:
            yield from map(Finding.fitted, _benchmark(benchmark, document))
    else:
        for result in document.get("results", ()):  # hyperfine
            yield from map(Finding.fitted, _finding(result["command"], SECONDS, result["median"]))


def _declared(line: dict[str, Any]) -> Iterator[Finding]:
    """Without a unit or a direction, the value could as well be an accuracy."""
    stated, better = line.get("unit", "").strip(), line.get("better", "").lower()
    unit = parse_unit(stated)
    if better in ("lower", "higher"):
        unit = replace(unit or Unit(stated or "units"), better=better)
    for finding in _finding(line["metric"], unit, line["value"]):
        yield replace(finding, rank=Rank.DECLARED)


def _llama_bench(test: dict[str, Any]) -> Iterator[Finding]:
    stages = [f"{name}{test[key]}" for name, key in (("pp", "n_prompt"), ("tg", "n_gen")) if test[key]]
    context = [f"{key}={value}" for key, value in test.items() if not _LLAMA_RESULT.match(key)]
    yield from _finding("+".join(stages), _TOKENS_PER_SECOND, test["avg_ts"], *context)


def _benchmark(benchmark: dict[str, Any], document: dict[str, Any]) -> Iterator[Finding]:
    if "stats" in benchmark:  # pytest-benchmark
        name = benchmark["name"]
        yield from _finding(name, SECONDS, benchmark["stats"]["median"], benchmark.get("fullname", ""))
    elif "runs" in benchmark:  # pyperf
        metadata = document.get("metadata", {}) | benchmark.get("metadata", {})
        if values := [value for run in benchmark["runs"] for value in run.get("values", ())]:
            yield from _finding(metadata["name"], parse_unit(metadata.get("unit", "second")), median(values))
    elif benchmark.get("aggregate_name", "median") == "median":  # Google Benchmark
        name = benchmark.get("run_name", benchmark["name"])
        if not benchmark.get("error_occurred") and not benchmark.get("skipped"):
            yield from _finding(name, parse_unit(benchmark["time_unit"]), benchmark["real_time"])


def _records(value: Any, path: str, on_stderr: bool, depth: int) -> Iterator[tuple[list[Finding], list[str]]]:
    if not depth:
        return
    if isinstance(value, list):
        for item in value:
            yield from _records(item, path, on_stderr, depth - 1)
    elif isinstance(value, dict):
        nested = {key: item for key, item in value.items() if _holds_records(item)}
        fields = [(key, _as_text(key, item)) for key, item in value.items() if key not in nested]
        yield read_record(fields, on_stderr, path)
        for key, item in nested.items():
            inner = path if isinstance(item, list) else f"{path} {key}".strip()[-160:]
            yield from _records(item, inner, on_stderr, depth - 1)


def _as_text(key: str, value: Any) -> str:
    is_sample = isinstance(value, list) and value and all(isinstance(item, float) for item in value)
    return str(median(value) if is_sample and unit_of_key(key[-160:], False) else value)


def _holds_records(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, dict) for v in value))
