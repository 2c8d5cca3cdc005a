"""What can go wrong around compiled code, with a real C compiler."""

import subprocess

from bisect_perf.builds.job import WORTH_REUSING_SECONDS
from tests.end_to_end.world import Repo, costing, pyproject

LOADER = """
import ctypes, os
try:
    COST = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libcore.so")).cost()
except OSError:
    COST = 100
"""
COMPILE_IF_POSSIBLE = "import os; os.system('cc -shared -fPIC -o lib/libcore.so core.c')"


def source(cost):
    return {"core.c": f"int cost(void) {{ return {cost}; }}\n"}


def compiled_repo(world):
    repo = world.repo()
    return repo, repo.commit(files={"lib/__init__.py": LOADER, "steps.py": COMPILE_IF_POSSIBLE} | source(10))


def test_a_silent_fallback_to_pure_python_blames_no_commit(world):
    repo, first = compiled_repo(world)
    last = repo.commit(files=source("oops"))

    culprit = world.bisect(first, last, "--repo", repo.path).culprit

    assert (culprit["kind"], culprit["commits"]) == ("packaging", [])
    assert "fell back to pure Python" in culprit["note"]


def test_a_fallback_between_compiled_ends_is_skipped(world):
    repo, first = compiled_repo(world)
    commits = [repo.commit(files=source(cost)) for cost in ("oops", "oops + 1", "oops + 2", "5 + 5", 20)]

    done = world.bisect(first, commits[-1], "--repo", repo.path)

    assert (done.culprit["commits"], done.result["offsets"]) == ([commits[-1]], [])


def test_source_builds_that_lack_the_extension_do_not_blame_packaging(world):
    repo = world.repo()
    for version, cost in (("1.0", 10), ("2.0", 20)):
        repo.commit(files={"lib/__init__.py": LOADER} | source(cost), tag=version)
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", "core.so", repo.path / "core.c"], cwd=world.folder, check=True
        )
        files = {"lib/__init__.py": LOADER, "lib/libcore.so": (world.folder / "core.so").read_bytes()}
        world.index.wheel("lib", version, files=files)

    culprit = world.bisect("1.0", "2.0", "--repo", repo.path).culprit

    assert (culprit["kind"], culprit["commits"]) == ("code", [])
    assert "lacks the compiled extensions" in culprit["note"]


def test_a_library_loaded_from_outside_the_environment_is_refused(world):
    repo, first = compiled_repo(world)
    last = repo.commit(files=source(20))
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", world.cwd / "libcore.so", repo.path / "core.c"], check=True
    )
    world.write("repro.py", "import ctypes, importlib.util\nctypes.CDLL('./libcore.so')\n")

    assert world.bisect(first, last, "--repo", repo.path).failed_with(1, "libcore.so, not the installed lib")


def test_a_culprit_inside_a_submodule_with_an_ssh_address(world):
    engine = Repo(world.folder / "engine", "engine")
    inner = engine.line(10, 10, 30, 30, 30)
    repo = world.repo()
    repo.write({"steps.py": "import shutil; shutil.copy('vendor/engine/engine/__init__.py', 'lib/cost.py')"})
    repo.git("submodule", "add", "-q", str(engine.path), "vendor/engine")
    repo.git("config", "-f", ".gitmodules", "submodule.vendor/engine.url", "git@example.invalid:a/engine.git")
    repo.git("-C", "vendor/engine", "checkout", "-q", inner[0])
    first = repo.commit(files={"lib/__init__.py": "from lib.cost import COST\n"})
    repo.git("-C", "vendor/engine", "checkout", "-q", inner[-1])
    moved = repo.commit()
    last = repo.commit(files={"lib/more.py": ""})
    repo.git("clone", "-q", ".", "../bare-of-submodules")

    repos = "--repo", world.folder / "bare-of-submodules", "--repo", f"engine={engine.path}"
    culprit = world.bisect(first, last, *repos).culprit

    assert (culprit["commits"], culprit["submodule"]) == ([inner[2]], "vendor/engine")
    assert moved[:8] in culprit["brought_in_by"]


def test_a_subdirectory_with_settings_from_the_script_and_a_patch(world):
    repo = world.repo()
    (repo.path / "python").mkdir()
    for name in ("pyproject.toml", "backend.py"):
        (repo.path / name).rename(repo.path / "python" / name)
    repo.write({"python/steps.py": "import os\nassert os.environ['TOOLKIT'] == '12'\nassert False\n"})
    commits = [
        repo.commit(files={"python/lib/__init__.py": costing(cost, n)}) for n, cost in enumerate((10, 10, 20))
    ]
    repo.write({"python/steps.py": "import os\nassert os.environ['TOOLKIT'] == '12'\n"})
    world.write("fix.patch", repo.git("diff") + "\n")
    table = '# /// script\n# [tool.perf-bisect]\n# build-env = {TOOLKIT = 12}\n# patch = "fix.patch"\n# ///\n'
    world.write("repro.py", table + (world.cwd / "repro.py").read_text())

    assert world.bisect(commits[0], commits[2], "--repo", repo.path).culprit["commits"] == [commits[2]]


def test_wheels_in_lock_step_are_replaced_together_by_a_source_build(world):
    repo = world.repo()
    commits = {}
    for version, cost in (("1.0", 10), ("2.0", 20)):
        world.index.wheel("lib", version, "from lib.core import COST", [f"lib-cpu=={version}"])
        world.index.wheel("lib-cpu", version, files={"lib/core.py": costing(cost)})
        commits[version] = repo.commit(
            files={"lib/__init__.py": "from lib.core import COST", "lib/core.py": costing(cost)}
        )
        repo.commit(
            files={"pyproject.toml": pyproject(version=version, requires=[f"lib-cpu=={version}"])},
            tag=version,
        )

    done = world.bisect("1.0", "2.0", "--repo", repo.path)

    assert (done.culprit["package"], done.culprit["commits"]) == ("lib", [commits["2.0"]])
    assert not any("lib-cpu" in each["pins"] for each in done.result["revisions"] if each["source"])


def test_an_incremental_build_that_goes_stale_blames_no_innocent(world):
    """Its build tool never notices a change, and a clean build is slow enough to be worth reusing."""
    steps = f"""
        import os, shutil, time
        if not os.path.exists("build/CMakeCache.txt"):
            time.sleep({WORTH_REUSING_SECONDS})
            os.makedirs("build", exist_ok=True)
            open("build/CMakeCache.txt", "w").write("COST = " + open("cost.txt").read())
        shutil.copy("build/CMakeCache.txt", "lib/__init__.py")
    """
    repo = world.repo()
    repo.write({"steps.py": steps})
    commits = [
        repo.commit(files={"cost.txt": cost, "lib/n": str(n)}) for n, cost in enumerate(["10", "30", "30"])
    ]

    done = world.bisect(commits[0], commits[2], "--repo", repo.path, "--metric", "step")

    assert done.culprit["commits"] == [commits[1]]
    assert "stale files" in done.notes
