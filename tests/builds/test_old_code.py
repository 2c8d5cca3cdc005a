"""Old code on a new toolchain, and failures that are not the commit's."""

import hashlib
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from bisect_perf.builds import failure
from bisect_perf.builds.inside.lenient import lenient_flags
from bisect_perf.builds.recipe import Commit
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault

LOGS = Path(__file__).with_name("logs")
WARNS = "int answer(void) { int unused; return 42; }\n"
CMAKE = """
    cmake_minimum_required(VERSION 3.24)
    project(demo C)
    include(CheckCSourceCompiles)
    set(CMAKE_REQUIRED_FLAGS "-Wall -Werror")
    check_c_source_compiles("int main() { int unused; }" LENIENT_PROBE)
    file(WRITE ${CMAKE_SOURCE_DIR}/demo/probe "<${LENIENT_PROBE}>")
    add_library(k STATIC k.c)
    target_compile_options(k PRIVATE -Wall)
    set_target_properties(k PROPERTIES COMPILE_WARNING_AS_ERROR ON)
"""


@pytest.mark.parametrize("compiler", ["cc", '"$CC"'])
def test_a_warning_that_is_made_an_error_is_a_warning_again(lab, compiler):
    commit = lab.repo.commit(lab.project | {"k.c": WARNS, "steps.sh": f"{compiler} -Wall -Werror -c k.c"})

    wheel = lab.builder(variables={"CC": shutil.which("cc")}).build(Commit(commit))

    assert len(wheel.notes) == 1 and "`-Wno-error=unused-variable`" in wheel.notes[0]


