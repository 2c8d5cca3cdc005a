"""Inputs, downloads and credentials: what is copied, what is shared, and what must not change."""

import errno
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from bisect_perf.errors import UserError
from bisect_perf.sandbox import tree
from tests.sandbox.marks import REMEMBERS, not_as_root, under


@under("both", "wall", "none")
def test_a_shell_script_finds_and_writes_beside_and_above(desk):
    desk.write("bench.sh", "find . ../data -type f | sort\necho changed > ../data/sub/in\nmv in gone\n")
    desk.write("in"), desk.write("../data/sub/in")
    before = desk.command("sh", "bench.sh").contents()

    assert desk.first().split() == ["../data/sub/in", "./bench.sh", "./in"]
    assert desk.contents() == before


@under("both", "wall")
def test_edits_change_nothing_but_the_decision_to_resume(desk):
    desk.write("Makefile", "all:\n\t@sh bench.sh\n"), desk.write("bench.sh", "cat in.txt")
    desk.write("in.txt", "then"), desk.write("unread.txt")
    desk.command("make", "-s").first()
    inputs = desk.sandbox.inputs.new_digests()

    for name in ("Makefile", "bench.sh", "in.txt", "unread.txt"):
        desk.write(name, "now")

    assert desk.again() == "then"
    later = desk.command("make", "-s").sandbox.inputs
    changed = {os.path.basename(path) for path, then in inputs.items() if later.digest(path) != then}
    assert changed == {"Makefile", "bench.sh", "in.txt"}


def test_a_new_file_beside_the_script_does_not_keep_a_search_from_resuming(desk):
    desk.script("import json").first()
    inputs = desk.sandbox.inputs.new_digests()
    desk.write("output.log")

    later = desk.script("import json").sandbox.inputs
    assert inputs and all(later.digest(path) == then for path, then in inputs.items())


def test_a_linked_input_that_changes_stops_the_search(desk, all_large):
    desk.write("large.bin", "then")
    desk.script("print(open('large.bin').read())").first()
    desk.write("large.bin", "changed")

    with pytest.raises(UserError, match=r"input .*large\.bin changed"):
        desk.again()


@under("both", "wall")
def test_downloads_credentials_and_large_files_are_read_where_they_lie(desk, monkeypatch):
    monkeypatch.setattr(tree, "clone", lambda *_: False)
    paths = [desk.write(f"../../{name}", "x") for name in (".cache/huggingface/hub/m/w.bin", ".ssh/key")]
    os.truncate(large := desk.write("../../large.bin"), 10 * 2**30)
    names = [f"~/{path.relative_to(desk.home)}" for path in [*paths, large]]
    desk.script(f"import os\nprint(*(os.fstat(os.open(os.path.expanduser(n), 0)).st_ino for n in {names}))")

    assert desk.first() == desk.again("b") == " ".join(str(path.stat().st_ino) for path in [*paths, large])


@under("both", "wall")
@pytest.mark.parametrize("place", ["Path.home(), '.cache/huggingface/hub/w'", "'models/models--a--b/w'"])
@pytest.mark.parametrize("other", ["../../.cache/huggingface/hub/other", "other"])
def test_a_new_download_is_made_once(desk, place, other):
    desk.write(other)
    before = desk.script(REMEMBERS.format(place)).contents()

    assert [desk.first("a"), desk.first("b"), desk.again("a"), desk.again("c", fresh=True)] == [
        "cold a",
        *"aaa",
    ]
    assert desk.contents() == before


def test_a_download_serves_the_next_investigation_too(desk):
    code = REMEMBERS.format("Path.home(), '.cache/torch/hub/checkpoints/w'")

    assert [desk.script(code).first("a"), desk.script(code).first("b")] == ["cold a", "a"]


def test_a_run_cannot_clear_the_users_downloads(desk):
    desk.write("../../.cache/huggingface/hub/m/w.bin", "weights"), desk.write("../../.aws/config", "mine")
    before = desk.command(
        "sh", "-ec", "cat ~/.cache/hug*/hub/m/*; rm -r ~/.cache; : > ~/.aws/config"
    ).contents()

    assert desk.first() == desk.again() == "weights" and desk.contents() == before


