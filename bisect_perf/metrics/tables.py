"""Tables with a header line: Markdown, box drawing, CSV, or columns lined up with spaces."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence

from bisect_perf.metrics.quantities import quantities
from bisect_perf.metrics.reading import Finding, Passage
from bisect_perf.metrics.records import read_record
from bisect_perf.metrics.units import parse_unit

_BAR = re.compile(r"[|│┃║]")
_LONGEST_ROW = 1000

_Split = Callable[[str], list[str]]


def read_table(lines: Sequence[str], at: int, on_stderr: bool) -> Passage | None:
    header = lines[at]
    first = at + 1
    if first < len(lines) and _is_rule(lines[first]):
        first += 1
    if first >= len(lines) or not _may_be_header(header) or not _may_be_row(lines[first]):
        return None
    for columns, split, fewest_rows in _layouts(header, lines[first]):
        findings: list[Finding] = []
        rest = []
        end = first
        while len(columns) > 1 and end < len(lines):
            if not _is_rule(lines[end]):
                cells = split(lines[end]) if _may_be_row(lines[end]) else []
                row = _read_row(columns, cells, split is _by_spaces, on_stderr)
                # A row without measurements, such as a failed case, ends only a table that has no borders.
                if not row or (not row[0] and (not findings or split is _by_spaces)):
                    break
                findings += row[0]
                rest.append(" ".join(row[1]))
            end += 1
        if len(rest) >= fewest_rows:
            return Passage(end - at, findings, rest)
    return None


def _is_rule(line: str) -> bool:
    return len(line) <= _LONGEST_ROW and not line.strip("-=+:| ─━═│┃║┼╋╇┡┩├┤┴┬└┘╞╡╪╘╛╧") and bool(line)


def _may_be_header(line: str) -> bool:
    is_statement = re.search(r"=|: |:$|\d\.\d", line)
    return not is_statement and not _is_rule(line) and next(quantities(line), None) is None


def _may_be_row(line: str) -> bool:
    return 0 < len(line) <= _LONGEST_ROW


def _layouts(header: str, row: str) -> Iterator[tuple[list[str], _Split, int]]:
    if _BAR.search(header):
        yield _by_bars(header), _by_bars, 1
    elif "\t" in header:
        yield _by_tabs(header), _by_tabs, 1
    elif ": " in row:
        return
    elif "," in header:
        yield _by_commas(header), _by_commas, 1
    elif not re.search(r"\d,? [a-z]+ [a-z]+ \d", row):
        numbers = sum(cell[0].isdigit() for cell in _by_spaces(row)[1:])
        wide = re.split(r" {2,}", header.strip())
        if len(wide) >= numbers:
            yield wide, _by_spaces, 1
        # Any sentence splits at single spaces, so that takes more evidence.
        words = re.findall(r"\S+(?: [(\[]\S+[)\]])?", header)
        if len(words) == len(_by_spaces(row)) and not any(map(_has_unit, _by_spaces(row))):
            yield words, _by_spaces, 2


def _read_row(
    columns: list[str], cells: list[str], spaced: bool, on_stderr: bool
) -> tuple[list[Finding], list[str]] | None:
    surplus = len(cells) - len(columns)
    if surplus < 0 or (surplus and not spaced) or any(map(_has_unit, cells[1 : surplus + 1])):
        return None
    if spaced and len(columns) == 2 and _has_unit(cells[-1]):
        return None  # it reads as well without the header, which may be no header at all
    fields = list(zip(columns, cells[surplus:], strict=True))
    if not fields[0][1][:1].isdigit() and "test" not in columns:  # the first column names the row
        fields[0] = ("", " ".join(cells[: surplus + 1]))
    elif surplus:  # a data frame's index
        fields.append(("", " ".join(cells[:surplus])))
    return read_record(fields, on_stderr)


def _has_unit(cell: str) -> bool:
    return next(quantities(cell), None) is not None


def _by_bars(line: str) -> list[str]:
    return [cell.strip(" *`") for cell in _BAR.split(line.strip().strip("|│┃║"))]


def _by_tabs(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("\t")]


def _by_commas(line: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], skipinitialspace=True))]


def _by_spaces(line: str) -> list[str]:
    """Words, with a number's unit and spread kept beside it. A wide number can leave a single space."""
    cells: list[str] = []
    for word in re.findall(r"\([^()]{1,40}\)|\[[^\[\]]{1,40}\]|\S+", line):
        last = cells[-1] if cells else ""
        continues = last.endswith(("±", "+-", "+/-")) or word.startswith(("±", "+-", "+/-"))
        if last and (continues or (last[-1].isdigit() and parse_unit(word))):
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells
