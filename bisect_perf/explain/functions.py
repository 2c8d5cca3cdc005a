"""Finding the functions in a source file, well enough to tell which of them a change edited."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

TOP_LEVEL = "<module>"
PYTHON = (".py",)
CYTHON = (".pyx", ".pxi")
BRACED = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".cuh", ".m", ".mm", ".metal", ".rs")

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BRACED_TEXT = re.compile(r"""//.*|/\*(?s:.*?)\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')""")
_BRACED_MARK = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|^[ \t]*#.*|[{};]""", re.M)
_BRACED_NAME = re.compile(
    r"(?<![\w<])(?!(?:__attribute__|__declspec|decltype|pub|if|for|while|switch)\b)"
    r"([A-Za-z_]\w*+)\s*(?:<[^()<>]*>)?\("
)
_CYTHON_HEAD = re.compile(r"^[ \t]*(?:async def|def|cdef|cpdef) (?!class )[^=(\n]*?(\w+)\(", re.M)


@dataclass(frozen=True)
class Function:
    name: str  # with its classes in Python; bare in other languages, as debug symbols vary
    text: str  # from its parameters on, without comments where the language is parsed
    lines: range = range(0)


def functions(path: str, source: str) -> list[Function]:
    if path.endswith(PYTHON):
        return _python(source)
    return list(_cython(source) if path.endswith(CYTHON) else _braced(source))


def parse(source: str) -> ast.Module:
    """Empty for syntax that this interpreter does not know."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def definitions(
    node: ast.AST, scope: str = ""
) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    """Outer ones first."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _DEFINITIONS):
            yield scope + child.name, child
        if isinstance(child, (*_DEFINITIONS, ast.ClassDef)):
            yield from definitions(child, f"{scope}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, scope)


def _python(source: str) -> list[Function]:
    module = parse(source)
    found = []
    # Inner ones are emptied once read, so that editing them does not count as editing what holds them.
    for name, node in reversed(list(definitions(module))):
        body = node.body[ast.get_docstring(node) is not None :]
        parameters = ", ".join(each.arg for each in [*node.args.posonlyargs, *node.args.args])
        parts = [*body, *node.decorator_list, *node.args.defaults]
        text = f"({parameters})\n" + "\n".join(map(ast.unparse, parts))
        found.append(Function(name, text, range(node.lineno, (node.end_lineno or 0) + 1)))
        node.body = []
    statements = module.body[ast.get_docstring(module) is not None :]
    top = "\n".join(
        ast.unparse(each) for each in statements if not isinstance(each, (*_DEFINITIONS, ast.ClassDef))
    )
    return [*found, Function(TOP_LEVEL, top)]


def _cython(source: str) -> Iterator[Function]:
    heads = list(_CYTHON_HEAD.finditer(source))
    for head, end in zip(heads, [*(head.start() for head in heads[1:]), len(source)], strict=False):
        yield Function(head[1], source[head.end() - 1 : end].strip())


def without_comments(path: str, source: str) -> str:
    if path.endswith(BRACED):
        return _BRACED_TEXT.sub(lambda match: match[1] or " ", source)
    return re.sub(r"(?m)^[ \t]*#.*", "", source)


def _braced(source: str) -> Iterator[Function]:
    """A brace that follows `name(`, outside any function, opens one."""
    source = without_comments(".c", source)
    name, start, depth, statement = "", 0, 0, 0
    for mark in _BRACED_MARK.finditer(source):
        if depth:
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if not depth:
                yield Function(name, " ".join(source[start : mark.end()].split()))
        elif mark[0] == "{" and (head := _BRACED_NAME.search(source, statement, mark.start())):
            name, start, depth = head[1], head.end() - 1, 1
        if mark[0][0] not in "\"'":
            statement = mark.end()
