"""Which of an installed package's files an undo changes. It needs no build."""

from collections import Counter
from collections.abc import Mapping

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.spec import Undone
from bisect_perf.history.nightlies import commit_of
from bisect_perf.history.repository import NATIVE_SOURCE, Repository
from bisect_perf.history.undoing import take_out
from bisect_perf.system.installed import Installed


def undone_files(repository: Repository, package: Installed, undone: Undone) -> dict[str, bytes | None]:
    """The new content of each, by its installed path; None for one that has to go."""
    base = undone.base
    target = (base.hash if isinstance(base, Commit) else commit_of(package, repository)) or undone.newer
    tree, installed = repository.git.tree(target)[0], set(package.files)
    root = _root(installed, tree)

    def is_shipped(path: str) -> bool:
        """Native source may be shipped too, but it does nothing there."""
        file = path.removeprefix(root)
        would_be = path not in tree and file.partition("/")[0].removesuffix(".py") in package.top_level
        return path.startswith(root) and (file in installed or would_be) and not NATIVE_SOURCE.search(file)

    files = take_out(repository.git, target, undone.older, undone.newer, is_wanted=is_shipped)
    return {path.removeprefix(root): file.content if file else None for path, file in files.items()}


def _root(installed: set[str], tree: Mapping[str, str]) -> str:
    """The folder of the repository that is installed, such as "src/"."""
    roots: Counter[str] = Counter()
    for path in tree:
        starts = [0, *(at + 1 for at, character in enumerate(path) if character == "/")]
        roots.update(path[:start] for start in starts if path[start:] in installed)
    return max(roots, key=lambda root: (roots[root], -len(root)), default="")
