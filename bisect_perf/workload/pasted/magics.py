"""IPython's cells as one plain script, so that no environment needs IPython."""

import ast
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from getopt import GetoptError, getopt
from importlib.resources import files

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from bisect_perf.errors import UserError
from bisect_perf.excerpts import head_of
from bisect_perf.workload.pasted.text import indented, with_head
from bisect_perf.workload.source import parsed, syntax_error

MOST_CHARACTERS = 1_000_000  # of code; IPython reads a megabyte in seconds
# As IPython gives them to getopt.
_OPTIONS = {
    "timeit": "n:r:tcp:qov:",
    "prun": "D:l:rs:T:q",
    "lprun": "rszf:m:D:T:u:",
    "memit": "r:t:i:coq",
    "mprun": "rf:T:c",
    "snakeviz": "tf:H:p:",
    "writefile": "a",
    "file": "a",
}
_LONG_OPTIONS = ["append", "new-tab", "no-raise-error"]
_PIP = re.compile(
    r"\s*(?:\S*python\S* -m |\{sys.executable\} -m |uv )?(?:pip3?|conda|mamba) +(\w+)(.*)", re.DOTALL
)
_TIMED_ONCE = ("time", "prun", "lprun", "memit", "mprun", "snakeviz", "pyinstrument")
_FOR_THE_SCREEN = (
    *("aimport", "autoreload", "config", "doctest_mode", "hist", "history", "load_ext", "ls", "matplotlib"),
    *("page", "pinfo", "pinfo2", "pprint", "precision", "pwd", "reload_ext", "watermark", "who", "whos"),
    *("xmode", "html", "latex", "markdown", "paste", "cpaste"),
)
_PIP_OPTIONS_WITH_VALUES = (
    "-r",
    "-c",
    "-e",
    "-f",
    "-i",
    "-t",
    "--index-url",
    "--extra-index-url",
    "--find-links",
)


def as_script(cells: Sequence[str]) -> tuple[str, tuple[Requirement, ...]]:
    """Also gives what they install."""
    if sum(map(len, cells)) > MOST_CHARACTERS:
        raise UserError(
            f"The paste holds over {MOST_CHARACTERS // 10**6} MB of code.",
            "Move its data to a file beside it.",
        )
    converter = _Converter()
    code = "\n".join(filter(str.strip, map(converter.plain, cells)))
    if re.search(r"\b(_timeit|_stopwatch|display)\(", code):
        code = with_head(code, helpers())
    return code, tuple(converter.requirements.values())


def helpers() -> str:
    text = files("bisect_perf.workload.inside").joinpath("magics.py").read_text(encoding="utf-8")
    return text.partition("\n\n")[2] + "\n\n"


