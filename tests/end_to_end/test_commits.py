import getpass
import hashlib
import json
import socket
from pathlib import Path

import pytest

from bisect_perf.demo.history import CULPRIT_SUBJECT


def test_commits_that_share_one_version_number(world):
    repo = world.repo()
    commits = repo.line(10, 10, 10, 10, 10, 20, 20, 20)
    repo.write({"lib/__init__.py": "COST = 99  # uncommitted\n"})
    before = repo.git("status", "--porcelain"), repo.git("for-each-ref"), repo.git("worktree", "list")
    world.env["SERVICE_LEVEL"] = "inherited-value"

    done = world.bisect(commits[0], "main", "--repo", repo.path, "--json", "copy.json")

    assert done.culprit["commits"] == [commits[5]]
    assert (done.culprit["ratio"], done.culprit["releases"]) == (pytest.approx(2), None)
    assert done.result["metric"] == {"name": "step", "unit": "s", "better": "lower"}
    assert json.loads((world.cwd / "copy.json").read_text()) == done.result
    script = (world.cwd / "repro.py").read_bytes()
    assert done.result["workload"]["sha256"] == hashlib.sha256(script).hexdigest()
    head = "\n".join(done.markdown.splitlines()[:4])
    assert commits[5][:8] in head and "p =" in head
    assert commits[5][:8] in done.stdout
    assert (
        repo.git("status", "--porcelain"),
        repo.git("for-each-ref"),
        repo.git("worktree", "list"),
    ) == before
    assert not world.index.requests
    for private in ("inherited-value", f"{Path.home()}/", f"{getpass.getuser()}@{socket.gethostname()}"):
        assert private not in json.dumps(done.result) + done.markdown


def test_a_file_that_a_later_commit_deletes(world):
    world.write(
        "repro.py",
        """
        import importlib.util, lib
        print("step:", 10 if importlib.util.find_spec("lib.fast") else 30, "ms")
        """,
    )
    repo = world.repo()
    first = repo.commit(1, {"lib/fast.py": ""})
    repo.line(1, 1)
    culprit = repo.commit(files={"lib/fast.py": None})
    last = repo.line(1, 1)[-1]

    assert world.bisect(first, last, "--repo", repo.path).culprit["commits"] == [culprit]


def test_a_commit_inside_a_merged_branch_from_a_good_end_that_is_no_ancestor(world):
    repo = world.repo()
    repo.commit(10)
    repo.git("checkout", "-qb", "maintenance")
    repo.commit(files={"lib/backport.py": ""}, tag="v1.0")
    repo.git("checkout", "-qb", "feature", "main")
    branch = repo.line(10, 25, 25)
    repo.git("checkout", "-q", "main")
    repo.commit(files={"lib/other.py": ""})
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", "feature")
    repo.commit(25, tag="v1.1")

    culprit = world.bisect("v1.0", "v1.1", "--repo", repo.path).culprit

    assert (culprit["commits"], culprit["releases"]) == ([branch[1]], ["1.0", "1.1"])


def test_broken_and_skipped_commits_give_a_range_and_keep_their_logs(world):
    repo = world.repo()
    first = repo.line(10, 10)[0]
    no_build = repo.commit(10, {"steps.py": "raise SystemExit('kernel.c:3: error: no luck')"})
    crash = repo.commit("1 / 0", {"steps.py": None})
    skipped, runs_again, last = repo.line(20, 20, 20)

    done = world.bisect(first, last, "--repo", repo.path, "--skip", f"{crash}..{skipped}")

    assert done.culprit["commits"] == [no_build, crash, skipped, runs_again]
    logs = " ".join(log.read_text() for log in (done.folder / "logs").iterdir())
    assert "no luck" in logs and "ZeroDivisionError" in logs
    assert skipped not in world.builds()


def test_two_steps_and_a_partial_fix(world):
    repo = world.repo()
    commits = repo.line(10, 10, 30, 30, 30, 45, 45, 45, 35, 35)

    result = world.bisect(commits[0], commits[-1], "--repo", repo.path).result

    assert [culprit["commits"] for culprit in result["culprits"]] == [[commits[2]], [commits[5]]]
    assert [offset["commits"] for offset in result["offsets"]] == [[commits[8]]]
    assert result["unexplained"] == pytest.approx(0, abs=0.01)


def test_creep_is_gradual(world):
    repo = world.repo()
    commits = repo.line(*(100 + 2 * n for n in range(6)))

    done = world.bisect(commits[0], commits[-1], "--repo", repo.path)

    assert (done.status, done.result["outcome"], done.result["culprits"]) == (0, "gradual", [])


