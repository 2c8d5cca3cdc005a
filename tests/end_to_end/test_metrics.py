"""Several metrics, commands and `compare`."""

import pytest

from tests.end_to_end.world import pyproject

SHAPES = """
import lib
small, large = lib.COST
print(f"(float32, b=1): ms={small}")
print(f"(float32, b=2048): ms={large}")
"""


def verdicts(done):
    return [(each["side"], each["verdict"]) for each in done.result["comparisons"]]


def test_a_variable_that_undoes_a_slowdown(world):
    repo = world.repo()
    fast = repo.commit(10)
    slow = repo.commit(files={"lib/__init__.py": "import os\nCOST = int(os.environ.get('LIB_BATCH', 20))\n"})

    explanation = world.bisect(fast, slow, "--repo", repo.path).culprit["explanation"]
    sides = ["--side", fast, "--side", slow, "--side", f"{slow} LIB_BATCH=10"]
    done = world.run("compare", "--repo", repo.path, "--fail-if-slower", *sides, "repro.py")

    assert explanation["new_variables"] == ["LIB_BATCH"]
    assert f"--side '{slow} LIB_BATCH=VALUE'" in explanation["compare_command"]
    assert (done.status, done.result["outcome"], verdicts(done)) == (
        5,
        "compared",
        [(1, "slower"), (2, "same")],
    )


def test_a_commit_that_speeds_up_one_shape_and_slows_another(world):
    world.write("repro.py", SHAPES)
    repo = world.repo()
    commits = repo.line((10, 100), (10, 100), (5, 300), (5, 300), (15, 300))

    done = world.bisect(commits[0], commits[-1], "--repo", repo.path)

    first, second = done.result["culprits"]
    assert (first["commits"], second["commits"]) == ([commits[2]], [commits[4]])
    assert "b=2048" in done.result["metric"]["name"]
    small = [next(each for each in one["metrics"] if "b=1" in each["metric"]) for one in (first, second)]
    assert [(each["verdict"], each["ratio"]) for each in small] == [
        ("faster", pytest.approx(0.5)),
        ("slower", pytest.approx(3)),
    ]


def test_a_working_tree_that_is_faster_because_it_returns_nothing(world):
    world.write("repro.py", "import lib\nprint('result:', lib.COST[1])\nprint(f'step: {lib.COST[0]} ms')")
    repo = world.repo()
    repo.commit((10, [4, 8]))
    repo.write({"lib/__init__.py": "COST = 1, []\n"})

    done = world.run("compare", "--fail-if-slower", "--side", "main", "--side", repo.path, "repro.py")

    (comparison,) = done.result["comparisons"]
    assert (done.status, comparison["verdict"], comparison["output_differs"]) == (0, "faster", True)
    assert "+result: []" in done.markdown
    assert repo.git("status", "--porcelain", "--ignored") == "M lib/__init__.py"


def test_libraries_side_by_side(world):
    world.index.releases({"1.0": 10})
    world.index.releases({"4.0": 1, "5.0": 2}, "rival")
    world.write("repro.py", "import os\nprint('step:', __import__(os.environ['BACKEND']).COST, 'ms')")

    done = world.run(
        "compare", "--side", "lib==1.0 BACKEND=lib", "--side", "rival<5 BACKEND=rival", "repro.py"
    )

    assert (verdicts(done), done.result["comparisons"][0]["ratio"]) == ([(1, "faster")], pytest.approx(0.1))


def test_a_slowdown_outside_the_scripts_own_timer(world):
    world.write("repro.py", "import lib, time\ntime.sleep(lib.COST)\nprint(f'step: {5 - lib.COST} ms')")
    world.index.releases({"1.0": 0, "2.0": 0.5})

    done = world.bisect("1.0", "2.0", "--releases-only")

    assert (done.culprit["releases"], done.result["metric"]["name"]) == (["1.0", "2.0"], "wall")
    assert "got worse while step did not" in done.notes
    gate = world.run("compare", "--fail-if-slower", "--side", "1.0", "--side", "2.0", "repro.py")
    assert (gate.status, verdicts(gate)) == (5, [(1, "faster"), (1, "slower")])


def test_twenty_flat_metrics_raise_no_alarm(world):
    world.write(
        "repro.py",
        """
        import os, random, lib
        with open(os.environ["OUTSIDE"] + "/count", "a") as count:
            count.write(".")
            noise = random.Random(count.tell())
        for size in range(20):
            print(f"(n={size}): ms={noise.gauss(100, 1):.3f}")
        """,
    )
    world.index.releases({"1.0": 1, "2.0": 2})

    done = world.bisect("1.0", "2.0", "--releases-only")

    printed = [each["verdict"] for each in done.result["ends"] if each["metric"].startswith("(n=")]
    assert printed == ["same"] * 20
    assert done.status == 3 or done.result["metric"]["name"] == "wall"  # real time may raise its own


def test_memory_of_a_command_that_prints_nothing(world):
    for version, megabytes in (("1.0", 1), ("1.1", 1), ("1.2", 40)):
        main = f"open('data/input.txt').read()\nheld = b'x' * {megabytes} * 2**20\n"
        world.index.wheel("lib", version, files={"lib/__init__.py": "", "lib/__main__.py": main})
    world.write("data/input.txt", "")
    world.write("lib/__init__.py", "raise SystemExit('the checkout, not the installed copy')")

    options = "--package", "lib", "--metric", "memory", "--releases-only"
    done = world.bisect("1.0", "1.2", *options, workload=("--", "python", "-m", "lib"))

    assert done.culprit["releases"] == ["1.1", "1.2"]
    assert done.culprit["ratio"] > 2  # the tool's own, larger peak would hide this


def test_a_revision_that_lacks_the_metric_is_untestable(world):
    world.write("repro.py", "import lib\nif lib.COST: print(f'score={lib.COST}')")
    world.index.releases({"1.0": 10, "1.1": 0, "1.2": 20})

    done = world.bisect("1.0", "1.2", "--releases-only", "--metric-regex", r"score=(\d+)")

    assert done.culprit["releases"] == ["1.0", "1.2"]
    assert [each["label"] for each in done.result["revisions"] if "did not print" in each["skipped"]] == [
        "1.1"
    ]


def test_a_working_tree_is_built_with_the_projects_own_settings(world):
    repo = world.repo()
    steps = "import os; open('lib/__init__.py', 'w').write('COST = ' + os.environ.get('COST', '30'))"
    table = "[tool.perf-bisect]\nbuild-env = ['COST=10']\n"
    repo.commit(1, {"steps.py": steps, "pyproject.toml": pyproject() + table})

    done = world.run("compare", "--metric", "step", "--side", "main", "--side", repo.path, "repro.py")

    assert verdicts(done) == [(1, "same")]
