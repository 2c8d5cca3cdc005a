"""What the command shows beside its progress: a question before a stranger's code, and the answer."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console

from bisect_perf.errors import UserError
from bisect_perf.observer import Observer
from bisect_perf.report.text import inert
from bisect_perf.system.cache import Cache

if TYPE_CHECKING:
    from bisect_perf.result import Result


class Terminal(Observer):
    def __init__(self) -> None:
        self.screen = ExitStack()  # what must be taken down before anything else is printed

    def require_consent(self, disclosure: str, *, given: bool) -> None:
        print(disclosure, file=sys.stderr)
        if given:
            return
        print("\nRun it? [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline() if sys.stdin and sys.stdin.isatty() else ""
        print(file=sys.stderr)
        if answer.strip().lower() not in ("y", "yes"):
            raise UserError(
                "Nothing was run.", "Answer y at a terminal, or pass --yes if you trust the file."
            )

    @contextmanager
    def reporting(self, result: "Result", folder: Path | None) -> Iterator[None]:
        from bisect_perf.report.terminal import show_result

        self.screen.close()
        if folder is None:
            yield
            return
        try:
            show_result(Console(highlight=False), result)
        finally:  # a closed pipe must not cost the reports
            with _own_matplotlib_settings():
                yield
        print(f"\nReport: {inert(str(folder / 'report.md'))} (also report.html, plot.png and result.json)")
        if names := list(result.workload.files):
            shown = (
                f"{len(names):,} under {suite.folder}/"
                if (suite := result.workload.asv)
                else ", ".join(names)
            )
            print(f"The reports hold the text of these files of yours: {inert(shown)}")


@contextmanager
def _own_matplotlib_settings() -> Iterator[None]:
    """matplotlib reads these on first use. Workloads must not inherit them."""
    settings = {
        "MPLCONFIGDIR": str(Cache().root / "matplotlib"),
        "MPLBACKEND": "agg",
        "MPL_IGNORE_SYSTEM_FONTS": "1",  # listing them takes seconds, and its own font will do
    }
    inherited = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(inherited)
