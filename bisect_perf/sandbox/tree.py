"""The private copy: the whole file system under another root, as links that become copies when needed."""

import errno
import os
import shutil
import stat
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Literal

from bisect_perf.errors import UserError
from bisect_perf.sandbox import known
from bisect_perf.sandbox.entries import (
    FileNode,
    clone,
    copy_file,
    discard,
    is_real_folder,
    put,
    restore,
    settle,
    stamp_at,
)
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.paths import is_within, stored_name
from bisect_perf.system.upkeep import writable

# For files that no run is known to write. Clones cost nothing.
ENTRIES_AT_ONCE, BYTES_AT_ONCE, BYTES_IN_ALL = 10_000, 256 * 2**20, 2 * 2**30
_BLOCK_BYTES, _MOST_LINKS = 4096, 40
_EVICTED = 0x40000000  # macOS's SF_DATALESS: reading it would download it


class Tree:
    """`spare` is a folder on the same disk that runs cannot write. `is_guarded` says what may be linked."""

    def __init__(self, root: str, spare: str, marks: Landmarks, is_guarded: Callable[[str], bool]) -> None:
        self.root, self._spare, self._marks, self._is_guarded = root, spare, marks, is_guarded
        self.hidden: dict[str, FileNode] = {}  # by place
        self.substitutes: set[str] = set()
        self.changes = 0  # how often something became private
        self._names = (f"{spare}/{number}" for number in count())
        self._bytes_left = min(BYTES_IN_ALL, shutil.disk_usage(spare).free // 4)
        self._filled: set[tuple[str, str]] = set()
        self._nodes = {root: FileNode("/", "absent", os.stat("/"))}  # by place
        self._open(root)

    def path_of(self, place: str) -> str:
        """Empty for a place that is not in the tree."""
        if place == self.root or place.startswith(f"{self.root}/"):
            return place.removeprefix(self.root) or "/"
        return ""

    def node(self, place: str) -> FileNode | None:
        return self._nodes.get(place)

    def resolve(self, place: str, *, follow: bool = True) -> str:
        """As the kernel would, but for the tree's own links. Each folder on the way becomes private."""
        names, at, links = [name for name in reversed(place.split("/")) if name], "", 0
        while names:
            name = names.pop()
            if name in (".", ".."):
                at = at if name == "." else at.rpartition("/")[0]
                continue
            here = self._child(at, name)
            if here == "/proc/self":  # the run's own, not the tool's
                return "/".join([here, *reversed(names)])
            if self.is_pending(here):
                if names and self._nodes[here].is_folder:
                    self._open(here)
            elif (names or follow) and links < _MOST_LINKS and os.path.islink(here):
                target, links = os.readlink(here), links + 1
                names += [name for name in reversed(target.split("/")) if name]
                here = "" if target.startswith("/") else at
            at = here
        return at or "/"

    def is_pending(self, place: str) -> bool:
        """It stands for a file or folder of the user's, and no run has put something else there."""
        node = self._nodes.get(place)
        return bool(node and node.is_pending and stamp_at(place) == node.stamp)

    def offer(self, place: str) -> None:
        """Make it private if that is cheap, or if nothing else would keep it safe."""
        if not self.is_pending(place):
            return
        node = self._nodes[place]
        if node.is_folder:
            self._open(place)
        elif node.kind == "absent":
            self._copy(place)
        elif not self._marks.is_common(self.path_of(place)):
            self._copy_within(place, BYTES_AT_ONCE)

    def claim(self, top: str) -> None:
        """Make it private whatever that costs, with all that it holds."""
        if top not in self._nodes:
            return
        for place, node in self._nodes[top].walk(top):
            if node.is_folder:
                self.offer(place)
            elif self.is_pending(place):
                self._copy(place)

    def fill(self, top: str, subfolders: Literal["leave", "open", "fill"]) -> None:
        """Make a folder's files private, the smallest first, as far as that is cheap."""
        if top not in self._nodes or (top, subfolders) in self._filled:
            return
        self._filled.add((top, subfolders))
        usual, bulky, files, left = deque([top]), deque[str](), list[str](), ENTRIES_AT_ONCE
        while (usual or bulky) and left > 0:
            folder = (usual or bulky).popleft()
            self.offer(folder)
            left -= len(self._nodes[folder].children)
            for name, child in self._nodes[folder].children.items():
                place = f"{folder}/{name}"
                if getattr(child.status, "st_flags", 0) & _EVICTED or child.kind == "symlink":
                    continue
                if child.is_file and not self._marks.is_common(self.path_of(place)):
                    files.append(place)
                elif child.is_folder and subfolders == "open":
                    self.offer(place)
                elif child.is_folder and subfolders == "fill":
                    (bulky if known.is_bulky(place.removeprefix(top)) else usual).append(place)
        files.sort(key=lambda place: self._nodes[place].status.st_size)
        allowance = BYTES_AT_ONCE
        for place in filter(self.is_pending, files[:ENTRIES_AT_ONCE]):
            allowance -= self._copy_within(place, allowance)
        for place in [*files, *usual]:
            if self._nodes[place].kind == "absent" and self._is_needed(place, top):
                raise UserError(
                    f"{self.path_of(place)} is too much to copy, and this system cannot guard it.",
                    "Start in a folder that holds only what the workload needs, or use --allow-write.",
                )

    def substitute(self, place: str, text: str) -> None:
        """Runs find a file with that text there."""
        origin = next(self._names)
        with open(origin, "w", encoding="utf-8") as file:
            file.write(text)
        self._set(place, FileNode(origin, "copy", os.stat(origin)))
        self.substitutes.add(place)

    def graft(self, place: str, origin: str) -> None:
        """Runs find that file or folder there too, wherever the user has nothing of the same name."""
        folder, name = os.path.split(place)
        if not self.path_of(folder):  # --allow-write has given runs the user's own
            return
        if folder not in self._nodes:
            self._make_folder(folder)
        self.offer(folder)
        if place not in self._nodes and self._nodes[folder].kind == "folder":
            self._adopt(folder, name, origin)
        elif (
            (node := self._nodes.get(place)) and node.is_folder and not node.target and is_real_folder(origin)
        ):
            for name in os.listdir(origin):
                self.graft(f"{place}/{name}", f"{origin}/{name}")

    def hide(self, places: Iterable[str]) -> None:
        for place in places:
            if node := self._nodes.get(place):
                self.hidden[place] = node
                self._set(place, None)

    def reveal(self, places: Iterable[str]) -> None:
        for place in sorted(places):
            if place in self.hidden and os.path.dirname(place) in self._nodes:
                self._set(place, self.hidden.pop(place))

    def restore(self, take: Callable[[str], None]) -> None:
        """Undo a run. `take` moves away each place that it created."""
        top = self._nodes[self.root]
        if not is_real_folder(self.root):
            discard(self.root)
            put(top, self.root, self._keep_original)
        restore(top, self.root, take, self._keep_original)

    def _is_needed(self, place: str, top: str) -> bool:
        return os.access(self._nodes[place].origin, os.R_OK) and not known.is_bulky(place.removeprefix(top))

    def _child(self, folder: str, name: str) -> str:
        place, node = f"{folder}/{name}", self._nodes.get(folder)
        if node and node.kind == "folder" and place not in self._nodes:
            place = f"{folder}/{stored_name(folder, name, node.children)}"
            # A folder may be entered though it cannot be listed, as /home often is.
            if not (os.access(node.origin, os.R_OK) or place in self.hidden or os.path.lexists(place)):
                self._adopt(folder, name, os.path.join(node.origin, name))
        return place

    def _open(self, place: str) -> None:
        node, path = self._nodes[place], self.path_of(place)
        with writable(os.path.dirname(place)):
            discard(place)
            os.mkdir(place, 0o700)
        node.kind, self.changes = "folder", self.changes + 1
        names = []
        with suppress(OSError):
            names = os.listdir(node.origin)
        for name in names:
            if not self._marks.is_omitted(os.path.join(path, name)):
                self._adopt(place, name, os.path.join(node.origin, name))
        settle(node, place)

    def _make_folder(self, place: str) -> None:
        """One that the user does not have."""
        if (parent := os.path.dirname(place)) not in self._nodes:
            self._make_folder(parent)
        self.offer(parent)
        if place not in self._nodes:
            self._set(place, FileNode(self._spare, "folder", os.stat(self._spare)))

    def _adopt(self, folder: str, name: str, origin: str) -> None:
        place = f"{folder}/{name}"
        try:
            node = FileNode(origin, "link" if self._is_guarded(origin) else "absent", os.lstat(origin))
            if origin in self._marks.allowed or not (node.is_file or node.is_folder):
                node.kind, node.target = "symlink", self._target_of(origin, node)
        except OSError:
            return
        with writable(folder):
            put(node, place)
        self._nodes[place] = self._nodes[folder].children[name] = node

    def _target_of(self, origin: str, node: FileNode) -> str:
        if not stat.S_ISLNK(node.status.st_mode):
            return origin
        target = os.readlink(origin)
        is_users = target.startswith("/") and (
            is_within(target, self._marks.project) or not is_within(target, known.SYSTEM)
        )
        return self.root + target if is_users else target

    def _set(self, place: str, node: FileNode | None) -> None:
        folder, name = os.path.split(place)
        if old := self._nodes[folder].children.pop(name, None):
            for each, _ in old.walk(place):
                del self._nodes[each]
        with writable(folder):
            discard(place)
            if node:
                put(node, place, self._keep_original)
                self._nodes[folder].children[name] = node
                self._nodes.update(node.walk(place))

    def _copy_within(self, place: str, allowance: int) -> int:
        """Gives the bytes that it took."""
        cost = max(self._nodes[place].status.st_size, _BLOCK_BYTES)
        is_affordable = cost <= min(allowance, self._bytes_left)
        if self._copy(place, only_a_clone=not is_affordable) and is_affordable:
            self._bytes_left -= cost
            return cost
        return 0

    def _copy(self, place: str, *, only_a_clone: bool = False) -> bool:
        """What cannot be read stays as it is: a run that wants it gets the error."""
        node, made = self._nodes[place], next(self._names)
        try:
            status = os.stat(node.origin)
            if not only_a_clone:
                copy_file(node.origin, made)
            elif not clone(node.origin, made):
                return False
        except OSError as error:
            discard(made)
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            return False
        self._point_git_inside(place, made)
        with writable(os.path.dirname(place)):
            os.replace(made, place)
        node.kind, node.status, self.changes = "copy", status, self.changes + 1
        settle(node, place)
        return True

    def _point_git_inside(self, place: str, made: str) -> None:
        """A linked worktree names its repository by an absolute path."""
        if place.endswith("/.git"):
            with open(made, "rb") as file:
                text = file.read().replace(b"gitdir: /", b"gitdir: %s/" % os.fsencode(self.root), 1)
            self._nodes[place].origin = next(self._names)
            for name in (made, self._nodes[place].origin):
                with open(name, "wb") as file:
                    file.write(text)

    def _keep_original(self, node: FileNode) -> None:
        """A file that has to be copied again is kept apart from the user's later edits, if it is small."""
        if not node.origin.startswith(f"{self._spare}/"):
            try:
                node.status = os.stat(node.origin)
                if node.status.st_size <= BYTES_AT_ONCE:
                    copy_file(node.origin, kept := next(self._names))
                    node.origin = kept
            except (FileNotFoundError, PermissionError):
                node.kind = "absent"
