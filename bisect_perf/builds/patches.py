"""The user's patches, applied wherever they fit."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bisect_perf.builds.workspace import Workspace
from bisect_perf.errors import UsageError
from bisect_perf.system.git import Git, patch_forms
from bisect_perf.system.process import CommandFailed


def apply_patches(workspace: Workspace, patches: Sequence[str]) -> list[str]:
    """Return a note for each patch that this commit neither takes nor already holds."""
    notes = []
    workspace.state.patched = []
    for number, text in enumerate(patches, 1):
        forms = patch_forms(text)
        try:
            listing = _apply(workspace.source, forms[0], "--numstat", "-z")
        except CommandFailed as error:
            raise UsageError(
                f"Patch {number} is not a patch that git can read.",
                "Make it with `git diff` or `git format-patch`, from the top of the repository.",
                error.details,
            ) from error
        workspace.state.patched += [entry.split("\t")[-1] for entry in listing.split("\0") if entry]
        applied = any(_fits(workspace.source, form) for form in forms)
        if not applied and not any(_fits(workspace.source, form, "--reverse", "--check") for form in forms):
            notes.append(f"patch {number} does not apply to this commit and was left out")
    return notes


@contextmanager
def keeping_times(workspace: Workspace) -> Iterator[None]:
    """A patched header that ends up as it was should not have everything recompiled."""
    paths = [workspace.source / path for path in workspace.state.patched]
    before = [(path, path.read_bytes(), path.stat()) for path in paths if path.is_file()]
    yield
    for path, content, status in before:
        if path.is_file() and path.read_bytes() == content:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _fits(source: Path, patch: str, *options: str) -> bool:
    try:
        _apply(source, patch, *options)
    except CommandFailed:
        return False
    return True


def _apply(source: Path, patch: str, *options: str) -> str:
    # Outside any repository, git also patches the files of submodules.
    git = Git(source, isolated=True, variables={"GIT_DIR": os.devnull})
    return git.run("apply", "--ignore-whitespace", "--whitespace=nowarn", *options, stdin=patch)
