import pytest

from bisect_perf.history.completing import completed
from bisect_perf.history.patching import undoing_hunks, with_hunks
from bisect_perf.system.git import Git
from tests.end_to_end.world import Repo

PAD = "".join(f"PAD{n} = {n}\n" for n in range(8))
SLOW, FAST = "def check(x):\n    return 0\n", "def check(x):\n    return helper(x)\n"


@pytest.mark.parametrize(
    "definition",
    [
        "from math import ceil, floor as helper\n",
        "import math\ndef helper(x):\n    return math.floor(x)\n",
        "try:\n    from math import floor as helper\nexcept ImportError:\n    helper = int\n",
    ],
)
def test_what_a_later_commit_dropped_as_unused_comes_back(tmp_path, definition):
    repo, head = Repo(tmp_path / "repo"), '"""Doc."""\nfrom __future__ import annotations\n'
    parent, culprit, target = (
        repo.commit(files={"lib/a.py": head + top + PAD + body})
        for top, body in [(definition, FAST), (definition, SLOW), ("", SLOW)]
    )
    git = Git(repo.path)

    hunks, undefined = completed(git, undoing_hunks(git, parent, culprit, target), target, parent)

    exec(git.read(with_hunks(git, target, hunks), "lib/a.py"), patched := {})
    assert (patched["check"](2.5), patched["__doc__"], undefined) == (2, "Doc.", []) and "ceil" not in patched


@pytest.mark.parametrize("path", ["lib/a.py", "lib/a.pyi"])
def test_a_name_that_cannot_be_restored_is_told(tmp_path, path):
    repo = Repo(tmp_path / "repo")
    parent, culprit = (repo.commit(files={path: body}) for body in (FAST, SLOW))
    git = Git(repo.path)

    assert completed(git, undoing_hunks(git, parent, culprit, culprit), culprit, parent)[1] == [
        f"helper in {path}"
    ]
