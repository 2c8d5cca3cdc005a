"""The user's files that runs have read: they must stay the same, also for a search to be resumed."""

import os
import stat
from collections.abc import Iterable

from bisect_perf.errors import UserError
from bisect_perf.sandbox.known import sounds_like_a_cache
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.paths import is_bytecode, is_within
from bisect_perf.sandbox.stdin import StandardInput
from bisect_perf.sandbox.tree import Tree
from bisect_perf.system.cache import digest, file_digest

STDIN = "<stdin>"
LARGEST_HASHED = 8 * 2**20  # a larger file is known by its size and its time


class Inputs:
    def __init__(self, tree: Tree, marks: Landmarks, stdin: StandardInput) -> None:
        self._tree, self._marks, self.stdin = tree, marks, stdin
        self.paths: set[str] = set()
        self._versions: dict[str, tuple[int, int] | None] = {}  # by place
        self._told: set[str] = set()

    def add(self, places: Iterable[str]) -> None:
        """Between runs. A file that is missing counts too, since the user may add it."""
        for place in places:
            path = self._tree.path_of(place) or place
            if is_bytecode(path) or self._marks.is_common(path) or is_within(place, self._tree.hidden):
                continue
            if path == place and not (is_within(path, self._marks.project) and os.path.isfile(path)):
                continue
            self.paths.add(path)
            if os.path.isfile(place):
                self._versions.setdefault(place, _version(place))

    def check(self) -> None:
        for place, version in self._versions.items():
            if _version(place) != version and not is_within(place, self._tree.hidden):
                raise UserError(
                    f"The workload's input {self._tree.path_of(place) or place} changed during the search.",
                    "Run the same command again. Runs have their own copy only of files that are not large, "
                    "and that the workload names by a relative path.",
                )
        self.stdin.check()

    def new_digests(self) -> dict[str, str]:
        """Of what runs have read since the last call."""
        paths, self._told = self.paths - self._told, set(self.paths)
        return {path: self.digest(path) for path in sorted(paths) if _is_text(path)}

    def digest(self, path: str) -> str:
        """Empty where there is no such file."""
        if path == STDIN:
            return self.stdin.digest()
        place = self._tree.resolve(self._tree.root + path)
        node = self._tree.node(place)
        if node and node.is_folder:
            self._tree.offer(place)
            return digest(sorted(name for name in node.children if not sounds_like_a_cache(name)))
        source = node.origin if node and node.kind == "absent" else place
        try:
            status = os.stat(source)
            is_hashed = status.st_size <= LARGEST_HASHED and stat.S_ISREG(status.st_mode)
            return file_digest(source) if is_hashed else digest(_version(source))
        except OSError:
            return ""


def _version(place: str) -> tuple[int, int] | None:
    try:
        status = os.stat(place)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _is_text(path: str) -> bool:
    """A journal cannot hold a name whose bytes are no UTF-8."""
    return path.encode(errors="replace").decode() == path
