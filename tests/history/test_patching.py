import pytest

from bisect_perf.history.patching import patch_between, undoing_hunks, with_hunks, with_patch
from bisect_perf.system.git import Git
from bisect_perf.system.process import CommandFailed
from tests.end_to_end.world import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


def numbered(ending="\n", **changed):
    return "".join(changed.get(f"n{n}", f"line {n}{ending}") for n in range(30))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_any_of_a_commits_hunks_come_out_of_a_later_one(repo, ending):
    def text(**changed):
        return numbered(ending, **{name: line.replace("\n", ending) for name, line in changed.items()})

    slow = {"n0": "", "n10": "line 10\nadded\n", "n20": "slow\n", "n29": "no end"}
    parent = repo.commit(
        files={"lib/a.py": text(), "lib/gone.py": "x\n", "tests/t.py": "1\n", "README.md": "a"}
    )
    files = {"lib/a.py": text(**slow), "lib/gone.py": None, "lib/new.py": "y\n", "tests/t.py": "2\n"}
    culprit = repo.commit(files=files | {"README.md": "b"})
    later = {"n5": "later\n", "n20": "slower\n"}
    tip, git = (
        repo.commit(files={"lib/a.py": None, "src/a.py": text(**slow | later)}),
        Git.of(repo.path / ".git"),
    )

    hunks = undoing_hunks(git, parent, culprit, tip)

    assert [hunk.path for hunk in hunks] == ["src/a.py"] * 3 + ["lib/gone.py"]
    assert git.read(with_hunks(git, tip, hunks), "src/a.py") == text(**later)
    one = with_hunks(git, tip, hunks[1:2])
    assert git.read(one, "src/a.py") == text(**slow | later | {"n10": "line 10\n"})
    assert with_patch(git, tip, patch_between(git, tip, one)) == one
    assert not repo.git("status", "--short") and repo.git("rev-parse", "HEAD") == tip


def test_a_patch_applies_as_an_editor_saved_it_or_not_at_all(repo):
    old, new, other = (
        repo.commit(files={"a.py": numbered(n9=line)}) for line in ("old\n", "new\n", "other\n")
    )
    git = Git.of(repo.path / ".git")
    saved = "\ufeff" + patch_between(git, old, new).rstrip().replace("\n", "\r\n")

    assert git.tree(with_patch(git, old, saved)) == git.tree(new)
    with pytest.raises(CommandFailed):
        with_patch(git, other, saved)
