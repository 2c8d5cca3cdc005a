"""The final screen."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.segment import Segments
from rich.style import Style
from rich.table import Table as Grid
from rich.text import Text

from bisect_perf.report.bars import charts, main_stage
from bisect_perf.report.details import profile_table, totals
from bisect_perf.report.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Line,
    Link,
    Listing,
    Paragraph,
    Strong,
    Table,
    tidy,
)
from bisect_perf.report.findings import findings
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.quantities import count
from bisect_perf.report.summary import summarise
from bisect_perf.report.text import inert, one_line
from bisect_perf.result import Result

_COLOURS = {"no-regression": "green", "inconclusive": "yellow", "passed": "green", "failed": "red"}
_DIFF_LINES = 60


def show_result(console: Console, result: Result) -> None:
    data = Measurements(result)
    summary = summarise(data)
    colour = _COLOURS.get(result.gate or result.outcome, "")
    console.print(Text(one_line(summary.title, 250), f"bold {colour}"), soft_wrap=not console.is_terminal)
    if summary.table:
        _show(console, summary.table)
    console.print()
    _hanging(console, [(Text(f"{label}:", "bold"), _text(line)) for label, line in summary.lines])
    marked = "bold green" if result.seeking == "fix" else "bold red"
    stage = main_stage(data)
    for chart in charts(data, [stage] if stage else [], width=console.width, rows=7):
        console.print()
        console.print(Text(chart.caption, "dim"))
        for line, is_marked in chart.lines:
            console.print(Text(line, marked if is_marked else ""), soft_wrap=True)
    blocks = findings(data)
    explanation = data.main_explanation()
    if explanation and explanation.profile:
        blocks.insert(0, profile_table(explanation.profile[:3]))
    for block in blocks:
        _show(console, block)
    console.print()
    console.print(Text(totals(result), "dim"), soft_wrap=True)


def show_blocks(console: Console, title: str, blocks: Sequence[Block]) -> None:
    console.print(Text(one_line(title, 300), "bold"), soft_wrap=True)
    for block in blocks:
        _show(console, block)


def _text(line: Line) -> Text:
    text = Text()
    for span in tidy(line):
        match span:
            case Code():
                text.append(span.text, "cyan")
            case Strong():
                text.append(span.text, "bold")
            case Link():
                text.append(span.text, Style(color="cyan", link=span.address))
            case str():
                text.append(span)
    return text


def _hanging(console: Console, rows: list[tuple[Text, Text]]) -> None:
    """Lines wrap under their own start on a screen, and stay whole for `grep`."""
    if not console.is_terminal:
        for label, line in rows:
            console.print(Text.assemble(label, " ", line), soft_wrap=True)
        return
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    console.print(grid)


def _show(console: Console, block: Block) -> None:
    match block:
        case Heading():
            console.print()
            console.print(_text(block.line), style="bold")
        case Paragraph():
            console.print(_text(block.line), soft_wrap=not console.is_terminal)
        case Bullets():
            _hanging(console, [(Text("-"), _text(line)) for line in block.lines])
        case Table():
            table = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
            for cell in block.header:
                table.add_column(_text([cell]), overflow="fold")
            for row in block.rows:
                table.add_row(*map(_text, row))
            console.print()
            room = console.options if console.is_terminal else console.options.update_width(240)
            console.print(Segments(console.render(table, room)), crop=False)
        case Listing():
            lines = inert(block.text).strip("\n").split("\n")
            if block.language == "diff" and (cut := len(lines[_DIFF_LINES:])):
                lines = [*(line[:200] for line in lines[:_DIFF_LINES]), f"… and {count(cut, 'more line')}"]
            for line in lines:
                style = {"+": "green", "-": "red"}.get(line[:1], "") if block.language == "diff" else "cyan"
                console.print(Text(f"  {line}", style), soft_wrap=True)
