"""Secrets among a script's literals, found by what the syntax calls them."""

import ast
import re
import warnings
from collections.abc import Iterator

from bisect_perf.report import secrets

_QUOTED = re.compile(
    r'"""(.*?)"""|\'\'\'(.*?)\'\'\'|"((?:\\.|[^"\\\n])*)"|\'((?:\\.|[^\'\\\n])*)\'', re.DOTALL
)
_COMMENT = re.compile(r"#(.*)")


def secret_literals(source: str) -> Iterator[str]:
    """Each as its value and as it is spelt."""
    for comment in _COMMENT.findall(source):
        yield from secrets.values_on(comment)
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return
    lines = source.encode(errors="replace").splitlines()
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from secrets.values_on(node.value)
        if isinstance(node, ast.List | ast.Tuple) and node.elts and isinstance(node.elts[0], ast.Constant):
            words = (each.value if isinstance(each, ast.Constant) else "$" for each in node.elts)
            yield from secrets.values_on(
                " ".join(word for word in words if isinstance(word, str))
            )  # a command
        for name, value in [*_named(node), *_logins(node)]:
            for literal in _literals(value):
                if name.lower().endswith("authorization"):
                    yield from secrets.values_on(f"{name}: {_text(literal)}")
                if secrets.is_secret_literal(name, text := _text(literal)):
                    yield text
                    yield from ("".join(parts) for parts in _QUOTED.findall(_spelling(literal, lines)))


def _named(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            yield from zip(map(_name, targets), values, strict=False)
        case ast.Assign(targets, value):
            yield from ((_name(target), value) for target in targets)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
            yield _name(target), value
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [value]):
            yield _name(left), value
        case ast.keyword(str(name), value):
            yield name, value
        case ast.Dict(keys, values):
            yield from ((_name(key), value) for key, value in zip(keys, values, strict=True) if key)
        case ast.arguments(only, others, _, named, their_defaults, _, defaults):
            pairs = [
                *zip(reversed([*only, *others]), reversed(defaults), strict=False),
                *zip(named, their_defaults, strict=True),
            ]
            yield from ((each.arg, default) for each, default in pairs if default)
        case ast.Call(function, arguments, keywords):
            texts = [each for each in arguments if isinstance(each, ast.Constant)]
            defaults = [each.value for each in keywords if each.arg in ("default", "fallback")]
            if re.search("get|setdefault|env|pop|setattr", _name(function), re.IGNORECASE):
                defaults += arguments[1:][-1:]
            yield from ((_name(text), each) for text in texts for each in defaults if each is not text)


def _logins(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The second of a pair, as in `auth=(user, password)` or `HTTPBasicAuth(user, password)`."""
    pairs = [(name, value.elts) for name, value in _named(node) if isinstance(value, ast.Tuple | ast.List)]
    if isinstance(node, ast.Call):
        pairs.append((_name(node.func), node.args))
    for name, values in pairs:
        if len(values) == 2 and re.search("(auth|authenticate|login|credentials?)$", name, re.IGNORECASE):
            yield "password", values[1]


def _name(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
            return name.lstrip("-") if re.fullmatch(r"[\w.-]{1,80}", name) else ""
        case ast.Subscript(_, key):
            return _name(key)
    return ""


def _literals(node: ast.expr) -> Iterator[ast.Constant]:
    """Those that it may come to. A call's first argument is a name or a prompt, unless it is only wrapped."""
    inner: list[ast.expr] = []
    match node:
        case ast.Constant(str() | bytes()):
            yield node
        case ast.BoolOp(_, values) | ast.JoinedStr(values) | ast.Tuple(values) | ast.List(values):
            inner = values
        case ast.IfExp(_, first, second) | ast.BinOp(first, _, second):
            inner = [first, second]
        case ast.Call(ast.Attribute(ast.Constant() as wrapped, "encode" | "strip")):
            inner = [wrapped]
        case ast.Call(function, arguments, keywords):
            name = _name(function).lower()
            inner = arguments[:1] if re.search("secret(str|bytes)|decode|fromhex", name) else []
            inner += arguments[1:][-1:] if re.search("get$|getenv", name) else []
            inner += [each.value for each in keywords if each.arg == "default"]
    for each in inner:
        yield from _literals(each)


def _text(literal: ast.Constant) -> str:
    return literal.value.decode(errors="replace") if isinstance(literal.value, bytes) else str(literal.value)


def _spelling(literal: ast.Constant, lines: list[bytes]) -> str:
    own = lines[literal.lineno - 1 : literal.end_lineno]
    own[-1] = own[-1][: literal.end_col_offset]
    own[0] = own[0][literal.col_offset :]
    return b"\n".join(own).decode(errors="replace")
