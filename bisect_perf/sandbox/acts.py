"""What a run asks leave to do."""

import os
from collections.abc import Callable
from typing import NamedTuple

# "check" is for a file's status, and "search" is an import's listing of a folder.
LOOKS = frozenset(["check", "enter", "read", "list", "search"])
# "update" opens a file for reading and writing, as it is. "alter" sets its mode, owner or times.
CONTENT_CHANGES = frozenset(["update", "write", "append", "alter"])
# "make" needs a new name. A rename is a "move" and a "replace", and a hard link is a "link" and a "make".
NAME_CHANGES = frozenset(["make", "remove", "move", "replace", "link"])
CHANGES = CONTENT_CHANGES | NAME_CHANGES
CREATIONS = frozenset(["update", "write", "append", "make", "replace"])  # where there is no such file
CONNECT = "connect"  # with a host in place of a path
OPENS_TO_CHANGE = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_O_PATH, _O_UNNAMED = getattr(os, "O_PATH", 0), getattr(os, "O_TMPFILE", 0) & ~os.O_DIRECTORY


class Act(NamedTuple):
    kind: str
    path: str  # absolute, but with its links and each `..`
    follows: bool = True  # a link at its end


Decide = Callable[[Act], int]  # gives 0, or the number of the error with which the call fails


def opening(path: str, flags: int) -> Act:
    """What a call of `open` does."""
    follows = not flags & os.O_NOFOLLOW
    if flags & _O_PATH:
        return Act("enter", path, follows)
    if flags & _O_UNNAMED:
        return Act("make", f"{path}/unnamed file")
    if flags & os.O_CREAT and flags & os.O_EXCL:
        return Act("make", path, follows=False)
    if not flags & OPENS_TO_CHANGE:
        return Act("list" if flags & os.O_DIRECTORY else "read", path, follows)
    if flags & os.O_APPEND and not flags & os.O_TRUNC:
        return Act("append", path, follows)
    return Act("write" if flags & (os.O_WRONLY | os.O_TRUNC) else "update", path, follows)
