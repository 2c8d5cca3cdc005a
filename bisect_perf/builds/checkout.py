"""Putting exactly one commit's files, with its submodules', in the workspace."""

import posixpath
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisect_perf.builds.failure import StepFailed
from bisect_perf.builds.shell import MARK
from bisect_perf.builds.submodules import Submodule, Submodules
from bisect_perf.builds.workspace import Workspace
from bisect_perf.system import git
from bisect_perf.system.git import Git
from bisect_perf.system.process import CommandFailed
from bisect_perf.system.upkeep import remove_tree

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


@dataclass
class Contents:
    files: dict[str, str] = field(default_factory=dict)  # path to blob hash
    submodules: list[str] = field(default_factory=list)
    missing: list[Submodule] = field(default_factory=list)


@dataclass(frozen=True)
class Checkout:
    """git rewrites only the files that differ, so the others keep the times that make and ninja go by."""

    workspace: Workspace
    submodules: Submodules
    moved: Mapping[str, str]  # submodules to put at another commit than the recorded one

    def switch(self, git_dir: Path, commit: str) -> Contents:
        contents = Contents()
        self._switch(git_dir, commit, None, contents)
        self.workspace.state.submodules = contents.submodules
        return contents

    def sweep(self, contents: Contents, keep: Sequence[str]) -> None:
        """Delete whatever is not tracked, except the folders to keep (given from the source's top)."""
        for prefix in ("", *(f"{path}/" for path in contents.submodules)):
            inside = [path.removeprefix(prefix) for path in keep if path.startswith(prefix)]
            patterns = ["--exclude=/" + re.sub(r"([][*?\\ ])", r"\\\1", path) for path in inside]
            self._git(self.workspace.source / prefix, "clean", "-xdffq", *patterns)

    def _switch(self, git_dir: Path, commit: str, parent: Submodule | None, contents: Contents) -> None:
        prefix = f"{parent.path}/" if parent else ""
        folder = self.workspace.source / prefix
        files, links = Git.of(git_dir).tree(commit)
        Git.of(git_dir).obtain(files.values())
        contents.files |= {prefix + path: blob for path, blob in files.items()}
        self._drop_former_submodules(prefix, links)
        _borrow(git_dir, folder, commit)
        try:
            self._git(folder, "checkout", "--quiet", "--force", "--detach", commit)
        except CommandFailed:
            present = Git.of(git_dir).sizes(list(files.values()))
            if lacking := [prefix + path for path, blob in files.items() if blob not in present]:
                raise StepFailed(f"the clone lacks its file {lacking[0]}") from None
            raise
        for path in links:
            if target := self.moved.get(prefix + path):
                links[path] = target
                # A build that runs `git submodule update` must not move it back.
                self._git(folder, "update-index", "--cacheinfo", f"160000,{target},{path}")
        for submodule in self.submodules.within(git_dir, commit, links, parent) if links else ():
            if found := self.submodules.locate(submodule):
                contents.submodules.append(submodule.path)
                self._switch(found, submodule.commit, submodule, contents)
            else:
                contents.missing.append(submodule)
                remove_tree(self.workspace.source / submodule.path)
                (self.workspace.source / submodule.path).mkdir()

    def _drop_former_submodules(self, prefix: str, links: Mapping[str, str]) -> None:
        """And clear the way for new ones: git leaves a folder's files when it changes between the two."""
        source, before = self.workspace.source, self.workspace.state.submodules
        now = [prefix + path for path in links]
        for path in before:
            if path.startswith(prefix) and not any(
                posixpath.commonpath([path, link]) == link for link in now
            ):
                remove_tree(source / path)
        for path in set(now) - set(before):
            if (source / path).resolve() == source / path:
                remove_tree(source / path)

    def _git(self, folder: Path, *arguments: str) -> None:
        Git(folder, isolated=True, variables={MARK: str(self.workspace.root)}).run(*arguments)


def _borrow(git_dir: Path, folder: Path, commit: str) -> None:
    """Make `folder` a repository with the objects and tags of `git_dir`, which is only read."""
    own = folder / ".git"
    if not own.is_dir():
        git.create(folder, like=commit)
        with (own / "config").open("a") as config:
            config.write(_CONFIG)
    (own / "objects/info/alternates").write_text(f"{git_dir / 'objects'}\n")
    tags = Git.of(git_dir).run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (own / "packed-refs").write_text(tags)
    (own / "shallow").unlink(missing_ok=True)
    if (git_dir / "shallow").exists():
        shutil.copyfile(git_dir / "shallow", own / "shallow")
