"""The table that opens a report in which several metrics got worse."""

from bisect_perf.report import quantities, steps
from bisect_perf.report.document import Code, Line, Table
from bisect_perf.report.findings import MOST_CHANGES, MOST_STEPS
from bisect_perf.report.measurements import Measurements
from bisect_perf.result import Culprit, MetricEffect


def table(data: Measurements) -> Table | None:
    result = data.result
    groups = [(_cause(data, step), data.explained_by(step)) for step in result.culprits[:MOST_STEPS]]
    explained = {row.metric for _, rows in groups for row in rows}
    left = data.printed_regressions - explained
    if unexplained := [row for row in result.ends if row.metric in left]:
        groups.append((["not found"], sorted(unexplained, key=lambda row: -row.ratio)))
    if len(explained | left) < 2:
        return None
    return Table(["Commit", "Benchmark", "Ratio"], [row for group in groups for row in _rows(data, *group)])


def _cause(data: Measurements, step: Culprit) -> Line:
    is_one_commit = len(step.commits) == 1 and not (step.missing or step.submodule)
    if is_one_commit and step.package == data.result.package.partition("[")[0]:
        return steps.commit_line(steps.commits(step)[0])
    return steps.identity(data, step)


def _rows(data: Measurements, cause: Line, effects: list[MetricEffect]) -> list[list[Line]]:
    rows: list[list[Line]] = [
        [
            [] if at else cause,
            [Code(quantities.metric_name(row.metric))],
            steps.judged(row, data.metric(row.metric)),
        ]
        for at, row in enumerate(effects[:MOST_CHANGES])
    ]
    more = len(effects) - len(rows)
    return [*rows, [[], [f"and {more:,} more, under Measurements"], []]] if more else rows
