import json
import os
import pickle
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from bisect_perf.builds.recipe import Commit, recipe_key
from bisect_perf.errors import UsageError, UserError
from bisect_perf.faults import Fault
from bisect_perf.settings import BuildOptions


def test_each_commit_gets_its_own_code_and_is_built_once(lab):
    first = lab.repo.commit(lab.project | {"demo/old.py": ""})
    second = lab.repo.commit({"demo/__init__.py": "VALUE = 1\n", "demo/old.py": None})
    builder = lab.builder()
    assert not builder.is_cached(Commit(first))
    wheels = [builder.build(Commit(first)), builder.build(Commit(second))]
    assert lab.files(wheels[0]) == {"demo/__init__.py": "VALUE = 0\n", "demo/old.py": ""}
    assert lab.files(wheels[1]) == {"demo/__init__.py": "VALUE = 1\n"}
    assert not any(wheel.cached or wheel.grade != "clean" for wheel in wheels)

    again = lab.builder().build(Commit(first, clean=True))
    assert (again.cached, again.path, again.seconds) == (True, wheels[0].path, wheels[0].seconds)
    assert again.log.exists()
    assert builder.is_cached(Commit(first))
    assert lab.builds() == 2


def test_another_clone_shares_the_wheels_and_another_recipe_does_not(lab):
    commit = lab.repo.commit(lab.project)
    lab.builder().build(Commit(commit))
    clone = lab.repository("clone")
    clone.git("pull", "-q", lab.repo.path)
    assert lab.builder(clone).is_cached(Commit(commit))
    assert lab.builder(variables={"CMAKE_BUILD_PARALLEL_LEVEL": "1"}).is_cached(Commit(commit))
    assert not lab.builder(variables={"FAST": "1"}).is_cached(Commit(commit))


def test_inherited_compiler_flags_are_part_of_the_key(monkeypatch):
    plain = recipe_key(BuildOptions())
    monkeypatch.setenv("MAX_JOBS", "3")
    monkeypatch.setenv("SSH_AUTH_SOCK", "elsewhere")
    assert recipe_key(BuildOptions()) == plain
    monkeypatch.setenv("CFLAGS", "-O0 -DUNUSUAL")
    assert recipe_key(BuildOptions()) != plain


def test_an_upgraded_compiler_starts_new_wheels(lab):
    compiler = lab.folder / "cc"
    keys = set()
    for version in ("12.1", "13.2"):
        compiler.write_text(f"#!/bin/sh\necho cc {version}\n")
        compiler.chmod(0o755)
        keys.add(lab.builder(variables={"CC": str(compiler)}).key)
    assert len(keys) == 2


def test_a_truncated_wheel_is_built_again(lab):
    commit = lab.repo.commit(lab.project)
    lab.builder().build(Commit(commit)).path.write_bytes(b"PK")
    assert "demo/__init__.py" in lab.files(lab.builder().build(Commit(commit)))


def test_variables_and_config_settings_reach_the_backend(lab):
    commit = lab.repo.commit(lab.project | {"steps.sh": 'echo "$GREETING $MAX_JOBS" > demo/said'})
    variables = {"GREETING": "a b", "MAX_JOBS": "7"}
    wheel = lab.builder(variables=variables, config_settings=("--x=1", "y=2", "y=3")).build(Commit(commit))
    assert lab.files(wheel)["demo/said"] == "a b 7\n"
    settings = zipfile.ZipFile(wheel.path).read("demo-1.0.dist-info/settings.json")
    assert json.loads(settings) == {"--x": "1", "y": ["2", "3"]}


def test_a_failure_shows_the_first_error_and_is_not_retried(lab):
    source = "int one(void) { return first_mistake; }\nint two(void) { return second_mistake; }\n"
    broken = lab.repo.commit(lab.project | {"kernel.c": source, "steps.sh": "cc -c kernel.c"})
    mended = lab.repo.commit({"steps.sh": None})
    builder = lab.builder()
    for _ in range(2):
        with pytest.raises(Fault) as caught:
            builder.build(Commit(broken))
    failure = pickle.loads(pickle.dumps(caught.value))
    assert failure.summary.startswith("kernel.c:1:")
    assert "first_mistake" in failure.details
    assert "second_mistake" in failure.log.read_text()
    assert (failure.missing_tool, lab.builds(), builder.is_cached(Commit(broken))) == ("", 1, False)
    assert builder.build(Commit(mended)).path.exists()


def test_a_failure_without_a_compiler_is_summed_up_in_the_backends_words(lab):
    backend = "def build_wheel(*arguments):\n    raise SystemExit('error: \\x1b[31mkernel.c is no good')\n"
    with pytest.raises(Fault) as caught:
        lab.builder().build(Commit(lab.repo.commit(lab.project | {"backend.py": backend})))
    assert caught.value.summary == "error: kernel.c is no good"


