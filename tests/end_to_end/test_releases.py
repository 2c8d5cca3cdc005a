import json
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.end_to_end.world import costing

HEADLINE = """\
# /// script
# dependencies = []
#
# ///
import lib
print("average time per step: %f ms" % lib.COST)
"""


def publish(world, repo, version, tag=None):
    """Release the repository's current code."""
    world.index.wheel("lib", version, (repo.path / "lib/__init__.py").read_text())
    if tag:
        repo.git("tag", tag)


def test_from_two_versions_to_the_commit(world):
    repo = world.repo()
    for version in ("1.0", "1.1"):
        repo.commit(10)
        publish(world, repo, version, f"lib_{version}")
    culprit = repo.line(10, 30, 30)[1]
    for version in ("1.2", "1.3"):
        publish(world, repo, version, f"v{version.replace('.', '.0')}")
        repo.commit(30)

    done = world.bisect("1.0", "1.3", "--repo", repo.path, "--check-latest")

    assert (done.culprit["releases"], done.culprit["commits"]) == (["1.1", "1.2"], [culprit])
    assert [stage["kind"] for stage in done.result["stages"]] == ["releases", "commits"]
    assert "is still slow" in done.notes


def test_the_headline_whose_bad_version_is_only_a_tag(world):
    """Nothing but the script and two versions: the repository comes from a wheel for another platform."""
    world.write("repro.py", HEADLINE)
    repo = world.repo()
    repo.commit(1.49, tag="v0.22.1")
    culprit = repo.line(1.49, 2.66, 2.66)[1]
    repo.git("tag", "v0.23.1")
    home = "Home-page: https://github.com/example/lib\n"
    world.index.wheel("lib", "0.22.1", costing(1), metadata=home)
    world.index.wheel("lib", "0.23.2", costing(9), metadata=home, tag="cp311-cp311-win_amd64")
    world.env |= {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{repo.path}.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/example/lib",
    }

    done = world.bisect("0.22.1", "0.23.1")

    assert (done.culprit["releases"], done.culprit["commits"]) == (["0.22.1", "0.23.1"], [culprit])
    assert done.culprit["ratio"] == pytest.approx(2.66 / 1.49)
    assert done.result["metric"]["name"] == "average time per step"
    assert "https://github.com/example/lib" in done.stderr
    assert all(revision["source"] for revision in done.result["revisions"])


def test_a_tag_that_cannot_be_built_names_the_tool_and_the_nearest_release(world):
    repo = world.repo()
    repo.commit(
        1, {"steps.py": "import subprocess; subprocess.run(['cmake'], env={'PATH': '/none'})"}, "v0.22.1"
    )
    repo.commit(2, tag="v0.23.1")
    world.index.releases({"0.22.1": 1, "0.23.2": 2})

    assert world.bisect("0.22.1", "0.23.1", "--repo", repo.path).failed_with(1, "cmake", "--bad 0.23.2")


def test_yanked_releases_and_sdists_are_searched_and_uninstallable_ones_skipped(world):
    world.index.releases({"1.0": 10, "1.2rc1": 50, "1.5": 20})
    world.index.sdist("lib", "1.1", costing(10))
    world.index.sdist("lib", "1.2", costing(10), steps="raise SystemExit(1)")
    world.index.wheel("lib", "1.3", costing(10), tag="cp311-cp311-win_amd64")
    world.index.wheel("lib", "1.4", costing(20), yanked=True)

    done = world.bisect("1.0", "1.5")

    assert (done.culprit["releases"], done.culprit["commits"]) == (["1.1", "1.4"], [])
    assert [each["label"] for each in done.result["revisions"] if each["yanked"]] == ["1.4"]
    assert "1.2rc1" not in json.dumps(done.result)
    assert "--repo PATH" in done.stdout

    world.env["PERF_BISECT_CACHE_DIR"] += "-empty"
    refused = world.run("verify", done.folder / "result.json")
    assert refused.failed_with(1, "--yes") and "print(f'step" in refused.stderr
    assert not (world.folder / "cache-empty").exists()
    assert world.run("verify", "--yes", done.folder / "result.json").stdout.startswith("Reproduced")
    untrue = done.result
    for revision in untrue["revisions"]:
        revision["version"] = {"1.4": "1.0"}.get(revision["version"], revision["version"])
    assert world.run("verify", "--yes", world.write("untrue.json", json.dumps(untrue))).status == 3


