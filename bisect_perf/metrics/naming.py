"""Findings to metrics: one value per name, under names that hold from run to run.

A number in a label may be a setting, a result, a version or an iteration. It stays out of the name
unless lines that are not repetitions of each other would otherwise share one.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from bisect_perf.errors import UserError
from bisect_perf.excerpts import head_of, tail_of
from bisect_perf.metrics.keys import words_of
from bisect_perf.metrics.labels import Label, Part, parse_label
from bisect_perf.metrics.reading import Finding, Reading
from bisect_perf.result import BUILT_IN

MAX_METRICS = 3000
MAX_NAME = 160

_AVERAGES = frozenset(["average", "averages", "avg", "mean"])
_NUMBERED_ITEMS = ("", "batch", "call", "chunk", "frame", "request", "token")  # 1, 2, 3 are repetitions
_LONGEST_SWEEP = 100  # more values than this are repetitions, whatever they are called
_FEW = 8


@dataclass
class _Metric:
    position: int
    name: str
    reading: Reading
    repeated: bool


def named(findings: Sequence[Finding]) -> dict[str, Reading]:
    top = max((finding.rank for finding in findings), default=0)
    groups: dict[Hashable, list[tuple[int, Finding]]] = {}
    for position, finding in enumerate(findings):
        if finding.rank == top:
            key = _label(finding).stem, finding.reading.unit, finding.reading.better
            groups.setdefault(key, []).append((position, finding))
    metrics = [metric for group in groups.values() for metric in _metrics(group)]
    metrics.sort(key=lambda metric: metric.position)
    if len(metrics := _with_averages(metrics)) > MAX_METRICS:
        raise UserError(
            f"The workload prints {len(metrics):,} metrics, and the limit is {MAX_METRICS:,}.",
            "Have it print fewer, or choose some with --metric-regex.",
        )
    return _unique(metrics)


def _label(finding: Finding) -> Label:
    return Label((), (), " ".join(finding.label.split())) if finding.verbatim else parse_label(finding.label)


def _metrics(group: list[tuple[int, Finding]]) -> Iterable[_Metric]:
    rows = [[_label(found), *(map(parse_label, found.context) if group[1:] else ())] for _, found in group]
    counters = [tuple(p.text for label in row for p in label.parts if p.role == "counter") for row in rows]
    kept = _telling_parts(rows, counters)
    by_name: dict[str, list[int]] = {}
    for index, row in enumerate(rows):
        texts = [row[level].name(parts) for level, parts in reversed(kept.items()) if level < len(row)]
        by_name.setdefault(" ".join(filter(None, texts)), []).append(index)
    for name, indices in by_name.items():
        position, first = group[indices[0]]
        values = sorted(group[index][1].reading.value for index in indices)
        low, high = values[(len(values) - 1) // 2], values[len(values) // 2]
        reading = replace(first.reading, value=low if low == high else float(f"{low / 2 + high / 2:.15g}"))
        yield _Metric(position, name, reading, len(indices) > 1 or bool(counters[indices[0]]))


def _telling_parts(rows: list[list[Label]], counters: Sequence[Hashable]) -> dict[int, frozenset[int]]:
    """For the label (level 0) and each context that is needed, the parts that go into the name."""
    kept: dict[int, frozenset[int]] = {0: frozenset()}
    identities = list(counters)
    distinct = len(set(identities))

    def tells_apart(column: Sequence[Hashable]) -> bool:
        nonlocal identities, distinct
        numbering: dict[Hashable, int] = {}
        finer = [numbering.setdefault(pair, len(numbering)) for pair in zip(identities, column, strict=True)]
        gained = len(numbering) > distinct
        identities, distinct = list(finer), len(numbering)
        return gained

    for level in range(min(map(len, rows))):
        if distinct == len(rows):
            break
        labels = [row[level] for row in rows]
        if level and tells_apart([label.stem for label in labels]):
            kept[level] = frozenset()
        for index in range(min(len(label.parts) for label in labels)):
            parts = [label.parts[index] for label in labels]
            if distinct < len(rows) and _are_settings(parts) and tells_apart([part.text for part in parts]):
                kept[level] = kept.get(level, frozenset()) | {index}
    return kept


def _are_settings(parts: list[Part]) -> bool:
    """Whether these look chosen by the script's author, rather than counted or measured."""
    if any(part.role != "open" for part in parts):
        return False
    printed = list(dict.fromkeys(part.value for part in parts if part.value is not None))
    values = sorted(printed)
    if len(values) < 2:
        return True
    if len(values) > _LONGEST_SWEEP:
        return False
    in_order = printed in (values, values[::-1])
    plausible = in_order or len(values) <= _FEW
    if not all(value.is_integer() for value in values):
        return plausible and all(float(f"{value:.2g}") == value for value in values)
    if values[-1] - values[0] == len(values) - 1 and len(values) > 2:
        return values[0] > 1 or parts[0].key not in _NUMBERED_ITEMS
    if all(value <= 32 or value % 10 == 0 or value % 16 == 0 for value in values):
        return True
    return plausible and values[-1] >= 2 * values[0]


def _with_averages(metrics: list[_Metric]) -> list[_Metric]:
    """A script's own average stands for the repetitions that it sums up."""

    def subject(metric: _Metric) -> Hashable:
        words = metric.name.casefold().replace(":", " ").split()
        return metric.reading.unit, tuple(word for word in words if word not in _AVERAGES | {"time"})

    repeated = {subject(metric): metric for metric in metrics if metric.repeated}
    remaining = []
    for metric in metrics:
        trials = repeated.get(subject(metric))
        if trials and not metric.repeated and not _AVERAGES.isdisjoint(words_of(metric.name)):
            trials.reading = metric.reading
            if ":" not in metric.name:
                trials.name = metric.name
            del repeated[subject(metric)]
        else:
            remaining.append(metric)
    return remaining


def _unique(metrics: list[_Metric]) -> dict[str, Reading]:
    names = [_spelt_out(metric) for metric in metrics]
    uses = Counter(names)
    readings: dict[str, Reading] = {}
    for name, metric in zip(names, metrics, strict=True):
        if uses[name] > 1 and metric.reading.unit != "s":
            kind = metric.reading.kind
            name += f" ({kind if kind == 'size' else metric.reading.unit or kind})"
        unique, copies = name, 1
        while unique in readings:
            copies += 1
            unique = f"{name} #{copies}"
        readings[unique] = metric.reading
    return readings


def _spelt_out(metric: _Metric) -> str:
    name, reading = metric.name, metric.reading
    if not name or name.startswith("per "):
        default = {"duration": "time", "size": "size"}.get(reading.kind, reading.unit)
        name = f"{'rate' if default in ('', '1/s') else default} {name}".strip()
    if len(name) > MAX_NAME:
        name = f"{head_of(name, MAX_NAME // 2)}…{tail_of(name, MAX_NAME // 2 - 1)}"
    return f"printed {name}" if name.casefold() in BUILT_IN else name
