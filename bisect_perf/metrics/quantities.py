"""The numbers in one line of text that have a unit, after them or in the key before them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from bisect_perf.metrics.keys import STATISTICS, TIME_WORDS, unit_of_key, words_of
from bisect_perf.metrics.reading import Reading
from bisect_perf.metrics.units import (
    NUMBER,
    SECONDS,
    SOME_RATE,
    SOME_SIZE,
    SOME_TIME,
    Unit,
    parse_number,
    unit_at,
)

MAX_NUMBERS = 200  # in one line; more than that is data

_MAY_HOLD_ONE = re.compile(r"[^\W\d]|0:\d\d:")
_CLOCK = r"(?:(?P<days>\d{1,4}) days?,? )?(?P<clock>\d{1,3}(?::[0-5]\d){1,2}(?:\.\d+)?)(?![\d:])"
_COMPOUND = (
    r"(?=\d{1,4} ?[hm])(?:(?P<hours>\d{1,4}) ?h(?:ours?|rs?)?,? ?)?"
    r"(?:(?P<minutes>\d{1,4}) ?m(?:in(?:ute)?s?)?,? ?(?:and )?)?"
    r"(?P<seconds>[0-5]?\d(?:[.,]\d+)?) ?s(?:ec(?:ond)?s?)?\b"
)
_LIST = r"\[(?P<list> ?(?:\d[\d.e+-]{0,30},? ){0,200}\d[\d.e+-]{0,30}) ?\]"
_CANDIDATE = re.compile(
    rf"(?=[\d.\[])(?:{_LIST}|(?:(?<![\w.])|(?<=\.\.)(?=\d))(?:{_CLOCK}|{_COMPOUND}|(?P<number>{NUMBER})))"
)
_SPREAD = re.compile(rf" *[(\[]? *(?:±|\+/?-) *{NUMBER} ?")
_SPACED_THOUSANDS = re.compile(r"(?:(?<=[:=] )|(?<=took )|^)\d{1,3}(?: \d{3})+(?=(?:[.,]\d+)? ?[^\W\d])")
_PER_ITEM = re.compile(r"(?: ?/ ?| per )(?:\d[\d,]*[kK]? )?([^\W\d]\w{0,24})| (?:each|a (loop|call))\b")
_IS_KEY = re.compile(r" ?=|: *[\d.]")
_KEY_START = re.compile(r"[(\[][^()\[\]]*[)\]]|(?P<cut>[,;|{]|: |=\S+ (?=\w))")
_WORD_FOLLOWS = re.compile(r"[^\W\d]| ?[%×]|[/-]\d|: | (?!\w+(?: \w+)? ?[:=]|\w+ \d)[^\W\d]")
_SIGNED = re.compile(r"(?:^|[\s:=(\[,])[-−]$|\d ?[–]? ?–$|\d-$")
_EPOCH = 1e9  # a unitless "time" this large is a date


@dataclass(frozen=True)
class Quantity:
    start: int
    end: int
    before: str  # the text since the previous quantity, without a unit that stood in it
    reading: Reading
    per: str = ""  # " per token"


def joined_thousands(line: str) -> str:
    """`rate: 1 204 551/s`, but only where the first group cannot be a number of its own."""

    def join(match: re.Match[str]) -> str:
        ambiguous = match.start() == 0 and match[0].count(" ") == 1 and " 0" not in match[0]
        decimal_comma = line.startswith(",", match.end())
        return match[0] if ambiguous and not decimal_comma else match[0].replace(" ", "_")

    return _SPACED_THOUSANDS.sub(join, line)


def quantities(line: str) -> Iterator[Quantity]:
    position = previous_end = 0
    for _ in range(MAX_NUMBERS if _MAY_HOLD_ONE.search(line) else 0):
        match = _CANDIDATE.search(line, position)
        if not match:
            return
        position = match.end()
        before = line[previous_end : match.start()]
        if quantity := _quantity(line, match, before):
            position = previous_end = quantity.end
            if not _SIGNED.search(before[-4:]):
                yield quantity
        elif match["list"]:
            position = match.start() + 1


def _quantity(line: str, match: re.Match[str], before: str) -> Quantity | None:
    end = match.end()
    unit: Unit | None = SECONDS
    if match["seconds"]:
        value = int(match["hours"] or 0) * 3600 + int(match["minutes"] or 0) * 60.0
        value += parse_number(match["seconds"])
    elif match["clock"]:
        if not _is_duration(match, before):
            return None
        value = int(match["days"] or 0) * 86400.0
        value += sum(float(part) * 60**power for power, part in enumerate(match["clock"].split(":")[::-1]))
    else:
        text = match["list"] or match["number"]
        if spread := _SPREAD.match(line, end):
            end = spread.end() + line.startswith(")", spread.end())
        unit, end = _unit_after(line, end)
        if not unit:
            keyed = _unit_before(line, before, end, whole_number=not re.search(r"[.e]|\d,\d", text))
            if not keyed:
                return None
            unit, before = keyed
        numbers = re.findall(NUMBER, text) if match["list"] else [text]
        value = median(map(parse_number, numbers)) if numbers else -1
    reading = unit.reading(value) if unit else None
    if not reading or (reading.unit == "" and reading.better == "lower" and value >= _EPOCH):
        return None
    if spread := _SPREAD.match(line, end):
        end = _unit_after(line, spread.end())[1]
        end += line.startswith((")", "%"), end)
    per = _PER_ITEM.match(line, end) if reading.better == "lower" else None
    if per and not _IS_KEY.match(line, per.end()) and not per[0].startswith(" / "):
        return Quantity(match.start(), per.end(), before, reading, f" per {per[1] or per[2] or 'item'}")
    return Quantity(match.start(), end, before, reading)


def _is_duration(match: re.Match[str], before: str) -> bool:
    """A stopwatch's 0:00:01.45, as against a time of day."""
    clock = match["clock"]
    if match["days"] or (clock.count(":") == 2 and clock.startswith("0:")):
        return True
    words = set(words_of(before[-60:])[-8:])
    if clock.startswith(("0:", "00:")):
        return not words.isdisjoint(TIME_WORDS | {"in"})
    return not words.isdisjoint({"took", "elapsed", "duration", "taken", "runtime"})


