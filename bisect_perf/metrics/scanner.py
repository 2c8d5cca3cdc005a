"""One pass over a stream, giving each line to the first reader that understands it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from bisect_perf.metrics.documents import read_document
from bisect_perf.metrics.harnesses import read_harness
from bisect_perf.metrics.headings import Headings
from bisect_perf.metrics.prose import read_prose
from bisect_perf.metrics.reading import Finding, Passage
from bisect_perf.metrics.screen import screen_lines, without_log_prefix
from bisect_perf.metrics.tables import read_table

MAX_LINE = 1000  # longer lines are data, and are read only as JSON
# Lines that differ only in their numbers are sampled, between this many at either end of a long log.
READ_IN_FULL = 600
THINNING = 17

_FREE_NUMBER = re.compile(r"(?<![\w/\[-])\d+")  # not part of a name, as in case_17 or sort/17
_DIGIT = re.compile(r"\d")
_BAR_END = re.compile(r"(?:it/s|s/it)(?:, [^\]\r\n]{0,200})?\](?=[^\n])|[\]|█━] ?100%(?= *[A-Za-z])")
# The root logger shows only warnings by default, so scripts report through it at that level.
_COMPLAINT = re.compile(
    r"(?!.*\b(?:root|__main__)\b)(?:.{0,40}\b(?:WARN|WARNING|ERROR)\b(?! ?=)|\W*(?i:warning|note|hint):)"
)


def blocks(text: str, on_stderr: bool) -> Iterator[Passage]:
    lines = screen_lines(_BAR_END.sub("\\g<0>\n", text))
    sightings: Counter[str] = Counter()
    at = 0
    while at < len(lines):
        if at < len(lines) - READ_IN_FULL and '"metric"' not in lines[at]:
            shape = _FREE_NUMBER.sub("", lines[at])
            sightings[shape] += 1
            if sightings[shape] > READ_IN_FULL and sightings[shape] % THINNING:
                at += 1
                continue
        block = _block(lines, at, on_stderr)
        at += block.length
        yield block


def findings(text: str, on_stderr: bool) -> Iterator[Finding]:
    headings = Headings()
    for block in blocks(text, on_stderr):
        if block.findings:
            above = headings.use()
            for finding in block.findings:
                yield replace(finding, context=finding.context + above) if above else finding
        elif len(block.rest) == 1:
            headings.see(block.rest[0])


def _block(lines: list[str], at: int, on_stderr: bool) -> Passage:
    raw = lines[at]
    if not raw:
        return Passage(1)
    if len(raw) > MAX_LINE:
        return read_document(raw, lines, at, on_stderr) or Passage(1, rest=[raw])
    line = without_log_prefix(raw)
    if block := read_document(line, lines, at, on_stderr) or read_harness(line, lines, at):
        return block
    if _COMPLAINT.match(raw):
        return Passage(1)
    if block := read_table(lines, at, on_stderr):
        return block
    return read_prose(line, on_stderr) if _DIGIT.search(line) else Passage(1, rest=[line])
