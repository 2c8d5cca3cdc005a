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
    for stretch in timed_stretches(tree, flow):
        first, last = stretch[0], stretch[-1]
        reading = first_reading(first, flow)
        # A lone reading may be either end of a stretch, unless it is a whole one, as a call of timeit is.
        if not (reading and first_reading(last, flow)) or (first is last and reading not in flow.durations):
            continue
        yield Edit(first.lineno, first.col_offset, f"{_CALL}; ", rank=-1)
        end = last.end_lineno or 0, last.end_col_offset or 0
        if isinstance(last, ast.Return):
            yield Edit(last.lineno, last.col_offset, "return ((", len("return"))
            yield Edit(*end, f"), {_CALL})[0]", rank=1)
        else:
            yield Edit(*end, f"; {_CALL}", rank=1)
