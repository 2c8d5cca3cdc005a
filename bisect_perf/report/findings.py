"""What follows the verdict in plain view: the chain, each step's details, notes and advice."""

from collections import defaultdict
from collections.abc import Sequence

from bisect_perf.report import quantities, remedies, steps
from bisect_perf.report.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Line,
    Listing,
    Paragraph,
    Span,
    Table,
    joined,
    prose,
)
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.quantities import count, percent
from bisect_perf.report.unfinished import open_stretch
from bisect_perf.result import Comparison, Culprit, Explanation, MetricEffect, Stage

MOST_STEPS = 20
MOST_SIDES = 20
MOST_CHANGES = 8


def findings(data: Measurements) -> list[Block]:
    result = data.result
    ends = (
        []
        if result.culprits or result.comparisons
        else every_metric(data, [("Bad end over good", result.ends)])
    )
    blocks = [*_comparison(data), *ends, *_chain(data)]
    if lines := _guilty_lines(result.explanation):
        blocks += [Heading(["What changed"]), *lines]
    for tests in result.tests[:MOST_SIDES]:
        blocks += [] if tests.passed else [Heading(["Tests of ", Code(tests.label)]), Listing(tests.output)]
    for name, step in named_steps(data):
        blocks += _step(data, name, step) + remedies.in_full(data, name, step)
    blocks += _overall(data) if result.culprits else []
    if (left := len(result.culprits) + len(result.offsets) - MOST_STEPS) > 0:
        blocks.append(Paragraph([f"Cut here: {count(left, 'more step')} in result.json."]))
    for side, difference in list(result.output_differences.items())[:MOST_SIDES]:
        label = data.label(result.sides[side]) if 0 <= side < len(result.sides) else f"side {side + 1}"
        blocks += [Heading(["How the output differs with ", Code(label)]), Listing(difference, "diff")]
    if notes := _notes(data):
        blocks += [Heading(["Notes"]), Bullets(notes)]
    if result.advice:
        blocks.append(Heading(["What next"]))
    for advice in result.advice:
        blocks.append(Paragraph(prose(advice.text)))
        blocks += [Listing(advice.command, "sh")] if advice.command else []
    return blocks


def named_steps(data: Measurements) -> list[tuple[str, Culprit]]:
    result = data.result
    found, offset = ("Fix", "Offsetting slowdown") if result.seeking == "fix" else ("Culprit", "Partial fix")
    return [
        (f"{word} {number}" if len(group) > 1 else word, step)
        for word, group in ((found, result.culprits), (offset, result.offsets))
        for number, step in enumerate(group, 1)
    ][:MOST_STEPS]


def every_metric(data: Measurements, columns: Sequence[tuple[str, list[MetricEffect]]]) -> list[Block]:
    by_metric = [{effect.metric: effect for effect in effects} for _, effects in columns]
    rows: list[list[Line]] = [
        [
            [Code(quantities.metric_name(name))],
            *(
                steps.judged(column[name], data.metric(name)) if name in column else []
                for column in by_metric
            ),
        ]
        for name in dict.fromkeys(name for column in by_metric for name in column)
    ]
    if len(rows) < 2:
        return []
    legend = f"Each metric's cost, with its {data.result.confidence:.0%} interval."
    return [Table(["Metric", *(name for name, _ in columns)], rows), Paragraph([legend])]


def _overall(data: Measurements) -> list[Block]:
    """What the steps do not tell of the two ends."""
    result, first = data.result, data.result.culprits[0]
    facts: list[Line] = []
    own = [step for step in [*result.culprits, *result.offsets] if data.metric_of(step) == result.metric]
    left = 1 - sum(steps.added_share(data, step) for step in own)
    if (own[1:] or steps.differs_from_gap(data, first)) and min(left, result.unexplained or 0) >= 0.05:
        facts.append([f"{percent(left)} of the gap is unexplained"])
    told = {(row.metric, row.verdict) for step in result.culprits[:MOST_STEPS] for row in step.metrics}
    swapped = {"slower": "faster", "faster": "slower"} if result.seeking == "fix" else {}
    others = [row for row in result.ends if row.metric != result.metric.name]
    facts += _changes(
        data, [row for row in others if (row.metric, swapped.get(row.verdict, row.verdict)) not in told]
    )
    return [Heading(["Between the ends"]), Bullets(facts)] if any(facts) else []


