"""Tagging each `print` of a bare duration, and giving the number its unit in the output.

Without the tag, `print(loss)` and `print(elapsed)` could not be told apart.
"""

import ast
import math
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from bisect_perf.workload.durations.flow import Flow
from bisect_perf.metrics import read_metrics
from bisect_perf.workload.source import parsed

Piece = str | float | None  # text, a duration of that scale, or any other value
_UNITS = {0: "s", -3: "ms", -6: "us", -9: "ns"}
_NUMBER = r"\d+(?:,\d{3}(?!\d))*\.?\d*(?:e[-+]?\d+)?"
_PERCENT = re.compile(r"%[-+ #0-9.]*[a-zA-Z]")
_TAG = re.compile(r"<timed (\d+)> ?")
MOST_OTHERS, LONGEST_PRINT = 5, 400


@dataclass
class BareDurations:
    _prints: list[tuple[re.Pattern[str], list[float]]] = field(default_factory=list)

    def tagged(self, source: str) -> str:
        """With the same lines. A duration that stands alone, as at a prompt, is printed too."""
        flow, lines = Flow(), source.encode().split(b"\n")
        edits: list[tuple[int, int, str]] = []
        with suppress(SyntaxError, RecursionError):
            flow.visit(tree := parsed(source))
            for node in ast.walk(tree):
                match node:
                    case ast.Call(ast.Name("print"), arguments, keywords) if all(
                        each.arg in ("end", "flush") for each in keywords
                    ) and (
                        tag := self._tag([p for each in arguments for p in (" ", *_pieces(each, flow))][1:])
                    ):
                        line = lines[node.lineno - 1]
                        edits.append((node.lineno, line.index(b"(", node.col_offset) + 1, f"{tag!r}, "))
            for node in tree.body:
                if isinstance(node, ast.Expr) and node.value in flow.durations and not _may_print(node):
                    edits.append(
                        (node.lineno, node.col_offset, f"print({self._tag([flow.durations[node.value]])!r}, ")
                    )
                    edits.append((node.end_lineno or 0, node.end_col_offset or 0, ")"))
        for number, at, text in sorted(edits, reverse=True):
            lines[number - 1] = lines[number - 1][:at] + text.encode() + lines[number - 1][at:]
        return b"\n".join(lines).decode()

    def with_units(self, output: str, most_seconds: float) -> str:
        """A number that is longer than the run took is no duration, whatever the code suggests."""
        head, *rest = _TAG.split(output)
        for number, text in zip(map(int, rest[::2]), rest[1::2], strict=True):
            pattern, scales = self._prints[number] if number < len(self._prints) else (None, [])
            if pattern and (match := pattern.match(text[:LONGEST_PRINT])):
                is_nameless = len(self._prints) > 1 and not re.search(r"(?i)[a-df-z]", match[0])
                for group, scale in reversed(list(enumerate(scales, 1))):
                    values = [float(each.replace(",", "")) for each in re.findall(_NUMBER, match[group])]
                    if max(values) * scale <= most_seconds:
                        before = re.sub(",$", ": ", text[: match.start(group)])  # it is no decimal comma
                        text = f"{before}{match[group]} {_unit(scale)}{text[match.end(group) :]}"
                text = f"timing {_letters(number)}: " * is_nameless + text
            head += text
        return head

    def _tag(self, pieces: list[Piece]) -> str:
        """Empty where nothing is timed, or the line says so by itself."""
        scales = [piece for piece in pieces if isinstance(piece, float)]
        sample = "".join(each if isinstance(each, str) else "0.25" if each else "x" for each in pieces)
        if (
            not scales
            or not all(map(_unit, scales))
            or pieces.count(None) > MOST_OTHERS
            or read_metrics(sample, "")
        ):
            return ""
        duration = rf" *(?<![\w.])({_NUMBER}(?![\d.:])|\[{_NUMBER}(?:,? {_NUMBER})*\])"
        pattern = "".join(
            re.escape(each) if isinstance(each, str) else duration if each else ".*" for each in pieces
        )
        self._prints.append((re.compile(pattern), scales))
        return f"<timed {len(self._prints) - 1}>"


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
