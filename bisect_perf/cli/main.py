"""The entry point, and the one place that prints errors."""

import errno
import gc
import io
import os
import signal
import sys

from bisect_perf.errors import UserError

INTERRUPTED_STATUS = 130
# Set when the tool is started from a git hook or alias; they would aim every git command at that repository.
GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def main() -> None:
    gc.set_threshold(100_000)  # collecting while scipy and matplotlib load would cost a third more
    for name in GIT_LOCATIONS:
        os.environ.pop(name, None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        from bisect_perf.cli.commands import dispatch

        dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)
    except UserError as error:
        _fail(error)
    except OSError as error:
        _fail(_explained(error))


def _explained(error: OSError) -> UserError:
    where = f": {error.filename}" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        hint = "Free some space, for instance with `perf-bisect cache prune`. The same command then resumes."
        return UserError(f"The disk is full{where}.", hint)
    hint = "Check that path and its permissions. PERF_BISECT_CACHE_DIR moves the tool's own files."
    return UserError(f"{error.strerror or error}{where}.", hint if where else "")


def _fail(error: UserError) -> None:
    import re
    import textwrap

    from bisect_perf.report.text import inert

    parts = [f"Error: {error.message}", textwrap.indent(error.details, "    "), error.hint]
    text = inert("\n".join(part for part in parts if part))
    print(re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@", "", text), file=sys.stderr)
    sys.exit(error.exit_status)
