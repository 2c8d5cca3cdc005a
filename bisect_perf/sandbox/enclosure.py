"""One run at a time: laying out its world, guarding it, and undoing what it did."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from bisect_perf.errors import UserError
from bisect_perf.observer import log
from bisect_perf.sandbox import known
from bisect_perf.sandbox.acts import Act
from bisect_perf.sandbox.company import Company, Spoilt
from bisect_perf.sandbox.entries import FileNode, discard, is_real_folder, put, restore
from bisect_perf.sandbox.folders import Folders
from bisect_perf.sandbox.guard import Guard, Rights
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.outside import NewTry, Outside, refusal
from bisect_perf.sandbox.paths import is_within, ways_to
from bisect_perf.sandbox.runner import Attention, Finished, Runner
from bisect_perf.sandbox.state import Snapshot
from bisect_perf.sandbox.stdin import StandardInput
from bisect_perf.sandbox.tree import Tree
from bisect_perf.sandbox.view import TEMPORARY, View
from bisect_perf.sandbox.warden import Pretence, Warden
from bisect_perf.sandbox.witness import Witness
from bisect_perf.system.upkeep import move

T = TypeVar("T")
MOST_TRIES = 50
_DENIED = re.compile(r"(?i)permission denied|operation not permitted|read-?only (database|file system)")


@dataclass(frozen=True)
class Role:
    """What one run finds, and what becomes of what it creates."""

    finds: Snapshot | None = None
    leaves: Snapshot | None = None
    is_watched: bool = False  # each look at a file is heard, which takes time
    pretence: Pretence | None = None
    on_progress: Callable[[float], None] | None = None


@dataclass
class Enclosure:
    tree: Tree
    view: View
    outside: Outside
    guard: Guard
    marks: Landmarks
    folders: Folders
    runner: Runner
    stdin: StandardInput
    witness: Witness

    def __post_init__(self) -> None:
        self.temporary_place = f"{self.folders.open}/{TEMPORARY}"
        self._temporary = FileNode("", "folder", os.stat(self.folders.closed))
        put(self._temporary, self.temporary_place)
        self._hears_changes = False  # of timed runs too, since one has met a file that was not yet copied
        self._is_wary = False  # so for the next run alone, since the last one may have
        self._always_complains = False

    def perform(self, invocation: Invocation, timeout: float | None, role: Role) -> tuple[Finished, Warden]:
        """Raises NewTry where the run was refused a write that the next one can make."""
        rights = self._rights(invocation, is_watched=role.is_watched)
        warden, changes = self._warden(invocation, role), self.tree.changes
        attention = Attention(warden.decide, self.witness if role.is_watched else None, role.on_progress)
        with self._laid_out(role, rights):
            confinement = self.guard.confinement(rights)
            finished = self.runner.run(invocation, timeout, self.stdin.path(), confinement, attention)
            complaints = [
                line for line in (finished.stdout + finished.stderr).splitlines() if _DENIED.search(line)
            ]
            if complaints and not self.guard.listens:
                self._guess_refused(complaints, invocation, warden)
        if not role.pretence:
            self._mend_refused(warden, finished, has_complained=bool(complaints))
        if role.is_watched:
            self._always_complains |= bool(complaints)
        elif self.tree.changes != changes:  # the copying took part of its time
            self._hears_changes = True
            raise NewTry("it changed a file that no first run had")
        else:
            self._beware(finished, has_complained=bool(complaints) and not self._always_complains)
        return self._plain(finished), warden

    @contextmanager
    def company(self, first: Invocation, role: Role, way: str, timeout: float | None) -> Iterator[Company]:
        """For runs that write nothing, and so can share what is laid out for the first."""
        rights, changes = self._rights(first, is_watched=False), self.tree.changes
        attention = Attention(self._warden(first, role).decide)
        with (
            self._laid_out(role, rights),
            self.runner.line(self.stdin.path(), self.guard.confinement(rights), attention) as line,
        ):
            yield Company(line, way, timeout, self.temporary_place, self._plain)
            line.drop()
        if self.tree.changes != changes:
            raise Spoilt("one changed a file")

    def _plain(self, finished: Finished) -> Finished:
        stdout, stderr, *events = map(self.view.plain, [finished.stdout, finished.stderr, *finished.events])
        return replace(finished, stdout=stdout, stderr=stderr, events=events)

    def _rights(self, invocation: Invocation, *, is_watched: bool) -> Rights:
        usual = self.outside.rights
        if not is_watched:
            return replace(usual, heard="changes") if self._hears_changes or self._is_wary else usual
        # Opened beforehand, to spare a new try.
        likely = self.marks.temporary if self.guard.listens else ()
        return Rights(usual.openings | {*likely, *_pythons(invocation)}, usual.logs, "everything")

    def _warden(self, invocation: Invocation, role: Role) -> Warden:
        pythons = _pythons(invocation)
        installation = Path(os.path.realpath(invocation.python)).parent.parent
        tools = [
            sys.prefix,
            os.path.dirname(__file__),
            str(self.view.exchange),
            f"{self.folders.short}/{self.view.exchange.name}",
        ]
        folders = {*known.SYSTEM, *pythons, str(installation), *tools} - {"/dev"}
        folders -= ways_to([*self.marks.project, self.marks.home, self.folders.open])
        unremarkable = tuple(f"{folder}/" for folder in folders)
        return Warden(
            self.tree, self.outside, self.marks, self.folders.open, pythons, unremarkable, role.pretence
        )

    @contextmanager
    def _laid_out(self, role: Role, rights: Rights) -> Iterator[None]:
        take = role.leaves.take if role.leaves else discard

        def claim(place: str) -> None:
            if not is_within(place, [self.folders.open]):
                self.outside.claim(place)

        try:
            self.outside.prepare(rights)
            if role.finds:
                role.finds.lay(claim)
            yield
        finally:
            try:
                if role.finds:
                    role.finds.put_away()
            finally:
                self.outside.give_back(take)
            self._publish_allowed()
            self.tree.restore(take)
            for path in filter(os.path.lexists, self.marks.allowed):
                self.tree.graft(self.tree.resolve(self.tree.root + path, follow=False), path)
            if not is_real_folder(self.temporary_place):
                discard(self.temporary_place)
                put(self._temporary, self.temporary_place)
            restore(self._temporary, self.temporary_place, take)

    def _publish_allowed(self) -> None:
        """A run that replaces or first makes an allowed path does so to the link that stands for it."""
        for path in self.marks.allowed:
            place = self.tree.root + path
            folder = os.path.dirname(place)
            if os.path.exists(place) and not os.path.islink(place) and os.path.realpath(folder) == folder:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                if is_real_folder(place) and os.path.isdir(path):
                    shutil.copytree(place, path, symlinks=True, dirs_exist_ok=True)
                else:
                    move(place, path)
                discard(place)

    def _guess_refused(self, complaints: Sequence[str], invocation: Invocation, warden: Warden) -> None:
        """Without a listener, only its output tells what a program other than Python was refused."""
        changes = self.tree.changes
        for line in complaints[:MOST_TRIES]:
            quoted = re.findall(r"""['"‘`]([^'"’]+)['"’]""", line)
            words = [*re.findall(r"[^\s:'\"]+", line), *quoted]
            paths = [os.path.join(invocation.cwd, word) for word in words]
            named = [
                path for word, path in zip(words, paths, strict=True) if "/" in word or os.path.lexists(path)
            ]
            if named and not is_within(named[-1], known.SYSTEM):
                warden.decide(Act("write", named[-1]))
        if self.tree.changes != changes:
            raise NewTry("it was refused a write")

    def _mend_refused(self, warden: Warden, finished: Finished, *, has_complained: bool) -> None:
        """For files that the run was to do without changing, and could not."""
        for place in warden.refused:
            if self.tree.is_pending(place) and (has_complained or finished.status):
                self.tree.claim(place)
                raise NewTry(f"it changes {self.tree.path_of(place)}")
        if warden.refused and has_complained:
            raise refusal(warden.refused[-1])

    def _beware(self, finished: Finished, *, has_complained: bool) -> None:
        """The wall refuses a write without a word to the tool, so the next run shows whether it did."""
        was_heard, self._is_wary = self._hears_changes or self._is_wary, finished.crashed or has_complained
        if has_complained and self.guard.listens and not was_heard:
            raise NewTry("it may have been refused a write")


def until_it_goes_through(attempt: Callable[[], T]) -> T:
    for _ in range(MOST_TRIES):
        try:
            return attempt()
        except NewTry as caught:
            log.debug(f"The run is repeated, since {(why := caught)}.")
    raise UserError(
        f"The workload did not settle in {MOST_TRIES} tries: in the last one, {why}.",
        "Have it write to the same files each time, and name them by relative paths.",
    )


def _pythons(invocation: Invocation) -> list[str]:
    """The run's environment and its standard library, where a first run may leave bytecode."""
    installation = Path(os.path.realpath(invocation.python)).parent.parent
    libraries = glob.glob(f"{glob.escape(str(installation))}/lib/python3*")
    return [os.path.realpath(invocation.python.parent.parent), *libraries]
