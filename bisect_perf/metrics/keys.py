"""What the words before a number say about it."""

import re
from functools import lru_cache
from itertools import pairwise

from bisect_perf.metrics.units import SOME_RATE, SOME_SIZE, SOME_TIME, Unit, parse_unit, unit_in_key


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


TIME_WORDS = word_set(
    "time timing timeit elapsed took duration latency runtime walltime cputime wall wallclock"
)
STATISTICS = word_set("mean avg average median min max minimum maximum best worst fastest slowest total p")
_LISTS_OF_TIMES = word_set("times timings durations latencies")
_AFTER_TIME = word_set("per for taken spent used to of with without using on elapsed") | STATISTICS
_MOMENTS = word_set("start started end ended current local utc unix now birth modification date")
_SPREADS = word_set("std stdev stddev sd dev deviation iqr mad variance var sem ci σ spread")
_SETTINGS = word_set(
    "timeout sleeping retrying waiting eta remaining left limit budget interval deadline threshold ttl"
    " every cooldown tolerance resolution uptime"
)
_FILLERS = word_set("for of in after is was to set time at")
_MEMORY = word_set(
    "mem memory rss maxrss uss pss peak heap vram ram allocated allocations resident footprint"
)
_MEMORY |= word_set("alloc leak leaked usage")
_NOT_USED = word_set("free available required limit capacity installed budget recommended input")
_BRACKETED = re.compile(r"(\s?)[(\[](?:in )?([^()\[\]]{1,24})[)\]]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(text))


@lru_cache(maxsize=4096)
def unit_of_key(key: str, whole_number: bool) -> tuple[Unit, str] | None:
    """The unit of a bare number after `key`, and the key without a unit that stood apart in it."""
    words = words_of(key)
    timed = not TIME_WORDS.isdisjoint(words)
    for bracket in _BRACKETED.finditer(key):
        unit = parse_unit(bracket[2])
        if unit and (bracket[1] or timed or bracket[2] != "s"):  # not "3 file(s)"
            return unit, key[: bracket.start()] + key[bracket.end() :]
    plain = re.sub(r"[(\[][^()\[\]]*[)\]]", " ", key).strip()
    words = words_of(plain)
    if not words:
        return None
    if unit := unit_in_key(plain):
        # Whole numbers under these names are more often settings: s=2, ns=4, mb=16.
        is_short = words[-1] == "s" or (len(words) == 1 and words[0] in ("us", "ns", "ps", "mb"))
        if whole_number and is_short and not timed and not unit.name.endswith("/s"):
            return None
        head, _, last = key.rpartition(" ")
        alone = unit.better == "lower" and last.isalpha() and parse_unit(last)
        return unit, head.removesuffix(" in") if alone else key
    if words[-1] in ("throughput", "speed", "bandwidth"):
        return SOME_RATE, key
    if words[-1] in ("mem", "memory", "rss", "maxrss", "vram") or words[-2:] == ("memory", "usage"):
        return SOME_SIZE, key
    if not _MOMENTS.isdisjoint(words[-2:]):
        return None
    if words[-1] in TIME_WORDS:
        return SOME_TIME, key
    if not whole_number:
        followed = any(a in TIME_WORDS and b in _AFTER_TIME for a, b in pairwise(words))
        leads = words[0] in TIME_WORDS and len(words) == 2 and words[1] not in ("step", "scale", "zone")
        if followed or leads or words[-1] in _LISTS_OF_TIMES:
            return SOME_TIME, key
    return None


def is_measured(label: str) -> bool:
    """False for a spread ("std dev") or a setting ("timeout"), which carry units too."""
    words = words_of(label.rstrip(" :=").rpartition(": ")[2])
    telling = [word for word in words if word not in _FILLERS and not parse_unit(word)]
    if telling[-1:] == ["dev"]:  # also the end of a version
        return telling[-2:-1] not in (["std"], ["st"], ["standard"])
    return not telling or (telling[-1] not in _SPREADS and telling[-1] not in _SETTINGS)


def is_memory_in_use(label: str) -> bool:
    words = words_of(label.rstrip(" :=").rpartition(": ")[2])
    return not _MEMORY.isdisjoint(words) and is_size_in_use(label) and "buffer" not in words


def is_size_in_use(label: str) -> bool:
    return _NOT_USED.isdisjoint(words_of(label))
