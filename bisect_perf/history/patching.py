"""Commits that exist only in the tool's clone: another one with a patch, or with part of a commit undone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from bisect_perf.history.repository import ONLY_CODE
from bisect_perf.history.undoing import take_out
from bisect_perf.system.git import Git, patch_forms
from bisect_perf.system.process import CommandFailed

_RANGES = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
GONE = "0"  # the mode of a file that is removed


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


def applied(text: str, hunks: Iterable[Hunk]) -> str:
    lines = lines_of(text)
    for hunk in reversed(sorted(hunks, key=_place)):  # noqa: C413 - those at one place keep their order
        lines[hunk.start : hunk.stop] = hunk.lines
    return "".join(lines)


def with_hunks(git: Git, commit: str, hunks: Iterable[Hunk]) -> str:
    entries = []
    for (path, mode), own in groupby(sorted(hunks, key=_place), key=lambda hunk: (hunk.path, hunk.mode)):
        entries.append(f"{mode} {git.store(applied(git.read(commit, path) or '', own).encode())}\t{path}\0")
    with git.staging(commit) as index:
        index.run("update-index", "-z", "--index-info", stdin="".join(entries))
        return index.commit_staged(commit)


def patch_between(git: Git, older: str, newer: str) -> str:
    return git.run("diff-tree", "-p", "--no-renames", older, newer)


def undoing_hunks(git: Git, parent: str, commit: str, target: str) -> list[Hunk]:
    """What takes the commit's code out of the target, as far as a patch in UTF-8 can."""
    files, hunks = git.tree(target)[0], []
    undone = take_out(git, target, parent, commit, ONLY_CODE)
    texts = git.texts([files.get(path, "") for path in undone])
    for path, file in undone.items():
        present, wanted = (
            texts.get(files.get(path, ""), ""),
            file.content.decode(errors="replace") if file else "",
        )
        if re.search("[\0\ufffd]", present + wanted):
            continue
        if file and path in files:
            hunks += _hunks(git, path, file.mode, present, wanted)
        else:
            hunks.append(
                Hunk(path, 0, len(lines_of(present)), tuple(lines_of(wanted)), file.mode if file else GONE)
            )
    return hunks


def _hunks(git: Git, path: str, mode: str, old: str, new: str) -> list[Hunk]:
    diff = git.run(
        "diff",
        "--no-ext-diff",
        "--text",
        "-U0",
        "--inter-hunk-context=0",
        git.store(old.encode()),
        git.store(new.encode()),
    )
    lines, hunks = lines_of(new), []
    for ranges in _RANGES.findall(diff):
        (start, stop), (first, last) = _span(*ranges[:2]), _span(*ranges[2:])
        hunks.append(Hunk(path, start, stop, tuple(lines[first:last]), mode))
    return hunks


def _span(line: str, count: str) -> tuple[int, int]:
    """A diff gives an empty range by the line before it."""
    length = int(count or 1)
    start = int(line) - bool(length)
    return start, start + length


def lines_of(text: str) -> list[str]:
    """As git counts them."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _place(hunk: Hunk) -> tuple[str, int]:
    return hunk.path, hunk.start