def test_a_compiler_that_is_itself_a_wrapper_finds_the_real_one(lab):
    wrapper = lab.folder / "wrappers/cc"
    wrapper.parent.mkdir()
    without_itself = f'PATH=$(echo "$PATH" | sed "s|{wrapper.parent}:||")'
    wrapper.write_text(f'#!/bin/sh\n[ "$SEEN" ] && exit 1\n{without_itself} SEEN=1 exec cc "$@"\n')
    wrapper.chmod(0o755)
    lab.env["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"

    commit = lab.repo.commit(lab.project | {"k.c": WARNS, "steps.sh": "cc -c k.c -o demo/k.o"})

    assert "demo/k.o" in lab.files(lab.builder().build(Commit(commit)))


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmakes_own_probes_are_left_to_fail(lab):
    steps = f"cmake -B build -DCMAKE_C_COMPILER={shutil.which('cc')} && cmake --build build"
    commit = lab.repo.commit(lab.project | {"k.c": WARNS, "CMakeLists.txt": CMAKE, "steps.sh": steps})

    wheel = lab.builder().build(Commit(commit))

    assert lab.files(wheel)["demo/probe"] == "<>" and "unused-variable" in wheel.notes[0]


def test_a_real_error_beside_a_warning_is_the_one_that_is_told(lab):
    files = {"k.c": WARNS + "int other(void) { return mistake; }", "steps.sh": "cc -Wall -Werror -c k.c"}

    with pytest.raises(Fault, match="mistake") as caught:
        lab.builder().build(Commit(lab.repo.commit(lab.project | files)))

    assert not caught.value.remedy


@pytest.mark.parametrize(
    ("said", "flags"),
    [
        ((LOGS / "werror.log").read_text(), ["-Wno-error=explicit-specialization-storage-class"]),
        ("a.c:1:2: error: too long [-Werror=format-overflow=]", ["-Wno-error=format-overflow"]),
        (
            "a.c:1:2: error: implicit declaration [-Wimplicit-function-declaration]",
            ["-Wno-error=implicit-function-declaration"],
        ),
        ("a.cc:1:2: error: cannot be narrowed [-Wc++11-narrowing]", ["-Wno-error=c++11-narrowing"]),
        ('a.c:1:2: error: "X" redefined [-Werror]', ["-Wno-error"]),
        ("a.cc:1:2: error: invalid conversion [-fpermissive]", ["-fpermissive"]),
        ("a.h:3:1: note: ‘uint8_t’ is defined in header ‘<cstdint>’; did you forget", ["-includecstdint"]),
        ("a.c:1:2: note: ‘bool’ is a keyword with ‘-std=c23’ onwards", ["-std=gnu17"]),
        ("a.c:1:2: warning: unused [-Wunused]\na.c:2:2: error: no member in table[size]", []),
    ],
)
def test_what_newer_compilers_say(said, flags):
    assert lenient_flags(said, ["cc", "-c"]) == flags


@pytest.mark.parametrize(
    ("log", "tool", "remedy"),
    [
        ("no_metal_toolchain", "the Metal toolchain", "xcodebuild -downloadComponent MetalToolchain"),
        ("xcode_licence", "Xcode's licence to be accepted", "sudo xcodebuild -license"),
        ("metal41", "a Metal compiler from before Xcode 27", "DEVELOPER_DIR"),
        ("werror", "", "--compile-no-warning-as-error"),
    ],
)
def test_each_log_gets_its_cause_and_remedy(log, tool, remedy):
    failure.check_machine(LOGS / f"{log}.log", 0)
    fault = failure.diagnose(LOGS / f"{log}.log", 0, failure.StepFailed(), [])

    assert fault.missing_tool == tool and remedy in fault.remedy


def test_the_network_stops_the_run_and_a_dead_address_or_a_later_error_does_not(tmp_path):
    offline = (LOGS / "fetchcontent_offline.log").read_text()
    with pytest.raises(UserError, match="could not download"):
        failure.check_machine(LOGS / "fetchcontent_offline.log", 0)
    gone = offline.replace("code: 6", "code: 22").replace("Couldn't resolve host name", "returned error: 404")
    for text in (gone, f"{offline}\nk.c:1:2: error: a mistake"):
        (tmp_path / "log").write_text(text)
        assert failure.check_machine(tmp_path / "log", 0) is None


def test_a_probe_for_an_optional_tool_is_not_the_cause(tmp_path):
    (log := tmp_path / "log").write_text(
        "sh: 1: gfortran: not found\n" + "compiling\n" * 20 + "k.c:1:2: error: x"
    )

    assert failure.diagnose(log, 0, failure.StepFailed(), []).missing_tool == ""


def test_a_header_is_the_machines_lack_until_some_commit_has_built(lab):
    lacking = {"k.c": "#include <geos_c_absent.h>", "steps.sh": "cc -c k.c"}
    commits = [lab.repo.commit(lab.project | files) for files in (lacking, {"k.c": ""}, lacking)]
    builder, tools = lab.builder(), []
    for commit in commits:
        try:
            builder.build(Commit(commit))
        except Fault as fault:
            tools.append(fault.missing_tool)

    assert tools == ["geos_c_absent.h", ""]


def test_an_older_tool_that_one_commit_needs_is_used_for_all_that_allow_it(lab):
    pyproject = lab.project["pyproject.toml"].replace("requires = []", "requires = ['{}']").format
    version = "python -c 'import Cython; print(Cython.__version__, end=str())' > demo/cython"
    files = {"pyproject.toml": pyproject("cython"), "steps.sh": f"cython k.pyx\n{version}"}
    old = lab.repo.commit(lab.project | files | {"k.pyx": "x = long(1)"})
    new = lab.repo.commit({"k.pyx": "x = 1"})
    newest = lab.repo.commit({"pyproject.toml": pyproject("cython>=3.1")})
    builder = lab.builder()

    def cython(commit):
        return lab.files(builder.build(Commit(commit)))["demo/cython"].startswith("3.0.")

    assert list(map(cython, [new, old, new, newest])) == [False, True, True, False]
    assert "`cython<3.1`" in builder.build(Commit(new)).notes[0] and builder.build(Commit(newest)).cached


def test_lfs_files_come_from_the_clone_or_the_commit_is_untestable(lab):
    oid = hashlib.sha256(b"real").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 4\n"
    files = {
        ".gitattributes": "*.bin filter=lfs",
        "demo/a.bin": pointer,
        "tests/b.bin": pointer.replace("a", "b"),
    }
    commit = Commit(lab.repo.commit(lab.project | files))
    with pytest.raises(Fault, match=r"demo/a\.bin is kept in Git LFS"):
        lab.builder().build(commit)

    lab.repo.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "real"})

    assert lab.files(lab.builder().build(commit))["demo/a.bin"] == "real"


def test_a_commit_from_before_a_renaming_installs_under_both_names(lab):
    wheel = lab.builder(package="new-name").build(Commit(lab.repo.commit(lab.project)))

    assert (
        wheel.path.name == "new_name-1.0-py3-none-any.whl" and zipfile.ZipFile(wheel.path).testzip() is None
    )
    code = "import demo; from importlib.metadata import version; print(version('new-name'), version('demo'))"
    assert lab.output(wheel, code) == "1.0 1.0"
