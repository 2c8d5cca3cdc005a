"""The sandbox's own folders: where they go, and that they are cleaned up however the tool ends."""

import fcntl
import json
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bisect_perf.sandbox.inside import clean_up
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.system import process

_IN_USE = "lock"


@dataclass(frozen=True)
class Folders:
    open: str  # runs may write here
    short: str  # the same by a short path, since a socket's has only about 100 bytes

    @property
    def closed(self) -> str:
        """Beside it, and for the tool alone."""
        return f"{self.open}.own"

    def keeping(self, temporary: str) -> str:
        """For originals that are borrowed from that temporary folder, and so on its disk."""
        return f"{temporary}/{os.path.basename(self.open)}.kept"


@contextmanager
def own_folders(marks: Landmarks) -> Iterator[Folders]:
    os.makedirs(marks.tools, exist_ok=True)
    candidates = dict.fromkeys(["/tmp", "/var/tmp", tempfile.gettempdir(), marks.tools])
    parents = [each for each in candidates if os.access(each, os.W_OK)]
    for parent in parents:
        _clean_up_abandoned(parent)
    name = f"pb-{secrets.token_hex(4)}"
    best = os.path.realpath(_best(parents, marks.folders[0]))
    folders = Folders(f"{best}/{name}", f"{min(parents, key=len)}/{name}")
    for folder in (folders.closed, folders.open):
        os.mkdir(folder, 0o700)
    if os.path.realpath(folders.short) != folders.open:
        os.symlink(folders.open, folders.short)
    others = [folders.short, folders.open, *map(folders.keeping, marks.temporary)]
    Path(folders.closed, clean_up.FOLDERS).write_text(json.dumps(others))
    Path(folders.closed, clean_up.LEDGER).touch()
    with open(f"{folders.closed}/unlocked", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.rename(lock.name, f"{folders.closed}/{_IN_USE}")
        with process.afterwards([sys.executable, "-I", "-S", clean_up.__file__, folders.closed], lock):
            try:
                yield folders
            finally:
                clean_up.clean_up(folders.closed)


def _best(parents: list[str], directory: str) -> str:
    """On the working directory's disk, so that files can be cloned and take as long as by hand.

    Never in memory if it can be helped: there, a write through mmap may leave a file's time as it was.
    """
    mounts = sorted(psutil.disk_partitions(all=True), key=lambda mount: len(mount.mountpoint))

    def disk_of(path: str) -> tuple[str, str]:
        holding = (each for each in reversed(mounts) if Path(path).resolve().is_relative_to(each.mountpoint))
        return next(((each.fstype, each.device) for each in holding), ("", ""))

    return min(parents, key=lambda each: (disk_of(each)[0] == "tmpfs", disk_of(each) != disk_of(directory)))


def _clean_up_abandoned(parent: str) -> None:
    """After a power cut, or a kill that took the tool's last helper too."""
    for closed in Path(parent).glob("pb-*.own"):
        with suppress(OSError, ValueError), (closed / _IN_USE).open() as lock:
            if closed.lstat().st_uid == os.getuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                clean_up.clean_up(str(closed), late=True)
