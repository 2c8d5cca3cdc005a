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
_FOR_A_THREAD = re.compile(r"'acquire' of|'join' of '_thread|posix\.wait|'poll' of 'select")
_FOR_A_PROCESS = re.compile(
    rf"{_FOR_A_THREAD.pattern}|posix\.read|SemLock|select\.select|'recv(_into)?' of|'control' of"
)
_ALSO_BY_POLLING = re.compile(rf"{_FOR_A_PROCESS.pattern}|time\.sleep")

RawCode = tuple[str, int, str]  # a file, a line and a name


class Place(NamedTuple):
    file: str  # as installed; "" for a function of a compiled extension
    function: str


_WAITING = Place("", "waiting")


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


@dataclass(frozen=True)
class Written:
    """By one process of a profiled run."""

    pid: int
    parent: int
    library: str  # the folder of Python's own modules
    rows: list[tuple[RawCode, float, float, list[tuple[RawCode, float]]]]  # own and total time, and callees
    stacks: list[tuple[list[tuple[str, int]], float]]
    opened: list[str]
    imported: list[str]
    finished: bool
    tangled: bool

    def seconds(self, names: re.Pattern[str]) -> float:
        return sum(own for code, own, _, _ in self.rows if names.search(code[2]))


def read_processes(folder: Path) -> list[Written]:
    return [Written(int(path.stem), **json.loads(path.read_bytes())) for path in folder.glob("*.json")]


def times_of(processes: Sequence[Written]) -> Times:
    graph: dict[Place, Node] = {}
    for process in processes:
        _add_calls(process, _waiting_of(process, processes), graph)
    # Of each standard function's time, what is not spent calling back, as `import` does, or waiting.
    shares = _shares(graph, [place for place, node in graph.items() if node.standard and place != _WAITING])
    listed = {place: node for place, node in graph.items() if not node.standard}
    own_times = {place: _with_callees(node, shares) for place, node in listed.items()}
    busy = _shares(graph, [place for place in graph if place != _WAITING]) if processes[1:] else {}
    totals = {place: max(node.total, node.own) * busy.get(place, 1) for place, node in listed.items()}
    finished, tangled = all(each.finished for each in processes), any(each.tangled for each in processes)
    return Times(Counter(totals), Counter(own_times), _working(graph), finished, tangled)


def place_at(file: str, line: int, library: str) -> tuple[Place, bool]:
    """Of the function that holds a line, and whether that is Python's own."""
    name = next((name for name, lines in reversed(_outline(file)) if line in lines), TOP_LEVEL)
    installed = re.split(r"/(?:site|dist)-packages/", file)
    is_pythons = len(installed) == 1 and file.startswith(library)
    return Place(installed[-1] if installed[1:] else Path(file).name, name), is_pythons


def _waiting_of(process: Written, processes: Sequence[Written]) -> re.Pattern[str]:
    """The built-ins in which it waits for another's work, which is profiled in its own right."""
    if not processes[1:]:
        return _FOR_A_THREAD
    children = sum(row[1] for each in processes if each.parent == process.pid for row in each.rows)
    return _ALSO_BY_POLLING if 2 * children > process.seconds(_ALSO_BY_POLLING) else _FOR_A_PROCESS


def _add_calls(process: Written, waiting: re.Pattern[str], graph: dict[Place, Node]) -> None:
    def locate(code: RawCode) -> tuple[Place, bool]:
        return (
            (_WAITING, True) if not code[0] and waiting.search(code[2]) else _locate(*code, process.library)
        )

    imported = set(process.imported)
    for code, own, total, calls in process.rows:
        place, standard = locate(code)
        node = graph.setdefault(place, Node(standard))
        node.is_main |= code[2] == TOP_LEVEL and code[0] not in imported and not standard
        node.own += own
        if not _is_part(code[2]):
            node.total += total
        for callee, seconds in calls:
            if (other := locate(callee)[0]) != place:
                node.callees[other] += seconds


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


def _with_callees(node: Node, shares: dict[Place, float]) -> float:
    return node.own + sum(seconds * shares.get(callee, 0) for callee, seconds in node.callees.items())


def _shares(graph: dict[Place, Node], counted: Sequence[Place]) -> dict[Place, float]:
    """How much of each one's time is spent within the counted functions."""
    shares = dict.fromkeys(counted, 1.0)
    for _ in range(30):
        for place in shares:
            node = graph[place]
            shares[place] = _with_callees(node, shares) / (node.own + sum(node.callees.values()) or 1)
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
