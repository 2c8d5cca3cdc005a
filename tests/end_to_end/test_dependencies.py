import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.end_to_end.world import costing, pyproject

PASS_ON = "from {} import COST\n"


def blamed(done):
    return done.culprit["package"], done.culprit["together_with"], done.culprit["releases"]


def frozen(world, good, bad, *options):
    world.write("good.txt", "\n".join(good.split()))
    world.write("bad.txt", "\n".join(bad.split()))
    return world.bisect("good.txt", "bad.txt", "--releases-only", *options)


def test_a_transitive_culprit_that_shows_only_by_date_down_to_its_commit(world):
    for version, date in (("1.0", "2021-01-10"), ("1.1", "2021-02-10"), ("1.2", "2021-06-10")):
        world.index.wheel("lib", version, PASS_ON.format("middle"), ["middle"], date=date)
    for version, date in (("1.0", "2021-01-01"), ("2.0", "2021-05-01")):
        world.index.wheel("middle", version, PASS_ON.format("leaf"), ["leaf"], date=date)
    repo = world.repo("leaf")
    commits = {}
    for version, cost, month in (
        ("1.0", 10, 1),
        ("1.1", 10, 3),
        ("1.2", 30, 4),
        ("1.3", 30, 5),
        ("1.4", 10, 9),
    ):
        commits[version] = repo.commit(cost)
        repo.commit(cost, tag=f"v{version}")
        world.index.wheel("leaf", version, costing(cost), date=f"2021-0{month}-01")

    done = world.bisect("1.0", "1.2", "--repo", f"leaf={repo.path}", "--metric", "step")

    assert blamed(done) == ("leaf", [], ["1.1", "1.2"])
    assert done.culprit["commits"] == [commits["1.2"]]
    assert [stage["kind"] for stage in done.result["stages"]] == [
        "releases",
        "packages",
        "releases",
        "commits",
    ]
    assert "as of its own date" in done.notes


def test_an_end_that_does_not_run_with_todays_dependencies(world):
    world.index.wheel("dep", "1.0", "OLD = 1", date="2020-01-01")
    world.index.wheel("dep", "9.0", date="2024-01-01")
    world.index.wheel("lib", "1.0", "from dep import OLD\nCOST = 10", ["dep"], date="2021-01-01")
    world.index.wheel("lib", "2.0", "COST = 20", ["dep"], date="2025-01-01")

    done = world.bisect("1.0", "2.0", "--releases-only")

    assert blamed(done) == ("lib", [], ["1.0", "2.0"])
    assert "with today's dependencies, so" in done.notes


def test_a_commit_that_only_raises_a_pin(world):
    world.index.releases({"1.0": 10, "1.1": 10, "1.2": 30, "1.3": 30}, "dep")
    repo = world.repo()
    code = {"lib/__init__.py": PASS_ON.format("dep")}
    first = repo.commit(files=code | {"pyproject.toml": pyproject(requires=["dep==1.0"])})
    raised = repo.commit(files={"pyproject.toml": pyproject(requires=["dep==1.3"])})
    last = repo.commit(files={"lib/more.py": ""})

    done = world.bisect(first, last, "--repo", repo.path)

    assert blamed(done) == ("dep", [], ["1.1", "1.2"])
    assert raised[:8] in done.culprit["brought_in_by"]


def test_one_of_many_upgrades_in_few_environments(world):
    bystanders = [f"{letter}-pkg" for letter in "abcdefghijkmnopqrstuv"]
    for name in bystanders:
        world.index.releases({"1": 0, "2": 0}, name)
    world.index.releases({"1": 10, "1.5": 20, "2": 20})
    good, bad = (" ".join(f"{name}=={version}" for name in ["lib", *bystanders]) for version in "12")

    done = frozen(world, good, bad)

    assert blamed(done) == ("lib", [], ["1", "1.5"])
    assert done.result["stages"][0]["candidates"] == 22
    assert len(done.result["revisions"]) <= 12


def test_a_pair_in_lock_step(world):
    for version, cost in (("1", 10), ("2", 20)):
        code = f"import core\nassert core.__doc__ == '{version}'\nCOST = core.COST"
        world.index.wheel("lib", version, code, [f"core=={version}"])
        world.index.wheel("core", version, f"'{version}'\nCOST = {cost}")
    world.index.releases({"1": 0, "2": 0}, "other")

    done = frozen(world, "lib==1 core==1 other==1", "lib==2 core==2 other==2")

    assert (*blamed(done), done.culprit["moved_with"]) == ("lib", [], ["1", "2"], ["core"])
    assert "core" not in done.markdown.splitlines()[0] and "apart from `core`" in done.markdown
    assert not any(revision["skipped"] for revision in done.result["revisions"])


def test_a_slowdown_that_needs_two_upgrades(world):
    world.write("repro.py", "import b, d\nprint('step:', 30 if b.COST and d.COST else 10, 'ms')")
    for name in "abcde":
        world.index.releases({"1": 0, "2": 1}, name)

    done = frozen(world, "a==1 b==1 c==1 d==1 e==1", "a==2 b==2 c==2 d==2 e==2")

    assert blamed(done) == ("d", ["b"], ["1", "2"])


@pytest.mark.parametrize("change", ["added", "removed"])
def test_a_dependency_added_or_removed(world, change):
    costs = (30, 10) if change == "added" else (10, 30)
    world.index.releases({"1": 0}, "plugin")
    for version in "12":
        world.index.wheel(
            "lib",
            version,
            "try:\n  import plugin; COST = {}\nexcept ImportError:\n  COST = {}".format(*costs),
        )

    done = frozen(
        world, *(("lib==1", "lib==2 plugin==1") if change == "added" else ("lib==1 plugin==1", "lib==2"))
    )

    assert blamed(done) == ("plugin", [], None)
    assert change in done.culprit["note"]


