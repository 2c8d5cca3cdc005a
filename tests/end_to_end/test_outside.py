"""The world outside: a Mac, a failing network, other indexes, nightly wheels."""

import subprocess
import sys

import pytest

from tests.end_to_end.world import Index, Outcome, costing, pyproject

AS_A_MAC = """
import platform, sys
import bisect_perf.wiring, bisect_perf.cli.commands, bisect_perf.system.index, git, scipy.stats, threadpoolctl
import matplotlib.figure, packaging.tags
from bisect_perf.cli.main import main

packaging.tags.platform_tags = lambda: packaging.tags.mac_platforms((26, 2), "arm64")
platform.mac_ver = lambda: ("26.2", ("", "", ""), "arm64")
threadpoolctl.threadpool_limits = lambda *_, **__: __import__("contextlib").nullcontext()
sys.platform = "darwin"
main()
"""
APPLE = {
    "xcode-select": "echo /Applications/Xcode.app/Contents/Developer",
    "sysctl": 'case "$*" in -n*) echo Apple M3;; *hw.model*) printf "hw.model: Mac15,12\\n";; esac',
    "xcrun": """
        case "$*" in *show-sdk-version) echo 26.2; exit;; esac
        [ -e "$OUTSIDE/metal" ] && echo "Apple metal version 32023.830" && exit
        echo "error: cannot execute tool 'metal' due to missing Metal Toolchain" >&2; exit 1
    """,
}
MLX_BUILD = """
    import os, subprocess
    assert os.environ["PYPI_RELEASE"]
    subprocess.run("xcrun -sdk macosx metal -c a.metal && cc -Wall -Werror -c simd.c", shell=True, check=True)
"""


