"""Errors that are shown to the user as a message, without a traceback."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bisect_perf.result import Result


class UserError(Exception):
    """The tool cannot go on. `hint` is the next step; `details` is other programs' output."""

    exit_status = 1
    result: "Result | None" = None  # what was known by then, where it came in mid-search

    def __init__(self, message: str, hint: str = "", details: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.details = details

    def reword(self, change: Callable[[str], str]) -> None:
        self.message, self.hint, self.details = map(change, (self.message, self.hint, self.details))
        self.args = (self.message,)


class UsageError(UserError):
    """The command line is wrong or incomplete."""

    exit_status = 2


class DiskFull(UserError):
    def __init__(self, message: str = "The disk is full.") -> None:
        super().__init__(
            message,
            "Free some space (`perf-bisect cache prune`), or set PERF_BISECT_CACHE_DIR to a larger disk. "
            "The same command then resumes.",
        )


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise explained(error) from error


def explained(error: OSError) -> UserError:
    where = f": {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return DiskFull(f"The disk is full{where}.")
    hint = "Check that path and its permissions. PERF_BISECT_CACHE_DIR moves the tool's own files."
    return UserError(f"{error.strerror or error}{where}.", hint if where else "")
