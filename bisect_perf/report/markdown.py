"""`report.md`: GitHub's Markdown, small enough for the body of an issue."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from bisect_perf.report.bars import charts, shown_stages
from bisect_perf.report.details import credit, details
from bisect_perf.report.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Line,
    Link,
    Listing,
    Paragraph,
    Section,
    Span,
    Strong,
    Table,
    tidy,
)
from bisect_perf.report.findings import findings
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.quantities import count
from bisect_perf.report.summary import summarise
from bisect_perf.report.text import inert, one_line

LIMIT = 64_000  # GitHub takes 65,536 characters; the rest is left for the reporter's own words

# GitHub finds mentions, references, emoji and formulas after it has undone backslash escapes. Only a
# code span stops them, so every word that could mean something is put in one.
_ACTIVE = re.compile(
    r"[@#`<>\[\]*|$~&\\]|(?<![^\W_])_|_(?![^\W_])|://|www\.|\bGH-\d|:[\w+-]+:|^\(?--\w", re.I
)
_STARTS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]+(?: |$)|--))")


def render_markdown(data: Measurements) -> str:
    summary = summarise(data)
    verdict = Bullets([[Strong(f"{label}:"), " ", *line] for label, line in summary.lines])
    bars = charts(data, shown_stages(data), width=72, rows=8)
    drawn = "\n\n".join("\n".join([chart.caption, *(line for line, _ in chart.lines)]) for chart in bars)
    body = [*([Listing(drawn)] if drawn else []), *findings(data)]
    sections = details(data)
    # No blank line after the title: the verdict is to be within the first four lines.
    table = f"{_block(summary.table, 12_000)}\n\n" if summary.table else ""
    head = f"# {_line([one_line(summary.title, 250)])}\n{table}{_block(verdict, 12_000)}\n\n"
    footer = f"\n\n{_line([credit(data.result)])}\n"
    available = LIMIT - _size(head + footer)
    room, most = available, 400
    while True:  # Shorten the longest blocks first; only then show fewer of them.
        parts = [_blocks(body, room, most), *(_section(section, room, most) for section in sections)]
        text = "\n\n".join(filter(None, parts))
        if _size(text) <= available:
            return head + text + footer
        room, most = (room * 2 // 3, most) if room > 3000 else (room * 9 // 10, most // 2 or 1)


def render_short(title: str, blocks: Sequence[Block]) -> str:
    return f"### {_line([one_line(title, 250)])}\n\n{_blocks(blocks, LIMIT // 4, 4)}\n"


def _size(text: str) -> int:
    """Some count a character outside the basic plane as two."""
    return len(text.encode("utf-16-le")) // 2


def _cut(amount: int, noun: str) -> str:
    return (
        f"\n\n*Cut to fit an issue: {count(amount, f'more {noun}')}, all in result.json.*" if amount else ""
    )


def _section(section: Section, room: int, most: int) -> str:
    return (
        f"<details><summary>{section.title}</summary>\n\n{_blocks(section.blocks, room, most)}\n\n</details>"
    )


def _blocks(blocks: Sequence[Block], room: int, most: int) -> str:
    return "\n\n".join(_block(block, room) for block in blocks[:most]) + _cut(len(blocks[most:]), "part")


def _block(block: Block, room: int) -> str:
    match block:
        case Heading():
            return f"### {_line(block.line)}"
        case Paragraph():
            kept = _fitting([_line(block.line)], room)
            return "".join(kept) + _cut(1 - len(kept), "paragraph")
        case Bullets():
            kept = _fitting((f"- {_line(line)}" for line in block.lines), room)
            return "\n".join(kept) + _cut(len(block.lines) - len(kept), "item")
        case Table():
            head = [_row([[cell] for cell in block.header]), "|" + " --- |" * len(block.header)]
            kept = _fitting(map(_row, block.rows), room - len(head[0]))
            return "\n".join(head + kept if kept else []) + _cut(len(block.rows) - len(kept), "row")
        case Listing():
            text = inert(block.text).strip("\n")
            shown = text if len(text) <= room else text[:room].rpartition("\n")[0] or text[:room]
            fence = _backticks(shown, 3)
            return f"{fence}{block.language}\n{shown}\n{fence}" + _cut(len(text) - len(shown), "character")


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def _row(cells: Sequence[Line]) -> str:
    return "| " + " | ".join(_line(cell).replace("|", "\\|") for cell in cells) + " |"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _line(line: Line) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\", _inline(tidy(line)).strip(), count=1)


def _inline(spans: Iterable[Span]) -> str:
    parts = []
    # Two code spans that touch would read as one with a longer fence.
    for is_code, group in groupby(_guarded(spans), key=lambda span: isinstance(span, Code)):
        if is_code:
            text = "".join(span.text for span in group if isinstance(span, Code))
            fence, pad = _backticks(text, 1), " " if "`" in text else ""
            parts.append(f"{fence}{pad}{text}{pad}{fence}")
        else:
            parts += map(_marked_up, group)
    return "".join(parts)


def _guarded(spans: Iterable[Span]) -> Iterator[Span]:
    present = (span for span in spans if span != Code(""))
    for is_text, group in groupby(present, key=lambda span: isinstance(span, str)):
        if not is_text:
            yield from group
            continue
        for word in filter(None, re.split("( )", "".join(map(str, group)))):
            if word != "<" and _ACTIVE.search(word):
                bare = word.rstrip(".,;")
                yield from filter(None, [Code(bare), word[len(bare) :]])
            else:
                yield word


def _marked_up(span: Span) -> str:
    if isinstance(span, Link):
        # Through this address a link leaves no "mentioned in" entry on the pull request.
        address = re.sub(
            r"^https://github\.com(?=/.*/(pull|issues)/)", "https://redirect.github.com", span.address
        )
        return f"[{_inline([span.text])}]({address})"
    return f"**{_inline([span.text.strip()])}**" if isinstance(span, Strong) else str(span)
