"""What a first run has looked at, as far as the listener, the witness and the workload's text show."""

import os
from dataclasses import dataclass
from functools import cached_property

from bisect_perf.sandbox import known
from bisect_perf.sandbox.enclosure import Enclosure
from bisect_perf.sandbox.leftovers import Touched
from bisect_perf.sandbox.paths import is_within, ways_to
from bisect_perf.sandbox.state import Snapshot
from bisect_perf.sandbox.warden import Warden
from bisect_perf.sandbox.witness import Seen


@dataclass
class Touches:
    enclosure: Enclosure
    warden: Warden
    seen: Seen
    state: Snapshot

    def inputs(self) -> set[str]:
        """The places on whose content the run depended, besides what it made itself."""
        places = (
            self._read | self._listed | {each for each in self.enclosure.view.given if os.path.isfile(each)}
        )
        return {
            place for place in places - self.enclosure.outside.rights.logs if not self._is_the_runs(place)
        }

    def consulted(self) -> set[str]:
        """A run that is to use a file of its state has to look for it first."""
        if not self.enclosure.guard.listens:
            return {"/"}
        looked_at = self.warden.of("check", "enter", "read", "update", "append")
        return {place for place in looked_at if is_within(place, self.state.tops)} | self._listed

    def of_the_users(self) -> Touched:
        """All that may be left over from their own run."""
        view, tree = self.enclosure.view, self.enclosure.tree
        checked = self.warden.of("check", "enter") - self.warden.of("write", "replace", "remove")
        places = [place for place in self._read | checked | self._unseen_caches if self._may_be_left(place)]
        files = {place: tree.path_of(place) or place for place in places}
        files = {
            place: path
            for place, path in files.items()
            if os.path.isfile(path) or place in self._unseen_caches
        }
        folders = {
            place
            for place in self.warden.of("check", "enter", "make") | self._listed
            if self._may_be_left(place) and (tree.path_of(place) or self.enclosure.marks.is_temporary(place))
        }
        return Touched(files, folders, view.named, self._name)

    @cached_property
    def _read(self) -> set[str]:
        places = self.warden.of("read", "update", "append")
        if not self.enclosure.guard.listens:
            for named in self.enclosure.view.named - self._landmarks:
                if node := self.enclosure.tree.node(named):
                    places.update(place for place, each in node.walk(named) if each.is_file)
                elif os.path.isfile(named) and not is_within(named, known.SYSTEM):
                    places.add(named)
        return places

    @cached_property
    def _listed(self) -> set[str]:
        """The kernel cannot tell an import's search of a folder from a look at what it holds."""
        searched, listed = (
            {*map(self.enclosure.tree.resolve, self.seen.of(kind))} for kind in ("search", "list")
        )
        return (self.warden.of("list") - searched) | listed

    @cached_property
    def _landmarks(self) -> set[str]:
        return {self.enclosure.tree.root + path.rstrip("/") for path in self.enclosure.marks.shelves}

    @cached_property
    def _needed(self) -> set[str]:
        marks, root = self.enclosure.marks, self.enclosure.tree.root
        return {*marks.ways, *ways_to([*self.enclosure.view.given, *(root + path for path in marks.ways)])}

    @cached_property
    def _unseen_caches(self) -> set[str]:
        """Without a listener, any program other than Python may have read these."""
        if self.enclosure.guard.listens:
            return set()
        tree, marks, found = self.enclosure.tree, self.enclosure.marks, set[str]()
        for folder in [*self.enclosure.view.folders, marks.home, *marks.cache_homes]:
            if node := tree.node(tree.root + folder):
                names = (
                    name
                    for name in node.children
                    if folder in marks.cache_homes or known.sounds_like_a_cache(name)
                )
                found.update(f"{tree.root}{folder}/{name}" for name in names if node.children[name].is_folder)
        return found

    def _is_the_runs(self, place: str) -> bool:
        is_private = is_within(place, [self.enclosure.folders.open]) and not self.enclosure.tree.path_of(
            place
        )
        return is_private or is_within(place, self.state.tops)

    def _may_be_left(self, place: str) -> bool:
        enclosure = self.enclosure
        path = enclosure.tree.path_of(place) or place
        if place in self._needed or known.is_bulky(self._name(place)) or enclosure.marks.is_common(path):
            return False
        if enclosure.tree.path_of(place):
            node = enclosure.tree.node(place)
            return bool(node and node.kind != "symlink") and place not in enclosure.tree.substitutes
        is_the_tools = is_within(
            path, [enclosure.folders.open, enclosure.folders.closed, enclosure.marks.tools]
        )
        if is_the_tools or path in enclosure.outside.rights.logs or is_within(path, enclosure.outside.hidden):
            return False
        if is_within(path, known.SYSTEM) and not (
            enclosure.marks.is_temporary(path) or is_within(path, enclosure.marks.project)
        ):
            return False
        is_a_program = os.path.isfile(path) and os.access(path, os.X_OK)
        return os.access(path, os.W_OK) and (enclosure.marks.is_temporary(path) or not is_a_program)

    def _name(self, place: str) -> str:
        name = self.enclosure.view.plain(place)
        home = self.enclosure.marks.home
        return f"~{name.removeprefix(home)}" if name.startswith(f"{home}/") else name
