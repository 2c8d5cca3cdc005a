"""What a script says of itself: its PEP 723 block and its imports."""

import ast
import sys
import tokenize
import tomllib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from bisect_perf.errors import UserError
from bisect_perf.excerpts import head_of

MAX_SOURCE_BYTES = 10_000_000


@dataclass(frozen=True)
class ScriptBlock:
    dependencies: tuple[Requirement, ...] = ()
    requires_python: SpecifierSet = field(default_factory=SpecifierSet)
    document: dict[str, Any] = field(default_factory=dict)

    @property
    def uv_table(self) -> dict[str, Any]:
        return dict(self.document.get("tool", {}).get("uv", {}))


def read_source(path: Path) -> str:
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise UserError(
            f"{path} is over {MAX_SOURCE_BYTES // 10**6} MB.", "Move its data to a file beside it."
        )
    try:
        with tokenize.open(path) as file:
            text = file.read()
    except (SyntaxError, UnicodeError) as error:
        raise UserError(f"Python cannot read {path}: {error}.", "Save it as UTF-8.") from error
    if "\0" in text:
        raise UserError(f"Python cannot read {path}: it holds null bytes.", "Save it as UTF-8.")
    return text


def read_block(source: str, name: str) -> ScriptBlock:
    blocks = _script_blocks(source)
    if len(blocks) > 1:
        raise UserError(f"{name} has {len(blocks)} `# /// script` blocks.", "Merge them into one.")
    try:
        document = tomllib.loads(blocks[0]) if blocks else {}
        dependencies = document.get("dependencies", [])
        if not isinstance(dependencies, list) or not isinstance(document.get("tool", {}), dict):
            raise TypeError("`dependencies` must be a list, and `tool` a table")
        return ScriptBlock(
            tuple(map(Requirement, dependencies)), SpecifierSet(document.get("requires-python", "")), document
        )
    except (ValueError, TypeError) as error:
        raise UserError(
            f"The `# /// script` block of {name} is not valid.", "Correct it and run again.", str(error)
        ) from error


def _script_blocks(source: str) -> list[str]:
    lines = (line.rstrip() for line in source.split("\n"))
    blocks = []
    for line in lines:
        if line == "# /// script":
            comment = list(takewhile(lambda text: text == "#" or text.startswith("# "), lines))
            if closers := [index for index, text in enumerate(comment) if text == "# ///"]:
                blocks.append("\n".join(text[2:] for text in comment[: closers[-1]]))
    return blocks


class Edit(NamedTuple):
    line: int
    column: int  # in bytes, as the syntax tree counts
    text: str
    replaced: int = 0
    rank: int = 0  # among those at one place, from left to right


def edited(source: str, edits: Iterable[Edit]) -> str:
    lines = source.encode().split(b"\n")
    for number, at, text, replaced, _ in sorted(edits, key=lambda e: (e.line, e.column, e.rank, e.text))[
        ::-1
    ]:
        lines[number - 1] = lines[number - 1][:at] + text.encode() + lines[number - 1][at + replaced :]
    return b"\n".join(lines).decode()


@lru_cache(maxsize=1)  # the same text is asked about several times in a row
def parsed(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def syntax_error(source: str) -> str:
    """For the tool's own Python; "" where there is none."""
    try:
        parsed(source)
    except SyntaxError as error:
        return f"line {error.lineno}: {error.msg}\n{head_of((error.text or '').strip(), 200)}"
    except (RecursionError, MemoryError):
        return "It is nested too deeply."
    return ""


def imported_names(source: str, *, surely: bool = False) -> list[str]:
    """Top-level names outside the standard library. With `surely`, only those of its outermost statements."""
    try:
        tree = parsed(source)
    except SyntaxError:
        # It may be written for a newer Python than the tool's; import lines parse alone.
        lines = [line.strip() for line in source.splitlines()]
        if len(lines) == 1:
            return []
        statements = (line.partition(" import ")[0].replace("from ", "import ", 1) for line in lines)
        return [name for line in statements if line.startswith("import ") for name in imported_names(line)]
    modules = []
    for node in tree.body if surely else ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    names = dict.fromkeys(module.partition(".")[0] for module in modules)
    return [name for name in names if name not in sys.stdlib_module_names]
