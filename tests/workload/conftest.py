"""Real runs in a mirror, with no environment to install."""

import os
import sys
import textwrap
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest
from bisect_perf.workload.isolation import Isolation
from bisect_perf.workload.mirror.opening import open_mirror
from bisect_perf.workload.stdin import StandardInput

from bisect_perf.sandbox.runner import Runner
from bisect_perf.sandbox.witness import Witness
from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache
from bisect_perf.workload.command import CommandWorkload
from bisect_perf.workload.pasted import Paste
from bisect_perf.workload.script import ScriptWorkload


class Desk:
    """The user's folders. Each owner stands for a revision, and is told its name in $REVISION."""

    def __init__(self, top, stack):
        self.top, self.home, self.cwd, self._stack = top, top / "home", top / "home/a/work", stack
        self.cwd.mkdir(parents=True)
        self.notes = []

    def write(self, name, text=""):
        path = Path(os.path.normpath(self.cwd / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def contents(self):
        paths = self.home.rglob("*")
        return {
            p: (p.read_bytes(), p.stat().st_mode, p.stat().st_mtime_ns) if p.is_file() else None
            for p in paths
        }

    def script(self, code, *arguments, **options):
        return self._open(self.write("repro.py", code), arguments, **options)

    def command(self, *words, **options):
        return self._open(None, words, **options)

    def _open(self, script, arguments, stdin=None):
        keep = self._stack.enter_context
        cache = keep(closing(Cache(self.top / "tool")))
        mirror = keep(open_mirror(Settings(script, arguments, directory=self.cwd), cache, []))
        self.workload = (
            ScriptWorkload(script, Paste(script.read_text()), arguments, mirror)
            if script
            else CommandWorkload(arguments, mirror)
        )
        scratch = Path(mirror.scratch)
        source = StandardInput(stdin, scratch / "stdin")
        runner = keep(closing(Runner(scratch)))
        self.isolation = Isolation(mirror, runner, source, Witness(scratch), self.notes.append)
        return self

    def _invocation(self, owner, fresh=False):
        invocation = self.workload.invocation(Path(sys.executable), {"REVISION": owner})
        return replace(invocation, owner=owner, fresh=fresh)

    def watch(self, owner="a"):
        return self.isolation.watch(self._invocation(owner), [], 100, traced=self.workload.catches)

    def first(self, owner="a"):
        return _printed(self.watch(owner).finished)

    def again(self, owner="a", fresh=False):
        printed = _printed(self.isolation.run(self._invocation(owner, fresh), 100))
        self.isolation.check()
        return printed


def _printed(finished):
    assert finished.status == 0, finished.stderr
    return finished.stdout.strip()


@pytest.fixture
def new_desk(tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("XDG_", "HF_"))]:
        monkeypatch.delenv(name)

    def make(stack):
        desk = Desk(tmp_path_factory.mktemp("desk"), stack)
        monkeypatch.setenv("HOME", str(desk.home))
        return desk

    return make


@pytest.fixture
def desk(new_desk):
    with ExitStack() as stack:
        yield new_desk(stack)


@pytest.fixture
def links_only(monkeypatch):
    """As in a folder too large to copy."""
    monkeypatch.setattr("bisect_perf.workload.mirror.tree.COPY_BUDGET", 0)
    monkeypatch.setattr("bisect_perf.workload.mirror.view.NAMED_BYTES", -1)
