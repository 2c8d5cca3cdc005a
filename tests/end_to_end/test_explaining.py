"""What a maintainer, and someone who only uses the package, get besides the commit."""

import json

import pytest

from tests.end_to_end.world import costing, pyproject

TIMED = (
    "import time, lib\nt = time.perf_counter()\nlib.work()\nprint(f'step: {time.perf_counter() - t:f} s')\n"
)


def working(seconds):
    others = "".join(f"def other{n}():\n    return 'wording {seconds}'\n\n\n\n\n" for n in range(9))
    return {"lib/__init__.py": f"import time\n\n\n\n\n{others}def work():\n    time.sleep({seconds})\n"}


@pytest.mark.parametrize(("newest", "today"), [(30, "lib<1.2"), (10, "lib>=2.1")])
def test_the_newest_release_decides_between_a_pin_and_an_upgrade(world, newest, today):
    world.index.releases({"1.0": 10, "1.1": 10, "1.2": 30, "2.0": 30, "2.1": newest})

    done = world.bisect("1.0", "2.0", "--releases-only")

    assert done.result["requirement"] == today and today in done.stdout and "2.1" in done.result["newest"]


def test_the_guilty_lines_and_both_profiles_are_there(world):
    repo = world.repo()
    good, bad = (repo.commit(files=working(seconds)) for seconds in (0.005, 0.1))
    world.write("repro.py", TIMED)

    done = world.bisect(good, bad, "--repo", repo.path)

    page = (done.folder / "report.html").read_text()
    for text in (done.stdout, done.markdown, page):
        assert "+    time.sleep(0.1)" in text and "wording" not in text
    assert 'class="flames"' in page and str(world.folder) not in page + done.markdown
    before, after = json.loads((done.folder / "profile.speedscope.json").read_text())["profiles"]
    assert after["endValue"] - before["endValue"] > 0.05


def test_a_projects_table_makes_a_gate_that_says_where_to_look(world):
    repo = world.repo()
    table = '[tool.perf-bisect]\nworkload = "bench.py"\nfail-if-slower = true\nmetric = "step"\n'
    repo.commit(files={**working(0.005), "bench.py": TIMED, "pyproject.toml": pyproject() + table})
    repo.git("checkout", "-qb", "feature")
    repo.write(working(0.1))
    world.cwd = repo.path

    done = world.run("compare", "--side", "main", "--side", ".")

    assert done.status == 5, done.stderr
    assert done.stdout.startswith("Gate failed: feature (working tree) is") and "Look at: work" in done.stdout


@pytest.mark.parametrize(("wanted", "passed"), [(10, True), (30, False)])
def test_an_undo_goes_through_the_projects_tests(world, wanted, passed):
    repo = world.repo()
    world.index.wheel("helper", "1", "#")
    repo.write({"pyproject.toml": pyproject() + '[dependency-groups]\ntest = ["helper"]\n'})
    repo.write({"check.py": f"import helper, lib\nopen('made', 'w').close()\nassert lib.COST == {wanted}\n"})
    good, bad = repo.line(10, 30)

    done = world.bisect(good, bad, "--repo", repo.path, "--undo", "--test", "python check.py")

    tests = done.culprit["remedy"]["tests"]
    assert (tests["passed"], tests["fails_unpatched"]) == (passed, False) and not (
        repo.path / "made"
    ).exists()
    assert f"python check.py {'passes' if passed else 'fails'} with the patch" in done.stdout


def test_a_side_whose_patch_fails_the_tests_fails(world):
    repo = world.repo()
    repo.commit(30)
    repo.write({"lib/__init__.py": costing(10)})
    world.write("fix.patch", repo.git("diff") + "\n")
    sides = ("--side", "main", "--side", "main+fix.patch")

    done = world.run(
        "compare",
        *sides,
        "--repo",
        repo.path,
        "--test",
        "python -c 'import lib; 1 / (lib.COST - 10)'",
        "repro.py",
    )

    assert (
        done.status == 5 and "does not pass the tests" in done.stdout and "ZeroDivisionError" in done.markdown
    )


def test_a_shell_script_is_stored_and_can_be_verified(world):
    world.index.releases({"1.0": 10, "2.0": 30})
    world.write("load.sh", "python repro.py\n")
    done = world.bisect("1.0", "2.0", "--releases-only", workload=["load.sh"])
    for name in ("load.sh", "repro.py"):
        (world.cwd / name).unlink()

    assert world.run("verify", "--yes", done.folder / "result.json").status == 0


def test_a_comparison_is_titled_by_what_the_script_times(world):
    world.index.wheel("lib", "1.0", costing(8))
    world.index.wheel("lib", "2.0", costing(1) + "BALLAST = b'x' * 50_000_000")
    world.write(
        "repro.py", "import lib\nfor n in (1, 2):\n    print(f'case {\"ab\"[n - 1]}: {lib.COST**n} ms')"
    )

    done = world.run("compare", "--releases-only", "--side", "1.0", "--side", "2.0", "repro.py")

    assert "2.0 is 8.00 to 64.0× faster than 1.0 in all 2 timed cases" in done.stdout.splitlines()[0]


def test_help_is_short_to_type_and_shells_get_completions(world):
    assert all(
        "<bool>" not in world.run(*words, "-h", cwd=world.cwd).stdout for words in (["cache"], ["compare"])
    )
    asked = {
        "_PERF_BISECT_COMPLETE": "complete_bash",
        "COMP_WORDS": "perf-bisect compare --fail",
        "COMP_CWORD": "2",
    }

    assert world.run("cache", env=world.env | asked).stdout.split() == ["--fail-if-slower"]
