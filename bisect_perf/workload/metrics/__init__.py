"""Metrics from whatever a workload prints."""

import re

from bisect_perf.workload.metrics.matching import match_metric
from bisect_perf.workload.metrics.pattern import check_pattern, pattern_findings
from bisect_perf.workload.metrics.reading import Reading
from bisect_perf.workload.metrics.units import NUMBER, parse_number, unit_at

__all__ = ["Reading", "check_pattern", "match_metric", "output_difference", "read_metrics", "rest_of_output"]


def read_metrics(stdout: str, stderr: str, pattern: str = "") -> dict[str, Reading]:
    text = f"{stdout}\n{stderr}"
    if pattern:
        return {found.label: found.reading for found in pattern_findings(text, pattern)}
    metrics = {}
    for line in text.splitlines():
        for number in re.finditer(rf"(?<![\w.])({NUMBER}) ?", line):
            unit = unit_at(line, number.end())
            if unit and (reading := unit[0].reading(parse_number(number[1]))):
                name = " ".join(re.findall(r"[A-Za-z]\w*", line[: number.start()])) or "time"
                metrics[f"printed {name}" if name in ("wall", "cpu", "memory") else name] = reading
    return metrics


def rest_of_output(stdout: str) -> str:
    return "\n".join(line for line in stdout.splitlines()[:200] if not read_metrics(line, ""))


def output_difference(first: list[str], second: list[str]) -> str:
    if len(set(first)) == len(set(second)) == 1 and first[0] != second[0]:
        return f"-{first[0]}\n+{second[0]}"
    return ""
