"""A label split into its lasting words and the parts that may differ between runs or versions."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from bisect_perf.excerpts import tail_of
from bisect_perf.metrics.keys import word_set
from bisect_perf.metrics.units import NUMBER, parse_number

_LOCAL = r"(?:\+[\w.]*\w|-\d+-g[0-9a-f]{4,40}|-[0-9a-f]{7,40}\b|[.-]dirty)*"
_STAGE = r"(?:[.-]?(?:alpha|beta|a|b|rc|dev|post|pre|final|nightly|git|SNAPSHOT)(?:\.?\d+)?(?![A-Za-z]))"
VERSION = (
    rf"(?<![\d.])(?:\b[vV])?(?:\d+!)?(?:\d+(?:\.\d+){{2,6}}{_STAGE}*|\d+\.\d+{_STAGE}+|\d+(?:\.\d+)?(?=\+[a-z\d])"
    rf"|(?<=[A-Za-z])\d+\.\d+|\d+\.\d+(?=-\d+-g)){_LOCAL}"
)
PATH = r"""(?<![\w.)\]>/])(?:~|\.{1,2}|file://)?/[^\s/'",:;()\[\]]+(?:/[^\s/'",:;()\[\]]*)*"""
ADDRESS = r"(?: at )?\b0x[0-9a-fA-F]{6,16}\b"
UUID = r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
RESULT_KEYS = word_set(
    "result results checksum sum hash digest crc loss acc accuracy score error err output out answer got ok"
    " correct valid speedup ratio ppl perplexity norm"
)
IDENTITY_KEYS = word_set("version ver commit rev revision sha git build pid port id seed")
_COUNTER_KEYS = word_set(
    "trial run iter iteration it i epoch step round rep repeat repetition attempt pass loop sample try"
)
_SETTING_KEYS = word_set(
    "batch batch_size size dim dims width height depth threads workers shape seq seq_len layers heads bits"
    " vocab hidden"
)

_PART = re.compile(
    r"(?:\b(?P<key>[^\W\d]\w{0,39})(?P<link> ?(?:==|=|@) ?|: ?| #?|-|/)|#)?(?:"
    rf"(?P<noise>{VERSION}|{ADDRESS}|{UUID}|\bg?(?=\d*[a-f])[0-9a-f]{{7,64}}\b|\bunknown\b|\?"
    r"|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?|\btmp\w{8}\b)"
    rf"|(?P<path>{PATH})"
    r"|(?P<choice>(?<=\w=)[^\W\d][\w.]*|\b(?:True|False|None)\b)"
    r"|(?P<tuple>[(\[]\d+(?:, ?\d+){0,8},?[)\]])"
    rf"|(?<![\w.])(?:(?P<progress>\d+ ?(?:/| of ) ?\d+(?![\w.])|\d+(?:\.\d+)?%)"
    rf"|(?P<number>-?{NUMBER})(?P<size> ?(?:[kKMG]i?B|bytes)\b)?(?!\w)(?P<noun> [A-Za-z]+\b(?! ?=))?)"
    r")"
)
_RESULT_TEXT = re.compile(rf"\b(?i:{'|'.join(sorted(RESULT_KEYS))}) ?= ?(?:\[[^\]]*\]|[^\s,;)]+)")
_TIDY = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"""[`{}|│*]|[=#~_.>-]{2,}|[─-▟→]+""", " "),
        (r"\s+", " "),
        (r"([(\[])[ ,;:@-]+", r"\1"),
        (r"[ ,;:@=-]+([)\]])", r"\1"),
        (r"\(\)|\[\]", ""),
        (r" ?([,;:])(?:[ ,;]|: )*(?= |$)", r"\1"),
        (
            r"^[ ,;:=#>)\]/.@-]+"
            r"|(?i:[ ,;:=(\[@~<>≈-]|\b(?:took|takes|in|is|was|at|after|about)\b)+(?= per |$)",
            "",
        ),
        (r" {2,}", " "),
    ]
]

