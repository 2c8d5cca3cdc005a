"""Absolute paths as strings."""

import os
import unicodedata
from collections.abc import Container, Iterable


def is_within(path: str, folders: Container[str]) -> bool:
    return any(at in folders for at in [path, *above(path)])


def above(path: str) -> list[str]:
    """Nearest first."""
    return [path[:at] or "/" for at in range(len(path) - 1, -1, -1) if path[at] == "/"]


def ways_to(paths: Iterable[str]) -> set[str]:
    """The paths, and every folder above one."""
    return {way for path in paths for way in [path, *above(path)]}


def outermost(paths: Iterable[str]) -> list[str]:
    """Those that lie within no other, sorted."""
    everything = set(paths)
    return sorted(path for path in everything if everything.isdisjoint(above(path)))


def stored_name(folder: str, name: str, names: Iterable[str]) -> str:
    """Which of the folder's `names` this one stands for, on a disk that ignores case."""

    def folded(text: str) -> str:
        return unicodedata.normalize("NFC", text).casefold()

    typed = os.path.join(folder, name)
    if os.path.lexists(typed):
        for other in names:
            found = os.path.join(folder, other)
            if folded(other) == folded(name) and os.path.samestat(os.lstat(found), os.lstat(typed)):
                return other
    return name


def is_bytecode(path: str) -> bool:
    """Also its folder, and the temporary name under which Python writes it."""
    name = os.path.basename(path)
    return name == "__pycache__" or ("/__pycache__/" in path and ".pyc" in name)
