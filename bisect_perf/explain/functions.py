"""Finding the functions in a source file, well enough to tell which of them a change edited."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

TOP_LEVEL = "<module>"
PYTHON = (".py",)
CYTHON = (".pyx", ".pxi")
BRACED = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".cuh", ".m", ".mm", ".metal", ".rs")

_PYTHON_TEXT = re.compile(
    r"#.*|(\"\"\"(?:[^\"\\]++|\\[\s\S]|\"(?!\"\"))*+\"\"\"|\'\'\'(?:[^'\\]++|\\[\s\S]|'(?!\'\'))*+\'\'\'"
    r"|\"(?:[^\"\\\n]++|\\[\s\S])*+\"|'(?:[^'\\\n]++|\\[\s\S])*+')"
)
_WITHIN_A_STRING = "\0"  # starts a line that continues one
_HEAD = re.compile(
    r"(?:cdef +)?class +(?P<type>\w+)|(?:async +)?def +(?P<function>\w+)[^(]*"
    r"|cp?def [^=(]*?(?P<cython>\w+)(?=\()"
)
_ONLY_A_STRING = re.compile(r"[rRuU]?(\"\"\"|\'\'\'|\"[^\"]*\"$|'[^']*'$)")
_BRACED_TEXT = re.compile(r"""//.*|/\*(?s:.*?)\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')""")
_BRACED_MARK = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|^[ \t]*#.*|[{};]""", re.M)
_BRACED_NAME = re.compile(
    r"(?<![\w<])(?!(?:__attribute__|__declspec|decltype|pub|if|for|while|switch)\b)"
    r"([A-Za-z_]\w*+)\s*(?:<[^()<>]*>)?\("
)


@dataclass(frozen=True)
class Function:
    name: str  # with its classes in Python; bare in other languages, as debug symbols vary
    text: str  # from its parameters on, without comments, docstrings and inner functions
    lines: range = range(0)


@dataclass
class _Scope:
    name: str
    indent: int
    start: int
    body: list[str]  # a class shares that of what holds it
    decorators: list[str] = field(default_factory=list)
    is_function: bool = False


def functions(path: str, source: str) -> list[Function]:
    """Inner ones first."""
    return list(_indented(source) if path.endswith(PYTHON + CYTHON) else _braced(source))


def bare_name(symbol: str) -> str:
    """Without its module, class, template arguments or parameters."""
    bare = re.sub(r"[<(].*|::h[0-9a-f]{16}$", "", symbol.replace("(anonymous namespace)", ""))
    return re.split(r"::|[. ]", bare.strip())[-1]


def _indented(source: str) -> Iterator[Function]:
    """By lines and not by parsing: a long history has thousands of files, in any version of the language."""
    source = _PYTHON_TEXT.sub(
        lambda match: (match[1] or "").replace("\n", f"\n{_WITHIN_A_STRING}"), source.removeprefix("\ufeff")
    )
    scopes = [_Scope("", -1, 0, [])]
    decorators: list[str] = []
    first_decorator = last = 0
    may_be_doc, is_doc = True, False
    for number, whole_line in enumerate([*source.split("\n"), "end"], 1):
        if not (line := whole_line.strip()):
            continue
        indent = len(whole_line) - len(whole_line.lstrip())
        if line[0] not in f")]}}{_WITHIN_A_STRING}":
            while indent <= scopes[-1].indent:
                if (scope := scopes.pop()).is_function:
                    text = " ".join([*scope.body, *scope.decorators]).replace("( ", "(")
                    yield Function(scope.name[:-1], text, range(scope.start, last + 1))
            is_doc = may_be_doc and bool(_ONLY_A_STRING.match(line))
        if head := _HEAD.match(line):
            name = f"{scopes[-1].name}{head[head.lastgroup or 0]}."
            body = scopes[-1].body if head["type"] else []
            start = first_decorator if decorators else number
            scopes.append(_Scope(name, indent, start, body, decorators, not head["type"]))
            body += [*decorators, line] if head["type"] else [line[head.end() :]]
            decorators = []
        elif decorators or (line[0] == "@" and line[1:2].strip()):
            first_decorator = first_decorator if decorators else number
            decorators.append(line)
        elif not is_doc:
            scopes[-1].body.append(line)
        may_be_doc, last = line[-1] == ":", number
    yield Function(TOP_LEVEL, " ".join(scopes[0].body[:-1]))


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
