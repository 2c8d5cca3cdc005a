import pytest

from bisect_perf.explain.guilt import guilty_lines, hunks_between
from bisect_perf.result import FunctionGrowth
from bisect_perf.system.git import Git
from tests.end_to_end.world import Repo


@pytest.fixture(scope="module")
def hunks(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("guilt") / "repo")
    commits = [
        repo.commit(
            files={
                "src/lib/a.py": "".join(f"def f{n}():\n    return '{word} {n}'\n\n\n\n\n" for n in range(9)),
                "src/lib/a.pyi": "".join(f"def g{n}() -> {word}: ...\n\n\n\n\n\n" for n in range(9)),
            }
        )
        for word in ("old", "new")
    ]
    return hunks_between(Git(repo.path), *commits, ["src/lib/a.py", "src/lib/a.pyi"])


def added(diff):
    return [line[1:].strip() for line in diff.splitlines() if line[0] == "+" and line[1] != "+"]


def test_the_hunks_in_code_that_grew_are_shown(hunks):
    rows = [FunctionGrowth(function="f4", file="lib/a.py", before_seconds=1, after_seconds=2, touched=True)]
    assert added(guilty_lines(hunks, rows, {}, [], [], "")) == ["return 'new 4'"]


def test_those_that_an_undo_isolated_are_shown(hunks):
    undo = "--- a/src/lib/a.py\n+++ b/src/lib/a.py\n@@ -1 +1 @@\n-    return 'new 7'\n+    return 'old 7'\n"
    assert added(guilty_lines(hunks, [], {}, [], [], undo)) == ["return 'new 7'"]


def test_a_data_file_counts_where_it_was_read_and_defines_what_the_workload_names(hunks):
    assert added(guilty_lines(hunks, [], {}, ["src/lib/a.pyi"], ["g2", "f3"], "")) == ["def g2() -> new: ..."]
    assert guilty_lines(hunks, [], {}, [], ["g2"], "") == ""