def test_virtual_environments_are_read_and_never_changed(world):
    world.index.releases({"1": 10, "2": 20})
    for version in "12":
        venv = world.cwd / f"env{version}"
        subprocess.run([find_uv_bin(), "venv", "-q", "-p", sys.executable, venv], check=True)
        install = [find_uv_bin(), "pip", "install", "-q", "--no-cache", "-p", venv, f"lib=={version}"]
        subprocess.run(install, env=world.env, check=True)
    before = {path: path.lstat().st_mtime_ns for path in world.cwd.glob("env?/**/*")}

    assert blamed(world.bisect("env1", "env2", "--releases-only")) == ("lib", [], ["1", "2"])
    assert {path: path.lstat().st_mtime_ns for path in world.cwd.glob("env?/**/*")} == before


def test_the_interpreter_is_tested_first(world, other_python):
    world.index.releases({"1": 0, "2": 0})
    world.write(
        "repro.py", f"import lib, sys\nprint('step:', 20 if sys.version == {sys.version!r} else 10, 'ms')"
    )
    for version, python in (("1", other_python), ("2", sys.executable)):
        venv = world.cwd / f"env{version}"
        subprocess.run([find_uv_bin(), "venv", "-q", "-p", python, venv], check=True)
        install = [find_uv_bin(), "pip", "install", "-q", "--no-cache", "-p", venv, f"lib=={version}"]
        subprocess.run(install, env=world.env, check=True)

    assert world.bisect("env1", "env2").culprit["kind"] == "interpreter"


def test_credentials_of_a_files_own_index_reach_no_report(world):
    world.index.releases({"1": 10, "2": 20})
    private = world.index.url.replace("//", "//me:hunter2secret@")
    world.env["UV_DEFAULT_INDEX"] = (world.folder / "active").as_uri()

    done = frozen(world, f"--index-url={private} lib==1", f"--index-url={private} lib==2")

    assert blamed(done) == ("lib", [], ["1", "2"])
    assert not any(b"hunter2secret" in file.read_bytes() for file in done.folder.iterdir())


def test_a_release_that_raises_a_pin_names_that_commit_too(world):
    repo = world.repo()
    for version, cost in (("1.0", 10), ("2.0", 30)):
        world.index.wheel("lib-core", version, costing(cost))
        world.index.wheel("lib", version, PASS_ON.format("lib_core"), [f"lib-core=={version}"])
        files = {
            "lib/__init__.py": PASS_ON.format("lib_core"),
            "pyproject.toml": pyproject("lib", version, [f"lib-core=={version}"]),
        }
        raised = repo.commit(files=files)
        repo.commit(files={"lib/more.py": f"# {version}"}, tag=f"v{version}")

    for ends in (("1.0", "2.0"), ("v1.0", "v2.0")):
        done = world.bisect(*ends, "--repo", repo.path)

        assert blamed(done) == ("lib-core", [], ["1.0", "2.0"])
        assert raised in done.culprit["brought_in_by"]


def test_a_dependency_from_a_url_is_held_while_commits_are_searched(world):
    world.index.wheel("dep", "1.0", "FACTOR = 1")
    wheel = world.cwd / "dep-1.0-py3-none-any.whl"
    wheel.write_bytes(world.index.files[wheel.name])
    world.index.wheel("dep", "1.0", "FACTOR = 0")
    repo = world.repo()
    for version, cost in (("1.0", 10), ("2.0", 30)):
        code = f"import dep\nCOST = 1 + dep.FACTOR * {cost}"
        world.index.wheel("lib", version, code, ["dep"])
        commit = repo.commit(
            files={"lib/__init__.py": code, "pyproject.toml": pyproject(requires=["dep"])}, tag=version
        )

    done = world.bisect("1.0", "2.0", "--repo", repo.path, "--with", f"dep @ {wheel.as_uri()}")

    assert done.culprit["commits"] == [commit]


def test_whole_environments_must_be_the_ones_that_run(world):
    world.index.releases({"1": 10, "2": 20})
    src = world.write("src/lib.py", "COST = 1").parent
    world.write("repro.py", f"import sys\nsys.path.insert(0, '{src}')\nimport lib")

    assert frozen(world, "lib==1", "lib==2").failed_with(1, "src/lib.py, not the installed lib")
    outside = world.bisect("good.txt", "bad.txt", workload=("--", sys.executable, "-c", "pass"))
    assert outside.failed_with(1, "not in the environment of good.txt")


def test_locks_made_by_uv_and_an_own_checkout_that_cannot_be_fetched(world):
    world.index.releases({"1": 10, "2": 20})
    world.write("app/pyproject.toml", "[project]\nname = 'app'\nversion = '0'\ndependencies = ['lib==1']")
    subprocess.run(
        [find_uv_bin(), "lock", "-q", "--no-cache", "-p", sys.executable],
        cwd=world.cwd / "app",
        env=world.env,
        check=True,
    )
    assert (
        blamed(world.bisect("app/uv.lock", world.write("new.txt", "lib==2"), "--releases-only"))[0] == "lib"
    )

    own = f"--editable=git+{(world.folder / 'gone').as_uri()}@{'a' * 40}#egg=app"
    done = frozen(world, f"{own} lib==1", f"{own} lib==2")

    assert blamed(done) == ("lib", [], ["1", "2"])
    assert "cannot be fetched: app" in done.notes
