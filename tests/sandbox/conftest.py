"""Real runs in a sandbox, with no environment to install."""

import os
import stat
import sys
import textwrap
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest

from bisect_perf.sandbox import guard as guards
from bisect_perf.sandbox.opening import open_sandbox
from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache
from bisect_perf.workload.command import CommandWorkload
from bisect_perf.workload.pasted import Paste
from bisect_perf.workload.script import ScriptWorkload

# Whether each has a wall, and whether it has a listener. A Mac's has only the wall.
GUARDS = {"both": (True, True), "listener": (False, True), "wall": (True, False), "none": (False, False)}


class Desk:
    """The user's folders, in a temporary one. Each owner is a revision, and finds its name in $REVISION."""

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
        def described(path):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):
                return path.read_bytes(), status.st_mode, status.st_mtime_ns, status.st_nlink
            return os.readlink(path) if path.is_symlink() else status.st_mode

        return {path: described(path) for path in self.top.rglob("*") if "tool" not in path.parts}

    def script(self, code, *arguments, **options):
        return self._open(self.write("repro.py", code), arguments, **options)

    def command(self, *words, **options):
        return self._open(None, words, **options)

    def _open(self, script, arguments, **options):
        keep = self._stack.enter_context
        cache = keep(closing(Cache(self.top / "tool")))
        settings = Settings(script, arguments, directory=self.cwd, **options)
        self.sandbox = keep(open_sandbox(settings, cache, [], self.notes.append))
        self.workload = (
            ScriptWorkload(script, Paste(script.read_text()), arguments, self.sandbox.view)
            if script
            else CommandWorkload(arguments, self.sandbox.view)
        )
        return self

    def invocation(self, owner="a", fresh=False, **variables):
        invocation = self.workload.invocation(Path(sys.executable), {"REVISION": owner, **variables})
        return replace(invocation, owner=owner, fresh=fresh)

    def watch(self, owner="a", packages=(), **variables):
        invocation = self.invocation(owner, **variables)
        return self.sandbox.first_run(invocation, packages, 100, traced=self.workload.catches)

    def first(self, owner="a", **options):
        return _printed(self.watch(owner, **options).finished)

    def again(self, owner="a", drawn=False, **options):
        printed = _printed(self.sandbox.run(self.invocation(owner, **options), 100, drawn=drawn))
        self.sandbox.inputs.check()
        return printed


def _printed(finished):
    assert finished.status == 0, finished.stdout + finished.stderr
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
def guard(request, monkeypatch):
    """As on a system that has only that one."""

    def find(folders, marks):
        for each in guards.possible_guards(folders, marks):
            if (bool(each.wall), each.listens) == GUARDS[request.param] and guards.works(each, folders):
                return each
        pytest.skip(f"this system has no guard like {request.param!r}")

    monkeypatch.setattr("bisect_perf.sandbox.opening.find_guard", find)
    return request.param


@pytest.fixture
def all_large(monkeypatch):
    """No file is copied unless it is written."""
    monkeypatch.setattr("bisect_perf.sandbox.tree.BYTES_AT_ONCE", 0)
    monkeypatch.setattr("bisect_perf.sandbox.tree.clone", lambda *_: False)
