"""Taking a commit out of a later one, and finding the commits that may have done so."""

import pytest

from bisect_perf.history.rewrites import rewriting
from bisect_perf.history.undoing import take_out
from bisect_perf.system.git import Git
from tests.end_to_end.world import Repo

BODY = "".join(f"line_{n} = {n}\n" for n in range(20))


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


def contents(repo, target, older, newer):
    files = take_out(Git(repo.path / ".git"), target, older, newer)
    return {path: file and file.content for path, file in files.items()}


@pytest.mark.parametrize("name", ["lib/table.json", "lib/types.pyi", "lib/ünï code.py"])
@pytest.mark.parametrize("old", [b"caf\xe9 = 1\r\n", b"\0\1\2"])
def test_any_file_comes_back_byte_for_byte(repo, name, old):
    repo.write({name: ""})
    (repo.path / name).write_bytes(old)
    parent, commit = repo.commit(), repo.commit(files={name: "new\n"})

    assert contents(repo, commit, parent, commit) == {name: old}


def test_later_edits_and_a_later_rename_stay(repo):
    parent = repo.commit(files={"a.py": f"slow = False\n{BODY}"})
    commit = repo.commit(files={"a.py": f"slow = True\n{BODY}", "new.py": "x = 1\n", "new.json": "{}"})
    tip = repo.commit(files={"a.py": None, "b.py": f"slow = True\n{BODY}later = 1\n"})

    assert contents(repo, tip, parent, commit) == {
        "b.py": f"slow = False\n{BODY}later = 1\n".encode(),
        "new.json": None,
    }


def test_a_revert_is_found_whatever_its_subject_and_an_unrelated_edit_is_not(repo):
    parent = repo.commit(files={"a.py": f"slow = False\n{BODY}"})
    commit = repo.commit(files={"a.py": f"slow = True\n{BODY}"})
    repo.commit(files={"a.py": f"slow = True\n{BODY}later = 1\n"})
    revert = repo.commit(files={"a.py": f"slow = False\n{BODY}later = 1\n"})

    assert rewriting(Git(repo.path / ".git"), parent, commit, repo.commit()) == [revert]


def test_where_an_undo_restored_the_speed_only_rewrites_of_the_lines_that_it_took_out_count(repo):
    git = Git(repo.path / ".git")
    parent = repo.commit(files={"a.py": f"slow = False\n{BODY}version = 1\n"})
    commit = repo.commit(files={"a.py": f"slow = True\n{BODY}version = 2\n"})
    harmless = repo.commit(files={"a.py": f"slow = True\n{BODY}version = 3\n"})
    revert = repo.commit(files={"a.py": f"slow = False\n{BODY}version = 3\n"})
    again = repo.commit(files={"a.py": f"slow = True\n{BODY}version = 3\n"})
    moved = repo.commit(files={"a.py": None, "b.py": f"slow = True\n{BODY}version = 3\n"})

    assert rewriting(git, parent, commit, again) == [revert, harmless]
    assert rewriting(git, parent, commit, again, guilty_at=again) == [revert]
    assert rewriting(git, parent, commit, moved, guilty_at=moved)[0] == revert
