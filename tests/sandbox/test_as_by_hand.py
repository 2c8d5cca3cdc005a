"""Random small workloads see in the sandbox what they see by hand, and never change the user's files."""

import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from bisect_perf.errors import UserError
from tests.sandbox.marks import under

EXAMPLES = int(os.environ.get("SANDBOX_EXAMPLES", "12"))
FILES = ["f", "d/f", "d/e/f", "../f", "../b/f", "../b/c/f", "../../.tool/f", "../../../temporary/f"]
DATABASES = ["base", "../b/base"]
PATHS = [*FILES, "d", "d/e", "../b", "../b/c", "new", "../b/new", "near", "near/f", "far", "far/f", "d/../f"]
PYTHON = {
    "walk": "sorted((at, sorted(a), sorted(b)) for at, a, b in os.walk(p))",
    "rglob": "sorted(map(str, Path(p).rglob('f')))",
    "read": "Path(p).read_bytes()[:40]",
    "write": "Path(p).write_text('new')",
    "append": "open(p, 'a').write('more')",
    "truncate": "os.truncate(p, 1)",
    "mmap": "mmap.mmap(os.open(p, os.O_RDWR), 0).write(b'!')",
    "sqlite3": "sqlite3.connect(p, isolation_level=None).execute('delete from t').rowcount",
    "chmod": "os.chmod(p, 0o750)",
    "mkdir": "os.makedirs(p)",
    "delete": "os.remove(p)",
    "clear": "shutil.rmtree(p)",
    "rename": "os.rename(p, q)",
    "copy": "shutil.copy(p, q)",
}
SHELL = ['echo new > "$0"', 'echo more >> "$0"', 'rm -r "$0"', 'mv "$0" "$1"', 'cd "$0" && echo new > ../f']
SHELL += ['chmod 700 "$0"', 'touch "$0"', 'find "$0" -type f -exec cp /dev/null {} ";"']
ACTS = PYTHON | {line: f"sh({line!r}, p, q)" for line in SHELL}
# What these give differs from by hand for a file that is too large to copy unless it is written.
WRITERS = ACTS | {
    "resolve": "Path(p).resolve().write_text('new')",
    "hard link": "os.link(p, 'linked'), open('linked', 'w')",
    "symbolic link": "os.symlink(os.path.realpath(p), 'linked'), open('linked', 'a').write('more')",
    "killed": "sh('kill -9 $PPID', p, q)",
}
PRELUDE = """
import mmap, os, shutil, sqlite3, subprocess
from pathlib import Path
def sh(*words): return subprocess.run(["sh", "-c", *words], stdin=subprocess.DEVNULL).returncode
"""


def steps_of(acts, paths):
    return st.lists(st.tuples(st.sampled_from(list(acts)), paths, paths), min_size=1, max_size=6)


def code_for(steps, cwd=""):
    lines = []
    for act, *paths in steps:
        spelt = (os.path.normpath(path.replace("CWD", str(cwd))) if "CWD" in path else path for path in paths)
        p, q = (f"bytes.fromhex('{path.encode().hex()}').decode()" for path in spelt)  # no text names them
        lines += [f"p, q = {p}, {q}", f"try: print({WRITERS[act]})"]
        lines += ["except (PermissionError, sqlite3.Error) as e: print(e)", "except Exception: print('no')"]
    return "\n".join(lines)


def furnished(desk):
    for name in FILES:
        desk.write(name, f"the text of {name}")
    for name in DATABASES:
        with closing(sqlite3.connect(desk.cwd / name)) as base:
            base.executescript("pragma synchronous=off; create table t(n); insert into t values (1)")
    (desk.cwd / "near").symlink_to("d/e")
    (desk.cwd / "far").symlink_to(desk.cwd.parent / "b")
    return desk


def drawn(test):
    return settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))(test)


@pytest.mark.parametrize(
    ("guard", "acts", "large"),
    [("both", ACTS, False), ("listener", ACTS, False), ("both", PYTHON, True), ("wall", PYTHON, True)],
    indirect=["guard"],
)
@drawn
@given(data=st.data())
def test_the_same_world(new_desk, request, monkeypatch, guard, acts, large, data):
    steps = data.draw(steps_of(acts, st.sampled_from([*PATHS, *DATABASES])))
    monkeypatch.setattr("bisect_perf.sandbox.leftovers.MOST_TRIALS", 0)  # it would hide what a step rewrites
    if large:
        request.getfixturevalue("all_large")
    with ExitStack() as stack:
        desk = furnished(new_desk(stack))
        before = desk.script(PRELUDE + code_for([*steps, ("walk", "..", "")])).contents()
        seen = [desk.first("a"), desk.again("a", fresh=True), desk.again("b", fresh=True)]
    assert desk.contents() == before

    by_hand = subprocess.run([sys.executable, "repro.py"], cwd=desk.cwd, capture_output=True, text=True)
    assert seen == [by_hand.stdout.strip()] * 3


ANYWHERE = st.sampled_from([*PATHS, *DATABASES]).flatmap(lambda path: st.sampled_from([path, f"CWD/{path}"]))
ALTERS = ("chmod", 'chmod 700 "$0"', 'touch "$0"', "copy")


def is_promised(step):
    """But for a log, which grows by its absolute path."""
    return not ("CWD" in step[1] and step[0] in ("append", 'echo more >> "$0"'))


@under("both", "listener", "wall")
@pytest.mark.parametrize("large", [False, True])
@drawn
@given(first=steps_of(WRITERS, ANYWHERE), later=steps_of(WRITERS, ANYWHERE))
@example(first=[("write", "CWD/../../../temporary/f", "")], later=[('echo new > "$0"', "CWD/f", "")])
@example(first=[("rename", "d", "new"), ("append", "new/f", "")], later=[("mmap", "../b/f", "")])
@example(first=[("sqlite3", "base", "")], later=[("clear", "CWD/../../../temporary", ""), ("killed", "", "")])
def test_the_users_files_stay_as_they_were(new_desk, request, guard, large, first, later):
    def code(steps):  # Landlock alone lets modes and times be set
        kept = (step for step in steps if is_promised(step) and not (guard == "wall" and step[0] in ALTERS))
        return code_for(kept, desk.cwd)

    if large:
        request.getfixturevalue("all_large")
    with ExitStack() as stack:
        desk = furnished(new_desk(stack))
        desk.script(f"{PRELUDE}\nexec({code(later)!r} if os.environ.get('LATER') else {code(first)!r})")
        before = desk.contents()
        with suppress(UserError):
            desk.watch()
        for timeout in (100, 0.02, 100):
            with suppress(UserError):
                desk.sandbox.run(desk.invocation(LATER="1"), timeout)
            assert desk.contents() == before
    assert desk.contents() == before
