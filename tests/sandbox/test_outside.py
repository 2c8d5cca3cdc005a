"""Writes by an absolute path, and writes that no first run made."""

import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from bisect_perf.errors import UserError
from bisect_perf.sandbox.inside import clean_up
from tests.sandbox.marks import under


@under("both", "listener", "wall", "none")
@pytest.mark.parametrize(
    "act", ["open({}, 'w')", "os.remove({})", "os.rename({}, 'here')", "os.chmod({}, 0)"]
)
def test_python_is_refused_a_change(desk, act):
    mine = desk.write("thesis.txt", "mine")
    before = desk.script(f"import os\n{act.format(repr(str(mine)))}").contents()

    with pytest.raises(UserError, match=r"changes .*/thesis\.txt") as caught:
        desk.first()
    assert desk.contents() == before and f"--allow-write {mine}" in caught.value.hint


@under("both", "listener", "wall")
@pytest.mark.parametrize("act", ["echo > {}", "rm {}", "cp /dev/null {} || true"])
def test_any_other_program_is_refused_too(desk, act):
    mine = desk.write("../../results/table.csv", "mine")
    before = desk.command("sh", "-c", f"cd '{mine.parent}'; {act.format(mine)}").contents()

    with pytest.raises(UserError, match=r"changes .*/table\.csv"):
        desk.first()
    assert desk.contents() == before


@under("both", "listener")
def test_a_run_that_writes_in_tmp_still_cannot_change_a_project_there(desk):
    mine = desk.write("thesis.txt", "mine")
    desk.command("sh", "-c", f"echo > {desk.top}/new; [ -z \"$LATER\" ] || echo > '{mine}'").first()

    with pytest.raises(UserError, match=r"changes .*/thesis\.txt"):
        desk.again(LATER="1")
    assert mine.read_text() == "mine"


@under("both", "wall")
def test_a_database_may_be_read_but_not_changed(desk):
    with closing(sqlite3.connect(path := desk.home / "jobs.db")) as base:
        base.executescript("create table t(n); insert into t values (7)")
    code = f"import os, sqlite3\nwith sqlite3.connect('{path}') as c: print(*c.execute(os.environ['SQL']))"
    before = desk.script(code).contents()

    assert desk.first(SQL="select n from t") == desk.again(SQL="select n from t") == "(7,)"
    with pytest.raises(UserError, match=r"changes .*/jobs\.db"):
        desk.first("b", SQL="delete from t")
    assert desk.contents() == before


@under("both", "listener", "wall")
@pytest.mark.parametrize("write", ["echo new > d/1", "echo new >> d/1", "echo new > ../b/new"])
def test_a_later_run_that_writes_another_large_file_gets_a_copy(desk, all_large, write):
    desk.write("d/1", "mine"), desk.write("../b/f")
    hidden = f"eval \"$(echo '{write[::-1]}' | rev)\""  # so that no text names the file
    before = desk.command("sh", "-ec", f'[ -z "$LATER" ] || {hidden}; echo done').contents()

    assert desk.first() == desk.again(LATER="1") == desk.again(LATER="1") == "done"
    assert desk.contents() == before


@under("both", "listener", "wall", "none")
@pytest.mark.parametrize("exists", [False, True])
def test_a_log_gathers_the_lines_of_all_runs(desk, exists):
    log = desk.write("../../log") if exists else desk.home / "log"
    desk.script(f"import os\nopen('{log}', 'a').write(os.environ['REVISION'])")

    desk.first("a"), desk.first("b"), desk.again("a")

    assert log.read_text() == "aba"


@under("both", "listener")
def test_a_log_cannot_be_emptied(desk):
    log = desk.write("../../log", "mine")

    with pytest.raises(UserError, match=r"changes .*/log"):
        desk.script(f"open('{log}', 'a').truncate(0)").first()
    assert log.read_text() == "mine"


@under("both", "listener")
@pytest.mark.parametrize(
    "act", ["echo new > out/f", "rm out/f", "echo new > t; mv t out/f", "rm -r out; mkdir out", "mv out gone"]
)
def test_what_the_user_has_in_a_temporary_folder_is_given_back(desk, act):
    desk.write(desk.top / "out/f", "earlier")
    before = desk.command("sh", "-ec", f"cd {desk.top}; cat out/f; {act}").contents()

    assert [desk.first(), desk.again(), desk.again()] == ["earlier"] * 3
    assert desk.contents() == before


