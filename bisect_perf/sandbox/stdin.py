"""What was redirected or piped into the tool, kept in a file that every run gets as its input."""

import os
import select
import stat
from pathlib import Path

from bisect_perf.errors import UserError
from bisect_perf.system.cache import file_digest

TAKEN_UNASKED, MOST_BYTES = 16 * 2**20, 4 * 2**30
SILENCE_SECONDS = 5
_SAVE_IT = "Save it to a file, and give the workload that."


class StandardInput:
    """A pipe may stay open and silent, as in CI, so it is waited for only once a run reads from it."""

    def __init__(self, descriptor: int | None, path: Path) -> None:
        self._descriptor, self._path = descriptor, path
        self.file, self._size = str(path), 0
        self._offset: int | None = None  # in a file, whose own position is the caller's
        self._is_open = self._waited = False
        path.write_bytes(b"")
        if descriptor is not None:
            mode = os.fstat(descriptor).st_mode
            self._offset = os.lseek(descriptor, 0, os.SEEK_CUR) if stat.S_ISREG(mode) else None
            self._is_open = stat.S_ISREG(mode) or stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
            self._take(0, MOST_BYTES if stat.S_ISREG(mode) else TAKEN_UNASKED)

    @property
    def is_partial(self) -> bool:
        return self._is_open and not self._waited

    def path(self) -> str:
        if self.is_partial and not self._size:
            self._path.write_bytes(b"\n")  # since reading nothing leaves no trace
        return self.file if self._size or self.is_partial else os.devnull

    def wait(self) -> None:
        if self.is_partial:
            self._waited = True
            self._take(SILENCE_SECONDS, MOST_BYTES)

    def check(self) -> None:
        """That the runs have had all of it."""
        size = self._size
        if self._waited:
            self._take(0, size)
        if self._size > size:
            raise UserError(f"More standard input came after {SILENCE_SECONDS} s of silence.", _SAVE_IT)

    def digest(self) -> str:
        self.wait()
        return file_digest(self.path())

    def _take(self, patience: float, enough: int) -> None:
        with self._path.open("r+b") as file:
            file.seek(self._size)
            while self._is_open and self._size <= enough and self._descriptor is not None:
                if self._offset is not None:
                    data = os.pread(self._descriptor, 2**20, self._offset + self._size)
                elif select.select([self._descriptor], [], [], patience)[0]:
                    data = os.read(self._descriptor, 2**20)
                else:
                    break
                self._size += file.write(data)
                self._is_open = bool(data)
        if self._size > MOST_BYTES:
            raise UserError(f"Standard input is over {MOST_BYTES >> 30} GiB.", _SAVE_IT)