class _Converter:
    def __init__(self) -> None:
        self.requirements: dict[str, Requirement] = {}

    def plain(self, cell: str) -> str:
        from IPython.core.inputtransformer2 import TransformerManager

        try:
            code = (
                TransformerManager().transform_cell(cell) if syntax_error(cell) else cell.rstrip("\n") + "\n"
            )
            calls = list(_calls_in(code)) if "get_ipython" in code else []
        except (SyntaxError, RuntimeError):
            return cell + "\n"
        lines = code.split("\n")
        for statement, target, words in sorted(calls, key=lambda call: -call[0].lineno):
            name, line, body = [*words, "", ""][:3]
            margin = lines[statement.lineno - 1][: statement.col_offset]
            own = self._magic(name, line.strip(), body, target).rstrip() or ("pass" if margin else "")
            lines[statement.lineno - 1 : statement.end_lineno] = [indented(own, margin)]
        return "\n".join(lines)

    def _magic(self, name: str, line: str, body: str, target: str) -> str:
        options, statement = _options_of(name, line)
        if name == "timeit":
            return self._timeit(options, statement, body, target)
        if name in _TIMED_ONCE:
            code = indented(target + self.plain(body or statement), "    ")
            return f"with _stopwatch({_label('time', body or statement)!r}):\n{code}"
        if name == "capture":
            return self.plain(body)
        if pip := _PIP.match(line if name == "sh" else f"{name} {line}"):
            self._install(pip[2] if pip[1] == "install" and "pip" in pip[0] else "")
            return ""
        if name in ("sh", "bash", "system", "sx"):
            run = "getoutput({!r}).splitlines()" if target else "run({!r}, shell=True)"
            return f"import subprocess as _subprocess\n{target}_subprocess.{run.format(body or line)}"
        if name in ("env", "set_env"):
            variable, value = [*re.split(r"\s*=\s*" if "=" in line else r"\s+", line, maxsplit=1), ""][:2]
            return f"import os as _os\n_os.environ[{variable!r}] = {value!r}" if value else ""
        if name == "cd":
            return f"import os as _os\n_os.chdir(_os.path.expanduser({line!r}))"
        if name in ("writefile", "file"):
            mode = "a" if options else "w"
            return (
                f"with open({statement!r}, {mode!r}, encoding='utf-8') as _file:\n    _file.write({body!r})"
            )
        if name in _FOR_THE_SCREEN:
            return ""
        marks = "%%" if body else "%"
        raise UserError(f"perf-bisect cannot run {marks}{name}.", "Write that part as plain Python.")

    def _timeit(self, options: dict[str, str], statement: str, body: str, target: str) -> str:
        """As in IPython, the code becomes a function, so that what it assigns is its own."""
        setup, timed = (statement, body) if body else ("", statement)
        clock = "_time.process_time()" if "-c" in options else "_time.perf_counter()"
        is_literal = options.get("-n", "").isdigit() and options.get("-r") == "1"
        once = f", loops={int(options['-n'])}" if is_literal else ""
        target += f"{options['-v']} = " if "-v" in options else ""
        lines = [
            "def _timed(_loops):",
            indented(self.plain(setup).rstrip(), "    "),
            f"    _began = {clock}",
            "    for _loop in _loops:",
            indented(self.plain(timed).rstrip() or "pass", "        "),
            f"    return {clock} - _began",
            f"{target}_timeit({_label('timeit', timed)!r}, _timed{once})",
        ]
        return "\n".join(filter(None, lines))

    def _install(self, line: str) -> None:
        with suppress(ValueError):
            words = shlex.split(re.split(r"&&|;|\||\s\d?>", line)[0], comments=True)
            for before, word in zip(["", *words], words, strict=False):
                with suppress(InvalidRequirement):
                    if before not in _PIP_OPTIONS_WITH_VALUES and not word.endswith((".whl", ".txt", ".gz")):
                        wanted = Requirement(word)
                        earlier = self.requirements.setdefault(canonicalize_name(wanted.name), wanted)
                        if earlier != wanted:  # one line for each end
                            earlier.specifier = SpecifierSet()


def _calls_in(code: str) -> Iterator[tuple[ast.stmt, str, list[str]]]:
    """Each statement that calls IPython, what it assigns to, and the magic's name, line and cell."""
    for node in ast.walk(parsed(code)):
        match node:
            case ast.Expr(call) | ast.Assign(_, call):
                match call:
                    case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments):
                        words = [str(each.value) for each in arguments if isinstance(each, ast.Constant)]
                        target = "".join(f"{ast.unparse(each)} = " for each in getattr(node, "targets", ()))
                        if len(words) == len(arguments):
                            yield node, target, words if "magic" in method else ["sh", *words]


def _options_of(name: str, line: str) -> tuple[dict[str, str], str]:
    """With the rest of the line, as it was typed."""
    words = line.split()
    try:
        options, rest = getopt(words, _OPTIONS.get(name, ""), _LONG_OPTIONS)
    except GetoptError:  # such as a statement that starts with a minus
        return {}, line
    return dict(options), line.split(maxsplit=len(words) - len(rest))[-1] if rest else ""


def _label(magic: str, code: str) -> str:
    lines = [line.strip() for line in code.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    first = "".join(lines[:1]).partition("  #")[0]
    return f"%{magic} {head_of(first, 60).rstrip(':')}{'...' if lines[1:] or first[60:] else ''}"