def _unit_after(line: str, end: int) -> tuple[Unit | None, int]:
    start = end
    while line.startswith(" ", start) and start < end + 3:
        start += 1
    bracketed = line.startswith(("(", "["), start)
    found = unit_at(line, start + bracketed)
    if not found or (bracketed and not line.startswith((")", "]"), found[1])):
        return None, end
    if " " in line[start : found[1]] and _IS_KEY.match(line, found[1]):  # "4ms req/s=500"
        found = unit_at(line[: line.index(" ", start)], start) or found
    spelling = line[start : found[1]]
    if (
        _IS_KEY.match(line, found[1] + bracketed)  # "b=2048 ms=12.5"
        or (spelling in ("min", "Min") and re.match(r"\W+\d", line[found[1] : found[1] + 6]))
        or (spelling in ("B", "b", "h", "H") and start == end)  # "7B"
        or (spelling == "B" and "." in line[max(end - 3, 0) : end].rstrip("0"))  # "6.74 B" parameters
    ):
        return None, end
    return found[0], found[1] + bracketed


def _unit_before(line: str, before: str, end: int, whole_number: bool) -> tuple[Unit, str] | None:
    near = " ".join(before[-160:].split())
    worded = near.rstrip("\"':=≈~→>- ")
    assigned = near[len(worded) :].strip("\"' ") not in ("", "-")
    if not assigned and (not worded[-1:].strip(",.0123456789") or (whole_number and worded[-4:] != "took")):
        return None
    start = max((cut.end() for cut in _KEY_START.finditer(worded) if cut["cut"]), default=0)
    key = worded[start:]
    found = unit_of_key(key.strip("\"' "), whole_number)
    if not found and STATISTICS.issuperset(words_of(key) or ("",)):  # "latency (ms): p50=3.1, p99=4.0"
        heading = unit_of_key(line[:160].partition(": ")[0], whole_number)
        found = heading and (heading[0], key)
    if not found:
        return None
    if (found[0] in (SOME_TIME, SOME_RATE, SOME_SIZE) or not assigned) and _WORD_FOLLOWS.match(line, end):
        return None
    return found[0], f"{before[:-160]}{near[:start]} {found[1]}:"