def test_a_gap_that_source_builds_lack_lies_in_packaging(world):
    world.write(
        "repro.py", "import lib, pkgutil\nprint('step:', pkgutil.get_data('lib', 'built').decode(), 'ms')"
    )
    repo = world.repo()
    repo.commit(files={"lib/__init__.py": "", "lib/built": "10"}, tag="1.0")
    repo.commit(files={"lib/notes": ""}, tag="1.1")
    for version, cost in (("1.0", "10"), ("1.1", "30")):
        world.index.wheel("lib", version, files={"lib/__init__.py": "", "lib/built": cost})

    culprit = world.bisect("1.0", "1.1", "--repo", repo.path).culprit

    assert (culprit["kind"], culprit["releases"], culprit["commits"]) == ("packaging", ["1.0", "1.1"], [])


@pytest.mark.parametrize("fault", ["missing", "wrong", "does not build"])
def test_the_commit_is_found_despite_a_bad_tag(world, fault):
    repo = world.repo()
    repo.commit(10)
    publish(world, repo, "1.0", "v1.0")
    repo.commit(10, tag="v1.1" if fault == "wrong" else None)
    culprit = repo.line(30, 30)[0]
    if fault == "does not build":
        repo.commit(30, {"steps.py": "raise SystemExit(1)"}, tag="v1.1")
    publish(world, repo, "1.1")

    assert world.bisect("1.0", "1.1", "--repo", repo.path).culprit["commits"] == [culprit]


def test_other_packages_are_pinned_alike_and_their_floors_overridden(world):
    world.index.wheel("lib", "1.0", costing(10), ["shared<2"])
    world.index.wheel("lib", "2.0", costing(20), ["shared"])
    world.index.releases({"1.0": 0, "2.0": 0}, "shared")
    world.index.wheel("lib-tools", "5.0", requires=["lib>=2"])
    for version in ("3.0", "4.0"):
        world.index.wheel("pyplot-kit", version, files={"plotting.py": ""})
    uv = find_uv_bin()
    subprocess.run([uv, "venv", "-q", "--clear", "-p", sys.executable, world.env["VIRTUAL_ENV"]], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--no-cache", "pyplot-kit==3.0"], env=world.env, check=True)
    block = '# /// script\r\n# dependencies = ["lib>=2", "lib-tools"]\r\n# /// \r\n'
    script = f"{block}import lib, lib_tools, plotting\r\nprint(f'step: {{lib.COST}} ms')\r\n"
    (world.cwd / "repro.py").write_bytes(script.encode("utf-8-sig"))

    done = world.bisect("1.0", "2.0", "--releases-only", "--package", "lib")

    pins = {
        each["label"]: each["pins"] for each in done.result["revisions"] if each["id"] in done.result["sides"]
    }
    others = {"shared": "1.0", "lib-tools": "5.0", "pyplot-kit": "3.0"}
    assert pins == {"1.0": others | {"lib": "1.0"}, "2.0": others | {"lib": "2.0"}}
    assert "lib-tools requires lib>=2; that was overridden" in done.notes


def test_the_index_comes_from_uv_toml_whose_other_settings_are_ignored(world):
    world.index.releases({"1.0": 10, "2.0": 20})
    del world.env["UV_DEFAULT_INDEX"], world.env["UV_NO_CONFIG"]
    settings = 'exclude-newer = "2001-01-01"\noverride-dependencies = ["lib==1.0"]\n'
    (world.folder / "uv.toml").write_text(f'{settings}[[index]]\nurl = "{world.index.url}"\ndefault = true\n')

    assert world.bisect("1.0", "2.0", "--releases-only").culprit["ratio"] == pytest.approx(2)


def test_a_run_that_hangs_counts_as_at_least_that_slow(world):
    world.write("repro.py", "import lib, time\ntime.sleep(lib.COST)\nprint('step: 1 ms')")
    world.index.releases({"1.0": 0, "2.0": 600})

    done = world.bisect("1.0", "2.0", "--releases-only", "--timeout", "2s", "--no-profile")

    assert done.culprit["at_least"] and done.culprit["ratio"] > 1
    assert "at least" in done.markdown.splitlines()[0]