def test_the_headline_command_on_a_mac(world):
    repo = world.repo("mlx")
    repo.commit(10, {"steps.py": MLX_BUILD, "simd.c": "int one;"}, tag="v0.22.1")
    repo.commit(10, {"simd.c": "void f(void) { int unused; }"})
    culprit = repo.commit(18)
    repo.commit(18, tag="v0.23.1")
    address = "https://github.com/ml-explore/mlx"
    for version in ("0.22.1", "0.23.2"):
        wheel = {"tag": "py3-none-macosx_14_0_arm64", "metadata": f"Project-URL: Source, {address}\n"}
        world.index.wheel("mlx", version, costing(10), **wheel)
    for name, text in APPLE.items():
        world.write(f"../bin/{name}", f"#!/bin/sh\n{text}").chmod(0o755)
    world.write("repro.py", "import mlx\nprint(f'step: {mlx.COST} ms')")
    env = world.env | {"PATH": f"{world.folder}/bin:{world.env['PATH']}"}
    env["GIT_CONFIG_PARAMETERS"] = f"'url.{repo.path.as_uri()}.insteadOf={address}'"

    def headline():
        words = [sys.executable, "-c", AS_A_MAC, "--good", "0.22.1", "--bad", "0.23.1", "repro.py"]
        done = subprocess.run(
            words, cwd=world.cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        return Outcome(
            done.returncode, done.stdout, done.stderr, max(world.cwd.glob("perf-bisect-*"), default=None)
        )

    first = headline()
    assert first.failed_with(1, "missing Metal Toolchain", "xcodebuild -downloadComponent", "--bad 0.23.2")
    assert first.stderr.count("Building ") == 1

    (world.folder / "metal").touch()
    done = headline()
    assert done.culprit["commits"] == [culprit] and "-Wno-error=unused-variable" in done.notes
    assert done.result["machine"]["facts"]["Model"] == "Mac15,12"
    assert done.result["build"]["variables"] == {"PYPI_RELEASE": "1"}


def releases_of(world, steps):
    """1.0 and 2.0, with the step at the third of six commits. `steps` gives each one's build."""
    repo, commits = world.repo(), []
    for n in range(6):
        files = {"steps.py": steps(n), "pyproject.toml": pyproject(version="2.0" if n == 5 else "1.0")}
        commits.append(
            repo.commit(files=files | {"lib/cost.txt": str(20 if n >= 2 else 10), "lib/n": str(n)})
        )
    repo.git("tag", "v1.0", commits[0]), repo.git("tag", "v2.0")
    world.write("repro.py", "import lib\nprint(f\"step: {open(lib.__path__[0] + '/cost.txt').read()} ms\")")
    for version, cost in {"1.0": "10", "2.0": "20"}.items():
        world.index.wheel("lib", version, files={"lib/__init__.py": "", "lib/cost.txt": cost})
    return repo, commits


@pytest.mark.parametrize(
    ("said", "phrase"),
    [
        ("fatal: Could not resolve host: example.invalid", "could not download"),
        ("cargo: not found", "Install Rust"),
    ],
)
def test_what_is_not_the_commits_fault_stops_the_search_and_is_not_remembered(world, said, phrase):
    lacking = (
        f"import os\nif not os.path.exists(os.environ['OUTSIDE'] + '/mended'): raise SystemExit({said!r})"
    )
    repo, commits = releases_of(world, lambda n: "open('lib/__init__.py', 'w')\n" + lacking * (0 < n < 5))

    stopped = world.bisect("1.0", "2.0", "--repo", repo.path)

    assert stopped.failed_with(1, said, phrase) and "2.00× slower from 1.0 to 2.0" in stopped.stdout
    (world.folder / "mended").touch()
    assert world.bisect("1.0", "2.0", "--repo", repo.path).culprit["commits"] == [commits[2]]


def test_where_both_tags_fail_alike_only_a_guess_is_built_besides(world):
    repo, _ = releases_of(world, lambda n: f"raise SystemExit('k.c:{n}:1: error: no such member')")

    done = world.bisect("1.0", "2.0", "--repo", repo.path)

    assert done.culprit["evidence"] == "undo"
    assert "no such member" in done.markdown and done.stderr.count("  Building ") <= 4


def test_nightlies_are_searched_before_anything_is_built(world):
    repo, commits = releases_of(world, lambda n: "open('lib/__init__.py', 'w')")
    subject = f"2020-01-02 nightly release ({commits[2]})"
    repo.git("branch", "nightly", cut := repo.git("commit-tree", "-m", subject, f"{commits[2]}^{{tree}}"))
    for version, cost, recorded in [
        (f"2.0.dev1+1.g{commits[1][:10]}", "10", ""),
        ("2.0.dev2", "20", f"git_version = '{cut}'"),
        ("2.0.dev3", "20", f'git_revision = "{commits[4]}"'),
    ]:
        world.index.wheel(
            "lib", version, files={"lib/__init__.py": "", "lib/cost.txt": cost, "lib/version.py": recorded}
        )

    done = world.bisect("1.0", "2.0", "--repo", repo.path)

    assert (done.culprit["commits"], done.culprit["releases"]) == ([commits[2]], ["1.0", "2.0"])
    assert world.builds() == commits[1:3] and "and 2.0.dev2" in done.notes


def test_a_scripts_sources_keep_the_indexs_packages_of_those_names_out(world):
    world.index.releases({"1.0": 10, "2.0": 20})
    other = Index()
    for name in ("local", "pinned"):
        world.index.wheel(name, "9.0", "raise SystemExit('not mine')")
        other.wheel(name, "1.0")
    (world.cwd / "local-1.0-py3-none-any.whl").write_bytes(other.files["local-1.0-py3-none-any.whl"])
    script = f"""\
        # /// script
        # dependencies = ["lib", "local", "pinned"]
        # [tool.uv]
        # exclude-newer = "7 days"
        # index = [{{ name = "mine", url = "{other.url}", explicit = true }}]
        # sources = {{ local = {{ path = "local-1.0-py3-none-any.whl" }}, pinned = {{ index = "mine" }} }}
        # ///
        import lib, local, pinned
        print(f"step: {{lib.COST}} ms")
    """
    world.write("repro.py", script), world.write("2.0", "Collecting lib")

    done = world.bisect("1.0", "2.0", "--package", "lib", "--releases-only")

    other.close()
    assert done.culprit["releases"] == ["1.0", "2.0"] and not any(
        "pinned" in at for at in world.index.requests
    )