def _changes(data: Measurements, effects: Sequence[MetricEffect]) -> list[Line]:
    """Those that moved, each with its figure."""
    lines: list[Line] = []
    for verdict, words, order in (("slower", "Worse", -1), ("faster", "Better", 1)):
        rows = sorted((row for row in effects if row.verdict == verdict), key=lambda row: order * row.ratio)
        line: list[Span] = []
        for row in rows[:MOST_CHANGES]:
            line += [
                ", ",
                Code(quantities.metric_name(row.metric)),
                f" ({quantities.change(row, data.metric(row.metric))})",
            ]
        more = f", and {len(rows) - MOST_CHANGES:,} more under Measurements" if rows[MOST_CHANGES:] else ""
        lines += [[f"{words}: ", *line[1:], more]] if rows else []
    return lines


def _comparison(data: Measurements) -> list[Block]:
    result = data.result
    by_metric: dict[str, dict[int, Comparison]] = defaultdict(dict)
    for row in result.comparisons:
        by_metric[row.metric][row.side] = row
    sides = result.sides[:MOST_SIDES]
    if not by_metric or not sides:
        return []
    rows = []
    for name, by_side in by_metric.items():
        metric = data.metric(name)
        cells: list[Line] = [[Code(quantities.metric_name(name))]]
        for index, side in enumerate(sides):
            value = data.median(side, name)
            cell: list[Span] = [] if value is None else [quantities.quantity(value, metric.unit)]
            if index in by_side:
                cell += [", " if cell else "", *steps.judged(by_side[index], metric)]
            cells.append(cell)
        rows.append(cells)
    legend = f"Medians, then cost against the first side with its {result.confidence:.0%} interval."
    return [Table(["Metric", *(Code(data.marked_label(side)) for side in sides)], rows), Paragraph([legend])]


def _chain(data: Measurements) -> list[Block]:
    """Worth its lines only where the search went through more than one package."""
    stages = data.result.stages
    if len({stage.package for stage in stages}) < 2 and all(stage.kind != "packages" for stage in stages):
        return []
    return [Heading(["How it was traced"]), Bullets([_link(data, stage) for stage in stages[:MOST_STEPS]])]


def _link(data: Measurements, stage: Stage) -> Line:
    ends: list[Span] = [
        " between ",
        Code(data.label(stage.before, stage)),
        " and ",
        Code(data.label(stage.after, stage)),
    ]
    culprits = data.result.culprits
    own = [step for step in culprits[:MOST_STEPS] if step.package == stage.package]
    answers: list[Span]
    if stage.kind == "packages":
        line = [count(stage.candidates, "package"), " differs" if stage.candidates == 1 else " differ", *ends]
        answers = [*dict.fromkeys(steps.packages(step) for step in culprits if step.kind != "interpreter")]
        return [*line, "; the change comes with ", *joined(answers)] if answers else line
    if stage.kind == "releases":
        answers = [*dict.fromkeys(" → ".join(step.releases) for step in own if step.releases)]
    else:
        marks = data.marks(stage)
        answers = [Code(data.label(step.after)) for step in own if step.after in marks]
    line = [f"{count(stage.candidates, stage.kind[:-1])} of {stage.package or 'the package'}", *ends]
    return [*line, "; the step is at ", *joined(answers)] if answers else line


