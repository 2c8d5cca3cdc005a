"""Files that Git LFS keeps. A build with pointers in their place is not its commit."""

import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from bisect_perf.builds.failure import StepFailed
from bisect_perf.system import git
from bisect_perf.system.cache import file_digest
from bisect_perf.system.git import Git
from bisect_perf.system.process import CommandFailed

_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})\s+size \d+\s*")
_LONGEST_POINTER = 200
_NOT_BUILT_FROM = re.compile(r"(^|/)(docs?|tests?|testing|test_?data|examples?|benchmarks?|notebooks?)/")
_REMEDY = "Install git-lfs, or run `git lfs fetch --all` in a clone and pass that with --repo."


def replace_pointers(
    source: Path, files: Iterable[str], head: tuple[Path, str] | None, addresses: Iterable[str]
) -> None:
    """From the user's clone, or else through git-lfs. Those of docs and tests are left."""
    pointers = dict(_pointers(source, list(files)))
    clones = [git.directory_of(Path(each)) for each in addresses if Path(each).is_dir()]
    stores = [clone / "lfs/objects" for clone in [*clones, head and head[0]] if clone]

    def stored(oid: str) -> Path | None:
        places = (store / oid[:2] / oid[2:4] / oid for store in stores)
        return next((place for place in places if place.is_file() and file_digest(place) == oid), None)

    for address in addresses if head and shutil.which("git-lfs") else ():
        if head and (lacking := [path for path, oid in pointers.items() if not stored(oid)]):
            remote = ("-c", f"remote.lfs.url={Path(address).as_uri() if Path(address).is_dir() else address}")
            with suppress(CommandFailed):
                Git.of(head[0]).run(*remote, "lfs", "fetch", f"--include={','.join(lacking)}", "lfs", head[1])
    for path, oid in pointers.items():
        if not (place := stored(oid)):
            raise StepFailed(f"{path} is kept in Git LFS, and cannot be had", _REMEDY)
        shutil.copyfile(place, source / path)


def check_shipped(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            may_be_one = 120 < member.file_size <= _LONGEST_POINTER and not _NOT_BUILT_FROM.search(
                member.filename
            )
            if may_be_one and _POINTER.fullmatch(archive.read(member)):
                raise StepFailed(f"it ships a Git LFS pointer as {member.filename}", _REMEDY)


def _pointers(source: Path, files: list[str]) -> Iterator[tuple[str, str]]:
    attributes = (source / path for path in files if path.endswith(".gitattributes"))
    if any(path.is_file() and b"filter=lfs" in path.read_bytes() for path in attributes):
        for path in (each for each in files if not _NOT_BUILT_FROM.search(each)):
            file = source / path
            is_small = file.is_file() and not file.is_symlink() and file.stat().st_size <= _LONGEST_POINTER
            if is_small and (match := _POINTER.fullmatch(file.read_bytes())):
                yield path, match[1].decode()