@under("both", "wall")
def test_shared_memory_and_devices_are_usable(desk):
    code = """
    import multiprocessing, pty, tempfile
    from multiprocessing.shared_memory import SharedMemory
    multiprocessing.Lock(), pty.openpty(), tempfile.TemporaryFile(), open("/dev/null", "w")
    SharedMemory(create=True, size=9).unlink()
    open("/dev/stdout", "w").write("fine")
    """

    assert desk.script(code).first() == desk.again() == "fine"


@under("both", "wall")
@pytest.mark.parametrize(
    ("allowed", "act"),
    [
        ("out", "echo $REVISION > CWD/out/f"),
        ("out", "echo $REVISION > out/f"),
        ("out/f", "echo $REVISION > out/f"),
        ("out/f", "echo $REVISION > t; mv t out/f"),
        ("new", "mkdir -p new; echo $REVISION > new/f"),
    ],
)
def test_what_is_allowed_really_changes(desk, allowed, act):
    desk.write("out/f", "mine")
    desk.command("sh", "-ec", act.replace("CWD", str(desk.cwd)), allow_write=(desk.cwd / allowed,))
    desk.first("a"), desk.first("b"), desk.again("a")

    assert (desk.cwd / allowed.partition("/")[0] / "f").read_text() == "a\n"


def test_a_linked_worktree_commits_to_a_private_repository(desk):
    def git(*words, cwd=desk.home / "main"):
        return subprocess.run(["git", *words], cwd=cwd, check=True, capture_output=True, text=True).stdout

    desk.write("../../main/f")
    git("init"), git("add", "f"), git("commit", "-m", "Mine"), git("worktree", "add", desk.cwd)
    code = "echo new > f; git commit -qam Run; git rev-list --count HEAD"
    before = desk.command("sh", "-ec", code).contents()

    assert desk.first() == desk.again() == "2" and desk.contents() == before


KILLED = """
import sys
from contextlib import ExitStack
from pathlib import Path
from tests.sandbox.conftest import Desk
desk = Desk(Path(sys.argv[1]), stack := ExitStack())
desk.command("sh", "-c", f"cd {desk.top}; echo new > made; echo overwritten > mine; sleep 600").first()
"""


def wait_until(holds):
    deadline = time.monotonic() + 100
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def borrower(desk):
    """A tool in mid-run, in a process of its own."""
    mine = desk.write(desk.top / "killed/mine", "the only copy")
    with subprocess.Popen([sys.executable, "-c", KILLED, mine.parent], cwd=Path(__file__).parents[2]) as tool:
        wait_until(lambda: mine.read_text() == "overwritten\n" or tool.poll() is not None)
        assert tool.poll() is None
        yield tool, mine
        tool.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="only a listener hears sh")
def test_what_is_borrowed_is_given_back_after_a_kill(borrower):
    tool, mine = borrower

    tool.send_signal(signal.SIGKILL)

    wait_until(lambda: mine.read_text() == "the only copy" and not mine.with_name("made").exists())


@pytest.mark.skipif(sys.platform != "linux", reason="only a listener hears sh")
def test_after_a_power_cut_the_next_command_gives_it_back_and_keeps_newer_work(desk, borrower):
    tool, mine = borrower
    family = psutil.Process(tool.pid).children(recursive=True)
    (closed,) = [each.cmdline()[-1] for each in family if clean_up.__file__ in each.cmdline()]
    with open(f"{closed}/lock") as lock:
        for each in [*family, tool]:
            each.send_signal(signal.SIGSTOP)
        mine.write_text("newer work")
        for each in [*family, tool]:
            each.kill()
        fcntl.flock(lock, fcntl.LOCK_EX)

    desk.command("true")

    wait_until(lambda: not os.path.exists(closed))  # a test beside this one may have been the first to see it
    assert [path.read_text() for path in sorted(mine.parent.glob("mine*"))] == ["the only copy", "newer work"]