def _step(data: Measurements, name: str, step: Culprit) -> list[Block]:
    result, explanation, metric = data.result, step.explanation, data.metric_of(step)
    commits = steps.commits(step)
    facts: list[Line] = []
    if len(result.culprits) > 1 or step in result.offsets[:MOST_STEPS]:
        moved = steps.movement(data, step.before, step.after, step, metric)
        facts.append(steps.identity(data, step))
        facts.append([*steps.size(data, step, metric), ": ", *moved, f"; {steps.share(data, step)}"])
        facts += (
            [["Look at ", *place]] if (place := steps.where_to_look(step.explanation, step.ratio - 1)) else []
        )
    if len(commits) == 1:
        facts.append(
            [
                "Commit ",
                Code(commits[0].hash),
                f" of {commits[0].date[:10]}" if commits[0].date else "",
                ", by " if commits[0].author else "",
                Code(commits[0].author),
            ]
        )
    source = data.revision(step.after).source
    if source and source.repository[:1] not in "/~" and not any(commit.url for commit in commits):
        facts.append(["From ", Code(source.repository)])
    if step.bundled and (result.culprits[1:] or step.bundled[4:]):
        facts.append(["Bundled libraries: ", *joined([*map(Code, step.bundled)], 20)])
    if step.note:
        facts.append(prose(step.note))
    if step.moved_with:
        facts.append(
            [
                "It could not be installed apart from ",
                *joined([*map(Code, step.moved_with)]),
                ", where the change may lie.",
            ]
        )
    if explanation and explanation.files:
        changes = f"Changes {count(len(explanation.files), 'file')}"
        if explanation.read_files and explanation.files[1:]:
            changes += f", of which the run reads {len(explanation.read_files):,} as data"
        facts.append([f"{changes}: ", *joined([*map(Code, explanation.read_files or explanation.files)])])
    if len(commits) > 1 and (request := steps.pull_request(step)):
        facts.append(["See ", *request])
    told = {row.metric for row in data.explained_by(step)[:MOST_CHANGES]}
    facts += _changes(data, [row for row in step.metrics if row.metric not in told])
    blocks: list[Block] = [Bullets(facts)] if facts else []
    blocks += _guilty_lines(explanation)
    if len(commits) > 1:
        rows: list[list[Line]] = [[steps.commit_line(commit), [commit.date[:10]]] for commit in commits]
        blocks.append(Table(["One of these commits", "Date"], rows))
    if explanation and explanation.new_variables:
        variables = joined([*map(Code, explanation.new_variables)], 20)
        then = ", which may undo its effect. To try other values:" if explanation.compare_command else "."
        blocks.append(Paragraph(["The change newly reads ", *variables, " from the environment", then]))
        blocks += [Listing(explanation.compare_command, "sh")] if explanation.compare_command else []
    if step.output_difference:
        blocks += [Paragraph(["It changes the workload's output:"]), Listing(step.output_difference, "diff")]
    return [Heading([name]), *blocks] if blocks else []


def _guilty_lines(explanation: Explanation | None) -> list[Block]:
    if not (explanation and explanation.lines):
        return []
    return [Paragraph(["The lines to read first:"]), Listing(explanation.lines, "diff")]


def _notes(data: Measurements) -> list[Line]:
    result, totals = data.result, data.result.totals
    notes: list[Line] = [prose(result.reason)] if result.reason and result.culprits else []
    notes += [prose(note) for note in dict.fromkeys([*result.notes, *result.thermal.notes])]
    if totals.failed_runs > 0:
        runs = max(totals.runs, totals.failed_runs)
        rate = percent(totals.failed_runs / runs)
        notes.append(
            [f"The workload failed in {totals.failed_runs:,} of {runs:,} runs ({rate}); they were repeated."]
        )
    for suspect in result.suspects[
        1 if result.outcome == "inconclusive" else 0 :
    ]:  # the summary has the first
        notes.append(["A step was neither confirmed nor ruled out: ", *open_stretch(data, suspect), "."])
    return notes
