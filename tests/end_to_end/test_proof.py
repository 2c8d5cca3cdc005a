"""What is timed is the revision's own code, doing the user's work."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.end_to_end.world import SCRIPT

REMEMBERS = """
import pathlib
seen = pathlib.Path.home() / ".cache/lib-test/seen"
COST = 1 if seen.exists() else {}
seen.parent.mkdir(parents=True, exist_ok=True)
seen.touch()
"""
ONLY = "--package", "lib", "--releases-only"


def skipped(done):
    return {each["label"]: each["skipped"] for each in done.result["revisions"] if each["skipped"]}


def test_a_difference_that_only_cold_runs_show(world):
    for version, cost in {"1": 10, "2": 10, "3": 40}.items():
        world.index.wheel("lib", version, REMEMBERS.format(cost))

    found = world.bisect("1", "3", *ONLY)
    verified = world.run("verify", "--yes", found.folder / "result.json")
    compared = world.run("compare", "--side", "1", "--side", "3", "repro.py")
    asked = world.bisect("1", "3", *ONLY, "--fresh")

    assert found.culprit["releases"] == asked.culprit["releases"] == ["2", "3"]
    assert "as with --fresh" in found.notes and "as with --fresh" not in asked.notes
    assert verified.status == 0, verified.stdout + verified.stderr
    assert compared.result["comparisons"][0]["ratio"] == pytest.approx(4)


def test_a_line_of_cold_runs_is_not_required_nor_a_second_run(world):
    world.index.releases({"1": 10, "2": 20})
    world.write(
        "cold.py", f"import os\nos.path.exists('k') or print('jit: 2 s', open('k', 'w').write(''))\n{SCRIPT}"
    )
    world.write("once.py", f"open('out', 'x')\n{SCRIPT}")

    cold, once = (world.bisect("1", "2", *ONLY, workload=[name]) for name in ("cold.py", "once.py"))

    assert cold.culprit["ratio"] == once.culprit["ratio"] == pytest.approx(2)
    assert "A second run fails" in once.notes


def test_findings_swallowed_errors_other_units_and_an_import_that_is_skipped(world):
    plain = "def show(): print('speed: {} rows/s')\nSTATUS = {}\n"
    codes = [plain.format(100, 1), plain.format(999, 0), "def show(): raise TypeError\nSTATUS = 1"]
    codes += [plain.replace("rows", "batches").format(1, 1), plain.format(50, 1)]
    for version, code in enumerate(codes, 1):
        world.index.wheel("lib", str(version), code)
    guarded = "try:\n    lib.show()\nexcept Exception:\n    print('speed: 999 rows/s')"
    world.write("repro.py", f"import lib\n{guarded}\nexit(lib.STATUS)")

    done = world.bisect("1", "5", *ONLY)

    assert done.culprit["releases"] == ["1", "5"]
    assert skipped(done) == {
        "2": "exited with status 0, not 1 as the ends do",
        "3": "swallowed TypeError at line 3 of repro.py",
        "4": "did not print 'speed'",
    }


def test_a_status_of_one_end_alone_is_a_crash(world):
    world.index.releases({"1": 0, "2": 3})
    world.write("repro.py", "import lib\nexit(lib.COST)")

    assert world.bisect("1", "2", *ONLY).failed_with(1, "exited with status 3 with lib 2 (--bad)")


@pytest.mark.parametrize(
    "command",
    [
        ["make", "-s"],
        ["uv", "run", "python", "repro.py"],
        ["time", "python", "-I", "forks.py"],
        ["sh", "-c", "libtool-for-tests"],
    ],
    ids=["PYTHONPATH", "uv", "worker", "program"],
)
def test_the_revision_is_what_runs(world, command):
    for version, cost in {"1": 10, "2": 20}.items():
        program = {f"lib-{version}.data/scripts/libtool-for-tests": f"#!/bin/sh\necho step: {cost} ms"}
        world.index.wheel("lib", version, files={"lib/__init__.py": f"COST = {cost}", **program})
    world.write("src/lib/__init__.py", "COST = 1")
    world.write("Makefile", "all:\n\tPYTHONPATH=src python repro.py\n")
    world.write("pyproject.toml", "[project]\nname = 'mine'\nversion = '1'\ndependencies = ['absent']")
    world.write(
        "forks.py", f"import os\nif os.fork(): exit(os.wait()[1])\n{SCRIPT}print(flush=True); os._exit(0)"
    )
    world.env["PATH"] += f":{Path(sys.executable).parent}"
    before = sorted(world.cwd.rglob("*"))

    done = world.bisect("1", "2", *ONLY, workload=("--", *command))

    assert done.culprit["ratio"] == pytest.approx(2)
    assert sorted(world.cwd.rglob("*")) == before


def test_a_command_that_shows_nothing_of_the_environment_is_refused(world):
    world.index.releases({"1": 10, "2": 20})
    world.write("lib.py", "COST = 1")

    done = world.bisect("1", "2", *ONLY, workload=("--", sys.executable, "-E", "repro.py"))

    assert done.failed_with(1, "runs nothing from the environment of 1")


def test_piped_input_is_part_of_the_decision_to_resume(world):
    world.index.releases({"1": 10, "2": 20})
    world.write("repro.py", "import lib\nprint(f'step: {lib.COST + int(input())} ms')")

    def given(number, *options):
        with subprocess.Popen(["echo", str(number)], stdout=subprocess.PIPE) as echo:
            return world.bisect("1", "2", *ONLY, *options, stdin=echo.stdout)

    stopped, same, other = given(0, "--max-runs", "6"), given(0, "--max-runs", "2"), given(10)

    assert stopped.status == 4 and "Resuming" in same.stderr and "<stdin> has changed" in other.stderr
    assert other.culprit["ratio"] == pytest.approx(1.5)


def test_the_time_limit_ends_a_build_which_is_then_not_taken_for_broken(world):
    repo = world.repo()
    steps = "import os, time\nif os.path.exists(os.environ['OUTSIDE'] + '/hang'): time.sleep(3600)"
    good, bad = repo.commit(10, {"steps.py": steps}), repo.commit(20)
    hang = world.write("../hang", "")

    stopped = world.bisect(good, bad, "--repo", repo.path, "--max-time", "4s")
    hang.unlink()

    assert (stopped.status, stopped.result["reason"]) == (4, "The time limit of 4 s was reached.")
    assert world.bisect(good, bad, "--repo", repo.path).culprit["commits"] == [bad]


def test_a_damaged_cache_heals(world):
    repo = world.repo()
    commits = repo.line(10, 10, 20, 20)
    world.bisect(commits[0], commits[-1], "--repo", repo.path)
    cache = world.folder / "cache"
    for wheel in cache.glob("wheels/*/*/*.whl"):
        wheel.write_bytes(bytes(wheel.stat().st_size))
    for hashes in cache.glob("environments/*/*.hashes.json"):
        hashes.write_text("")
    assert world.bisect(commits[0], commits[-1], "--repo", repo.path).culprit["commits"] == [commits[2]]

    world.index.releases({"1": 10, "2": 20})
    world.bisect("1", "2", *ONLY)
    for module in cache.glob("environments/*/lib/*/site-packages/lib/__init__.py"):
        module.write_text(module.read_text().replace("10", "20"))  # and with it uv's copy, by a link
        shutil.rmtree(module.parent / "__pycache__")
    assert world.bisect("1", "2", *ONLY).culprit["ratio"] == pytest.approx(2)


def test_the_first_culprit_is_written_with_its_patch_while_the_search_goes_on(world):
    repo = world.repo()
    commits = repo.line(10, 10, 80, 80, 80, 80, 80, 120)
    process = world.start(
        "--good", commits[0], "--bad", commits[-1], "--repo", repo.path, "--undo", "repro.py"
    )

    next(line for line in process.stderr if "The report so far" in line)
    so_far = (process.output / "report.md").read_text()
    has_patch = (process.output / "undo.patch").exists()
    done = world.finish(process)

    assert has_patch and commits[2][:8] in so_far.splitlines()[0]
    assert [each["commits"] for each in done.result["culprits"]] == [[commits[2]], [commits[7]]]


def test_a_slow_end_that_outlasts_the_limit_is_at_least_that_slow(world):
    for version, seconds in {"1.0": 0, "2.0": 600}.items():
        world.index.wheel("lib", version, f"import time\ntime.sleep({seconds})\n")
    world.write("repro.py", "import lib\n")

    done = world.bisect("1.0", "2.0", "--releases-only", "--max-time", "15s")

    assert done.status == 4 and "times slower" in done.markdown and not done.result["ends"]
