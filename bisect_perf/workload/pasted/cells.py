"""The cells of code in a transcript, a notebook or an issue."""

import ast
import re
import shlex
import textwrap
from contextlib import suppress
from getopt import GetoptError, getopt
from typing import NamedTuple

from bisect_perf.errors import UserError
from bisect_perf.workload.pasted.magics import as_script
from bisect_perf.workload.pasted.text import shielded, unshielded
from bisect_perf.workload.source import syntax_error

PROMPT = re.compile(r"^ *(?:In ?\[[\d ]*\]:|>>>)(?: |$)", re.MULTILINE)
_NEW_CELL = re.compile(r"^# ?(?:%%|In ?\[).*\n|^(?=%%\w)", re.MULTILINE)
_CONTINUED = re.compile(r" *\.{3,}:?(?: |$)")
_OLD_TIMING = re.compile(
    r"\s*(?:\S+ ?\w*s (?:±|\+/?-) .* per loop|[\d,]+ loops?, best of"
    r"|CPU times: |Wall time: |The slowest run took|peak memory: ).*"
)
_OLD_ERROR = re.compile(r"Traceback \(most recent call last\)|^\w+(Error|Interrupt)\b")
_PYTHON_LABEL = re.compile(r"(i?py(thon)?[23]?|pycon|python-repl)", re.IGNORECASE)
_SHELL_LABEL = re.compile(r"(ba|z)?sh|shell.*|console|text|", re.IGNORECASE)
_SHELL_LINE = re.compile(
    r"^(?:.{0,60}[$%❯] |> )?((?:uv )?pip3? install .*|python[\d.]* -m ?timeit .*)", re.MULTILINE
)


def transcript_cells(text: str) -> list[str]:
    """Without its prompts, its old output and what failed then. Text with no prompt is one cell."""
    text = textwrap.dedent(text) if re.match(r"\n*[ \t]", text) else text
    head, *entries = PROMPT.split(text) if PROMPT.search(shielded(text)) else [text]
    head = "\n".join(line for line in shielded(head).split("\n") if not _OLD_TIMING.fullmatch(line))
    parts = [] if entries and syntax_error(unshielded(head)) else _NEW_CELL.split(head)
    cells = [unshielded(part) for part in parts if part.strip()]
    for entry in entries:
        first, *rest = entry.split("\n")
        lines = [first]
        while rest and (prompt := _CONTINUED.match(rest[0])):
            lines.append(rest.pop(0)[prompt.end() :])
        if len(lines) == 1 and (first.startswith("%%") or not first.strip() or first.rstrip()[-1] in ":([{,"):
            while rest and (rest[0].strip() or not lines[-1].strip()) and not _is_output(rest[0]):
                lines.append(rest.pop(0))  # as a notebook's page shows it, with no second prompt
        if not (any(map(_OLD_ERROR.search, rest)) or re.fullmatch(r"(exit|quit)(\(\))?\s*", first)):
            cells.append("\n".join(lines).strip("\n"))
    half = len(cells) // 2  # people show the same session under each version
    return cells[:half] if half and cells[:half] == cells[half:] and "import" in cells[0] else cells


def notebook_cells(text: str, name: str) -> list[str]:
    import nbformat

    try:
        notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        return [str(cell.source) for cell in notebook.cells if cell.cell_type == "code"]
    except (ValueError, TypeError, AttributeError, nbformat.ValidationError) as error:
        raise UserError(
            f"{name} is not a notebook.", "Save it again from Jupyter.", str(error)[:500]
        ) from error


class Fence(NamedTuple):
    label: str  # all that follows the backticks
    content: str
    above: str  # the text just before it


def fences_in(issue: str) -> tuple[list[Fence], str]:
    """Its blocks of code, and its other text."""
    from markdown_it import MarkdownIt

    fences, prose = [], [""]
    for token in MarkdownIt().disable("html_block").parse(issue):
        if token.type == "inline":
            prose.append(token.content)
        elif token.type in ("fence", "code_block"):
            fences.append(Fence(token.info.strip(), token.content, prose[-1]))
            prose.append("")
    return fences, "\n".join(prose)


def python_cells(fence: Fence) -> list[str]:
    """Empty where it is no Python that does something."""
    language = _language_of(fence)
    cells = (
        transcript_cells(fence.content)
        if _PYTHON_LABEL.fullmatch(language) or _SHELL_LABEL.fullmatch(language)
        else []
    )
    return cells if _does_something(cells) else []


def issue_cells(text: str) -> tuple[list[str], str]:
    """Its Python blocks, each once, and its other text."""
    blocks: list[tuple[bool, list[str]]] = []  # with whether it is surely code
    fences, prose = fences_in(text)
    for fence in fences:
        is_labelled = _PYTHON_LABEL.fullmatch(_language_of(fence))
        if cells := python_cells(fence):
            is_plain = PROMPT.search(fence.content) or re.search(
                r"(?m)^ *((from \S+ )?import |%)", fence.content
            )
            blocks.append((bool(is_labelled or is_plain), cells))
        elif is_labelled or _SHELL_LABEL.fullmatch(_language_of(fence)):
            lines = _SHELL_LINE.findall(textwrap.dedent(fence.content))
            blocks += [(True, [cell]) for cell in map(_shell_cell, lines) if cell]
    has_sure = any(is_sure and as_script(cells)[0].strip() for is_sure, cells in blocks)
    kept = dict.fromkeys(tuple(cells) for is_sure, cells in blocks if is_sure or not has_sure)
    return [cell for cells in kept for cell in cells], prose


def _language_of(fence: Fence) -> str:
    return re.split(r"[\s:]", fence.label)[0]


def _is_output(line: str) -> bool:
    return bool(_OLD_TIMING.fullmatch(line)) or line.lstrip().startswith("Out")


def _does_something(cells: list[str]) -> bool:
    """Unlike a list of versions, or output that happens to parse."""
    try:
        code, requirements = as_script(cells)
    except UserError:
        return True  # which is then told
    if syntax_error(code):
        return False
    acts = (ast.Import, ast.ImportFrom, ast.Call, ast.FunctionDef, ast.Assign)
    return bool(requirements) or any(isinstance(node, acts) for node in ast.walk(ast.parse(code)))


def _shell_cell(line: str) -> str:
    if "timeit" not in line:
        return f"%pip install {line.partition(' install ')[2]}"
    with suppress(ValueError, GetoptError):
        options, statements = getopt(shlex.split(line.partition("timeit")[2]), "n:r:s:u:pv", ["setup="])
        setup = [value for name, value in options if name in ("-s", "--setup")]
        return "\n".join([*setup, f"%timeit {'; '.join(statements)}"])
    return ""
