"""Every timed run starts from exactly what its revision's first run left."""

import os

import pytest

from tests.sandbox.marks import REMEMBERS, under


@under("both", "wall", "none")
@pytest.mark.parametrize(
    "place",
    [
        "'kernel.bin'",
        "'../b/deep/kernel.bin'",
        "tempfile.gettempdir(), 'kernel.bin'",
        "Path.home(), '.cache/lib/kernel.bin'",
        "Path.home(), '.lib/kernel.bin'",
        "os.environ['LIB_CACHE'], 'kernel.bin'",
    ],
)
def test_each_revision_has_its_own(desk, monkeypatch, place):
    monkeypatch.setenv("LIB_CACHE", str(desk.home / "moved"))
    desk.write("../b/other"), desk.write("../../.lib/other")
    before = desk.script(REMEMBERS.format(place)).contents()

    seen = [desk.first("a"), desk.first("b"), desk.again("a"), desk.again("b"), desk.again("a", fresh=True)]

    assert seen == ["cold a", "cold b", "a", "b", "cold a"]
    assert desk.contents() == before


@under("both", "listener", "none")
@pytest.mark.parametrize("place", ["home/a/work/kernel.bin", "elsewhere/kernel.bin"])
def test_what_is_made_by_an_absolute_path_is_state_too(desk, place):
    before = desk.script(REMEMBERS.format(repr(f"{desk.top}/{place}"))).contents()

    assert [desk.first("a"), desk.first("b"), desk.again("a"), desk.again("b")] == [
        "cold a",
        "cold b",
        "a",
        "b",
    ]
    assert desk.contents() == before


@pytest.mark.parametrize(
    "later",
    [
        "echo more >> d/rows",
        "echo other > d/rows; touch -t 200001010000 d/rows",
        "touch d/new d/e/new new $TMPDIR/new",
        "rm -r d $TMPDIR",
        "mv d moved; mkdir d",
        "mv d/e d/f; ln -s f d/e",
        "chmod 0 d/rows d/e d",
    ],
)
def test_later_runs_leave_no_trace(desk, later):
    first = "mkdir -p d/e; echo one > d/rows; echo two > d/e/rows; ln -s rows d/link; chmod 555 d/e"
    show = "find . $TMPDIR -mindepth 1 | sort; ls -l d d/e | cut -c1-10; cat d/rows d/e/rows"
    desk.command("sh", "-c", f"if [ -d d ]; then {show}; chmod u+w d/e; {later}; else {first}; fi").first()

    seen = [desk.again() for _ in range(3)]

    assert seen[0].endswith("one\ntwo") and "dr-xr-xr-x" in seen[0] and seen == [seen[0]] * 3


def test_a_run_that_is_killed_halfway_leaves_no_trace(desk):
    desk.command("sh", "-c", 'cat rows; echo row >> rows; [ -z "$HANG" ] || sleep 600').first()

    assert desk.sandbox.run(desk.invocation(HANG="1"), 0.3).timed_out
    assert desk.again() == "row"


def test_a_folder_that_a_run_turns_into_a_link_does_not_lead_the_tool_out(desk):
    mine = desk.write("../../mine/made", "mine")
    desk.write("d/other")
    swap = f"if [ -e d/made ]; then rm -r d; ln -s '{mine.parent}' d; else echo made > d/made; fi"
    before = desk.command("sh", "-c", swap).contents()

    desk.first(), desk.again(), desk.again()

    assert desk.contents() == before


def test_bytecode_is_no_state_and_an_output_is(desk):
    desk.write("helper.py")

    assert not desk.script("import helper").watch(PYTHONDONTWRITEBYTECODE="").left_state
    assert desk.script("open('out', 'w')").watch().left_state


@under("both", "wall")
@pytest.mark.parametrize(
    ("code", "is_self_contained"),
    [
        ("import os; print(open('data.txt').read(), file=open(os.devnull, 'w'))", True),
        ("import os; open('scratch', 'w').close(); os.remove('scratch')", False),
        ("import tempfile; tempfile.NamedTemporaryFile().close()", True),
        (
            "import socket; socket.socket().connect_ex(socket.create_server(('127.0.0.1', 0)).getsockname())",
            False,
        ),
        ("open('data.txt', 'a').write('more')", False),
    ],
)
def test_a_run_that_writes_anything_is_not_self_contained(desk, code, is_self_contained):
    desk.write("data.txt", "text")

    assert desk.script(code).watch().is_self_contained == is_self_contained


def drawing(desk, code):
    desk.script(f"import os, random\n{code}")
    return {owner: desk.first(owner) for owner in "ab"}


def draw(desk, owner):
    assert desk.sandbox.draw(desk.invocation(owner), 100).status == 0
    return desk.again(owner, drawn=True)


IF_MISSING = "os.path.exists('f') or open('f', 'w').write(str({}))\nprint(open('f').read())"


def test_luck_is_drawn_anew_for_as_long_as_it_is_asked_for(desk):
    firsts = drawing(desk, IF_MISSING.format("random.random()"))

    draws = {draw(desk, "a") for _ in range(7)}

    assert len(draws - {firsts["a"]}) == 7 and desk.again("a") == firsts["a"]
    assert desk.sandbox.needing_draws("ab") == {"a", "b"}


def test_a_state_that_comes_out_the_same_again_and_again_is_no_longer_drawn(desk):
    drawing(desk, IF_MISSING.format("os.environ['REVISION']"))
    assert desk.sandbox.needing_draws("ab") == {"a", "b"}

    assert {draw(desk, "a") for _ in range(6)} == {"a"}
    assert desk.sandbox.needing_draws("ab") == {"b"}


@under("both")
@pytest.mark.parametrize(
    "code", [IF_MISSING.format(1), "open('result', 'w').write(str(random.random()))", ""]
)
def test_no_draw_is_needed_for_equal_states_or_for_an_output(desk, code):
    drawing(desk, code)

    assert not desk.sandbox.needing_draws("ab")


@under("both", "wall")
def test_a_rewritten_input_is_the_original_at_each_run_whatever_the_user_edits(desk):
    mine = desk.write("src/text", "original")
    desk.script("import sys\nprint(open(sys.argv[1]).read())\nopen(sys.argv[1], 'w')", str(mine))

    assert [desk.first(), desk.again(), mine.read_text()] == ["original"] * 3
    mine.write_text("edited")
    assert [desk.again(), desk.again()] == ["original"] * 2


def test_a_runs_temporary_folder_is_short(desk, monkeypatch):
    (long := desk.top / ("long" * 10)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr("tempfile.tempdir", str(long))
    monkeypatch.setattr("bisect_perf.sandbox.folders._best", lambda *_: str(long))

    own = desk.command("sh", "-c", 'touch "$TMPDIR/f" && echo "$TMPDIR"').first()

    assert len(own) <= 18 and os.path.realpath(own).startswith(str(long))
