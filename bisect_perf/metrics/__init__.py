"""Metrics from whatever a workload prints."""

from bisect_perf.metrics.matching import match_metric
from bisect_perf.metrics.naming import MAX_METRICS, named
from bisect_perf.metrics.pattern import check_pattern, pattern_findings
from bisect_perf.metrics.reading import Reading
from bisect_perf.metrics.remainder import output_difference, rest_of_output
from bisect_perf.metrics.scanner import findings
from bisect_perf.metrics.screen import screen_lines

__all__ = [
    "MAX_METRICS",
    "Reading",
    "check_pattern",
    "match_metric",
    "output_difference",
    "read_metrics",
    "rest_of_output",
]


def read_metrics(stdout: str, stderr: str, pattern: str = "") -> dict[str, Reading]:
    """One run's metrics, in printed order. A pattern replaces all other reading."""
    if pattern:
        return named(list(pattern_findings("\n".join(screen_lines(f"{stdout}\n{stderr}")), pattern)))
    return named([*findings(stdout, on_stderr=False), *findings(stderr, on_stderr=True)])
