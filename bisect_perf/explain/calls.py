"""From the profiler's call graph to the time of each function that a reader could go and look at."""

import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from operator import and_
from pathlib import Path
from typing import NamedTuple

from bisect_perf.explain.functions import TOP_LEVEL, functions

_BUILT_IN = re.compile(
    r"<(?:built-in method (?P<function>[\w.]+)|method '(?P<method>\w+)' of '(?P<type>[\w.]+)' )"
)
_WAITING = re.compile(r"'acquire' of|'join' of '_thread|posix\.wait|'poll' of 'select")


class Place(NamedTuple):
    file: str  # as installed; "" for a function of a compiled extension
    function: str


@dataclass
class Node:
    standard: bool  # part of Python itself
    is_main: bool = False  # the top level of what was run
    own: float = 0
    total: float = 0
    callees: dict[Place, float] = field(default_factory=lambda: defaultdict(float))


@dataclass(frozen=True)
class Times:
    """Seconds by function, for all but Python's own."""

    total: Counter[Place]  # with everything that it calls
    own: Counter[Place]  # with the built-ins and the standard library that it calls
    working: frozenset[Place]  # reached other than by importing a module
    finished: bool
    tangled: bool  # from Python 3.12 the profiler takes all threads for one


def read_times(folder: Path) -> Times | None:
    """Of all the processes of one run; None where none wrote anything."""
    graph: dict[Place, Node] = {}
    finished, tangled = True, False
    for path in folder.glob("*.json"):
        written = json.loads(path.read_bytes())
        finished &= written["finished"]
        tangled |= written["tangled"]
        for code, own, total, calls in written["rows"]:
            place, standard = _locate(*code, written["library"])
            node = graph.setdefault(place, Node(standard))
            node.is_main |= code[2] == TOP_LEVEL and code[0] in (written["main"], "<string>")
            node.own += own
            if not _is_part(code[2]):
                node.total += total
            for callee, seconds in calls:
                if (other := _locate(*callee, written["library"])[0]) != place:
                    node.callees[other] += seconds
    if not graph:
        return None
    shares = _standard_shares(graph)
    listed = {place: node for place, node in graph.items() if not node.standard}
    own_times = {place: _with_standard_library(node, shares) for place, node in listed.items()}
    totals = {place: max(node.total, node.own) for place, node in listed.items()}
    return Times(Counter(totals), Counter(own_times), _working(graph), finished, tangled)


def least_times(runs: Sequence[Times]) -> Times:
    """Noise only ever adds time."""
    total, own = reduce(and_, (run.total for run in runs)), reduce(and_, (run.own for run in runs))
    return replace(runs[0], total=total, own=own)


def _working(graph: dict[Place, Node]) -> frozenset[Place]:
    """From the script's or command's own top level, and from where threads begin."""
    called = {callee for node in graph.values() for callee in node.callees}
    pending = [
        place
        for place, node in graph.items()
        if node.is_main or (place not in called and place.function != TOP_LEVEL)
    ]
    reached = set(pending)
    for place in pending:
        more = [
            each
            for each in graph[place].callees
            if each in graph and each.function != TOP_LEVEL and each not in reached
        ]
        reached.update(more)
        pending += more
    return frozenset(reached)


def _with_standard_library(node: Node, shares: dict[Place, float]) -> float:
    return node.own + sum(seconds * shares.get(callee, 0) for callee, seconds in node.callees.items())


def _standard_shares(graph: dict[Place, Node]) -> dict[Place, float]:
    """How much of each standard function's time is not spent calling back, as `import` does, or waiting."""
    shares = {
        place: 1.0 for place, node in graph.items() if node.standard and not _WAITING.search(place.function)
    }
    for _ in range(30):
        for place in shares:
            node = graph[place]
            shares[place] = _with_standard_library(node, shares) / (
                node.own + sum(node.callees.values()) or 1
            )
    return shares


def _is_part(name: str) -> bool:
    """Comprehensions count for the function that holds them, as they do anyway from Python 3.12."""
    return name in ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


@lru_cache(maxsize=50_000)
def _locate(file: str, line: int, name: str, library: str) -> tuple[Place, bool]:
    """Names, not lines, since lines move from one version to the next."""
    if not file:
        match = _BUILT_IN.match(name)
        full = match and (match["function"] or f"{match['type']}.{match['method']}")
        owner = match and (match["type"] or full or "").rpartition(".")[0].partition(".")[0]
        if full and owner and owner not in sys.stdlib_module_names:
            return Place("", full), False
        return Place("", name), True
    installed = re.split(r"/(?:site|dist)-packages/", file)
    if len(installed) == 1 and (file.startswith(("<frozen", library)) or file.endswith("/sitecustomize.py")):
        return Place(file, f"{name}:{line}"), True
    if name != TOP_LEVEL:
        holders = [qualified for qualified, lines in _outline(file) if line in lines]
        if _is_part(name):
            name = holders[-1] if holders else TOP_LEVEL
        else:
            name = next((each for each in reversed(holders) if each.rpartition(".")[2] == name), name)
    return Place(installed[-1] if len(installed) > 1 else Path(file).name, name), False


@lru_cache(maxsize=5_000)
def _outline(file: str) -> list[tuple[str, range]]:
    try:
        source = Path(file).read_text(encoding="utf-8", errors="replace")
    except OSError:  # generated code has no file
        return []
    return [(each.name, each.lines) for each in reversed(functions(".py", source))]
