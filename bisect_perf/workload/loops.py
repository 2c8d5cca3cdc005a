"""Loops that nothing ends, as in the usual report of a leak."""

import ast
from collections.abc import Iterator

from bisect_perf.workload.source import Edit

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.While, ast.For, ast.AsyncFor)
_WAYS_OUT = (ast.Return, ast.Raise, ast.Yield, ast.YieldFrom)
_EXITS = ("exit", "_exit", "quit")


def counting_edits(tree: ast.Module, counter: str) -> Iterator[Edit]:
    """Each such loop takes its rounds through `counter`, an expression for a function of an iterator."""
    started = {
        ast.unparse(node.args[0].func)
        for node in ast.walk(tree)
        if _called(node) in ("run", "run_until_complete")
        and isinstance(node, ast.Call)
        and node.args
        and isinstance(node.args[0], ast.Call)
    }
    for loop in _endless_loops(tree, started):
        if isinstance(loop, ast.While):
            yield Edit(loop.lineno, loop.col_offset, "for _round in ", len("while"))
            yield from _around(loop.test, f"{counter}(iter(lambda: ", ", None))")
        else:
            yield from _around(loop.iter, f"{counter}(", ")")


def _around(node: ast.expr, before: str, after: str) -> list[Edit]:
    return [
        Edit(node.lineno, node.col_offset, before),
        Edit(node.end_lineno or 0, node.end_col_offset or 0, after),
    ]


def _endless_loops(parent: ast.AST, started: set[str]) -> Iterator[ast.While | ast.For]:
    """Of coroutines, only those in `started` count: another may be a task that gets cancelled."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.While | ast.For) and _goes_on(node) and not _is_left(node, own=True):
            yield node
        is_a_task = isinstance(node, ast.AsyncFunctionDef) and node.name not in started
        if isinstance(node, ast.stmt) and not (is_a_task or _expects_an_exception(node)):
            yield from _endless_loops(node, started)


def _goes_on(loop: ast.While | ast.For) -> bool:
    if isinstance(loop, ast.While):
        return isinstance(loop.test, ast.Constant) and bool(loop.test.value)
    return ast.unparse(loop.iter).removeprefix("itertools.").startswith(("count(", "cycle("))


def _is_left(parent: ast.AST, *, own: bool) -> bool:
    """`own` says whether a `break` there is the loop's own."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _WAYS_OUT) or _called(node) in _EXITS or (own and isinstance(node, ast.Break)):
            return True
        if not isinstance(node, _SCOPES) and _is_left(node, own=own and not isinstance(node, _LOOPS)):
            return True
    return False


def _expects_an_exception(node: ast.stmt) -> bool:
    """Which may be how a loop in it ends. Ctrl-C is how an endless one does."""
    caught: list[ast.expr | None] = []
    if isinstance(node, ast.Try):
        caught = [handler.type for handler in node.handlers]
    elif isinstance(node, ast.With):
        calls = (item.context_expr for item in node.items if _called(item.context_expr) == "suppress")
        caught = [kind for call in calls if isinstance(call, ast.Call) for kind in call.args]
    return any(not kind or ast.unparse(kind) != "KeyboardInterrupt" for kind in caught)


def _called(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name
    return ""
