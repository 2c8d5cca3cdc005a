"""The paths that a workload's text names. They choose what is copied early, and what is tried."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from bisect_perf.sandbox.known import SYSTEM
from bisect_perf.sandbox.paths import is_within

MOST_WORDS, LONGEST_TEXT = 20_000, 2**20
_WORD = re.compile(r"[\w./~+@%-]+")
_QUOTED = re.compile(r"""(["'])([^"'\n]{1,500})\1""")
_HOME = re.compile(r"\$[{(]?HOME\b[})]?")
_RECIPES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}


def mentioned(
    words: Iterable[str],
    code: Iterable[str],
    folders: Sequence[str],
    home: str,
    resolve: Callable[[str], str],
) -> Iterator[str]:
    """In a command's words, Python's strings and the shell scripts so named. Each folder may be meant."""
    pending = [*words, *(text for source in code for _, text in _QUOTED.findall(source))]
    done: set[str] = set()
    for text in pending:
        for word in dict.fromkeys([text[:4096], *_WORD.findall(_HOME.sub("~", text))]):
            if word in done or len(done) > MOST_WORDS or not word.isprintable() or word == "~":
                continue
            done.add(word)
            pending += _RECIPES.get(word, ())
            spelt = home + word[1:] if word.startswith("~/") else word
            for path in {resolve(os.path.join(folder, spelt)) for folder in folders}:
                if os.path.lexists(path) or "/" in word:
                    yield path
                    pending += [] if is_within(path, SYSTEM) else shell_text(path)


def shell_text(path: str) -> list[str]:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, errors="replace") as file:
                if path.endswith((".sh", ".mk", "akefile", "ustfile")) or re.match(
                    "#!.*sh", file.readline(99)
                ):
                    file.seek(0)
                    return [file.read(LONGEST_TEXT)]
    return []
