"""Changes that a run makes by an absolute path of its own, past the private copy."""

import errno
import json
import os
import shutil
import stat
from collections.abc import Callable
from itertools import count
from pathlib import Path

from bisect_perf.errors import UserError
from bisect_perf.sandbox.acts import CREATIONS, NAME_CHANGES
from bisect_perf.sandbox.entries import copy_file
from bisect_perf.sandbox.folders import Folders
from bisect_perf.sandbox.guard import Guard, Rights
from bisect_perf.sandbox.inside import clean_up
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.paths import above, is_within, outermost

RELATIVE = "have the workload name it by a relative path, or from `__file__` or `~`"


class NewTry(Exception):
    """The run has to start again, in a sandbox that is now ready for it."""


class Outside:
    """What a run creates there is its state, a log grows, and a temporary file is borrowed. Nothing else."""

    def __init__(self, marks: Landmarks, guard: Guard, folders: Folders) -> None:
        self._marks, self._guard, self._folders = marks, guard, folders
        self._tools_own = {folders.closed, *map(folders.keeping, marks.temporary)}
        self._numbers = count()
        self.hidden: set[str] = set()  # temporary files that runs do not find
        self.rights = Rights()  # what runs have needed so far
        self._borrowed_before: set[str] = set()
        self._expected: set[str] = set()  # to be made by runs that nothing listens to
        # These three are of the present run.
        self._granted = Rights()
        self._made: set[str] = set()
        self._borrowed: set[str] = set()

    def prepare(self, granted: Rights) -> None:
        """Before a run, so that it need not wait."""
        self._granted = granted
        for path in filter(os.path.lexists, outermost(self.hidden)):
            self.set_aside(path)
        for path in filter(os.path.lexists, outermost(self._borrowed_before)):
            if not is_within(path, self._borrowed):
                self._borrow(path)
        for path in outermost(self._expected):
            self.claim(path)

    def expect(self, path: str) -> None:
        """Runs may create it unseen."""
        self._expected.add(path)

    def claim(self, path: str) -> None:
        """What appears there is the run's."""
        if is_within(path, self._made | self._borrowed):
            return
        if os.path.lexists(path):
            raise UserError(f"Both the workload and some other program create {path}.", f"Please {RELATIVE}.")
        self._note(path, "")
        self._made.add(path)

    def set_aside(self, path: str) -> None:
        """For this run, a temporary file is not there, and what appears in its place is the run's."""
        if not is_within(path, self._borrowed):
            self._open_around(path)
            os.rename(path, self._kept(path))
            self._made.add(path)

    def allow(self, kind: str, path: str) -> int:
        """Make that change harmless. Gives an error number where the run may be able to do without it."""
        if is_within(path, self._marks.allowed):
            if path in self._marks.allowed and (kind in NAME_CHANGES or not os.path.lexists(path)):
                self._open_around(path)
            return 0
        if is_within(path, self._made) or is_within(path, self._borrowed):
            return 0
        if is_within(path, self._tools_own):
            return errno.EACCES
        if os.path.lexists(path):
            return self._allow_change(kind, path)
        if kind in CREATIONS and os.access(os.path.dirname(path), os.W_OK):
            self._allow_creation(kind, path)
        return 0

    def give_back(self, take: Callable[[str], None]) -> None:
        """After a run. `take` moves away what it created."""
        if not (self._made or self._borrowed):
            return
        try:
            for path in outermost(self._made):
                if os.path.lexists(path) and os.path.realpath(os.path.dirname(path)) == os.path.dirname(path):
                    take(path)
        finally:
            clean_up.give_back(self._folders.closed)
            self._made, self._borrowed = set(), set()

    def _allow_creation(self, kind: str, path: str) -> None:
        if path.endswith(".dist-info") and is_within(path, [self._marks.tools]):
            raise self._refusal(path)
        if kind == "append":
            Path(path).touch()
            self._open_log(path)
            return
        if not self._guard.listens:
            self.expect(path)
        self._open_around(path)
        self.claim(path)

    def _allow_change(self, kind: str, path: str) -> int:
        status = os.lstat(path)
        if _fails_anyway(kind, path, status):
            return 0
        if kind == "link":
            return errno.EXDEV  # which makes programs copy it
        is_own_lock = not status.st_size and is_within(path, [self._marks.tools])
        if kind == "append":
            self._open_log(path)
        elif kind in ("update", "write") and (is_own_lock or not stat.S_ISREG(status.st_mode)):
            self._open(path)
        elif self._marks.is_temporary(path) and not (kind == "alter" and stat.S_ISDIR(status.st_mode)):
            self._open_around(path)
            self._borrowed_before.add(path)
            self._borrow(path)
        elif kind in ("update", "alter"):  # SQLite, for one, then opens the file for reading
            return errno.EACCES
        else:
            raise self._refusal(path)
        return 0

    def _refusal(self, path: str) -> UserError:
        if is_within(path, [self._marks.tools]):
            return UserError(
                f"The workload changes the packages in its environment: {path}.",
                "Take out the step that installs them, and name what it needs with --with.",
            )
        return refusal(path)

    def _open_log(self, path: str) -> None:
        self.rights = Rights(self.rights.openings, self.rights.logs | {path})
        if self._guard.is_in_the_way(path, self._granted):
            raise NewTry(f"it appends to {path}")

    def _open_around(self, path: str) -> None:
        if not (opening := self._guard.opening_for(path)):
            raise UserError(
                f"The workload changes {path}, and this system cannot guard the rest of that folder.",
                f"Please {RELATIVE}. Or let runs write there: --allow-write {os.path.dirname(path)}",
            )
        self._open(opening)

    def _open(self, opening: str) -> None:
        if not is_within(opening, self.rights.openings):
            self.rights = Rights(self.rights.openings | {opening}, self.rights.logs)
        if self._guard.is_in_the_way(opening, self._granted):
            raise NewTry(f"it writes in {opening}")

    def _borrow(self, path: str) -> None:
        """The original goes out of the run's reach, and a copy takes its place."""
        kept = self._kept(path)
        if os.path.isfile(path) and not os.path.islink(path):
            copy_file(path, f"{kept}.copy")
            os.link(path, kept)  # so that other programs never find the name missing
            os.replace(f"{kept}.copy", path)
            return
        os.rename(path, kept)
        if os.path.islink(kept):
            os.symlink(os.readlink(kept), path)
        elif os.path.isdir(kept):
            shutil.copytree(kept, path, symlinks=True, copy_function=_copy_if_a_file)

    def _kept(self, path: str) -> str:
        folder = self._folders.keeping(next(each for each in above(path) if each in self._marks.temporary))
        os.makedirs(folder, 0o700, exist_ok=True)
        self._note(path, kept := f"{folder}/{next(self._numbers)}")
        self._borrowed.add(path)
        return kept

    def _note(self, path: str, kept: str) -> None:
        with open(f"{self._folders.closed}/{clean_up.LEDGER}", "a", encoding="utf-8") as ledger:
            ledger.write(json.dumps([path, kept]) + "\n")


def refusal(path: str) -> UserError:
    return UserError(
        f"The workload changes {path} by its absolute path. That was refused, and the file is as it was.",
        f"To give runs a private copy, {RELATIVE}. To let them really change it: --allow-write {path}",
    )


def _fails_anyway(kind: str, path: str, status: os.stat_result) -> bool:
    is_folder = stat.S_ISDIR(status.st_mode)
    if kind == "make" or (is_folder and kind in ("update", "write", "append")):
        return True
    if kind in ("remove", "move", "replace"):
        is_full = kind == "remove" and is_folder and bool(os.listdir(path))
        return is_full or not os.access(os.path.dirname(path), os.W_OK)
    return kind not in ("alter", "link") and not os.access(path, os.W_OK)


def _copy_if_a_file(origin: str, place: str) -> None:
    if os.path.isfile(origin):
        copy_file(origin, place)
