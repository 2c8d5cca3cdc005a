"""A file of the user's is an input or a leftover according to what runs do with it."""

import socket

import pytest

from bisect_perf.errors import UserError
from tests.sandbox.marks import REMEMBERS, under

OWN = ["cold a", "cold b", "a", "b"]


def seen(desk):
    return [desk.first("a"), desk.first("b"), desk.again("a"), desk.again("b")]


@under("both", "wall")
@pytest.mark.parametrize(
    "name",
    [
        *("model.onnx", "tuned_config.yaml", "generated.py", ".libcache/k", "out/x/k"),
        *("../../.cache/lib/graph.pt", "../../.lib/kernels/k.json"),
    ],
)
def test_what_the_users_own_run_left_serves_nobody(desk, name):
    desk.write(name, "u")
    before = desk.script(REMEMBERS.format(repr(name))).contents()

    assert seen(desk) == OWN and desk.contents() == before
    assert "makes its own" in " ".join(desk.notes)


@under("both", "wall")
def test_a_leftover_is_found_among_inputs_and_code(desk):
    for number in range(9):
        desk.write(f"data/{number}.npy", "x")
    (
        desk.write("data/index.npy", "u"),
        desk.write("helper.py"),
        desk.write("labels.csv"),
        desk.write("lib.toml"),
    )
    inputs = """
import glob, helper, os
open("labels.csv"), os.path.exists("lib.toml") and open("lib.toml")
assert len([open(name) for name in glob.glob("data/[0-9].npy")]) == 9
"""

    assert seen(desk.script(inputs + REMEMBERS.format("'data/index.npy'"))) == OWN


@pytest.mark.parametrize(
    "made",
    [
        "[ -d index ] || { mkdir index; cat raw/in > /dev/null; echo $REVISION > index/part; }",
        "[ -e index/part ] || { mkdir -p index; cat index/source > /dev/null; echo $REVISION > index/part; }",
        "[ -e done ] || { mkdir -p index; echo $REVISION > index/part; touch done; }",
    ],
)
@under("both")
def test_a_leftover_that_a_native_program_looks_for_in_its_own_way(desk, made):
    for name in ("raw/in", "index/source", "done"):
        desk.write(name)
    desk.write("index/part", "u\n")

    assert seen(desk.command("sh", "-ec", f"{made}; cat index/part")) == ["a", "b", "a", "b"]


@under("wall")
def test_a_native_programs_cache_is_found_without_a_listener(desk):
    desk.write("../../.cache/lib/kernel", "u\n")
    code = 'cd; cd .ca*e; mkdir -p l"i"b; cd l*; [ -e k*l ] || echo $REVISION > kern"e"l; cat k*'

    assert seen(desk.command("sh", "-c", code)) == ["a", "b", "a", "b"]


def test_a_leftover_of_the_second_revision_is_hidden_from_the_first_too(desk):
    desk.write("model", "b" * 999)
    desk.script(REMEMBERS.format("'model'").replace('["REVISION"]', '["REVISION"] * int(os.environ["SIZE"])'))
    desk.first("a", SIZE="1"), desk.first("b", SIZE="999")

    assert desk.again("a", SIZE="1") == "a"


@pytest.mark.parametrize(("mine", "default"), [("u" * 999, "os.environ['REVISION']"), ("jax", "'torch'")])
def test_an_input_is_not_taken_for_a_leftover_because_it_has_a_default(desk, mine, default):
    desk.write("given", mine)
    desk.script(REMEMBERS.format("'given'").replace('os.environ["REVISION"]', default))
    desk.first("a"), desk.first("b")

    assert [desk.again("a"), desk.again("b")] == [mine, mine]
    assert "All revisions use your given" in " ".join(desk.notes)


def test_an_argument_is_always_an_input(desk):
    desk.write("model", "u")

    assert seen(desk.script(REMEMBERS.format("'model'"), "model")) == ["u"] * 4


@under("both", "wall")
@pytest.mark.parametrize(
    "code",
    [
        "import glob\nprint(*(open(name).read() for name in glob.glob('.cach' + 'e/rows/*')))",
        "import os\nos.system('cat .cache/rows/1.csv')",
    ],
)
def test_an_input_in_a_folder_that_is_named_like_a_cache(desk, code):
    desk.write(".cache/rows/1.csv", "rows")

    assert seen(desk.script(code)) == ["rows"] * 4


@under("both", "wall")
def test_a_download_of_the_users_is_not_fetched_again(desk):
    desk.write("weights", "u")
    with socket.create_server(("127.0.0.1", 0)) as server:
        fetch = f"import socket; socket.create_connection({server.getsockname()}); path.parent"
        desk.script(REMEMBERS.format("'weights'").replace("path.parent", fetch))

        assert seen(desk) == ["u"] * 4


@under("both", "none")
@pytest.mark.parametrize("name", ["index.pkl", "index/part"])
def test_a_leftover_in_a_temporary_folder_is_set_aside_for_each_run(desk, name):
    mine = desk.write(desk.top / name, "u")
    before = desk.script(REMEMBERS.format(repr(str(mine)))).contents()

    assert seen(desk) == OWN and desk.contents() == before
    assert desk.sandbox.draw(desk.invocation(), 100).stdout == "cold a\n"


@under("both", "wall")
def test_a_leftover_that_cannot_be_hidden_stops_the_search(desk):
    mine = desk.write("model.onnx", "u")

    with pytest.raises(UserError, match=r"makes .*model\.onnx where it is missing"):
        desk.script(REMEMBERS.format(repr(str(mine)))).first()
    assert mine.read_text() == "u"
