"""Putting a sandbox together."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bisect_perf.sandbox.enclosure import Enclosure
from bisect_perf.sandbox.folders import own_folders
from bisect_perf.sandbox.guard import find_guard
from bisect_perf.sandbox.landmarks import find_landmarks
from bisect_perf.sandbox.outside import Outside
from bisect_perf.sandbox.runner import Runner
from bisect_perf.sandbox.runs import Sandbox
from bisect_perf.sandbox.stdin import StandardInput
from bisect_perf.sandbox.tree import Tree
from bisect_perf.sandbox.view import View
from bisect_perf.sandbox.witness import Witness
from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache

UNGUARDED = (
    "This system cannot refuse a run's writes. Runs have copies of your files, but what a program writes "
    "by an absolute path is checked only in Python, and only in first runs."
)


@contextmanager
def open_sandbox(
    settings: Settings, cache: Cache, reports: Iterable[Path], note: Callable[[str], None]
) -> Iterator[Sandbox]:
    """`reports` are where the tool writes."""
    marks = find_landmarks(settings, cache.root, reports)
    with own_folders(marks) as folders, closing(Runner(folders.open)) as runner:
        guard = find_guard(folders, marks)
        if not (guard.wall or guard.listens):
            note(UNGUARDED)
        os.mkdir(spare := f"{folders.closed}/spare", 0o700)
        tree = Tree(f"{folders.open}/r", spare, marks, guard.covers)
        view = View(tree, marks, folders, fills_named=not guard.listens)
        stdin = StandardInput(settings.stdin, Path(folders.closed, "stdin"))
        with closing(Witness(Path(folders.short, view.exchange.name))) as witness:
            outside = Outside(marks, guard, folders)
            enclosure = Enclosure(tree, view, outside, guard, marks, folders, runner, stdin, witness)
            yield Sandbox(enclosure, str(cache.entry("downloads", "by-workloads")), note)
