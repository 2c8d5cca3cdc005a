"""Marking where a script's timed stretches begin and end, just outside its readings of the clock."""

import ast
from collections.abc import Iterator

from bisect_perf.sandbox.inside.pace import TICK
from bisect_perf.workload.durations.flow import Flow
from bisect_perf.workload.durations.stretches import first_reading, timed_stretches
from bisect_perf.workload.source import Edit

# It needs no name that the script might use, and does nothing in a Python that is not the tool's.
_CALL = f'__import__("sys").__dict__.get("{TICK}", lambda: 0)()'


def tick_edits(tree: ast.Module) -> Iterator[Edit]:
    (flow := Flow()).visit(tree)
    scopes = [node for node in ast.walk(tree) if isinstance(node, ast.Module | ast.FunctionDef)]
    firsts, lasts = set(), set()
    # A stretch may begin outside a loop and end within it.
    for stretch in [
        *timed_stretches(tree, flow),
        *(list(_readers(scope, flow)) for scope in scopes if flow.readings),
    ]:
        reading = first_reading(stretch[0], flow) if stretch else None
        # A lone reading may be either end, unless it is a whole stretch, as a call of timeit is.
        if reading and first_reading(stretch[-1], flow) and (stretch[1:] or reading in flow.durations):
            firsts.add(stretch[0])
            lasts.add(stretch[-1])
    for first in firsts:
        yield Edit(first.lineno, first.col_offset, f"{_CALL}; ", rank=-1)
    for last in lasts:
        end = last.end_lineno or 0, last.end_col_offset or 0
        if isinstance(last, ast.Return):
            yield Edit(last.lineno, last.col_offset, "return ((", len("return"))
            yield Edit(*end, f"), {_CALL})[0]", rank=1)
        else:
            yield Edit(*end, f"; {_CALL}", rank=1)


def _readers(node: ast.AST, flow: Flow) -> Iterator[ast.stmt]:
    """The statements of one scope that read a clock, in order."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and first_reading(child, flow):
            yield child
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            yield from _readers(child, flow)