@pytest.mark.parametrize(
    ("program", "tool"),
    [("cmake", "cmake"), ("gcc", "a C compiler"), ("g++", "a C++ compiler"), ("cargo", "Rust")],
)
def test_a_missing_tool_is_named(lab, program, tool):
    with pytest.raises(Fault) as caught:
        lab.builder().build(Commit(lab.repo.commit(lab.project | {"steps.sh": f"PATH=/nowhere\n{program}"})))
    assert caught.value.missing_tool == tool


def test_a_broken_pyproject_fails_only_that_commit(lab):
    with pytest.raises(Fault, match=r"pyproject\.toml is not valid"):
        lab.builder().build(
            Commit(lab.repo.commit(lab.project | {"pyproject.toml": "[build-system]\n<<<<<<<"}))
        )


def test_a_file_that_the_clone_lacks_fails_only_the_commits_that_have_it(lab):
    lacking = lab.repo.commit(lab.project | {"font.ttf": "large"})
    blob, whole = lab.repo.git("rev-parse", "HEAD:font.ttf"), lab.repo.commit({"font.ttf": None})
    (lab.repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()

    with pytest.raises(Fault, match=r"the clone lacks its file font\.ttf"):
        lab.builder().build(Commit(lacking))
    assert lab.builder().build(Commit(whole)).grade == "clean"


def test_a_full_disk_is_not_the_commits_fault(lab):
    steps = 'if [ -e "$BUILDS_LOG.full" ]; then echo "as: No space left on device"; exit 1; fi'
    commit = lab.repo.commit(lab.project | {"steps.sh": steps})
    builder = lab.builder()
    (lab.folder / "builds.log.full").touch()
    with pytest.raises(UserError, match="disk is full"):
        builder.build(Commit(commit))
    (lab.folder / "builds.log.full").unlink()
    assert not builder.build(Commit(commit)).cached


def test_no_build_starts_without_free_space(lab, monkeypatch):
    usage = shutil.disk_usage(lab.folder)._replace(free=10**7)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(UserError, match="Only 10 MB are free"):
        lab.builder().build(Commit(lab.repo.commit(lab.project)))
    assert lab.builds() == 0


def test_the_users_git_setup_changes_nothing(lab, monkeypatch):
    steps = "git describe --tags > demo/described"
    commit = lab.repo.commit(lab.project | {"steps.sh": steps})
    lab.repo.git("tag", "-a", "v7", "-m", "Seven")
    hook = lab.folder / "hooks/post-checkout"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\necho hooked > demo/__init__.py\n")
    hook.chmod(0o755)
    (lab.folder / "gitconfig").write_text(f"[core]\nautocrlf = true\nhooksPath = {hook.parent}\n")
    other = lab.repository("other")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(lab.folder / "gitconfig"))
    monkeypatch.setenv("GIT_DIR", str(other.path / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other.path / "index"))
    assert lab.files(lab.builder().build(Commit(commit))) == {
        "demo/__init__.py": "VALUE = 0\n",
        "demo/described": "v7\n",
    }
    assert os.listdir(other.path) == [".git"]


def test_a_build_that_damages_the_checkout_does_not_affect_the_next(lab):
    steps = "echo changed > demo/__init__.py; echo stray > demo/stray; touch .git/index.lock"
    first = lab.repo.commit(lab.project | {"steps.sh": steps})
    second = lab.repo.commit({"steps.sh": None})
    builder = lab.builder()
    builder.build(Commit(first))
    assert lab.files(builder.build(Commit(second))) == {"demo/__init__.py": "VALUE = 0\n"}


def test_two_runs_share_a_cache(lab):
    lab.repo.commit(lab.project)
    commits = [lab.repo.commit({"demo/__init__.py": str(number)}) for number in range(3)]

    def build_all(order):
        builder = lab.builder()
        return {commit: lab.files(builder.build(Commit(commit)))["demo/__init__.py"] for commit in order}

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(build_all, [commits, commits[::-1]]))
    assert results == [dict(zip(commits, "012", strict=True))] * 2
    assert lab.builds() == 3


def test_the_package_is_followed_into_a_subdirectory(lab):
    at_root = lab.repo.commit(lab.project)
    moved = lab.repo.commit(
        dict.fromkeys(lab.project)
        | {f"bindings/python/{name}": text for name, text in lab.project.items()}
        | {"bindings/python/demo/__init__.py": "moved", "pyproject.toml": '[project]\nname = "workspace"'}
    )
    builder = lab.builder()
    assert lab.files(builder.build(Commit(at_root))) == {"demo/__init__.py": "VALUE = 0\n"}
    assert lab.files(builder.build(Commit(moved))) == {"demo/__init__.py": "moved"}
    with pytest.raises(Fault, match="no folder bindings/python"):
        lab.builder(subdirectory="bindings/python").build(Commit(at_root))
    with pytest.raises(Fault, match="--subdirectory"):
        lab.builder(package="absent").build(Commit(moved))
    with pytest.raises(UsageError, match="not inside"):
        lab.builder(subdirectory="../elsewhere")
