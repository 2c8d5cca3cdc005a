"""Shortening other people's text.

Reports are scrubbed of whole secrets, and would not know a part of one. So no cut goes through a word or
a quoted string.
"""

import re
from collections.abc import Iterable

_UNCUT = re.compile(r""""[^"\n]*"|(?<![a-z]{2})'[^'\n]*'|[^\s,;"']+|.""", re.DOTALL)


def head_of(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return "".join(_within((match[0] for match in _UNCUT.finditer(text, 0, 20 * most)), most)).rstrip()


def tail_of(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return "".join(_within(reversed(_UNCUT.findall(text[-20 * most :])), most)[::-1]).lstrip()


def _within(pieces: Iterable[str], most: int) -> list[str]:
    kept = []
    for piece in pieces:
        if (most := most - len(piece)) < 0:
            break
        kept.append(piece)
    return kept
