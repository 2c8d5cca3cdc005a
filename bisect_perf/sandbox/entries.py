"""Files and folders as they should stand in their places, and making them stand so again."""

import ctypes
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bisect_perf.system.upkeep import remove_tree

# A "link" is a symbolic one to the origin, which the guard protects. Where it does not, the entry is
# "absent" until it is copied. A "symlink" is one that the origin is itself.
Kind = Literal["folder", "copy", "link", "absent", "symlink"]
_MISSING = (0,)
_FICLONE = 0x40049409


@dataclass(slots=True, eq=False)
class FileNode:
    origin: str  # which has its content
    kind: Kind
    status: os.stat_result  # the origin's
    target: str = ""  # of a symlink
    stamp: tuple[int, ...] = _MISSING  # of its place, while no run has changed that
    children: dict[str, "FileNode"] = field(default_factory=dict)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode)

    @property
    def is_pending(self) -> bool:
        """It could become private, and has not yet."""
        return self.kind in ("link", "absent") and (self.is_folder or self.is_file)

    def walk(self, place: str) -> Iterator[tuple[str, "FileNode"]]:
        pending = [(place, self)]
        while pending:
            place, node = pending.pop()
            yield place, node
            pending += ((f"{place}/{name}", child) for name, child in node.children.items())


def stamp_at(place: str) -> tuple[int, ...]:
    try:
        status = os.lstat(place)
    except OSError:
        return _MISSING
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def clone(origin: str, place: str) -> bool:
    """A copy that takes no time or space until it is written, where the disk can do that."""
    if sys.platform == "darwin":
        return bool(ctypes.CDLL(None).clonefile(os.fsencode(origin), os.fsencode(place), 0) == 0)
    else:  # noqa: RET505 - mypy skips the other platform's branch only in this form
        with open(origin, "rb") as source, open(place, "xb") as target, suppress(OSError):
            fcntl.ioctl(target, _FICLONE, source.fileno())
            return True
        discard(place)
        return False


def copy_file(origin: str, place: str) -> None:
    """With its mode and times. A small one is copied sooner than a clone is tried."""
    status = os.stat(origin)
    if status.st_size < 2**16 or not clone(origin, place):
        shutil.copyfile(origin, place)
    take_after(status, place)


def take_after(status: os.stat_result, place: str) -> None:
    # The old time also makes any later change show, however coarse the disk's clock.
    os.chmod(place, stat.S_IMODE(status.st_mode))
    os.utime(place, ns=(status.st_atime_ns, status.st_mtime_ns))


def scan(origin: str) -> FileNode:
    """Of files that runs made. Sockets and pipes are left out, since their other ends are gone."""
    node = FileNode(origin, "copy", os.lstat(origin))
    if stat.S_ISLNK(node.status.st_mode):
        node.kind, node.target = "symlink", os.readlink(origin)
    elif node.is_folder:
        node.kind = "folder"
        os.chmod(origin, 0o700)
        with os.scandir(origin) as found:
            names = [each.name for each in found if each.is_symlink() or each.is_file() or each.is_dir()]
        node.children = {name: scan(f"{origin}/{name}") for name in names}
    elif not node.status.st_mode & stat.S_IRUSR:
        os.chmod(origin, 0o400)
    return node


def put(node: FileNode, place: str, before_copying: Callable[[FileNode], None] = lambda _: None) -> None:
    if node.kind == "copy":
        before_copying(node)
    if node.kind == "copy":
        copy_file(node.origin, place)
    elif node.kind == "folder":
        os.mkdir(place, 0o700)
        for name, child in node.children.items():
            put(child, f"{place}/{name}", before_copying)
    elif node.kind != "absent":
        os.symlink(node.target or node.origin, place)
    settle(node, place)


def settle(node: FileNode, place: str) -> None:
    """Note how it stands."""
    if node.kind in ("folder", "copy"):
        take_after(node.status, place)
    node.stamp = stamp_at(place)


def restore(
    node: FileNode,
    place: str,
    take: Callable[[str], None],
    before_copying: Callable[[FileNode], None] = lambda _: None,
) -> None:
    """Undo a run within a folder. `take` moves away each place that it created."""
    is_changed = stamp_at(place) != node.stamp
    if is_changed:
        os.chmod(place, 0o700)
        for name in os.listdir(place):
            if name not in node.children:
                take(f"{place}/{name}")
    damaged = []
    for name, child in node.children.items():
        if child.kind == "folder" and is_real_folder(f"{place}/{name}"):
            restore(child, f"{place}/{name}", take, before_copying)
        elif (is_changed or child.kind == "copy") and stamp_at(f"{place}/{name}") != child.stamp:
            damaged.append(name)
    if damaged:
        os.chmod(place, 0o700)
    for name in damaged:
        discard(f"{place}/{name}")
        put(node.children[name], f"{place}/{name}", before_copying)
    if is_changed or damaged:
        settle(node, place)


def is_real_folder(place: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(place).st_mode)
    except OSError:
        return False


def discard(place: str) -> None:
    remove_tree(Path(place))
