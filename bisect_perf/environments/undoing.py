"""Taking changes out of an installed package's Python files, with no build."""

from collections import Counter
from collections.abc import Mapping

from bisect_perf.environments.spec import Undone
from bisect_perf.system.git import Git
from bisect_perf.system.installed import Installed


def python_changes(git: Git, package: Installed, older: str, newer: str) -> dict[str, tuple[str, str]]:
    """The two blobs of each Python file that `older` has and `newer` has otherwise, by its installed path."""
    old, new = (git.tree(commit)[0] for commit in (older, newer))
    root, changes = _root(package, new), {}
    for path, blob in old.items():
        file = path.removeprefix(root)
        is_shipped = path.startswith(root) and file.partition("/")[0].removesuffix(".py") in package.top_level
        if is_shipped and file.endswith(".py") and blob != new.get(path):
            changes[file] = blob, new.get(path, "")
    return changes


def undone_files(git: Git, package: Installed, undone: Undone) -> dict[str, str | None]:
    """The new text of each file that changes; None for one that has to go.

    Where later commits changed the same lines, theirs stay. Added files stay too, since those may use them.
    """
    changes = python_changes(git, package, undone.older, undone.newer)
    texts = git.texts({blob for blobs in changes.values() for blob in blobs})
    files: dict[str, str | None] = {}
    for file, (old, new) in changes.items():
        path = package.locate(file)
        if path.is_file():
            present = path.read_text(encoding="utf-8", errors="replace")
            if (merged := _reversed(git, present, texts[old], texts.get(new, ""))) != present:
                files[file] = merged
        elif not new:
            files[file] = texts[old]
            if (folder := f"{file.removesuffix('.py')}/__init__.py") in package.files:  # which would hide it
                files[folder] = None
    return files


def _root(package: Installed, tree: Mapping[str, str]) -> str:
    """The folder of the repository that is installed, such as "src/"."""
    installed = {file for file in package.files if file.endswith(".py")}
    roots: Counter[str] = Counter()
    for path in tree:
        starts = [0, *(at + 1 for at, character in enumerate(path) if character == "/")]
        roots.update(path[:start] for start in starts if path[start:] in installed)
    return max(roots, key=lambda root: (roots[root], -len(root)), default="")


def _reversed(git: Git, present: str, old: str, new: str) -> str:
    old, new = (text.replace("\r\n", "\n") for text in (old, new))
    return old if present == new else git.merged(present, new, old)
