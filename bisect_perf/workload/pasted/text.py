"""Moving lines of code about, while the text in its strings stays as it is."""

import ast
import re

from bisect_perf.workload.source import parsed, syntax_error

_STRINGS = re.compile(
    r"#.*|(?s:" + "|".join(rf"{mark}(?:[^\\]|\\.)*?{mark}" for mark in ('"""', "'''")) + ")"
    r"""|"(?:[^"\\\n]|\\[\s\S])*+"|'(?:[^'\\\n]|\\[\s\S])*+'"""
)


def shielded(text: str) -> str:
    """With a null byte for each line break within a string. For text that is not yet Python."""
    return _STRINGS.sub(lambda match: match[0].replace("\n", "\0"), text)


def unshielded(text: str) -> str:
    return text.replace("\0", "\n")


def indented(code: str, margin: str) -> str:
    inside: set[int] = set()
    for node in () if syntax_error(code) else ast.walk(parsed(code)):
        if isinstance(node, ast.Constant | ast.JoinedStr):
            inside.update(range(node.lineno + 1, (node.end_lineno or 0) + 1))
    lines = enumerate(code.split("\n"), 1)
    return "\n".join(margin + line if line and number not in inside else line for number, line in lines)


def with_head(code: str, head: str) -> str:
    """After its docstring, and after its `__future__` imports, which each cell may have."""
    if not head or syntax_error(code):
        return head + code
    tree, lines = parsed(code), code.split("\n")
    futures = [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    leading = [*(tree.body[:1] if ast.get_docstring(tree) is not None else []), *futures]
    moved = {at for each in leading for at in range(each.lineno - 1, each.end_lineno or 0)}
    first = "".join(f"{lines[at]}\n" for at in sorted(moved))
    return first + head + "\n".join(line for at, line in enumerate(lines) if at not in moved)
