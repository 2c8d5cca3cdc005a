"""Repositories as people have them."""

import pytest

from bisect_perf.history.repository import Repository
from bisect_perf.system.cache import Cache
from tests.end_to_end.world import Repo


@pytest.fixture
def origin(tmp_path):
    repo = Repo(tmp_path / "origin")
    repo.commits = repo.line(1, 2, 3)
    repo.git("config", "uploadpack.allowFilter", "true")
    return repo


@pytest.fixture
def clone(tmp_path):
    cache = Cache(tmp_path / "cache")
    yield lambda source: Repository.clone(cache, str(source))
    cache.close()


def lacking(repository):
    return repository.git.run("rev-list", "--objects", "--all", "--missing=print").count("?")


def test_a_remote_is_cloned_without_files_and_gives_them_when_asked(origin, clone, monkeypatch):
    monkeypatch.setenv(
        "GIT_CONFIG_PARAMETERS", f"'url.{origin.path.as_uri()}.insteadOf=https://example.invalid/x'"
    )

    repository = clone("https://example.invalid/x")

    assert lacking(repository) == 5
    assert len(repository.git.texts(repository.git.tree(origin.commits[0])[0].values())) == 3
    assert lacking(repository) == 2
    assert "COST = 2" in repository.git.read(origin.commits[1], "lib/__init__.py")
    later = origin.commit(4)
    assert clone("https://example.invalid/x").resolve("main") == later


def test_a_blobless_clone_is_read_and_not_changed(origin, clone, tmp_path):
    origin.git("clone", "-q", "--filter=blob:none", origin.path.as_uri(), tmp_path / "partial")
    before = sorted((tmp_path / "partial").rglob("*"))

    repository = clone(tmp_path / "partial")

    assert len(repository.git.texts(repository.git.tree(origin.commits[0])[0].values())) == 3
    assert sorted((tmp_path / "partial").rglob("*")) == before


def test_a_shallow_clone_that_was_deepened_later(origin, clone, tmp_path):
    origin.git("clone", "-q", "--depth=1", origin.path.as_uri(), tmp_path / "shallow")
    assert clone(tmp_path / "shallow").is_shallow

    origin.git("-C", tmp_path / "shallow", "fetch", "-q", "--unshallow")

    repository = clone(tmp_path / "shallow")
    assert not repository.is_shallow and repository.is_ancestor(origin.commits[0], origin.commits[-1])


def test_refs_are_no_files_so_their_case_cannot_collide_and_old_ones_go(origin, clone):
    refs = {
        "refs/heads/Fix": origin.commits[0],
        "refs/heads/fix": origin.commits[1],
        "refs/tags/v1": origin.commits[0],
    }
    (origin.path / ".git/packed-refs").write_text("".join(f"{at} {name}\n" for name, at in refs.items()))

    repository = clone(origin.path)

    assert {name: repository.git.commit(name) for name in refs} == refs
    assert not [*repository.git_dir.glob("refs/heads/*"), *repository.git_dir.glob("refs/tags/*")]
    origin.git("tag", "-d", "v1")
    assert clone(origin.path).tags == []
