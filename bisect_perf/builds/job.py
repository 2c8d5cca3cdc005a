"""One build, from checkout to a self-contained wheel."""

import time
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from bisect_perf.builds import failure, lfs, reuse
from bisect_perf.builds.backend import Backend, BuildSystem
from bisect_perf.builds.checkout import Checkout, Contents
from bisect_perf.builds.failure import StepFailed
from bisect_perf.builds.mending import mended, older_tool
from bisect_perf.builds.patches import apply_patches, keeping_times
from bisect_perf.builds.project import find_package
from bisect_perf.builds.relocate import make_self_contained
from bisect_perf.builds.renaming import named
from bisect_perf.builds.wheels import Grade, Wheel, WheelEntry
from bisect_perf.builds.worktree import TreeSnapshot
from bisect_perf.faults import Fault
from bisect_perf.system.process import CommandFailed
from bisect_perf.system.upkeep import remove_tree

# Below this, reuse saves less than confirming the final pair on clean builds then costs.
WORTH_REUSING_SECONDS = 8.0


@dataclass
class BuildJob:
    """Builds `head` (a git directory and a commit), with `tree` copied over it if there is one."""

    package: str
    head: tuple[Path, str] | None
    tree: TreeSnapshot | None
    checkout: Checkout
    backend: Backend
    contents: Contents = field(default_factory=Contents)
    notes: list[str] = field(default_factory=list)
    incremental: bool = False

    def run(self, entry: WheelEntry, held: tuple[str, ...], *, clean: bool) -> Wheel | Fault:
        """A failure is returned, not raised: it leaves the workspace in good order."""
        shell, state = self.backend.shell, self.backend.workspace.state
        started, first_fault = time.monotonic(), None
        clean = clean or state.clean_seconds < WORTH_REUSING_SECONDS
        tried = [held]  # constraints on the build tools
        while True:
            self.backend = replace(self.backend, constraints=tried[-1])
            attempt_started, position = time.monotonic(), shell.position()
            try:
                wheel = self._attempt(clean)
                break
            except StepFailed as error:
                failure.check_machine(shell.log, position)
                clean = True
                if self.incremental:
                    shell.say(f"Building again from clean: {str(error) or 'the incremental build failed'}")
                    continue
                has_built = bool(state.wheel_bytes)
                fault = failure.diagnose(shell.log, position, error, self.notes, has_built=has_built)
                first_fault, more = first_fault or fault, older_tool(shell.log, position, {*chain(*tried)})
                # The commit may need older tools than the others so far, or be the first to need newer ones.
                following = (*tried[-1], more) if more else ()
                if fault.remedy or following in tried:
                    state.build_trees = []
                    return first_fault
                shell.say(f"Trying again with {', '.join(following) or 'the newest build tools'}")
                tried.append(following)
        if not self.incremental:
            state.clean_seconds = max(state.clean_seconds, time.monotonic() - attempt_started)
        state.wheel_bytes = wheel.stat().st_size
        source, constraints = self.backend.workspace.source, self.backend.constraints
        notes = (*self.notes, *mended(shell.log, position, source, self.contents.files, constraints))
        grade: Grade = "incremental" if self.incremental else "clean"
        made = Wheel(wheel, grade, time.monotonic() - started, notes, tuple(self.contents.missing))
        return entry.put(replace(made, held=tuple(dict.fromkeys(held + constraints))), shell.log)

    def _attempt(self, clean: bool) -> Path:
        workspace, shell = self.backend.workspace, self.backend.shell
        self.incremental = False
        workspace.empty_scratch()
        with keeping_times(workspace):
            self._check_out()
            kept = [] if clean else reuse.prepare(workspace, self.contents.files, self._setup())
            self._sweep(kept)
            addresses = self.checkout.submodules.top_addresses()
            lfs.replace_pointers(workspace.source, self.contents.files, self.head, addresses)
            self.notes = [
                f"the submodule {missing.path} could not be fetched: "
                f"give a clone with --repo {Path(missing.path).name}=PATH"
                for missing in self.contents.missing
            ]
            self.notes += apply_patches(workspace, self.backend.recipe.patches)
        for note in self.notes:
            shell.say(f"Note: {note}")
        self.incremental = bool(kept)
        setup = self._setup()
        backend = self.backend
        if reuse.headers_have_varied(workspace, self.contents.files) and not kept:
            backend = replace(backend, shell=replace(shell, env={**shell.env, "CCACHE_NODIRECT": "1"}))
        wheel = backend.build(self._project(), self.package, clean=not kept)
        if kept and (stale := reuse.stale_member(workspace, self.contents.files, wheel)):
            raise StepFailed(f"{stale} is left over from another commit")
        lfs.check_shipped(wheel)
        make_self_contained(wheel, workspace, shell)
        reuse.remember(workspace, self.contents.files, setup, clean=not kept)
        return named(wheel, self.package)

    def _check_out(self) -> None:
        workspace = self.backend.workspace
        if self.tree:
            remove_tree(workspace.source)
            workspace.source.mkdir()
        if self.head:
            try:
                self.contents = self.checkout.switch(*self.head)
            except CommandFailed:  # the last build may have done anything to the repository
                remove_tree(workspace.source)
                self.contents = self.checkout.switch(*self.head)
        if self.tree:
            self.tree.copy_over(workspace.source, self.contents)

    def _sweep(self, kept: list[str]) -> None:
        objects = self.backend.workspace.objects
        if not any(tree.startswith(objects.name) for tree in kept):
            remove_tree(objects)
        if not self.tree:
            in_source = [tree.removeprefix("source/") for tree in kept if tree.startswith("source/")]
            self.checkout.sweep(self.contents, in_source)

    def _subdirectory(self) -> str | None:
        recipe, source = self.backend.recipe, self.backend.workspace.source
        if self.tree and self.tree.subdirectory:
            return self.tree.subdirectory
        if recipe.subdirectory:
            return recipe.subdirectory if (source / recipe.subdirectory).is_dir() else None
        # A patch may be what adds the project's files.
        paths = [*self.contents.files, *self.backend.workspace.state.patched]
        found = find_package(source, paths, self.package)
        return "" if found is None and recipe.command else found

    def _project(self) -> Path:
        if (subdirectory := self._subdirectory()) is not None:
            return self.backend.workspace.source / subdirectory
        if given := self.backend.recipe.subdirectory:
            raise StepFailed(f"it has no folder {given}")
        raise StepFailed(f"no folder of it clearly builds {self.package}: name one with --subdirectory")

    def _setup(self) -> str:
        """Leftovers are of no use to another project folder, backend or set of build tools."""
        try:
            return repr((self._subdirectory(), BuildSystem.of(self._project()), self.backend.constraints))
        except StepFailed:
            return ""
