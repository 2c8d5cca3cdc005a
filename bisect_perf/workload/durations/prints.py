"""Having each `print` of a bare duration tell the tool of itself, and giving that number its unit.

By the output alone, `print(loss)` and `print(elapsed)` could not be told apart.
"""

import ast
import math
import re
import string
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from bisect_perf.metrics import read_metrics
from bisect_perf.sandbox.runner import CHANNEL
from bisect_perf.workload.durations.flow import Flow
from bisect_perf.workload.source import Edit

Piece = str | float | None  # text, a duration of that scale, or any other value
_UNITS = {0: "s", -3: "ms", -6: "us", -9: "ns"}
_NUMBER = r"\d+(?:,\d{3}(?!\d))*\.?\d*(?:e[-+]?\d+)?"
_PERCENT = re.compile(r"%[-+ #0-9.]*[a-zA-Z]")
KIND = "printed"  # of its events
# These need no module of the tool's, since a child may run the script in any environment.
_PATH = f'__import__("os").environ.get("{CHANNEL}", "/dev/null")'
_CHANNEL = f'__import__("io").open({_PATH}, "a", encoding="utf-8", errors="replace")'
_TELLING = f'print("{KIND}", NUMBER, *a, end="\\0", file=(f := {_CHANNEL})), f.close()'
_PRINT = f"(lambda *a, **k: (print(*a, **k), {_TELLING})[0])"
_SHOW = f"(lambda *a: ({_TELLING}))("
MOST_OTHERS, LONGEST_PRINT = 5, 400


@dataclass(frozen=True)
class _Print:
    pattern: re.Pattern[str]
    scales: list[float]
    is_silent: bool  # a duration that stands alone, which only a prompt would show


@dataclass
class BareDurations:
    _prints: list[_Print] = field(default_factory=list)

    def edits(self, tree: ast.Module) -> Iterator[Edit]:
        (flow := Flow()).visit(tree)
        for node in ast.walk(tree) if flow.durations else ():
            match node:
                case ast.Call(ast.Name("print") as name, arguments, keywords):
                    pieces = [piece for each in arguments for piece in (" ", *_pieces(each, flow))][1:]
                    if all(each.arg in ("end", "flush") for each in keywords) and self._adds(pieces):
                        yield Edit(name.lineno, name.col_offset, self._numbered(_PRINT), len("print"))
        for node in tree.body:
            is_alone = isinstance(node, ast.Expr) and node.value in flow.durations and not _may_print(node)
            if (
                isinstance(node, ast.Expr)
                and is_alone
                and self._adds([flow.durations[node.value]], is_silent=True)
            ):
                yield Edit(node.lineno, node.col_offset, self._numbered(_SHOW))
                yield Edit(node.end_lineno or 0, node.end_col_offset or 0, ")")

    def with_units(self, output: str, told: Sequence[str], most_seconds: float) -> str:
        """`told` are the run's events. What a child printed to its parent alone is not in the output."""
        by_number: dict[str, dict[str, str]] = defaultdict(dict)  # by its longest number: each text, reworded
        silent = []
        for number, _, text in (event.partition(" ") for event in told):
            reworded = self._reworded(int(number), text, most_seconds)
            if self._prints[int(number)].is_silent:
                silent.append(f"\n{reworded}")
            else:
                by_number[max(re.findall(_NUMBER, text), key=len, default="")][text] = reworded
        parts, done = [], 0
        for match in re.finditer(_NUMBER, output) if by_number else ():
            for text, reworded in by_number.get(match[0], {}).items():
                start = output.find(text, max(done, match.end() - len(text)), match.start() + len(text))
                if start >= 0:
                    parts += [output[done:start], reworded]
                    done = start + len(text)
        return "".join([*parts, output[done:], *silent])

    def _reworded(self, number: int, text: str, most_seconds: float) -> str:
        """A number that is longer than the run took is no duration, whatever the code suggests."""
        own = self._prints[number]
        if not (match := own.pattern.match(text[:LONGEST_PRINT])):
            return text
        for group, scale in reversed(list(enumerate(own.scales, 1))):
            values = [float(each.replace(",", "")) for each in re.findall(_NUMBER, match[group])]
            if max(values) * scale <= most_seconds:
                before = re.sub(",$", ": ", text[: match.start(group)])  # it is no decimal comma
                text = f"{before}{match[group]} {_unit(scale)}{text[match.end(group) :]}"
        is_nameless = len(self._prints) > 1 and not re.search(r"(?i)[a-df-z]", match[0])
        return f"timing {_letters(number)}: {text}" if is_nameless else text

    def _numbered(self, code: str) -> str:
        return code.replace("NUMBER", str(len(self._prints) - 1))

    def _adds(self, pieces: list[Piece], *, is_silent: bool = False) -> bool:
        """Not where nothing is timed, or the line says so by itself."""
        scales = [piece for piece in pieces if isinstance(piece, float)]
        sample = "".join(each if isinstance(each, str) else "0.25" if each else "x" for each in pieces)
        if (
            not (scales and all(map(_unit, scales)))
            or pieces.count(None) > MOST_OTHERS
            or read_metrics(sample, "")
        ):
            return False
        duration = rf" *(?<![\w.])({_NUMBER}(?![\d.:])|\[{_NUMBER}(?:,? {_NUMBER})*\])"
        pattern = "".join(
            re.escape(each) if isinstance(each, str) else duration if each else ".*" for each in pieces
        )
        self._prints.append(_Print(re.compile(pattern), scales, is_silent))
        return True


def _pieces(node: ast.expr, flow: Flow) -> Iterator[Piece]:
    values: list[ast.expr]
    match node:
        case _ if node in flow.durations:
            yield flow.durations[node]
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(values):
            yield from (piece for each in values for piece in _pieces(each, flow))
        case ast.FormattedValue(value):
            yield from _pieces(value, flow)
        case ast.BinOp(left, ast.Add(), right):
            yield from (*_pieces(left, flow), *_pieces(right, flow))
        case ast.BinOp(ast.Constant(str(text)), ast.Mod(), right):
            values, texts = right.elts if isinstance(right, ast.Tuple) else [right], _PERCENT.split(text)
            yield texts[0]
            for value, after in zip(values, texts[1:], strict=False):
                yield from (*_pieces(value, flow), after)
        case ast.Call(ast.Attribute(ast.Constant(str(text)), "format"), values, keywords):
            named = {str(at): each for at, each in enumerate(values)} | {
                str(k.arg): k.value for k in keywords
            }
            with suppress(ValueError):
                for at, (before, name, _, _) in enumerate(string.Formatter().parse(text)):
                    yield before
                    if name is not None:
                        yield from (
                            _pieces(named[name or str(at)], flow) if (name or str(at)) in named else [None]
                        )
        case _:
            yield None


def _may_print(statement: ast.Expr) -> bool:
    """A function of the script's own may both print its time and return it."""
    return isinstance(statement.value, ast.Call) and not re.search("timeit|repeat", ast.unparse(statement))


def _unit(scale: float) -> str:
    return _UNITS.get(round(math.log10(scale)), "")


def _letters(number: int) -> str:
    """Names leave out numbers."""
    return (_letters(number // 26 - 1) if number >= 26 else "") + string.ascii_uppercase[number % 26]
