import argparse
import ast
import asyncio.base_events
import dataclasses
import inspect
import typing
from collections import Counter

import pytest

from bisect_perf.explain import suspects
from bisect_perf.explain.calls import Place, Times
from bisect_perf.explain.functions import functions
from bisect_perf.explain.growth import Growth, growth_between
from bisect_perf.explain.ranking import Aim
from bisect_perf.system.git import Git
from tests.end_to_end.world import Repo

HOT, WARM = Place("lib/a.py", "A.hot"), Place("lib/a.py", "warm")


def module(hot=0, warm=0, cold=0, doc=""):
    method = f'  def hot(self):\n    """{doc}"""\n    return {hot}\n'
    return f"class A:\n{method}def warm(): {warm}\ndef cold(): {cold}\n"


@pytest.fixture
def history(tmp_path):
    repo = Repo(tmp_path / "repo")
    native = "int fast() {{ return {}; }}\nint other() {{ return {}; }}\n".format
    edits = {
        "start": {"src/lib/a.py": module(), "k.c": native(0, 0)},
        "hot": {"src/lib/a.py": module(1)},
        "warm": {"src/lib/a.py": module(1, 1)},
        "cold": {"src/lib/a.py": module(1, 1, 1), "tests/a.py": module(5)},
        "doc": {"src/lib/a.py": module(1, 1, 1, "Words")},
        "fast": {"k.c": native(1, 0)},
        "other": {"k.c": native(1, 1)},
    }
    names = {repo.commit(files=files): name for name, files in edits.items()}

    def weigh(growth, is_compiled=False):
        chances = suspects.weigh(Git(repo.path), list(names)[:0:-1], growth, is_compiled=is_compiled)
        return {names[commit]: chances[commit] for commit in sorted(chances, key=chances.get, reverse=True)}

    return weigh


def test_commits_weigh_by_what_grew_and_then_by_what_ran(history):
    chances = history(Growth({HOT: 1}, frozenset([HOT, WARM])))

    assert list(chances) == ["hot", "warm"]
    assert chances["hot"] > 0.8 and sum(chances.values()) == pytest.approx(1)


@pytest.mark.parametrize("place", [Place("", "lib._core.fast"), Place("k.c", "ns::fast<int>(int)")])
def test_native_functions_are_found_by_name(history, place):
    chances = history(Growth({place: 1}, frozenset([place])), is_compiled=True)

    assert list(chances) == ["fast", "other"] and chances["fast"] > 2 * chances["other"]


def test_a_file_too_large_to_read_counts_as_a_whole(history, monkeypatch):
    monkeypatch.setattr(suspects, "MOST_CHARACTERS", 10)

    assert set(history(Growth({HOT: 1}, frozenset([HOT])))) == {"hot", "warm", "cold", "doc"}


def times(own):
    return [Times(Counter(own), Counter(own), frozenset(own), finished=True, tangled=False)]


def test_a_slower_machine_and_a_moved_function_are_no_growth():
    steady = {Place("lib/a.py", f"f{n}"): 0.1 for n in range(12)}
    old = steady | {HOT: 0.1, Place("lib.py", "moved"): 0.5}
    new = {
        place: 1.4 * seconds
        for place, seconds in (steady | {HOT: 0.3, Place("lib/b.py", "moved"): 0.5}).items()
    }

    assert growth_between(times(old), times(new), Aim()).shares == {HOT: pytest.approx(1)}
    assert list(growth_between(times(new), times(old), Aim(-1)).shares) == [HOT]


@pytest.mark.parametrize("library", [argparse, asyncio.base_events, dataclasses, typing])
def test_functions_are_found_where_pythons_parser_finds_them(library):
    source = inspect.getsource(library)
    nodes = [
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    expected = {
        (node.name, min(each.lineno for each in [node, *node.decorator_list]), node.end_lineno)
        for node in nodes
    }

    *found, _ = functions("a.py", source)

    assert {(each.name.rpartition(".")[2], each.lines[0], each.lines[-1]) for each in found} == expected
