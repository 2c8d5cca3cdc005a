"""Suites, `--undo` and patches as sides, through the command."""

import pytest

SUITE = """
    import lib
    class Costs:
        params = ["a", "b", "c"]
        def track_cost(self, name):
            return getattr(lib, name)
    def track_new():
        return lib.NEW
"""


def test_an_asv_suite_of_the_newer_end_names_every_culprit(world):
    repo = world.repo()
    costs = [(1, 1), (4, 1), (4, 1), (4, 2)]
    commits = [
        repo.commit(files={"lib/__init__.py": f"a, b, c = {a}, {b}, 1\n#{n}"})
        for n, (a, b) in enumerate(costs)
    ]
    suite = {
        "asv/asv.conf.json": '{"repo": ".."}',
        "asv/benchmarks/__init__.py": "",
        "asv/benchmarks/m.py": SUITE,
    }
    bad = repo.commit(files={"lib/__init__.py": "a, b, c, NEW = 4, 2, 1, 1", **suite})
    repo.commit(files={"asv/benchmarks/m.py": "raise SystemExit"})

    done = world.bisect(commits[0], bad, "--repo", repo.path, "--asv", "track", workload=())

    named = [(each["commits"], each["metric"]) for each in done.result["culprits"]]
    assert named == [([commits[1]], "m.Costs.track_cost('a')"), ([commits[3]], "m.Costs.track_cost('b')")]
    assert "has no attribute 'NEW'): m.track_new" in done.notes
    assert done.markdown.splitlines()[1] == "| Commit | Benchmark | Ratio |"
    verified = world.run("verify", done.folder / "result.json", "--yes", "--repo", repo.path)
    assert verified.status == 0 and "asv/benchmarks/m.py" in verified.stderr, verified.stderr

    repo.write({"asv/benchmarks/m.py": SUITE.replace('"c"', '"NEW"')})
    compared = world.run("compare", "--side", bad, "--side", ".", "--asv", "track_cost('NEW')", cwd=repo.path)
    assert [each["metric"] for each in compared.result["comparisons"]] == ["m.Costs.track_cost('NEW')"]
    nothing = world.bisect(commits[0], bad, "--asv", "nothing", workload=(), cwd=repo.path)
    assert nothing.failed_with(1, "runs no benchmark", "None fits")


def source(cost="1", other=0, extra=""):
    gap = "\n#\n#\n#\n"
    return f"password = 'not-a-secret-1'\nOTHER = {other}{gap}{extra}{gap}COST = {cost}\n"


@pytest.fixture
def slowed(world):
    """Two of the culprit's three hunks belong together."""
    repo = world.repo()
    good = repo.commit(files={"lib/__init__.py": source("A", extra="A = 10"), "tests/t.py": "1"})
    bad = repo.commit(files={"lib/__init__.py": source("B", 1, "B = 30"), "tests/t.py": "2"})

    def undo(**later):
        repo.commit(files=later or {"lib/more.py": ""})
        done = world.bisect(good, bad, "--repo", repo.path, "--undo")
        return done, done.culprit["remedy"]

    return repo, bad, undo


def test_the_patch_holds_the_hunks_that_matter_and_answers_as_a_side(world, slowed):
    repo, _, undo = slowed

    done, remedy = undo()

    assert (remedy["target"], remedy["hunks"]) == ("the default branch", [2, 3])
    assert remedy["effect"]["ratio"] == pytest.approx(1 / 3) and "project's tests" in done.markdown
    patch = done.folder / "undo.patch"
    compared = world.run(
        "compare", "--repo", repo.path, "--side", "main", "--side", f"main+{patch}", "repro.py"
    )
    assert "3.00× faster" in compared.stdout
    stale = world.run(
        "compare", "--repo", repo.path, "--side", "main", "--side", f"main~2+{patch}", "repro.py"
    )
    assert stale.failed_with(1, "undo.patch does not apply")
    repo.git("apply", patch)
    assert (repo.path / "lib/__init__.py").read_text() == source("A", 1, "A = 10")


def test_where_later_changes_conflict_the_patch_is_for_the_culprit(slowed):
    _, culprit, undo = slowed

    done, remedy = undo(**{"lib/__init__.py": source("C + 1", 1, "C = 29")})

    assert (remedy["commit"], remedy["hunks"]) == (culprit, [2, 3])
    assert "later changes conflict" in done.stdout


def test_where_the_newest_code_is_fast_the_commit_that_mended_it_is_named(slowed):
    repo, _, undo = slowed
    repo.commit(files={"lib/x.py": ""})
    fix = repo.commit(files={"lib/__init__.py": source("B", 1, "B = 10")})

    done, remedy = undo()

    assert [each["hash"] for each in remedy["mended_by"]] == [fix] and "is fast already" in done.stdout
    assert not (done.folder / "undo.patch").exists()


def test_a_hunk_that_only_a_build_takes_in(world):
    repo = world.repo()
    steps = "open('lib/__init__.py', 'w').write('COST = ' + open('cost.h').read())"
    good = repo.commit(files={"steps.py": steps, "cost.h": "10", "lib/a.py": "1", "other.h": "1"})
    bad = repo.commit(files={"cost.h": "30", "lib/a.py": "2", "other.h": "2"})

    done = world.bisect(good, bad, "--repo", repo.path, "--undo")

    assert repo.git("apply", "--numstat", done.folder / "undo.patch").split()[2:] == ["cost.h"]
