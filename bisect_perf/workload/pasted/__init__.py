"""From whatever a person would paste into an issue to a plain script."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from bisect_perf.errors import UserError
from bisect_perf.workload.pasted.cells import PROMPT, issue_cells, notebook_cells, transcript_cells
from bisect_perf.workload.pasted.magics import as_script, helpers
from bisect_perf.workload.pasted.omitted import omitted_imports, with_omitted_imports
from bisect_perf.workload.pasted.text import shielded, unshielded
from bisect_perf.workload.source import syntax_error

_FENCE = re.compile(r"^ {0,3}(```|~~~)", re.MULTILINE)
_SPELT_OUT = re.compile(r"^([ \t]*)(?:get_ipython\(\)|\w+)\.(run_(?:line|cell)_magic\()", re.MULTILINE)
_SHELL_ITSELF = re.compile(r"^(?:from IPython import get_ipython|\w+ = get_ipython\(\))$", re.MULTILINE)
_VERSION = re.compile(
    r"(?<![\w.])v?\d{1,4}(?:\.(?:\d{1,4}|x)){1,3}(?:(?:a|b|rc|\.dev|\.post)\d+)?"
    r"(?!\w|\.\d|%| ?(?:\w?s|x|sec\w*|times)\b)"
)


@dataclass(frozen=True)
class Paste:
    code: str
    requirements: tuple[Requirement, ...] = ()  # from its `pip install` lines
    is_a_strangers: bool = False
    versions: tuple[str, ...] = ()  # in an issue's text
    added_imports: tuple[str, ...] = ()

    @property
    def own_code(self) -> str:
        return self.code.replace(helpers(), "")


def read_paste(text: str, path: Path) -> Paste:
    """A whole script comes back as it is, and so does what is in no known form."""
    paste = _converted(text, path)
    return replace(
        paste, code=with_omitted_imports(paste.code), added_imports=tuple(omitted_imports(paste.code))
    )


def is_an_issue(text: str, path: Path) -> bool:
    if path.suffix.lower() in (".md", ".markdown"):
        return True
    return bool(_FENCE.search(text) and syntax_error(text) and _FENCE.search(shielded(text)))


def _converted(text: str, path: Path) -> Paste:
    suffix = path.suffix.lower()
    if suffix == ".ipynb" or (text.lstrip().startswith("{") and '"nbformat"' in text):
        return Paste(*as_script(notebook_cells(text, path.name)))
    is_python = not syntax_error(text)
    if is_an_issue(text, path):
        cells, prose = issue_cells(text)
        if not as_script(cells)[0].strip():
            raise UserError(
                f"{path.name} has no block of Python.",
                "Save the code as a script, or put a command after --.",
            )
        return Paste(*as_script(cells), True, tuple(dict.fromkeys(_VERSION.findall(prose)))[:12])
    if "_magic(" in text and _SPELT_OUT.search(code := shielded(text)):  # as in a notebook that was exported
        return Paste(
            *as_script([unshielded(_SHELL_ITSELF.sub("", _SPELT_OUT.sub(r"\1get_ipython().\2", code)))])
        )
    if is_python and not PROMPT.match(text.lstrip()):
        return Paste(text)
    paste = Paste(*as_script(transcript_cells(text)))
    is_session = PROMPT.search(text) or re.search(r"^\s*[%!]", text, re.MULTILINE)
    return paste if is_session or not syntax_error(paste.code) else Paste(text)
