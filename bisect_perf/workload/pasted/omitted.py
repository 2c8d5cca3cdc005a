"""The imports that people leave out of a paste, since every reader knows them."""

import ast
import builtins
import sys

from bisect_perf.system.known_packages import module_abbreviated
from bisect_perf.workload.pasted.text import with_head
from bisect_perf.workload.source import imported_names, parsed, syntax_error


def omitted_imports(code: str) -> list[str]:
    """For each name that is used like a module, and that nothing defines."""
    nodes = [] if syntax_error(code) else list(ast.walk(parsed(code)))
    defined = {*dir(builtins), *(name for node in nodes for name in _defined_by(node))}
    if "*" in defined:
        return []
    modules = {*sys.stdlib_module_names, *imported_names(code)}
    used = (node.value for node in nodes if isinstance(node, ast.Attribute))
    lines = []
    for name in sorted({each.id for each in used if isinstance(each, ast.Name)} - defined):
        if module := module_abbreviated(name):
            lines.append(f"import {module} as {name}")
        elif name in modules:
            lines.append(f"import {name}")
    return lines


def with_omitted_imports(code: str) -> str:
    return with_head(code, "".join(f"{line}\n" for line in omitted_imports(code)))


def _defined_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return [name]
        case ast.alias(name, asname):
            return [asname or name.partition(".")[0]]
    own = getattr(node, "name", None)  # of a function, a class, an exception or a pattern
    return [own] if isinstance(own, str) else []
