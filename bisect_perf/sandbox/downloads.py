"""What a first run downloads is kept for all revisions. The user's own folders of downloads are only read."""

import os

from bisect_perf.sandbox.entries import discard, is_real_folder
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.paths import is_within, outermost
from bisect_perf.sandbox.state import Snapshot
from bisect_perf.sandbox.tree import Tree
from bisect_perf.system.upkeep import move


class Downloads:
    """Those in well-known folders go to `store`, for later investigations too; any others to `spare`."""

    def __init__(self, store: str, spare: str, tree: Tree, marks: Landmarks) -> None:
        self._store, self._spare, self._tree, self._marks = store, spare, tree, marks
        for path in marks.downloads:
            if os.path.isdir(store + path):
                self._show(tree.root + path, store + path)

    def collect(self, state: Snapshot) -> None:
        """Takes them out of the state."""
        paths = filter(None, map(self._tree.path_of, [*state.tops, *state.folders()]))
        for path in outermost(filter(self._marks.is_download, paths)):
            place = self._tree.root + path
            kept = (self._store if is_within(path, self._marks.downloads) else self._spare) + path
            _merge(state.find(place), kept)
            self._show(place, kept)

    def _show(self, place: str, kept: str) -> None:
        self._tree.graft(self._tree.resolve(place, follow=False), kept)


def _merge(source: str, target: str) -> None:
    """Another investigation may have fetched the same."""
    if not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        move(source, target)
    elif is_real_folder(source) and is_real_folder(target):
        for name in os.listdir(source):
            _merge(f"{source}/{name}", f"{target}/{name}")
    discard(source)
