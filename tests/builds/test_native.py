"""Compiled projects: reuse of build trees, and wheels that stand on their own."""

import base64
import csv
import hashlib
import shutil
import sys
import zipfile

import pytest

from bisect_perf.builds.recipe import Commit
from bisect_perf.faults import Fault

needs_cmake = pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")

CMAKE = """
cmake_minimum_required(VERSION 3.15)
project(demo C)
set(BONUS {bonus} CACHE STRING "")
add_library(core SHARED core.c other.c)
target_compile_definitions(core PRIVATE BONUS=${{BONUS}})
add_library(front MODULE front.c)
target_link_libraries(front core)
"""
FILES = {
    "core.c": "int core(void) { return 1 + BONUS; }",
    "other.c": "int other(void) { return 0; }",
    "front.c": "int core(void);\nint front(void) { return core(); }",
    "demo/__init__.py": "import ctypes\nvalue = ctypes.CDLL(__path__[0] + '/libfront.so').front()",
}
NATIVE = FILES | {
    "CMakeLists.txt": CMAKE.format(bonus=0),
    "steps.sh": """
        cmake -B build/tree && cmake --build build/tree
        mkdir -p demo/lib && cp build/tree/libfront.so demo && cp build/tree/libcore.* demo/lib
    """,
}
# The marker makes build/ pass for the tree of a tool that tracks dependencies. This one does not.
CARELESS = "mkdir -p build && touch build/CMakeCache.txt\n"
VALUE = "import demo; print(demo.value)"


@needs_cmake
def test_incremental_wheels_run_their_own_commits_library(lab, slow_builds):
    commits = [
        lab.repo.commit(lab.project | NATIVE),
        lab.repo.commit({"core.c": "int core(void) { return 2 + BONUS; }"}),
        lab.repo.commit({"CMakeLists.txt": CMAKE.format(bonus=10)}),  # CMake's cache would keep the 0
    ]
    builder = lab.builder()
    wheels = [builder.build(Commit(commit)) for commit in commits]
    assert [wheel.grade for wheel in wheels] == ["clean", "incremental", "incremental"]
    assert "core.c.o" in wheels[1].log.read_text()
    assert "other.c.o" not in wheels[1].log.read_text()
    assert [lab.output(wheel, VALUE) for wheel in wheels] == ["1", "2", "12"]
    assert len([name for name in lab.files(wheels[0]) if "libcore" in name]) == 1


def test_libraries_left_in_the_build_tree_are_bundled(lab):
    origin = "@loader_path" if sys.platform == "darwin" else "$ORIGIN"
    name = "-Wl,-install_name,@rpath/libdeep.so" if sys.platform == "darwin" else ""
    steps = f"""
        mkdir -p out/deep
        cc -shared -fPIC {name} -o out/deep/libdeep.so deep.c
        cc -shared -fPIC -o "$PWD/out/libcore.so" core.c -Lout/deep -ldeep '-Wl,-rpath,{origin}/deep'
        cc -shared -fPIC -o demo/libfront.so front.c "$PWD/out/libcore.so"
    """
    sources = {"core.c": "int deep(void);\nint core(void) { return deep(); }", "steps.sh": steps}
    lab.repo.commit(lab.project | FILES | sources)
    commits = [lab.repo.commit({"deep.c": f"int deep(void) {{ return {value}; }}"}) for value in (5, 6)]
    builder = lab.builder()
    wheels = [builder.build(Commit(commit)) for commit in commits]
    shutil.rmtree(lab.cache.root / "checkouts")
    assert [lab.output(wheel, VALUE) for wheel in wheels] == ["5", "6"]

    with zipfile.ZipFile(wheels[0].path) as archive:
        rows = list(csv.reader(archive.read("demo-1.0.dist-info/RECORD").decode().splitlines()))
        assert [row[0] for row in rows] == archive.namelist()
        for member, checksum, _ in rows[:-1]:
            expected = base64.urlsafe_b64encode(hashlib.sha256(archive.read(member)).digest())
            assert checksum == "sha256=" + expected.decode().rstrip("=")


