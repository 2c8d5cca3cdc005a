"""Filling a repository of the tool's own from another."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from bisect_perf.system import git
from bisect_perf.system.git import PROMISOR, Git


def fetch_refs(git_dir: Path, origin: str, places: Mapping[str, str], *, lazily: bool = False) -> None:
    """`places` has the prefix here for each prefix there. `lazily` leaves files until they are needed.

    The refs go into one file: as files of their own, two that differ only in case would collide on a Mac.
    """
    own, local = Git.of(git_dir), git.directory_of(Path(origin)) if os.path.isdir(origin) else None
    listing = re.findall(r"(?m)^(\w+)\t(\S+)$", own.run(*git.PATIENCE, "ls-remote", "--refs", "--", origin))
    refs = {
        here + name.removeprefix(there): target
        for target, name in listing
        for there, here in places.items()
        if name.startswith(there)
    }
    if local and (promisor := _promisor_of(local)):
        # It cannot hand on what it lacks, so its objects are read where they lie.
        (git_dir / "objects/info/alternates").write_text(f"{local / 'objects'}\n")
        _promised_by(own, promisor)
        _as_shallow_as(local, git_dir)
    elif local and lazily:
        _copy_objects(local, git_dir)
        _as_shallow_as(local, git_dir)
    elif refs:
        # An address with a password is not to be written down.
        is_lazy = lazily and not urlsplit(origin).username
        if is_lazy:
            _promised_by(own, origin)
        options = ["--filter=blob:none"] * is_lazy + ["--unshallow"] * (git_dir / "shallow").exists()
        own.fetch(PROMISOR if is_lazy else origin, *set(refs.values()), options=options)
    _write_refs(git_dir, refs, tuple(places.values()))


def _copy_objects(source: Path, git_dir: Path) -> None:
    """A fetch would pack and index them all again. Links would let git touch the user's files."""
    lenders = re.findall(r"(?m)^alternate: (.+)$", Git.of(source).run("count-objects", "-v"))
    for folder in (source / "objects", *map(Path, lenders)):
        # An index comes after its pack, since git goes by the index.
        for pattern in ("pack/*.pack", "pack/*.idx", "[0-9a-f][0-9a-f]/[0-9a-f]*"):
            for file in folder.glob(pattern):
                if not (copy := git_dir / "objects" / file.relative_to(folder)).exists():
                    copy.parent.mkdir(exist_ok=True)
                    shutil.copyfile(file, unfinished := git_dir / "unfinished-copy")
                    unfinished.replace(copy)


def _as_shallow_as(source: Path, git_dir: Path) -> None:
    (git_dir / "shallow").unlink(missing_ok=True)
    if (source / "shallow").exists():
        shutil.copyfile(source / "shallow", git_dir / "shallow")


def _promisor_of(git_dir: Path) -> str:
    """Where a partial clone gets the rest from; "" for a whole one."""
    remotes = Git.of(git_dir).ask("config", "--get-regexp", r"^remote\..*\.promisor$", "true") or ""
    name = remotes.partition(".promisor ")[0]
    return (name and Git.of(git_dir).ask("config", f"{name}.url")) or ""


def _promised_by(own: Git, address: str) -> None:
    for name, value in {"url": address, "promisor": "true", "partialclonefilter": "blob:none"}.items():
        own.run("config", f"remote.{PROMISOR}.{name}", value)


def _write_refs(git_dir: Path, refs: Mapping[str, str], replaced: tuple[str, ...]) -> None:
    packed = git_dir / "packed-refs"
    earlier = re.findall(r"(?m)^(\w+) (refs/.+)$", packed.read_text("utf-8")) if packed.exists() else []
    kept = {name: target for target, name in earlier if not name.startswith(replaced)}
    (new := git_dir / "packed-refs.new").write_text(
        "".join(f"{target} {name}\n" for name, target in sorted({**kept, **refs}.items())), "utf-8"
    )
    new.replace(packed)
    for prefix in replaced:
        shutil.rmtree(git_dir / prefix, ignore_errors=True)
