"""Taking changes out of a commit's files. Undos, rewinds and patches are all made from this."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bisect_perf.system.git import Git

_CHANGE = re.compile(r":(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0")
_RENAME = re.compile(r"R\d+\0([^\0]+)\0([^\0]+)\0")


class Restored(NamedTuple):
    mode: str
    content: bytes


def take_out(
    git: Git,
    target: str,
    older: str,
    newer: str,
    pathspec: Sequence[str] = (),
    is_wanted: Callable[[str], bool] = lambda path: True,
) -> dict[str, Restored | None]:
    """The target's files that differ without the changes from `older` to `newer`; None for one that goes.

    Where later commits changed the same lines, theirs stay. Added modules stay too, since those may use them.
    """
    files, renamed = git.tree(target)[0], {}
    if newer != target:
        moves = git.run("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", newer, target)
        renamed = dict(_RENAME.findall(moves))
    listing = git.run("diff-tree", "-r", "-z", "--no-renames", older, newer, *pathspec)
    changes = {
        renamed.get(path, path): (mode, old if old.strip("0") else "", new if new.strip("0") else "")
        for mode, new_mode, old, new, path in _CHANGE.findall(listing)
        if {mode[:3], new_mode[:3]} <= {"100", "000"} and is_wanted(renamed.get(path, path))  # no links
    }
    needed = [old for _, old, _ in changes.values()]
    needed += [
        blob
        for path, (_, _, new) in changes.items()
        if files.get(path, "") != new
        for blob in (new, files.get(path, ""))
    ]
    contents = git.contents(needed)
    undone: dict[str, Restored | None] = {}
    for path, (mode, old, new) in changes.items():
        present = files.get(path, "")
        if present == new and old:
            undone[path] = Restored(mode, contents[old])
        elif present == new and not path.endswith(".py"):
            undone[path] = None
        elif present and old and new:
            merged = git.merged(contents[present], contents[new], contents[old])
            undone |= {path: Restored(mode, merged)} if merged != contents[present] else {}
    for path in list(undone):
        if path not in files and (package := f"{path.removesuffix('.py')}/__init__.py") in files:
            undone[package] = None  # which would hide the module
    return undone
