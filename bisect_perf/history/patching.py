"""Commits that exist only in the tool's clone: another one with a patch, or with part of a commit undone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from bisect_perf.history.repository import ONLY_CODE
from bisect_perf.system.git import Git, patch_forms
from bisect_perf.system.process import CommandFailed

_RANGES = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_CHANGE = re.compile(r":(\d+) \d+ (\w+) (\w+) \w+\0([^\0]+)\0")
_RENAME = re.compile(r"R\d+\0([^\0]+)\0([^\0]+)\0")


@dataclass(frozen=True)
class Hunk:
    """Other `lines` in place of a file's own from `start` up to `stop`."""

    path: str
    start: int
    stop: int
    lines: tuple[str, ...]
    mode: str = "100644"


def with_patch(git: Git, commit: str, patch: str) -> str:
    """Raises CommandFailed where it does not apply."""
    forms = patch_forms(patch)
    with git.staging(commit) as index:
        apply = ("apply", "--cached", "--ignore-whitespace", "--whitespace=nowarn")
        try:
            index.run(*apply, stdin=forms[0])
        except CommandFailed:
            index.run(*apply, stdin=forms[-1])
        return index.commit_staged(commit)


def with_hunks(git: Git, commit: str, hunks: Iterable[Hunk]) -> str:
    entries = []
    for (path, mode), own in groupby(sorted(hunks, key=_place), key=lambda hunk: (hunk.path, hunk.mode)):
        lines = _lines(git.read(commit, path) or "")
        for hunk in reversed(list(own)):
            lines[hunk.start : hunk.stop] = hunk.lines
        entries.append(f"{mode} {git.store(''.join(lines))}\t{path}\0")
    with git.staging(commit) as index:
        index.run("update-index", "-z", "--index-info", stdin="".join(entries))
        return index.commit_staged(commit)


def patch_between(git: Git, older: str, newer: str) -> str:
    return git.run("diff-tree", "-p", "--no-renames", older, newer)


def undoing_hunks(git: Git, parent: str, commit: str, target: str) -> list[Hunk]:
    """What takes the commit's code out of the target.

    Where later commits changed the same lines, theirs stay. Added files stay too, since those may use them.
    """
    changes = _CHANGE.findall(git.run("diff-tree", "-r", "-z", "--no-renames", parent, commit, *ONLY_CODE))
    moved = git.run("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", commit, target)
    renamed, files = dict(_RENAME.findall(moved)), git.tree(target)[0]
    changes = [(mode, old, new, renamed.get(path, path)) for mode, old, new, path in changes]
    texts = git.texts({blob for _, old, new, path in changes for blob in (old, new, files.get(path, ""))})
    hunks = []
    for mode, old, new, path in changes:
        before, after, present = (texts.get(blob, "") for blob in (old, new, files.get(path, "")))
        if not mode.startswith("100") or re.search("[\0\ufffd]", before + after + present):
            continue  # it was added, or is no text
        if path in files:
            hunks += _hunks(git, path, mode, present, git.merged(present, after, before))
        elif new not in texts:  # the commit removed it
            hunks.append(Hunk(path, 0, 0, tuple(_lines(before)), mode))
    return hunks


def _hunks(git: Git, path: str, mode: str, old: str, new: str) -> list[Hunk]:
    diff = git.run(
        "diff", "--no-ext-diff", "--text", "-U0", "--inter-hunk-context=0", git.store(old), git.store(new)
    )
    lines, hunks = _lines(new), []
    for ranges in _RANGES.findall(diff):
        (start, stop), (first, last) = _span(*ranges[:2]), _span(*ranges[2:])
        hunks.append(Hunk(path, start, stop, tuple(lines[first:last]), mode))
    return hunks


def _span(line: str, count: str) -> tuple[int, int]:
    """A diff gives an empty range by the line before it."""
    length = int(count or 1)
    start = int(line) - bool(length)
    return start, start + length


def _lines(text: str) -> list[str]:
    """As git counts them."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _place(hunk: Hunk) -> tuple[str, int]:
    return hunk.path, hunk.start
