"""How numbers are worded, the same in every format."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

from bisect_perf.report.text import one_line

if TYPE_CHECKING:  # the display uses these words before any result is loaded
    from bisect_perf.result import Effect, Metric

_SCALES = {
    "s": [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "B": [(2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")],
}
_OF_TIME = re.compile(r"(?i)\b(time|took|elapsed|duration|latency)\b")  # printed with no unit
_BUILT_IN = {"wall": "wall time", "cpu": "CPU time", "memory": "peak memory"}


def number(value: float) -> str:
    """Three significant digits, or all those before the point."""
    size = abs(value)
    if not 1e-4 <= size < 1e12:
        return f"{value:.3g}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(size * 1.0005)))}f}"


def scale(value: float, unit: str) -> tuple[float, str]:
    """The divisor and the unit in which values of this size read best."""
    scales = _SCALES.get(unit, [(1.0, one_line(unit, 24))])
    return next((pair for pair in scales if (abs(value) or 1) >= pair[0]), scales[-1])


def quantity(value: float, unit: str) -> str:
    divisor, name = scale(value, unit)
    return f"{number(value / divisor)} {name}".strip()


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def percent(fraction: float) -> str:
    return f"{fraction * 100:.2g}%" if abs(fraction) < 0.1 else f"{fraction:.0%}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def metric_name(name: str) -> str:
    return _BUILT_IN.get(name, name)


def direction(metric: Metric, *, worse: bool) -> str:
    if metric.unit == "B" and metric.better == "lower":
        return "more memory" if worse else "less memory"
    if metric.unit == "s" or "/" in metric.unit or _OF_TIME.search(metric.name):
        return "slower" if worse else "faster"
    return "worse" if worse else "better"


def factor(ratio: float) -> str:
    return f"{ratio:.2f}" if 0.1 <= ratio < 10 else number(ratio)


def _inverse(ratio: float) -> float:
    return 1 / ratio if ratio > 0 else math.inf


def change(effect: Effect, metric: Metric) -> str:
    """So many times slower or faster: the factor is never below 1."""
    worse = effect.ratio >= 1
    size = factor(effect.ratio if worse else _inverse(effect.ratio))
    return f"{'at least ' if effect.at_least else ''}{size}× {direction(metric, worse=worse)}"


def interval(effect: Effect, *, as_change: bool = True) -> str:
    """The bounds of the factor that `change` gives, or else of the plain ratio."""
    low, high = effect.interval
    if as_change and effect.ratio < 1:
        low, high = _inverse(high), _inverse(low)
    return f"{factor(low)} to {factor(high)}"


def p_value(p: float) -> str:
    return f"p = {p:.2g}" if p > 0 else "p < 1e-300"
