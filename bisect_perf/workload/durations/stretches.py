"""The stretches of a script that it times."""

import ast
from collections.abc import Iterator

from bisect_perf.workload.durations.flow import Flow


def timed_stretches(tree: ast.Module, flow: Flow) -> Iterator[list[ast.stmt]]:
    """In each block, from the first statement that reads a clock to the last. `flow` has visited the tree."""
    for node in ast.walk(tree) if flow.readings else ():
        for block in (getattr(node, name, None) for name in ("body", "orelse", "finalbody")):
            if isinstance(block, list):
                reading = [at for at, each in enumerate(block) if first_reading(each, flow)]
                if reading:
                    yield block[reading[0] : reading[-1] + 1]
        if isinstance(node, ast.With) and ast.unparse(node.items[0]).startswith("_stopwatch("):  # a %time
            yield node.body


def first_reading(statement: ast.stmt, flow: Flow) -> ast.Call | None:
    """Of a clock, in a statement that holds no other."""
    if hasattr(statement, "body") or isinstance(statement, ast.Match):
        return None
    return next(
        (node for node in ast.walk(statement) if isinstance(node, ast.Call) and node in flow.readings), None
    )


def timed_imports(tree: ast.Module) -> set[str]:
    """The top-level modules whose names the timed code uses."""
    (flow := Flow()).visit(tree)
    modules: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules |= {each.asname or each.name.partition(".")[0]: each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules |= {each.asname or each.name: node.module for each in node.names}
    nodes = (node for stretch in timed_stretches(tree, flow) for each in stretch for node in ast.walk(each))
    return {
        modules[node.id].partition(".")[0]
        for node in nodes
        if isinstance(node, ast.Name) and node.id in modules
    }
