"""Running git so that nothing in the user's set-up changes what is checked out."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from bisect_perf import process

# What git itself clears before it enters another repository. A hook or `git bisect run` sets these.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "CONFIG"),
        *("GRAFT_FILE", "SHALLOW_FILE", "REPLACE_REF_BASE", "TEMPLATE_DIR", "DEFAULT_HASH"),
    )
)
_CONFIG = """\
[core]
    autocrlf = false
    hooksPath = /dev/null
    attributesFile = /dev/null
    excludesFile = /dev/null
    fsmonitor = false
    quotePath = false
[gc]
    auto = 0
"""


def outside_any_repository(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}


def as_user(folder: Path, *arguments: str | Path) -> str:
    """With the user's credentials, proxies and trusted folders: to fetch, or to read their clones."""
    env = outside_any_repository(os.environ) | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    return process.run(["git", "-C", folder, "-c", "core.hooksPath=/dev/null", *arguments], env=env)


def isolated(folder: Path, *arguments: str | Path, stdin: str = "", **variables: str) -> str:
    """With no configuration but the repository's own."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    return process.run(["git", "-C", folder, *arguments], env=env | variables, stdin=stdin)


def directory_of(clone: Path) -> Path | None:
    """Where this clone, bare or not, keeps its objects. None for a folder that is not a clone's top."""
    if not (clone / ".git").exists() and not (clone / "objects").is_dir():
        return None
    try:
        return (clone / as_user(clone, "rev-parse", "--git-common-dir").rstrip("\n")).resolve()
    except process.CommandFailed:
        return None


def has_commit(git_dir: Path, commit: str) -> bool:
    try:
        as_user(git_dir, "--git-dir=.", "cat-file", "-e", f"{commit}^{{tree}}")
    except process.CommandFailed:
        return False
    return True


def borrow(git_dir: Path, folder: Path, commit: str) -> None:
    """Make `folder` a repository with the objects and tags of `git_dir`, which is only read."""
    own = folder / ".git"
    if not own.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        hash_name = "sha256" if len(commit) == 64 else "sha1"
        isolated(folder, "init", "--quiet", "--template=", f"--object-format={hash_name}")
        with (own / "config").open("a") as config:
            config.write(_CONFIG)
    (own / "objects/info/alternates").write_text(f"{git_dir / 'objects'}\n")
    tags = as_user(git_dir, "--git-dir=.", "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (own / "packed-refs").write_text(tags)
    (own / "shallow").unlink(missing_ok=True)
    if (git_dir / "shallow").exists():
        shutil.copyfile(git_dir / "shallow", own / "shallow")
