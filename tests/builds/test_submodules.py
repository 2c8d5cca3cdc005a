import subprocess

import pytest

from bisect_perf.builds.recipe import Commit
from bisect_perf.builds.submodules import resolve_address, spellings
from bisect_perf.errors import UsageError
from bisect_perf.faults import Fault

# The tests allow git only the file protocol, so nothing is ever sent to this address.
SSH = "git@example.invalid:someone/Engine.git"


@pytest.fixture
def engine(lab):
    repository = lab.repository("engine")
    repository.commits = [repository.commit({"speed": speed}) for speed in ("fast", "slow")]
    return repository


def speed(lab, wheel):
    return lab.files(wheel).get("demo/core/speed")


def test_submodules_follow_each_commit_through_a_change_of_address(lab, engine):
    fork = lab.repository("fork")
    fork.git("pull", "-q", engine.path)
    forked = fork.commit({"speed": "forked"})
    commits = [
        lab.repo.commit(lab.project, {"demo/core": ("../engine", engine.commits[0])}),
        lab.repo.commit({}, {"demo/core": (fork.path.as_uri(), forked)}),
        lab.repo.commit({}, {"demo/core": (engine.path, engine.commits[1])}),
    ]
    builder = lab.builder()
    assert [speed(lab, builder.build(Commit(commit))) for commit in commits] == ["fast", "forked", "slow"]


def test_a_dead_address_is_replaced_by_the_current_one(lab, engine):
    old = lab.repo.commit(lab.project, {"demo/core": (lab.folder / "gone", engine.commits[0])})
    lab.repo.commit({}, {"demo/core": (engine.path, engine.commits[1])})
    assert speed(lab, lab.builder().build(Commit(old))) == "fast"


def test_a_commit_on_no_branch_is_fetched_by_hash(lab, engine):
    engine.git("update-ref", "refs/pull/1/head", engine.commits[1])
    engine.git("reset", "--hard", engine.commits[0])
    commit = lab.repo.commit(lab.project, {"demo/core": (engine.path.as_uri(), engine.commits[1])})
    assert speed(lab, lab.builder().build(Commit(commit))) == "slow"


@pytest.mark.parametrize("name", ["demo/core", "core", "engine", "someone/engine"])
def test_a_local_clone_stands_in_for_an_ssh_address(lab, engine, name):
    commit = lab.repo.commit(lab.project, {"demo/core": (SSH, engine.commits[0])})
    assert speed(lab, lab.builder(clones={name: str(engine.path)}).build(Commit(commit))) == "fast"
    assert (engine.git("rev-parse", "HEAD"), engine.git("status", "--short")) == (engine.commits[1], "")


def test_a_path_that_is_no_clone_is_refused(lab, engine):
    commit = lab.repo.commit(lab.project, {"demo/core": (SSH, engine.commits[0])})
    with pytest.raises(UsageError, match="not a git clone"):
        lab.builder(clones={"core": str(lab.folder / "typo")}).build(Commit(commit))


def test_the_checkouts_own_submodule_is_used(lab, engine):
    commit = lab.repo.commit(lab.project, {"demo/core": (SSH, engine.commits[0])})
    lab.repo.git("clone", "-q", engine.path, "demo/core")
    assert speed(lab, lab.builder().build(Commit(commit))) == "fast"


def test_an_unreachable_submodule_matters_only_if_the_build_fails(lab, engine):
    reachable = lab.repo.commit(lab.project, {"demo/core": (engine.path, engine.commits[0])})
    elsewhere = lab.repository("elsewhere")
    link = {"demo/core": (SSH, elsewhere.commit({"speed": "found"}))}
    optional = lab.repo.commit({}, link)
    needed = lab.repo.commit({"steps.sh": "cat demo/core/speed"}, link)
    builder = lab.builder()
    builder.build(Commit(reachable))
    wheel = builder.build(Commit(optional))
    assert speed(lab, wheel) is None
    assert "demo/core could not be fetched" in wheel.notes[0]
    assert builder.build(Commit(optional)).cached
    with pytest.raises(Fault, match="--repo core=PATH"):
        builder.build(Commit(needed))

    supplied = lab.builder(clones={"core": str(elsewhere.path)})
    assert speed(lab, supplied.build(Commit(optional))) == "found"


def test_a_submodule_can_be_moved_and_its_history_read(lab, engine):
    steps = "git ls-files -s demo/core > demo/linked"
    commit = lab.repo.commit(
        lab.project | {"steps.sh": steps}, {"demo/core": (engine.path, engine.commits[1])}
    )
    builder = lab.builder()
    moved = builder.build(Commit(commit, submodule_at=("demo/core", engine.commits[0])))
    assert speed(lab, moved) == "fast"
    assert engine.commits[0] in lab.files(moved)["demo/linked"]
    assert not builder.is_cached(Commit(commit))
    assert speed(lab, builder.build(Commit(commit))) == "slow"

    git_dir = builder.submodule_git_dir(commit, "demo/core")
    history = subprocess.check_output(["git", "-C", git_dir, "rev-list", engine.commits[1]], text=True)
    assert history.split() == engine.commits[::-1]
    assert builder.submodule_git_dir(commit, "demo/other") is None


def test_nested_submodules(lab, engine):
    middle = lab.repository("middle")
    inner = middle.commit({}, {"core": ("../engine", engine.commits[1])})
    commit = lab.repo.commit(lab.project, {"demo/middle": (middle.path, inner)})
    builder = lab.builder()
    assert lab.files(builder.build(Commit(commit)))["demo/middle/core/speed"] == "slow"
    moved = builder.build(Commit(commit, submodule_at=("demo/middle/core", engine.commits[0])))
    assert lab.files(moved)["demo/middle/core/speed"] == "fast"
    assert builder.submodule_git_dir(commit, "demo/middle/core")


def test_a_folder_that_becomes_a_submodule_and_back_keeps_no_files(lab, engine):
    vendored = lab.repo.commit(lab.project | {"demo/core/copy": ""})
    linked = lab.repo.commit({"demo/core/copy": None}, {"demo/core": (engine.path, engine.commits[0])})
    lab.repo.git("rm", "--cached", "demo/core")
    again = lab.repo.commit({"demo/core/second": ""})
    builder = lab.builder()
    shipped = [sorted(lab.files(builder.build(Commit(commit))))[1:] for commit in (vendored, linked, again)]
    assert shipped == [["demo/core/copy"], ["demo/core/speed"], ["demo/core/second"]]


@pytest.mark.parametrize(
    "url", ["git@example.org:a/b.git", "ssh://git@example.org:22/a/b.git", "git://example.org/a/b.git"]
)
def test_https_is_tried_before_ssh(url):
    assert spellings(url) == ["https://example.org/a/b.git", url]


@pytest.mark.parametrize(
    ("parent", "expected"),
    [
        ("https://example.org/a/b.git", "https://example.org/a/c.git"),
        ("git@example.org:a/b", "git@example.org:a/c.git"),
        ("/clones/b/", "/clones/c.git"),
    ],
)
def test_relative_addresses(parent, expected):
    assert resolve_address("../c.git", parent) == expected
