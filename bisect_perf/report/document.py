"""A report's content apart from its format. No string in it is markup: each format escapes them all."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from bisect_perf.report.text import one_line

_ADDRESS = re.compile(r"https://[A-Za-z0-9.-]+(:\d+)?(/[A-Za-z0-9._~%+/-]{0,300})?")


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    address: str


Span = str | Code | Strong | Link
Line = Sequence[Span]


@dataclass(frozen=True)
class Heading:
    line: Line


@dataclass(frozen=True)
class Paragraph:
    line: Line


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[Line]


@dataclass(frozen=True)
class Table:
    header: Sequence[Span]
    rows: Sequence[Sequence[Line]]


@dataclass(frozen=True)
class Listing:
    """Text shown as it is: a command, a script, a diff."""

    text: str
    language: str = "text"


Block = Heading | Paragraph | Bullets | Table | Listing


@dataclass(frozen=True)
class Section:
    """Folded away until the reader asks."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Summary:
    title: str
    lines: Sequence[tuple[str, Line]]  # each with its label
    table: Table | None = None  # comes before the lines


def joined(spans: Sequence[Span], limit: int = 8) -> list[Span]:
    """As in "a, b and c", or "a, b and 5 more"."""
    shown = [*spans[:limit], f"{len(spans) - limit:,} more"] if len(spans) > limit else spans
    line: list[Span] = []
    for index, span in enumerate(shown):
        line += [" and " if index == len(shown) - 1 else ", ", span] if index else [span]
    return line


def plain(line: Line) -> str:
    return "".join(span if isinstance(span, str) else span.text for span in line)


def prose(text: str) -> list[Span]:
    """A sentence from elsewhere in the tool, which may set code in backticks."""
    parts = re.split(r"`([^`]+)`", text)
    return [Code(part) if index % 2 else part for index, part in enumerate(parts)]


def tidy(line: Iterable[Span]) -> Iterator[Span]:
    """The spans as every format shows them: inert, bounded, and linking to plain https addresses only."""
    for span in line:
        match span:
            case str():
                yield one_line(span, 1500)
            case Strong():
                yield Strong(one_line(span.text, 200))
            case Link() if _ADDRESS.fullmatch(span.address):
                yield Link(one_line(span.text, 200), span.address)
            case _:
                yield Code(one_line(span.text, 200).strip())