def test_an_older_bad_end_finds_the_fix_and_swapped_ends_are_pointed_out(world):
    world.write("repro.py", "import lib\nprint(f'{1e6 / lib.COST:,.0f} rows/sec')")
    repo = world.repo()
    commits = repo.line(40, 40, 10, 10)

    fix = world.bisect(commits[-1], commits[0], "--repo", repo.path)
    swapped = world.bisect(commits[0], commits[-1], "--repo", repo.path)

    assert (fix.culprit["commits"], fix.culprit["ratio"]) == ([commits[2]], pytest.approx(0.25))
    assert (swapped.status, swapped.result["outcome"]) == (3, "no-regression")
    assert f"--good {commits[-1]} --bad {commits[0]}" in swapped.stdout


def test_a_script_inside_the_checkout_times_the_installed_copy(world):
    repo = world.repo()
    commits = repo.line(10, 20, 20)
    script = """
        import pathlib, sys
        top = pathlib.Path(__file__).resolve().parent.parent
        sys.path.insert(0, str(top))
        import lib
        from helpers import helper
        size = int((top / "data/size.txt").read_text())
        pathlib.Path(sys.argv[1], "bench/helpers/helper.py").write_text("edited = during = the = run")
        print(f"step: {lib.COST * helper.FACTOR * size} ms")
    """
    repo.write({"bench/run.py": script, "bench/helpers/helper.py": "FACTOR = 2\n", "data/size.txt": "3"})
    world.env["PYTHONPATH"] = str(repo.path)

    done = world.bisect(
        commits[0], commits[2], "--repo", ".", workload=("bench/run.py", repo.path), cwd=repo.path
    )

    assert done.culprit["commits"] == [commits[1]]
    assert {sample["values"]["step"] for sample in done.result["samples"]} == {0.06, 0.12}


def test_a_script_that_reaches_for_another_copy_is_refused(world):
    repo = world.repo()
    commits = repo.line(10, 20)
    world.write("repro.py", f"import sys\nsys.path.insert(0, {str(repo.path)!r})\nimport lib\n")

    assert world.bisect(*commits, "--repo", repo.path).failed_with(1, "not the installed lib", repo.path.name)


def test_git_urls_mean_that_commit_in_both_spellings(world):
    repo = world.repo()
    commits = repo.line(10, 20, 20, 10)
    url = f"git+{repo.path.as_uri()}"

    assert world.bisect(f"{url}@{commits[0]}", f"{url}#{commits[2][:9]}").culprit["commits"] == [commits[1]]


def test_builds_with_the_same_files_need_no_runs(world):
    repo = world.repo()
    first = repo.commit(10)
    last = repo.commit(files={"README.md": "Words"})

    done = world.bisect(first, last, "--repo", repo.path)

    assert (done.status, done.result["outcome"]) == (3, "no-regression")
    assert {sample["purpose"] for sample in done.result["samples"]} == {"warm-up"}


def test_a_workload_that_crashes_now_and_then_is_retried(world):
    world.write(
        "repro.py",
        """
        import lib
        with open(__import__("os").environ["OUTSIDE"] + "/count", "a") as count:
            count.write(".")
            assert count.tell() % 5
        print(f"step: {lib.COST} ms")
        """,
    )
    repo = world.repo()
    commits = repo.line(10, 10, 20, 20)

    done = world.bisect(commits[0], commits[-1], "--repo", repo.path, "--no-profile")

    assert done.culprit["commits"] == [commits[2]]
    totals = done.result["totals"]
    assert totals["failed_runs"] == totals["runs"] // 5 > 0


def test_the_demo_finds_its_commit_and_verify_reproduces_it_from_the_file_alone(world):
    demo = world.run("demo", "--json", "demo.json")
    assert demo.culprit["commit_details"][0]["subject"] == CULPRIT_SUBJECT
    assert demo.culprit["explanation"]["profile"][0]["function"] == "vocabulary"

    elsewhere = world.folder / "elsewhere"
    elsewhere.mkdir()
    world.env["PERF_BISECT_CACHE_DIR"] = str(elsewhere / "cache")
    verified = world.run("verify", "--yes", world.cwd / "demo.json", cwd=elsewhere)

    assert (verified.status, verified.stdout.partition(":")[0]) == (0, "Reproduced"), verified.stderr
    assert not world.index.requests


def test_a_bare_repository_whose_head_was_never_pushed(world):
    repo = world.repo()
    commits = repo.line(10, 20)
    repo.git("init", "-q", "--bare", "-b", "unborn", "../pushed")
    repo.git("push", "-q", "../pushed", "main")

    assert (
        world.bisect(commits[0][:7], "main", "--repo", world.folder / "pushed").culprit["commits"]
        == commits[1:]
    )
