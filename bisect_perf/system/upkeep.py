"""Listing the cache and keeping it within its size cap."""

import os
import re
import shutil
import stat
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from bisect_perf.errors import UsageError
from bisect_perf.system.cache import Cache, Kind

CAP_VARIABLE = "PERF_BISECT_CACHE_SIZE"
DEFAULT_CAP = 20 * 10**9
_SECONDS_BETWEEN_CHECKS = 300
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


@dataclass
class Entry:
    """Environments hard-link their files from the downloads: `linked` has those sizes, by inode."""

    path: Path
    last_used: float
    own_bytes: int = 0
    linked: dict[int, int] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.path.parent.name


@dataclass(frozen=True)
class Removal:
    entries: int
    freed_bytes: int
    in_use: int


def parse_size(text: str) -> int:
    if text.strip() == "0":
        return 0
    match = _SIZE.fullmatch(text.strip())
    if not match or not text.strip()[-1].isalpha():
        raise UsageError(f"{text!r} is not a size.", "Write a number with a unit, such as 500MB or 1.5GB.")
    power = " kmgt".index((match[2] or " ").lower())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def size_cap() -> int:
    text = os.environ.get(CAP_VARIABLE)
    try:
        return parse_size(text) if text else DEFAULT_CAP
    except UsageError as error:
        raise UsageError(f"{CAP_VARIABLE}: {error.message}", error.hint) from None


def list_entries(cache: Cache) -> list[Entry]:
    """Least recently used first. A folder is ours only if we have a lock file for it."""
    entries = []
    for kind in get_args(Kind):
        for path in (cache.root / kind).glob("*"):
            with suppress(FileNotFoundError):
                entry = Entry(path, (cache.root / "locks" / _use_lock(path)).stat().st_mtime)
                for status in _statuses(path):
                    if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
                        entry.linked[status.st_ino] = status.st_blocks * 512
                    else:
                        entry.own_bytes += status.st_blocks * 512
                entries.append(entry)
    return sorted(entries, key=lambda entry: entry.last_used)


def total_bytes(entries: Iterable[Entry]) -> int:
    own, linked = 0, {}
    for entry in entries:
        own += entry.own_bytes
        linked.update(entry.linked)
    return own + sum(linked.values())


def enforce_cap(cache: Cache) -> None:
    """Measuring a large cache takes seconds, so calls soon after one another do nothing."""
    cap, stamp = size_cap(), cache.root / "locks" / "measured"
    with suppress(FileNotFoundError):
        age = time.time() - stamp.stat().st_mtime
        if 0 <= age < _SECONDS_BETWEEN_CHECKS and stamp.read_text() == str(cap):
            return
    if not prune(cache, cap).in_use:
        with suppress(OSError):
            stamp.write_text(str(cap))


def prune(cache: Cache, cap: int, unused_for: float = float("inf")) -> Removal:
    """Remove what has been unused for that many seconds, then the oldest until the rest fits the cap."""
    return _remove(cache, cap, time.time() - unused_for, spared=("journals",))


def clear(cache: Cache, *, journals: bool = False) -> Removal:
    return _remove(cache, 0, float("inf"), spared=() if journals else ("journals",))


def _remove(cache: Cache, cap: int, used_before: float, spared: tuple[str, ...]) -> Removal:
    with cache.lock("upkeep"):
        for unfinished in (cache.root / "locks").glob("removing-*"):
            remove_tree(unfinished)
        entries = list_entries(cache)
        holders = Counter(inode for entry in entries for inode in entry.linked)
        size = before = total_bytes(entries)
        removed = in_use = 0
        # Every run uses the downloads, so by age alone they would grow until they had pushed out each build.
        entries.sort(key=lambda entry: entry.kind != "downloads" or entry.own_bytes <= cap / 2)
        for entry in entries:
            if entry.kind in spared or (size <= cap and entry.last_used >= used_before):
                continue
            if not _evict(cache, entry.path):
                in_use += 1
                continue
            removed += 1
            size -= entry.own_bytes
            for inode, length in entry.linked.items():
                holders[inode] -= 1
                size -= 0 if holders[inode] else length
        return Removal(removed, before - size, in_use)


def _evict(cache: Cache, path: Path) -> bool:
    # Moved away first: half an entry, left by an interruption, must never pass for a whole one.
    doomed = cache.root / "locks" / f"removing-{path.parent.name}-{path.name}"
    try:
        with cache.lock(_use_lock(path), wait=False):
            move(path, doomed)
    except BlockingIOError:
        return False
    remove_tree(doomed)
    return True


def _use_lock(path: Path) -> str:
    return f"use-{path.parent.name}-{path.name}"


def _statuses(path: Path) -> Iterator[os.stat_result]:
    yield path.lstat()
    for folder, subfolders, names in () if path.is_symlink() else os.walk(path):
        for name in (*subfolders, *names):
            with suppress(FileNotFoundError):
                yield os.lstat(f"{folder}/{name}")


def remove_tree(path: Path) -> None:
    """Remove a file, link or folder if it is there, even one that a build made read-only."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for child in path.iterdir():
            remove_tree(child)
        path.rmdir()


@contextmanager
def writable(folder: str | Path) -> Iterator[None]:
    """Around a change to one of the tool's own folders, which a build or a run may have made read-only."""
    if os.access(folder, os.W_OK | os.X_OK):
        yield
        return
    mode = stat.S_IMODE(os.stat(folder).st_mode)
    os.chmod(folder, 0o700)
    try:
        yield
    finally:
        os.chmod(folder, mode)


def move(source: str | Path, target: str | Path) -> None:
    """Also a read-only folder, which only root may give another parent, and onto another disk."""
    status = os.lstat(source)
    is_locked = stat.S_ISDIR(status.st_mode) and not os.access(source, os.W_OK)
    if is_locked:
        os.chmod(source, 0o700)
    shutil.move(source, target)
    if is_locked:
        os.chmod(target, stat.S_IMODE(status.st_mode))
