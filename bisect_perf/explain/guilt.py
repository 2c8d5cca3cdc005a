"""The few hunks of a change that a maintainer should read first."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bisect_perf.explain.functions import CYTHON, PYTHON, Function, functions
from bisect_perf.result import FunctionGrowth
from bisect_perf.system.git import Git

MOST_HUNKS, MOST_LINES = 4, 40  # the second of each
MOST_FILES, LONGEST_DIFF = 300, 5_000_000
_HEAD = re.compile(r"^@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@(.*)\n", re.MULTILINE)
_SAYS_NOTHING = re.compile(r"[-+]\s*(#.*|//.*|[\"'*/]*)")


@dataclass(frozen=True)
class Edited:
    """One hunk."""

    path: str
    head: str
    lines: Sequence[str]
    functions: frozenset[str]  # in which it changes lines

    @property
    def changed(self) -> set[str]:
        return changed_lines(self.lines)

    def is_in(self, file: str) -> bool:
        return f"/{self.path}".endswith(f"/{file}")


def changed_lines(diff: Sequence[str]) -> set[str]:
    is_change = re.compile(r"[-+](?![-+]{2} )").match
    return {line[1:].strip() for line in diff if is_change(line) and not _SAYS_NOTHING.fullmatch(line)}


def hunks_between(git: Git, before: str, after: str, paths: Sequence[str]) -> list[Edited]:
    trees, hunks = [git.tree(commit)[0] for commit in (before, after)], []
    git.obtain(tree[path] for tree in trees for path in paths[:MOST_FILES] if path in tree)
    wanted = [f":(literal){path}" for path in paths[:MOST_FILES]]
    diff = git.run("diff-tree", "-p", "-U1", "--no-renames", before, after, "--", *wanted) if wanted else ""
    sources = git.texts(
        [trees[1].get(path, "") for path in paths[:MOST_FILES] if path.endswith(PYTHON + CYTHON)]
    )
    for part in re.split(r"(?m)^diff --git .*\n", diff[:LONGEST_DIFF]):
        if named := re.search(r"(?m)^\+\+\+ b/([^\t\n]+)", part):
            source = sources.get(trees[1].get(path := named[1], ""), "")
            outline, pieces = functions(path, source) if source else [], _HEAD.split(part)
            heads = [head[0].rstrip() for head in _HEAD.finditer(part)]
            for head, start, context, body in zip(
                heads, pieces[1::3], pieces[2::3], pieces[3::3], strict=True
            ):
                lines = body.removesuffix("\n").split("\n")
                numbers = _changed_numbers(int(start), lines)
                names = {each.name for each in outline if any(number in each.lines for number in numbers)}
                native = [] if outline else re.findall(r"(\w+)\s*\(", context)[:1]
                if not (outline and _is_only_words(lines, outline)):
                    hunks.append(Edited(path, head, lines, frozenset([*names, *native])))
    return [hunk for hunk in hunks if hunk.changed]


def guilty_lines(
    hunks: Sequence[Edited],
    rows: Sequence[FunctionGrowth],
    hot: Mapping[str, float],
    read: Collection[str],
    words: Collection[str],
    undo: str,
) -> str:
    """As a diff. `hot` has the growth at each line, by its code. `read` are the data files that a run opened,
    `words` the workload's, and `undo` is a patch.
    """
    undone = changed_lines(undo.split("\n"))

    def growth(hunk: Edited) -> float:
        own = [
            row
            for row in rows
            if (row.function in hunk.functions and hunk.is_in(row.file))
            or (row.native and re.split(r"[.:]", row.function)[-1] in hunk.functions)
        ]
        at_its_lines = max((hot.get(line, 0) for line in hunk.changed), default=0) if own else 0
        return 2 * at_its_lines + max((abs(row.growth) for row in own), default=0)

    def mentions(hunk: Edited) -> int:
        """A name that the workload uses, and that the hunk of a data file defines."""
        named = re.findall(r'(?:def |class |")(\w+)', " ".join(hunk.changed)) if hunk.path in read else []
        return len({*named} & {*words})

    isolated = [
        hunk for hunk in hunks if 2 * len(hunk.changed & undone) >= min(len(hunk.changed), len(undone)) > 0
    ]
    grown = sorted(filter(growth, hunks), key=growth, reverse=True)
    named = sorted(filter(mentions, hunks), key=mentions, reverse=True)
    likely = [*isolated, *(hunk for hunk in [*grown, *named] if hunk not in isolated)]
    chosen = likely[:MOST_HUNKS] or (hunks if len(hunks) <= MOST_HUNKS else [])
    telling, text, path = {row.code for row in rows} | undone, [], ""
    for hunk in (hunk for hunk in hunks if hunk in chosen):
        text += [] if hunk.path == path else [f"--- a/{hunk.path}", f"+++ b/{hunk.path}"]
        text, path = [*text, hunk.head, *_shortened(hunk.lines, telling)], hunk.path
    return "\n".join(text)


def _is_only_words(lines: Sequence[str], outline: Sequence[Function]) -> bool:
    """All that it adds are docstrings, which a function's text leaves out."""
    added = changed_lines([line for line in lines if line.startswith("+")])
    codes = (re.sub(r"^(async )?def \w+|\s*#.*", "", line)[:40].replace("( ", "(") for line in added)
    return bool(added) and not any(code in each.text for code in codes for each in outline)


def _changed_numbers(start: int, lines: Sequence[str]) -> list[int]:
    """In the new file. A removed line counts as the one before it."""
    numbers, number = [], start - 1
    for line in lines:
        number += not line.startswith(("-", "\\"))
        if line.startswith(("+", "-")):
            numbers.append(number)
    return numbers


def _shortened(lines: Sequence[str], hot: Collection[str]) -> list[str]:
    """Around its first line that is hot."""
    middle = next((at for at, line in enumerate(lines) if line[:1] == "+" and line[1:].strip() in hot), 0)
    start = max(0, min(middle - MOST_LINES // 2, len(lines) - MOST_LINES))
    kept = [line[:300] for line in lines[start : start + MOST_LINES]]
    return [*([" …"] if start else []), *kept, *([" …"] if lines[start + MOST_LINES :] else [])]
