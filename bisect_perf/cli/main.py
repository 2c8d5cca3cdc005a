"""The entry point, and the one place that prints errors."""

import gc
import io
import signal
import sys
import textwrap
from collections.abc import Callable

from bisect_perf.errors import UserError, explaining
from bisect_perf.report.text import inert

INTERRUPTED_STATUS = 130


def main(act: Callable[[list[str]], None] | None = None) -> None:
    """`act` takes the arguments, in place of the commands."""
    gc.set_threshold(100_000)  # collecting while scipy and matplotlib load would cost a third more
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        from bisect_perf.cli.commands import dispatch

        with explaining():
            (act or dispatch)(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)
    except UserError as error:
        _fail(error)


def _fail(error: UserError) -> None:
    from bisect_perf.report.secrets import redact

    parts = [f"Error: {error.message}", textwrap.indent(error.details, "    "), error.hint]
    text = inert("\n".join(part for part in parts if part))
    print(redact(text), file=sys.stderr)
    sys.exit(error.exit_status)
