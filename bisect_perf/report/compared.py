"""The title and the verdict of a comparison, which may be a gate."""

from collections.abc import Sequence

from bisect_perf.report import quantities, remedies, steps
from bisect_perf.report.document import Code, Line, Span, joined, plain, prose
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.quantities import count
from bisect_perf.report.unfinished import first_figure
from bisect_perf.result import BUILT_IN, Comparison, Unmeasured

LISTED = 6  # sides


def compared(data: Measurements) -> tuple[str, list[tuple[str, Line]]]:
    result = data.result
    labels = [data.marked_label(side) for side in result.sides]
    if len(labels) < 2:
        return "Comparison", [("Verdict", ["nothing was compared"]), ("Why", prose(result.reason))]
    lines: list[tuple[str, Line]] = [("Gate", _gate(data))] if result.gate else []
    for side, label in enumerate(labels[1 : LISTED + 1], 1):
        verdict = [Code(label), *_side_verdict(data, _rows_of(data, side))]
        lines.append(("Verdict" if len(labels) == 2 else f"Side {side + 1}", verdict))
    lines.append(("Look at", steps.where_to_look(result.explanation, 1)))
    lines += [("Tests", [Code(each.label), ": ", *remedies.tested(each)]) for each in result.tests[:LISTED]]
    runs = min(len(data.runs(side)) for side in result.sides)
    method = f"; every side ran {count(runs, 'time')} or more, side by side" if runs else ""
    method += " and partly in turns" if any(run.way.startswith("turns") for run in result.samples) else ""
    if not result.comparisons:
        lines.append(("Measured", first_figure(data)))
    lines += [("Against", [Code(labels[0]), method]), ("Note", prose(result.reason))]
    title, package = _title(data, labels), result.package.partition("[")[0]
    if result.gate:
        return f"Gate {result.gate}: {title}", lines
    is_one_package = len({data.revision(side).package.partition("[")[0] for side in result.sides}) == 1
    return (f"{package}: {title}" if package and package not in title and is_one_package else title), lines


def _title(data: Measurements, labels: Sequence[str]) -> str:
    result, others = data.result, plain(joined(labels[1:], 3))
    slower = [row for row in result.comparisons if row.verdict == "slower" and 0 < row.side < len(labels)]
    if result.gate == "failed" and slower:
        worst = max(slower, key=lambda row: (row.metric == result.metric.name, row.ratio))
        return _claim(data, [worst], labels[worst.side], labels[0])
    if result.gate == "failed" and (lost := _lost(data)):
        return f"{lost[0].metric} no longer runs at {data.marked_label(lost[0].revision)}"
    if failing := [each.label for each in result.tests if not each.passed]:
        return f"{failing[0]} does not pass the tests"
    if result.gate:
        is_sure = all(row.interval[1] < 1 + 2 * result.min_effect for row in result.comparisons)
        verb = "is" if len(labels) == 2 else "are"
        return f"{others} {verb} not {'' if is_sure else 'shown to be '}slower than {labels[0]}"
    if len(labels) == 2 and (story := _story(data, _rows_of(data, 1))):
        return _claim(data, story, labels[1], labels[0])
    return f"{others} compared with {labels[0]}"


def _rows_of(data: Measurements, side: int) -> list[Comparison]:
    return [row for row in data.result.comparisons if row.side == side]


def _is_timed(data: Measurements, row: Comparison) -> bool:
    return row.metric not in BUILT_IN and data.metric(row.metric).unit != "B"


def _story(data: Measurements, rows: Sequence[Comparison]) -> list[Comparison]:
    """All the timed cases that moved, where they moved alike; else the one row that tells most."""
    moved = [row for row in rows if row.verdict in ("slower", "faster")]
    timed = [row for row in moved if _is_timed(data, row)]
    if len({row.verdict for row in timed}) == 1:
        return timed
    main = _telling(data, timed or moved)
    return [main] if main else []


def _claim(data: Measurements, rows: Sequence[Comparison], label: str, base: str) -> str:
    metric = data.metric(rows[0].metric)
    cases = sum(_is_timed(data, row) for row in _rows_of(data, rows[0].side))
    if not rows[1:]:
        is_plain = rows[0].metric == data.result.metric.name and cases < 2
        where = "" if is_plain else f" in {quantities.metric_name(metric.name)}"
        return f"{label} {steps.claim(rows[0], metric)} than {base}{where}"
    factors = sorted(max(row.ratio, 1 / max(row.ratio, 1e-300)) for row in rows)
    span = " to ".join(dict.fromkeys(map(quantities.factor, (factors[0], factors[-1]))))
    direction = quantities.direction(metric, worse=rows[0].verdict == "slower")
    some = f"all {cases}" if len(rows) == cases else f"{len(rows)} of {cases}"
    return f"{label} is {span}× {direction} than {base} in {some} timed cases"


def _lost(data: Measurements) -> list[Unmeasured]:
    result = data.result
    at_the_base = {each.metric for each in result.unmeasured if each.revision == result.sides[0]}
    return [each for each in result.unmeasured if each.metric not in at_the_base]


def _gate(data: Measurements) -> Line:
    """Where there is more to say than the title does."""
    result = data.result
    if lost := _lost(data):
        names = joined([*map(Code, dict.fromkeys(each.metric for each in lost))], 3)
        sides = [Code(data.label(side)) for side in (result.sides[0], lost[0].revision)]
        return ["failed: ", *names, " worked at ", sides[0], ", but at ", sides[1], ": ", lost[0].why]
    unjudged = len({each.metric for each in result.unmeasured})
    return [f"{result.gate}; {count(unjudged, 'metric')} could not be compared"] if unjudged else []


def _telling(data: Measurements, rows: Sequence[Comparison]) -> Comparison | None:
    """The main metric if it moved, else the one that got worst, else the one that gained most."""
    main = [row for row in rows if row.metric == data.result.metric.name]
    moved = [row for row in main if row.verdict in ("slower", "faster")]
    slower = sorted((row for row in rows if row.verdict == "slower"), key=lambda row: -row.ratio)
    faster = sorted((row for row in rows if row.verdict == "faster"), key=lambda row: row.ratio)
    return next(iter([*moved, *slower, *faster, *main, *rows]), None)


def _side_verdict(data: Measurements, rows: Sequence[Comparison]) -> list[Span]:
    row = _telling(data, (not data.result.gate and _story(data, rows)) or rows)
    if row is None:
        return [" had too few runs for a test"]
    metric = data.metric(row.metric)
    line: list[Span]
    if row.verdict in ("slower", "faster"):
        line = [f" {steps.claim(row, metric).split()[0]} ", *steps.size(data, row, metric)]
    else:
        words = "is the same"
        if row.verdict == "unclear":
            words = "shows no clear difference" if row.interval[0] <= 1 <= row.interval[1] else "may differ"
        sure = steps.certainty(data, row, as_change=False)
        line = [f" {words} ({quantities.factor(row.ratio)}×, {sure})"]
    line += [" in ", Code(quantities.metric_name(row.metric))]
    verdicts = [other.verdict for other in rows]
    if len(set(verdicts)) > 1:
        names = {"slower": "worse", "faster": "better", "same": "the same", "unclear": "unclear"}
        tally = [
            f"{verdicts.count(verdict)} {name}" for verdict, name in names.items() if verdict in verdicts
        ]
        line.append(f". Of {len(rows)} metrics: {', '.join(tally)}")
    return line
