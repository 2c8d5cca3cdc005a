"""What a first run created, which each later run of its revision finds exactly so."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from bisect_perf.sandbox.entries import (
    FileNode,
    discard,
    is_real_folder,
    put,
    restore,
    scan,
    settle,
    stamp_at,
)
from bisect_perf.sandbox.paths import is_bytecode, is_within
from bisect_perf.system.cache import file_digest
from bisect_perf.system.upkeep import move, writable


class Snapshot:
    """The original lies in `folder`, out of the runs' reach. They get a copy, which is mended after each."""

    def __init__(self, folder: str) -> None:
        self._folder, self._original = folder, f"{folder}/original"
        os.makedirs(self._original)
        self.consulted: Collection[str] = ("/",)  # the places that the first run looked at
        self._taken: set[str] = set()
        self._laid: list[tuple[str, FileNode]] = []
        self._parked: dict[FileNode, str] = {}

    def take(self, place: str) -> None:
        if os.path.islink(place) or os.path.isfile(place) or os.path.isdir(place):
            os.makedirs(os.path.dirname(self._original + place), exist_ok=True)
            move(place, self._original + place)
            self._taken.add(place)
        else:
            discard(place)

    def find(self, place: str) -> str:
        """Where the original of that place lies, or ""."""
        is_made = is_within(place, self._taken) and os.path.lexists(self._original + place)
        return self._original + place if is_made else ""

    def folders(self) -> Iterator[str]:
        """The places of those that the run made."""
        for top in self._taken:
            if is_real_folder(self._original + top):
                for folder, _, _ in os.walk(self._original + top):
                    yield folder.removeprefix(self._original)

    @property
    def tops(self) -> Collection[str]:
        return self._taken

    @cached_property
    def holds_a_file(self) -> bool:
        return any(self._files())

    @cached_property
    def luck(self) -> str:
        """A digest of what later runs may depend on. A mere output is never looked for, so it is left out."""
        hashed = hashlib.sha256()
        files = sorted(
            (place, node.origin) for place, node in self._files() if is_within(place, self.consulted)
        )
        for place, origin in files:
            hashed.update(os.fsencode(f"{place}\0{file_digest(origin)}"))
        return hashed.hexdigest() if files else ""

    def lay(self, claim: Callable[[str], None]) -> None:
        """`claim` is told each place beforehand."""
        pending = [(f"/{name}", node) for name, node in self._top.children.items()]
        while pending:
            place, node = pending.pop()
            if node.kind == "folder" and is_real_folder(place):
                pending += ((f"{place}/{name}", child) for name, child in node.children.items())
            elif is_within(place, self._taken):
                claim(place)
                if not os.path.lexists(place):
                    self._put(place, node)

    def put_away(self) -> None:
        """After a run, whatever that did."""
        while self._laid:
            place, node = self._laid.pop()
            folder = os.path.dirname(place)
            if not os.path.isdir(folder) or os.path.realpath(folder) != folder:  # the run has replaced it
                continue
            with writable(folder):
                if node.kind == "folder" and is_real_folder(place):
                    restore(node, place, discard)
                if stamp_at(place) == node.stamp and os.lstat(place).st_dev == self._top.status.st_dev:
                    self._parked[node] = f"{self._folder}/{id(node)}"
                    move(place, self._parked[node])
                else:
                    discard(place)

    def drop(self) -> None:
        discard(self._folder)

    @cached_property
    def _top(self) -> FileNode:
        return scan(self._original)

    def _files(self) -> Iterator[tuple[str, FileNode]]:
        """Besides bytecode, which every Python leaves."""
        return (
            (place, node) for place, node in self._top.walk("") if node.is_file and not is_bytecode(place)
        )

    def _put(self, place: str, node: FileNode) -> None:
        self._laid.append((place, node))
        with writable(os.path.dirname(place)):
            if parked := self._parked.pop(node, ""):
                move(parked, place)
                settle(node, place)
            else:
                put(node, place)