@under("both", "wall")
@pytest.mark.parametrize(("statement", "is_copied"), [("select 1 from t", False), ("delete from t", True)])
def test_a_huge_database_is_copied_only_if_it_is_changed(desk, monkeypatch, all_large, statement, is_copied):
    monkeypatch.setattr(tree, "BYTES_IN_ALL", 0)
    with closing(sqlite3.connect(desk.cwd / "jobs.db")) as base:
        base.executescript("create table t(n); insert into t values (1)")
    code = f"""
    import os, sqlite3
    with sqlite3.connect("jobs.db") as base:
        print(len(base.execute("select * from t").fetchall()), not os.path.islink("jobs.db"))
        base.execute("{statement}")
    """
    before = desk.script(code).contents()

    assert desk.first() == desk.again() == desk.again() == f"1 {is_copied}"
    assert desk.contents() == before


def test_an_evicted_file_is_not_read_unless_a_run_wants_it(desk, monkeypatch):
    class Evicted:
        st_flags = 0x40000000

        def __init__(self, status):
            self._status = status

        def __getattr__(self, name):
            return getattr(self._status, name)

    def lstat(path, real=os.lstat, **options):
        return (
            Evicted(real(path)) if "evicted" in os.path.basename(os.fsdecode(path)) else real(path, **options)
        )

    copied, listed, copy, listdir = [], [], shutil.copyfile, os.listdir
    for name in ("evicted.pdf", "evicted folder/file", "evicted but wanted"):
        desk.write(name, "text")
    monkeypatch.setattr(os, "lstat", lstat)
    monkeypatch.setattr(
        shutil, "copyfile", lambda origin, place: copied.append(origin) or copy(origin, place)
    )
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or listdir(path))

    assert desk.script("print(open('evicted but wanted').read())").first() == "text"
    assert {os.path.basename(path) for path in copied + listed if "evicted" in str(path)} == {
        "evicted but wanted"
    }


def test_a_file_that_cannot_be_fetched_stops_nothing(desk, monkeypatch):
    def copy(origin, place, real=shutil.copyfile):
        if origin.endswith("offline.pdf"):
            raise OSError(errno.EDEADLK, "Resource deadlock avoided")
        real(origin, place)

    desk.write("offline.pdf")
    monkeypatch.setattr(shutil, "copyfile", copy)

    assert desk.script("print(1)").first() == "1"


@not_as_root
def test_unreadable_and_read_only_files_and_folders(desk):
    desk.write("secret").chmod(0), desk.write("closed/f").parent.chmod(0)
    desk.write("fixed/f", "text").parent.chmod(0o555), desk.write("../passage/f", "!").parent.chmod(0o100)
    desk.command(
        "sh", "-ec", "cat fixed/f ../passage/f; echo > fixed/f; mkdir -p new/in; chmod 555 new/in new"
    )

    assert desk.first() == desk.again() == desk.again() == "text!"


@under("none")
def test_without_a_guard_nothing_is_linked_and_too_much_to_copy_is_refused(desk, monkeypatch):
    desk.write("../b/f"), desk.write("../../other"), desk.write("d/f", "x" * 10_000)
    assert desk.command("sh", "-c", "find ~ -type l; ls d").first() == "f"

    monkeypatch.setattr(tree, "BYTES_AT_ONCE", 5000)
    monkeypatch.setattr(tree, "clone", lambda *_: False)
    with pytest.raises(UserError, match="d/f is too much to copy"):
        desk.command("true")


def test_a_name_is_found_in_another_case_where_the_disk_ignores_that(desk, monkeypatch):
    def lstat(path, real=os.lstat, **options):
        return real(os.fspath(path).replace("/DATA", "/data"), **options)

    desk.write("data/f")
    view = desk.command("true").sandbox.view
    monkeypatch.setattr(os, "lstat", lstat)

    assert view.place(desk.cwd / "DATA/f") == view.place(desk.cwd / "data/f")