Role = Literal["counter", "setting", "result", "open"]


@dataclass(frozen=True)
class Part:
    """A number, shape, path or the word in `key=word`.

    A setting is always in the name, an open part only where that is needed, the others never.
    """

    text: str
    without: str  # what stands in the name when the part does not
    role: Role
    key: str = ""
    value: float | None = None


@dataclass(frozen=True)
class Label:
    pieces: tuple[str | Part, ...]
    parts: tuple[Part, ...]
    stem: str  # the name without any open part

    def name(self, kept: frozenset[int]) -> str:
        """The name with these parts, by position."""
        return _name(self.pieces, kept) if kept else self.stem


@lru_cache(maxsize=4096)
def parse_label(text: str) -> Label:
    text = _RESULT_TEXT.sub("", " ".join(re.sub("[\"']", "", tail_of(text, 300)).split()))
    pieces: list[str | Part] = []
    position = 0
    for match in _PART.finditer(text):
        pieces += [text[position : match.start()], _piece(match, text)]
        position = match.end()
    pieces.append(text[position:])
    parts = tuple(piece for piece in pieces if isinstance(piece, Part))
    return Label(tuple(pieces), parts, _name(tuple(pieces), frozenset()))


def _piece(match: re.Match[str], text: str) -> str | Part:
    word, link = match["key"] or "", match["link"] or ""
    key = word.lower()
    after = text[match.end() :]
    number, noun = match["number"] or "", match["noun"] or ""
    described = key in IDENTITY_KEYS or key in RESULT_KEYS
    assigned = link.strip() == "=" or (link.startswith(":") and not noun and after[:1] == ",")
    without = " " if described or assigned else f"{word}{link if link.startswith(':') else ' '}"
    if re.search(r"\b[pP]\d\d\.9+$", text[: match.end()]):  # a percentile, not a version
        return match[0]
    if match["noise"]:
        return without.rstrip()
    if match["path"]:
        last = re.sub(
            rf"{VERSION}|tmp\w{{8}}|[0-9a-f]{{7,}}", "", match["path"].rstrip("/").rpartition("/")[2]
        )
        return Part(f"{word}{link}{last}", without.rstrip(), "open")
    if link == "-" and number.isdigit():  # "top-5", "gpt-2"
        return match[0]
    counts = (key in _COUNTER_KEYS and link != ": ") or match[0].startswith("#")
    if counts and (number.isdigit() or match["progress"]):
        return Part(match[0].removesuffix(noun), noun, "counter")
    if match["progress"] and (not word or "/" in match["progress"]):
        return Part(match[0], without, "counter")
    value = parse_number(number) if number and not number.startswith("-") else None
    if noun and not (re.search(r"[:,(] ?$", text[: match.start("number")]) and after[:1] in (",", ")")):
        plural = number == "1" and not noun.endswith("s") and not assigned
        without += noun + "s" * plural
    role: Role = "open"
    if described:
        role = "result"
    elif assigned and (len(key) <= 2 or key in _SETTING_KEYS) and (number.isdigit() or match["tuple"]):
        heads_the_line = re.match(r"[^(\[]*[)\]]|.*: ", after)
        role = "setting" if heads_the_line else "open"
    if noun and not assigned:
        key = noun.strip().lower()
    return Part(match[0], without if noun else without.rstrip(), role, key, None if match["size"] else value)


def _name(pieces: tuple[str | Part, ...], kept: frozenset[int]) -> str:
    text, index = "", 0
    for piece in pieces:
        if isinstance(piece, Part):
            text += piece.text if index in kept or piece.role == "setting" else piece.without
            index += 1
        else:
            text += piece
    return _tidy(text)


@lru_cache(maxsize=4096)
def _tidy(text: str) -> str:
    for pattern, replacement in _TIDY:
        text = pattern.sub(replacement, text)
    for opening, closing in ("()", "[]"):
        if text.count(opening) != text.count(closing):
            text = " ".join(text.replace(opening, " ").replace(closing, " ").split())
    return text.strip()
