"""What a workload prints besides its measurements, and whether two sides agree on it."""

import difflib
import math
import re
from collections.abc import Sequence
from itertools import groupby

from bisect_perf.excerpts import head_of, tail_of
from bisect_perf.metrics.labels import ADDRESS, PATH, RESULT_KEYS, UUID, VERSION
from bisect_perf.metrics.prose import MEASURED
from bisect_perf.metrics.scanner import blocks

MAX_LINES = 200
MAX_WIDTH = 400
DIFF_LINES = 20
RELATIVE_ROUNDING = 1e-4  # single precision, summed in another order
ABSOLUTE_ROUNDING = 1e-6

_END_WORDS = 15
_VARIES = "<varies>"
_NUMBER = re.compile(r"(?<![\w.])(-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?)(?!\w)")
_TOKEN = re.compile(f"{_VARIES}|<version>|{_NUMBER.pattern}")  # a mask agrees with any number
_RESULT_WORD = "|".join(sorted(RESULT_KEYS | {"total", "value", "mean", "max", "min"}))
_MASKS = [
    (re.compile(pattern), mask)
    for pattern, mask in [
        (PATH, "<path>"),
        (rf"{ADDRESS}|{UUID}|\btmp\w{{8}}\b|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?", ""),
        (
            r"(?i)(version\w*|commit|revision|\brev|\bgit|\bbuild|\bpid)\W{1,4}[\w.+-]+(?:, \d+)*\)?",
            r"\1 <version>",
        ),
        (rf"(?:{VERSION})(?: [(\[]?g?[0-9a-f]{{7,40}}\b[)\]]?)?", "<version>"),
        # Two numbers make a version only after a lone name: "networkx 3.1", "networkx 3.1: 5 ms".
        (
            rf"(?i)^(\W*(?:using |with |testing )?(?!\w*(?:{_RESULT_WORD})\b)[a-z][\w-]*(?:==| ))"
            r"\d{1,4}\.\d\d?(?=$|[:,)\]]| [(=a-z<])",
            r"\1<version>",
        ),
        (r"(?i)\d[\d.]* ?(?:[x×]|times (?=faster|slower)|% (?=faster|slower))(?!\d|\w| ?\d)", MEASURED),
        (r"(?i)(speed-?up\W{1,3})[\d.]+", rf"\1{MEASURED}"),
        (r"(?i)\d[\d,]* (loops?|iterations?|rounds?|runs?)\b", "<repetitions>"),  # often fitted to the speed
        (r"\s+", " "),
    ]
]
_COUNTER = re.compile(r"(?i)^(\W*(?:trial|run|iter|iteration|round|step|epoch)\W{1,2})\d+(?=\D*$)")


def rest_of_output(stdout: str) -> str:
    """At most MAX_LINES lines: the first and the last, where results usually stand."""
    lines = [line for block in blocks(stdout, on_stderr=False) for line in block.rest if line.strip()]
    if len(lines) > MAX_LINES:
        lines = lines[: MAX_LINES // 2] + lines[-MAX_LINES // 2 :]
    kept: list[str] = []
    for line, copies in groupby(map(_masked, lines)):
        kept += [line] if MEASURED in line else copies  # a faster side may fit in more repetitions
    return "\n".join(kept)


def _masked(line: str) -> str:
    if len(line) > 2 * MAX_WIDTH:
        words = line.split()  # cut between words, so that rounding does not move the cut
        first, last = " ".join(words[:_END_WORDS]), " ".join(words[-_END_WORDS:])
        line = f"{head_of(first, MAX_WIDTH)} … {tail_of(last, MAX_WIDTH)}"
    for pattern, mask in _MASKS:
        line = pattern.sub(mask, line)
    return (_COUNTER.sub(r"\1N", line) if MEASURED in line else line).strip()


def output_difference(first: Sequence[str], second: Sequence[str]) -> str:
    """A short unified diff of what is stable on each side, or "" if that agrees or nothing is stable."""
    old, new = _stable(first), _stable(second)
    if old is None or new is None:
        return ""
    matcher = difflib.SequenceMatcher(None, list(map(_shape, old)), list(map(_shape, new)), autojunk=False)
    for old_start, new_start, size in matcher.get_matching_blocks():
        for offset in range(size):
            if _agree(old[old_start + offset], new[new_start + offset]):
                new[new_start + offset] = old[old_start + offset]
    diff = list(difflib.unified_diff(old, new, lineterm="", n=1))[2:]
    if len(diff) > DIFF_LINES:
        diff[DIFF_LINES:] = [f"… {len(diff) - DIFF_LINES} more lines"]
    return "\n".join(diff)


def _stable(runs: Sequence[str]) -> list[str] | None:
    """The lines of one side, with the numbers that vary between its runs masked; None if words vary."""
    outputs = [run.split("\n") if run else [] for run in dict.fromkeys(runs)]
    if len({tuple(map(_shape, lines)) for lines in outputs}) != 1:
        return None
    stable = []
    for versions in zip(*outputs, strict=True):
        pieces = zip(*map(_NUMBER.split, versions), strict=False)
        stable.append("".join(p[0] if all(_close(p[0], other) for other in p) else _VARIES for p in pieces))
    return stable


def _shape(line: str) -> str:
    return _TOKEN.sub(_VARIES, line)


def _agree(old: str, new: str) -> bool:
    pairs = zip(_TOKEN.findall(old), _TOKEN.findall(new), strict=False)
    return all(not a or not b or _close(a, b) for a, b in pairs)


def _close(old: str, new: str) -> bool:
    if old == new:
        return True
    if not (_NUMBER.fullmatch(old) and _NUMBER.fullmatch(new)) or (old + new).replace("-", "").isdigit():
        return False
    # The last printed digit may round either way, if there are enough digits for that to be small.
    mantissa, _, exponent = old.lower().partition("e")
    decimals = len(mantissa.partition(".")[2])
    last_digit = float(f"1.01e{int(exponent[:5] or 0) - decimals}") if decimals else 0
    slack = last_digit if last_digit <= abs(float(old)) / 100 else 0
    return math.isclose(
        float(old), float(new), rel_tol=RELATIVE_ROUNDING, abs_tol=max(slack, ABSOLUTE_ROUNDING)
    )
