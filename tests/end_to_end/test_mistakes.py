import socket

import pytest

from tests.end_to_end.world import costing


@pytest.fixture(autouse=True)
def releases(world):
    world.index.releases({"1.0": 10, "2.0": 20})


@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        ("--bad 1.0 repro.py", 2, "no release before 1.0"),
        ("--package lib repro.py --good 1.0 --bad 2.0", 2, "Options go before the script"),
        ("--good 1.0 --bad 2.0", 2, "nothing to run"),
        ("--good 1.0 --bad 2.0 absent.py", 1, "no script absent.py"),
        ("--good 1.0 --bad 2.0 python -m lib", 2, "put -- before it"),
        ("--good 1.0 --bad 2.0 -- python -m lib", 1, "No module named lib.__main__"),
        ("--good 1.0 --bad 2.0 -- python -c pass", 2, "--package"),
        ("--good 1.0 --bad 2.0 --min-effect 3 repro.py", 2, "Write 3%"),
        ("--good 1.0 --bad 2.0 --env THREADS repro.py", 2, "NAME=VALUE"),
        ("--good 1.0 --bad 2.0 --python 3.99 repro.py", 1, "Python 3.99 is not available"),
        ("--good 1.0 --bad 2.0 --repo absent repro.py", 1, "no repository at absent"),
        ("--good 1.0 --bad 2.0 --json repro.py/x.json repro.py", 1, "Cannot write"),
        ("--good 1.0 --bad 2.0 --metric speed repro.py", 2, "step"),
        ("--good 1.0 --bad 1.5 --package lib repro.py", 1, "nearest releases to 1.5: 1.0, 2.0"),
        ("--good 1.0 --bad 1.5 repro.py", 1, "perf-bisect --bad 2.0 --good 1.0 repro.py"),
        ("compare --side 1.0 repro.py", 2, "two or more"),
    ],
)
def test_one_clear_message(world, words, status, phrase):
    done = world.run(*words.split())

    assert done.failed_with(status, phrase), done.stderr


def test_a_name_that_is_only_a_guess_is_never_installed(world):
    world.index.releases({"0.3": 0}, "helper")
    world.write("repro.py", "import helper")

    assert world.bisect("1.0", "2.0").failed_with(2, "--package")
    assert world.index.requests == ["/simple/helper/"]


def test_a_clone_beside_the_script_is_not_taken_for_one_of_its_modules(world):
    world.write("lib/src/lib/__init__.py", "COST = 1")

    assert world.bisect("1.0", "2.0", "--releases-only").culprit["package"] == "lib"


def test_two_candidates_are_not_chosen_between(world):
    world.index.releases({"1.0": 0, "2.0": 0}, "other")
    world.write("repro.py", "import lib, other")

    assert world.bisect("1.0", "2.0").failed_with(2, "lib, other", "--package")


def test_a_missing_import_asks_for_with(world):
    world.write("repro.py", "import lib, plotting")

    assert world.bisect("1.0", "2.0").failed_with(1, "No module named 'plotting'", "--with plotting")


def test_an_import_error_suggests_no_extra_that_cannot_help(world):
    world.index.wheel("lib", "3.0", "raise ImportError('libcore.so')", metadata="Provides-Extra: test\n")

    outcome = world.bisect("1.0", "3.0")

    assert outcome.failed_with(1, "3.0 (--bad)", "libcore.so") and "extra" not in outcome.stderr


def test_a_failure_that_is_mended_outside_the_script_is_not_remembered(world):
    world.write("repro.py", "import lib\nopen('data.txt')\nprint(f'step: {lib.COST} ms')")
    assert world.bisect("1.0", "2.0").failed_with(1, "1.0 (--good)", "FileNotFoundError")

    world.write("data.txt", "")
    assert world.bisect("1.0", "2.0").culprit["releases"] == ["1.0", "2.0"]


def test_a_workload_that_never_imports_the_package(world):
    world.write("repro.py", "print('step: 1 ms')")

    assert world.bisect("1.0", "2.0", "--package", "lib").failed_with(1, "never imports lib")


def test_an_index_that_does_not_answer_and_its_password(world):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        world.env["UV_DEFAULT_INDEX"] = f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/simple"
        done = world.bisect("1.0", "2.0")

    assert done.failed_with(1, "does not answer")
    assert "hunter2" not in done.stderr


def test_no_git(world):
    repo = world.repo()
    repo.commit(files={"lib/__init__.py": costing(1)})
    world.env["PATH"] = str(world.folder / "active")

    assert world.bisect("1.0", "2.0", "--repo", repo.path).failed_with(1, "git is not installed")
    assert world.bisect("1.0", "2.0", "--releases-only").culprit["releases"] == ["1.0", "2.0"]
