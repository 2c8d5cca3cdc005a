"""Restoring the names that a patch needs, and that later commits have dropped as unused."""

import ast
import warnings
from collections.abc import Sequence
from itertools import groupby

from pyflakes.checker import Checker
from pyflakes.messages import UndefinedName

from bisect_perf.history.patching import GONE, Hunk, applied, lines_of
from bisect_perf.system.git import Git

MOST_ROUNDS = 10  # of definitions that need others


def completed(
    git: Git, hunks: Sequence[Hunk], target: str, parent: str, spare: Sequence[Hunk] = ()
) -> tuple[list[Hunk], list[str]]:
    """With `spare` hunks, or else statements of the culprit's `parent`. Also gives what stays undefined."""
    whole, undefined = [], []
    for path, group in groupby(sorted(hunks, key=lambda hunk: hunk.path), key=lambda hunk: hunk.path):
        own = list(group)
        if path.endswith((".py", ".pyi")) and own[0].mode != GONE:
            present, old = (git.read(commit, path) or "" for commit in (target, parent))
            own = _with_spare(own, [each for each in spare if each.path == path and each not in own], present)
            own, names = _completed_file(own, present, old)
            undefined += [f"{name} in {path}" for name in names]
        whole += own
    return whole, undefined


def _with_spare(hunks: list[Hunk], spare: Sequence[Hunk], present: str) -> list[Hunk]:
    known = _undefined(present)
    lacking = _undefined(applied(present, hunks)) - known
    for hunk in spare:
        if any(name in line for name in lacking for line in hunk.lines):
            text = applied(present, [*hunks, hunk])
            if _tree(text).body and not lacking <= (left := _undefined(text) - known):
                hunks, lacking = [*hunks, hunk], left
    return hunks


def _completed_file(hunks: list[Hunk], present: str, old: str) -> tuple[list[Hunk], list[str]]:
    """Imports follow the file's own. Other statements go before the one that holds the first hunk."""
    known, body = _undefined(present), _tree(present).body
    first = min(hunk.start for hunk in hunks)
    holder = next((each for each in body if (each.end_lineno or 0) > first), None)
    before_use = min(first, _first_line(holder) - 1) if holder else first
    heads = [
        each for each in body if isinstance(each, ast.Import | ast.ImportFrom) and each.lineno <= before_use
    ]
    after_imports = (heads[-1].end_lineno or 0) if heads else _after_the_docstring(body, before_use)
    restored: dict[int, tuple[bool, str]] = {}  # by their lines in the old file
    whole, lacking = hunks, []
    for _ in range(MOST_ROUNDS):
        lacking = sorted(_undefined(applied(present, whole)) - known)
        found = {key: each for name in lacking for key, each in _definitions(name, old).items()}
        if found.keys() <= restored.keys():
            break
        restored |= found
        imports, others = (
            "".join(text for _, (is_import, text) in sorted(restored.items()) if is_import == wanted)
            for wanted in (True, False)
        )
        places = [(after_imports, imports), (before_use, others)]
        whole = [
            *(
                Hunk(hunks[0].path, at, at, tuple(lines_of(text)), hunks[0].mode)
                for at, text in places
                if text
            ),
            *hunks,
        ]
    return whole, lacking


def _definitions(name: str, source: str) -> dict[int, tuple[bool, str]]:
    """The top-level statements that bind it, in the order of their keys. Imports are marked."""
    found, lines = {}, lines_of(source)
    for statement in _tree(source).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for number, alias in enumerate(statement.names):
                if (alias.asname or alias.name.partition(".")[0]) == name:
                    alone = (
                        ast.Import([alias])
                        if isinstance(statement, ast.Import)
                        else ast.ImportFrom(statement.module, [alias], statement.level)
                    )
                    found[1000 * statement.lineno + number] = True, f"{ast.unparse(alone)}\n"
        elif name in _bound_by(statement):
            text = "".join(lines[_first_line(statement) - 1 : statement.end_lineno])
            found[1000 * statement.lineno] = False, f"{text.rstrip()}\n\n\n"
    return found


def _bound_by(node: ast.AST) -> set[str]:
    """Also under `if` and `try`."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    return set().union(*map(_bound_by, ast.iter_child_nodes(node)))


def _undefined(source: str) -> set[str]:
    messages = Checker(_tree(source), withDoctest=False).messages
    return {each.message_args[0] for each in messages if isinstance(each, UndefinedName)}


def _tree(source: str) -> ast.Module:
    """Empty where this Python cannot read it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError):
        return ast.parse("")


def _first_line(statement: ast.stmt) -> int:
    return int(min(each.lineno for each in [statement, *getattr(statement, "decorator_list", ())]))


def _after_the_docstring(body: Sequence[ast.stmt], at_most: int) -> int:
    if body and isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant):
        return min(body[0].end_lineno or 0, at_most)
    return min(_first_line(body[0]) - 1, at_most) if body else 0