def test_a_path_into_the_build_tree_cannot_reach_another_commits_code(lab):
    steps = """echo "exec(open('$PWD/code.py').read())" > demo/__init__.py"""
    first = lab.repo.commit(lab.project | {"steps.sh": steps, "code.py": "value = 'first'"})
    builder = lab.builder()
    wheel = builder.build(Commit(first))
    builder.build(Commit(lab.repo.commit({"code.py": "value = 'second'"})))
    assert "FileNotFoundError" in lab.output(wheel, VALUE)


def test_a_stale_incremental_build_says_so_and_a_clean_one_is_right(lab, slow_builds):
    steps = CARELESS + "[ -e build/made ] || tr a-z A-Z < source > build/made\ncp build/made demo"
    first = lab.repo.commit(lab.project | {"steps.sh": steps, "source": "old"})
    second = lab.repo.commit({"source": "new"})
    builder = lab.builder()
    builder.build(Commit(first))
    stale, clean = builder.build(Commit(second)), builder.build(Commit(second, clean=True))
    assert (lab.files(stale)["demo/made"], stale.grade) == ("OLD", "incremental")
    assert (lab.files(clean)["demo/made"], clean.grade) == ("NEW", "clean")
    assert stale.path.exists()
    assert builder.build(Commit(second)).path == clean.path


def test_quick_builds_are_never_incremental(lab, monkeypatch):
    monkeypatch.setattr("bisect_perf.builds.job.WORTH_REUSING_SECONDS", 10**6)
    builder = lab.builder()
    builder.build(Commit(lab.repo.commit(lab.project | {"steps.sh": CARELESS})))
    assert builder.build(Commit(lab.repo.commit())).grade == "clean"


def test_slow_builds_without_a_build_tree_are_clean(lab, slow_builds):
    builder = lab.builder()
    builder.build(Commit(lab.repo.commit(lab.project | {"steps.sh": "mkdir build"})))
    assert builder.build(Commit(lab.repo.commit())).grade == "clean"


@pytest.mark.parametrize(
    ("step", "deleted"),
    [
        ("cp -R parts/. build/out", "parts/__init__.py"),
        ("for f in parts/*.c; do echo built > build/out/$(basename $f .c).so; done", "parts/extra.c"),
    ],
)
def test_a_deleted_file_does_not_ship_from_a_reused_tree(lab, slow_builds, step, deleted):
    steps = f"{CARELESS}mkdir -p build/out\n{step}\ncp -R build/out demo"
    first = lab.repo.commit(lab.project | {"steps.sh": steps, "parts/main.c": "", deleted: "doomed"})
    builder = lab.builder()
    before = lab.files(builder.build(Commit(first)))
    wheel = builder.build(Commit(lab.repo.commit({deleted: None})))
    assert len(lab.files(wheel)) == len(before) - 1
    assert wheel.grade == "clean"


def test_a_failed_incremental_build_is_retried_from_clean(lab, slow_builds):
    builder = lab.builder()
    builder.build(Commit(lab.repo.commit(lab.project | {"steps.sh": CARELESS})))
    assert (
        builder.build(Commit(lab.repo.commit({"steps.sh": "test ! -e build\n" + CARELESS}))).grade == "clean"
    )
    assert lab.builds() == 3
    with pytest.raises(Fault):
        builder.build(Commit(lab.repo.commit({"steps.sh": "false"})))
    assert lab.builds() == 5


def test_a_clean_build_sees_a_new_header_that_hides_an_old_one(lab):
    # Backdated, or ccache would not trust its record of the headers.
    steps = "touch -t 200001010000 */*.h value.c; cc -Inear -Ifar -c value.c -o demo/value.o"
    source = "#include <value.h>\nchar text[] = TEXT;"
    files = {"steps.sh": steps, "value.c": source, "far/value.h": '#define TEXT "far off"', "near/keep": ""}
    builder = lab.builder()
    builder.build(Commit(lab.repo.commit(lab.project | files)))
    wheel = builder.build(Commit(lab.repo.commit({"near/value.h": '#define TEXT "close by"'}), clean=True))
    assert "close by" in lab.files(wheel)["demo/value.o"]
