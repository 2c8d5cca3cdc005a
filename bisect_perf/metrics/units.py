"""Numbers and units as people spell them."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from bisect_perf.metrics.reading import UNSTATED_SIZE, Better, Reading

NUMBER = (
    r"(?:[1-9]\d{0,2}(?:(?:[._]\d{3}){1,6},\d+|(?:[,_'’]\d{3}){1,6}(?:\.\d+)?|(?:\.\d{3}){2,6})"
    r"|\d+(?:[.,]\d+|\.(?=\s))?|\.\d+)(?:[eE][-+]?\d{1,3})?(?!\d|\.\d)"
)

_SECONDS = {
    spelling: scale
    for scale, spellings in {
        1e-12: "ps psec picosecond picoseconds",
        1e-9: "ns nsec nsecs nanos nanosec nanosecond nanoseconds",
        1e-6: "us μs usec usecs μsec μsecs micros microsec microsecs microsecond microseconds",
        1e-3: "ms msec msecs millis millisec millisecs millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
    }.items()
    for spelling in spellings.split()
}
_BYTES = {"b": 1.0, "byte": 1.0, "bytes": 1.0} | {
    spelling: float(base**power)
    for power, (prefix, decimal, binary) in enumerate(
        [("k", "kilo", "kibi"), ("m", "mega", "mebi"), ("g", "giga", "gibi"), ("t", "tera", "tebi")], 1
    )
    for base, spellings in [
        (1000, [f"{prefix}b", f"{prefix}bytes", f"{decimal}bytes"]),
        (1024, [f"{prefix}ib", f"{binary}bytes"]),
    ]
    for spelling in spellings
}
_MULTIPLES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}
_MULTIPLES |= {"thousand": 1e3, "million": 1e6, "billion": 1e9, "b": 1e9}
_RATE_WORDS = {"tps": "tokens", "qps": "queries", "rps": "requests", "fps": "frames", "iops": "ops"}
_COUNTED = {"t": "tokens", "tok": "tokens", "toks": "tokens", "token": "tokens", "op": "ops", "": "1"}
_PREFIXED = re.compile(r"([kmgt]?)(flop|op|bit|it|tok|row|item|elem|req|msg|pixel|sample)s?", re.I)


def _any_of(words: dict[str, float] | dict[str, str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


TIME_UNIT = rf"(?i:{_any_of(_SECONDS)})"
_PER = r"(?: ?/ ?|[ _-](?i:per)[ _-])"
_RATE = (
    r"(?:(?P<multiple>[kKMGB]|thousand|million|billion) )?"
    rf"(?P<counted>[^\W\d_]{{1,24}}(?: [a-z]{{2,16}}(?<! per))??)??(?:{_PER}|per )(?P<period>{TIME_UNIT})"
)
_UNIT = re.compile(
    rf"(?:{_RATE}|(?:(?P<times>[kKM]) )?(?P<word>(?i:{_any_of(_RATE_WORDS)}|[kmgt]?flops|[kmg]bps))"
    rf"|(?P<time>{TIME_UNIT})|(?P<size>(?i:{_any_of(_BYTES)})))(?![\w'’]|-[a-z])"
)
_KEY_WORD = re.compile(r"[A-Z]?[a-zμ]+(?:i?B\b)?|[A-Z]+(?:iB)?(?![a-z])|/")


@dataclass(frozen=True)
class Unit:
    name: str
    scale: float = 1.0
    better: Better = "lower"

    def reading(self, number: float) -> Reading | None:
        value = float(f"{number * self.scale:.15g}")  # 81.2 ms is 0.0812 s, not 0.08120000000000001
        return Reading(abs(value), self.name, self.better) if 0 <= value < math.inf else None


SECONDS = Unit("s")
SOME_TIME = Unit("")
SOME_SIZE = Unit(UNSTATED_SIZE)
SOME_RATE = Unit("", better="higher")


def parse_number(text: str) -> float:
    """The value of a match of NUMBER. A comma before exactly three digits separates thousands."""
    text = re.sub("[_'’]", "", text)
    if "," in text and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?([eE].*)?", text):
        return float(text.replace(",", ""))
    if "," in text or text.count(".") > 1:
        return float(text.replace(".", "").replace(",", "."))
    return float(text)


def unit_at(text: str, position: int) -> tuple[Unit, int] | None:
    """The unit that starts at `position`, and where it ends."""
    match = _UNIT.match(text, position)
    if not match:
        return None
    if match["time"]:
        return Unit("s", _SECONDS.get(match["time"].casefold(), math.nan)), match.end()
    if match["size"]:
        return Unit("B", _BYTES.get(match["size"].casefold(), math.nan)), match.end()
    multiple = _MULTIPLES[(match["multiple"] or match["times"] or "").lower()]
    if word := (match["word"] or "").lower():
        counted = _RATE_WORDS.get(word) or word.replace("bps", "bit")
        return _rate(counted, multiple), match.end()
    period = _SECONDS.get(match["period"].casefold(), math.nan)
    return _rate(match["counted"] or "", multiple / period), match.end()


def _rate(counted: str, scale: float) -> Unit:
    folded = counted.lower()
    if folded in _BYTES:
        return Unit("B/s", scale * _BYTES[folded], "higher")
    if counted in ("k", "K", "M", "G"):
        return Unit("1/s", scale * _MULTIPLES[folded], "higher")
    if prefixed := _PREFIXED.fullmatch(counted):
        scale *= _MULTIPLES.get(prefixed[1].lower(), math.nan)
        folded = prefixed[2].lower()
        counted = {"flop": "FLOP", "bit": "bit", "it": "it"}.get(folded, folded + "s")
    return Unit(f"{_COUNTED.get(folded, counted)}/s", scale, "higher")


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> Unit | None:
    """The unit that `text` is, with an optional "per step" or "/op" after it."""
    text = text.strip().replace("µ", "μ")
    found = unit_at(text, 0)
    if found and (found[1] == len(text) or re.fullmatch(rf"{_PER}\w+", text[found[1] :])):
        return found[0]
    return None


@lru_cache(maxsize=1024)
def unit_in_key(key: str) -> Unit | None:
    """The unit that ends a key: `parse_seconds`, `latencyMs`, `rows_per_sec`, `ms_per_token`."""
    words = _KEY_WORD.findall(key[-60:])
    if len(words) == 1 and words[0].lower() in ("second", "minute", "minutes", "hours"):
        return None  # as often a variable or a field of a date
    for count in (3, 2, 1):
        tail = words[-count:]
        if len(tail) != count or tail[0].lower() in ("min", "b", "h", "hour"):
            continue
        if unit := parse_unit(" ".join(tail)):
            return unit
    return None
