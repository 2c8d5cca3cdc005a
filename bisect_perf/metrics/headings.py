"""The short lines that scripts print above their measurements."""

import re

from bisect_perf.metrics.keys import words_of
from bisect_perf.metrics.labels import IDENTITY_KEYS, RESULT_KEYS

_DEPTH = 4
_STYLE = re.compile(r"\W{0,3}(?:\w+(?= ?[:=] ?\w))?")
_VALUE = re.compile(r"\s*(?:[{<]|(?:array|tensor)\(|(?:True|False|None)$)")


class Headings:
    """A heading lasts until measurements have followed it and another in its style comes."""

    def __init__(self) -> None:
        self._styles: list[str] = []
        self.nearest_first: tuple[str, ...] = ()
        self._used = False

    def use(self) -> tuple[str, ...]:
        self._used = True
        return self.nearest_first

    def see(self, line: str) -> None:
        if len(line) > 120 or _VALUE.match(line):
            return
        words = words_of(line)
        if not 0 < len(words) <= 8 or words[0] in RESULT_KEYS or words[0] in IDENTITY_KEYS:
            return
        style = match[0] if (match := _STYLE.match(line)) else ""
        ended = 0
        if self._used and style in self._styles:
            ended = len(self._styles) - self._styles[::-1].index(style)
        self._styles = [style, *self._styles[ended:]][:_DEPTH]
        self.nearest_first = (line, *self.nearest_first[ended:])[:_DEPTH]
        self._used = False
