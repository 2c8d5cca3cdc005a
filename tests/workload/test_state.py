"""What a run writes belongs to its revision."""

import os

import pytest

from bisect_perf.errors import UserError

REMEMBERS = """
import os, tempfile
from pathlib import Path
path = Path({})
if not path.exists():
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(os.environ["REVISION"])
    print("cold", end=" ")
print(path.read_text())
"""


@pytest.mark.parametrize(
    "place",
    [
        "'kernel.bin'",
        "'../b/deep/kernel.bin'",
        "__file__ + '.bin'",
        "tempfile.gettempdir(), 'kernel.bin'",
        "Path.home(), '.cache/lib/kernel.bin'",
        "Path.home(), '.lib/kernel.bin'",
        "os.environ['LIB_CACHE'], 'kernel.bin'",
        "'CWD/kernel.bin'",
        "'TOP/elsewhere/kernel.bin'",
    ],
)
def test_each_revision_has_its_own(desk, monkeypatch, place):
    monkeypatch.setenv("LIB_CACHE", str(desk.home / "moved"))
    desk.write("../b/other"), desk.write("../../.lib/other")
    desk.script(REMEMBERS.format(place.replace("CWD", str(desk.cwd)).replace("TOP", str(desk.top))))
    before = desk.contents()

    seen = [desk.first("a"), desk.first("b"), desk.again("a"), desk.again("b"), desk.again("a", fresh=True)]

    assert seen == ["cold a", "cold b", "a", "b", "cold a"]
    assert desk.contents() == before and not (desk.top / "elsewhere").exists()


@pytest.mark.parametrize(
    "name", ["kernel.bin", ".libcache/k", "cachedir/x/k", "../../.cache/lib/k", "../../.lib/kernels/k"]
)
def test_a_cache_from_the_users_own_run_serves_nobody(desk, name):
    mine = desk.write(name, "u")
    desk.script(REMEMBERS.format(repr(name)))

    assert [desk.first("a"), desk.first("b"), desk.again("a")] == ["cold a", "cold b", "a"]
    assert mine.read_text() == "u"


def test_an_input_is_not_taken_for_a_cache_because_it_has_a_default(desk):
    desk.write("rows.csv", "u" * 999)

    assert desk.script(REMEMBERS.format("'rows.csv'")).first() == "u" * 999


@pytest.mark.parametrize(
    "code",
    [
        "print(open('.cache/rows/1.csv').read())",
        "import glob\nprint(*(open(name).read() for name in glob.glob('.cach' + 'e/rows/*')))",
        "import os\nos.system('cat .cache/rows/1.csv')",
    ],
)
def test_an_input_in_a_folder_that_is_named_like_a_cache(desk, code):
    desk.write(".cache/rows/1.csv", "rows")

    assert [desk.script(code).first(), desk.again("b")] == ["rows", "rows"]


@pytest.mark.parametrize("linked", [False, True])
def test_a_rewritten_input_is_the_original_at_each_run(desk, request, linked):
    if linked:
        request.getfixturevalue("links_only")
    mine = desk.write("src/text", "original")
    desk.script("import sys\nprint(open(sys.argv[1]).read())\nopen(sys.argv[1], 'w')", str(mine))

    assert [desk.first(), desk.again(), desk.again(), mine.read_text()] == ["original"] * 4


def test_a_shell_script_finds_and_writes_beside_and_above(desk):
    desk.write("bench.sh", "find . ../data -type f | sort\necho changed > ../data/sub/in\nmv in gone\n")
    desk.write("in"), desk.write("../data/sub/in")
    before = desk.command("sh", "bench.sh").contents()

    assert desk.first().split() == desk.again("b").split() == ["../data/sub/in", "./bench.sh", "./in"]
    assert desk.contents() == before


def test_edits_change_nothing_but_the_decision_to_resume(desk):
    desk.write("Makefile", "all:\n\t@sh bench.sh\n"), desk.write("bench.sh", "cat in.txt")
    desk.write("in.txt", "then"), desk.write("unread.txt")
    desk.command("make", "-s").first()
    inputs = desk.isolation.new_inputs()

    for name in ("Makefile", "bench.sh", "in.txt", "unread.txt"):
        desk.write(name, "now")

    assert desk.again() == "then"
    later = desk.command("make", "-s").isolation
    changed = {os.path.basename(path) for path, then in inputs.items() if later.digest(path) != then}
    assert changed == {"Makefile", "bench.sh", "in.txt"}


def test_a_linked_input_that_changes_stops_the_search(desk, links_only):
    desk.write("large.bin", "then")
    desk.script("print(open('large.bin').read())").first()
    desk.write("large.bin", "changed")

    with pytest.raises(UserError, match=r"changed its input .*large\.bin"):
        desk.again()


def test_downloads_and_credentials_are_neither_hidden_nor_copied(desk):
    names = [".cache/huggingface/hub/m/w.bin", ".cache/huggingface/token", ".cache/tool/w.pt", ".netrc"]
    paths = [desk.write(f"../../{name}", "x") for name in names]
    os.truncate(large := desk.write("large.bin"), 10 * 2**30)
    desk.script(
        f"import os\nprint(*(open(os.path.expanduser('~/' + name)).read() for name in {names}))\n"
        f"print(os.stat(os.path.expanduser('~/{names[0]}')).st_ino, os.stat('large.bin').st_ino)"
    )

    assert desk.first() == desk.again("b") == f"x x x x\n{paths[0].stat().st_ino} {large.stat().st_ino}"


@pytest.mark.parametrize("place", ["Path.home(), '.cache/huggingface/hub/w'", "'models/models--a--b/w'"])
def test_a_new_download_is_made_once(desk, place):
    desk.script(REMEMBERS.format(place))

    assert [desk.first("a"), desk.first("b"), desk.again("c", fresh=True)] == ["cold a", "a", "a"]


@pytest.mark.parametrize("act", ["open({}, 'w')", "os.remove({})", "os.rename({}, 'here')"])
def test_a_change_by_absolute_path_is_refused_before_it_happens(desk, act):
    mine = desk.write("thesis.txt", "mine")
    desk.script(f"import os\n{act.format(repr(str(mine)))}")

    with pytest.raises(UserError, match=r"changes .*/thesis\.txt"):
        desk.first()
    assert mine.read_text() == "mine"


def test_an_earlier_output_in_a_temporary_folder_is_put_back(desk):
    earlier = desk.write(desk.top / "out.txt", "earlier")
    desk.script(f"print(open('{earlier}').read())\nopen('{earlier}', 'w').write('new')")

    assert [desk.first(), desk.again(), earlier.read_text()] == ["earlier"] * 3


def test_a_cache_at_an_absolute_path_stops_the_search(desk):
    mine = desk.write(desk.top / "libcache/k", "u")

    with pytest.raises(UserError, match="libcache/k, a cache"):
        desk.script(REMEMBERS.format(repr(str(mine)))).first()


def test_bytecode_is_no_state_and_an_output_is(desk):
    desk.write("helper.py")

    assert not desk.script("import helper").watch().left_state
    assert desk.script("open('out', 'w')").watch().left_state


@pytest.mark.parametrize(
    ("code", "is_read_only"),
    [
        ("import os; print(open('data.txt').read(), file=open(os.devnull, 'w'))", True),
        ("import os; open('scratch', 'w').close(); os.remove('scratch')", False),
        ("open('data.txt', 'a').write('more')", False),
    ],
)
def test_a_run_that_writes_anything_is_not_read_only(desk, code, is_read_only):
    desk.write("data.txt", "text")
    desk.script(code)

    assert desk.watch().is_read_only == is_read_only
