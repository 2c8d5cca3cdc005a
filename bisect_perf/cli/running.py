"""Running an investigation, and handing over its result."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

from rich.console import Console

from bisect_perf.cli.display import progress_display
from bisect_perf.cli.main import INTERRUPTED_STATUS
from bisect_perf.errors import UserError
from bisect_perf.investigation.bisection import bisect
from bisect_perf.investigation.comparison import Side, compare
from bisect_perf.investigation.session import Session, open_session
from bisect_perf.lab.lab import INTERRUPTED
from bisect_perf.report.files import write_reports
from bisect_perf.report.privacy import scrub, scrub_text
from bisect_perf.report.result import Result
from bisect_perf.report.terminal import show_result
from bisect_perf.report.text import inert
from bisect_perf.settings import Settings

EXIT_STATUS = {"found": 0, "gradual": 0, "compared": 0, "no-regression": 3, "inconclusive": 4}
SLOWER_STATUS = 5
LOG_BYTES = 1_000_000


@dataclass(frozen=True)
class Destination:
    folder: Path | None
    json: Path | None

    @classmethod
    def checked(cls, folder: Path | None, json: Path | None) -> "Destination":
        """Found out now, not after an hour of runs."""
        if json and json.is_dir():
            raise UserError(f"--json {json} is a folder.", "Name a file.")
        for wanted in [folder or Path(), *([json.parent] if json and not json.exists() else [])]:
            nearest = next(path for path in (wanted.absolute(), *wanted.absolute().parents) if path.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
                raise UserError(
                    f"Cannot write the reports in {nearest}.", "Choose another place with --output or --json."
                )
        return cls(folder, json)

    def made(self) -> Path:
        if self.folder:
            return self.folder
        name = f"perf-bisect-{datetime.now():%Y%m%d-%H%M%S}"
        for number in count(1):
            folder = Path(name if number == 1 else f"{name}-{number}")
            try:
                folder.mkdir()
            except FileExistsError:
                continue
            break
        return folder


def run_bisection(settings: Settings, destination: Destination) -> int:
    return _run(settings, [settings.good, settings.bad], bisect, destination)[1]


def run_comparison(settings: Settings, destination: Destination, *, fail_if_slower: bool) -> int:
    sides = [Side.parse(text) for text in settings.sides]
    result, status = _run(
        settings, [side.revision for side in sides], lambda session: compare(session, sides), destination
    )
    slower = any(comparison.verdict == "slower" for comparison in result.comparisons)
    return SLOWER_STATUS if fail_if_slower and slower and status != INTERRUPTED_STATUS else status


def publish(result: Result, destination: Destination) -> Path:
    folder = destination.made()
    try:
        show_result(Console(highlight=False), result)
    finally:  # a closed pipe must not cost the reports
        write_reports(result, folder, destination.json)
    print(f"\nReport: {inert(str(folder / 'report.md'))} (also report.html, plot.png and result.json)")
    return folder


def _run(
    settings: Settings,
    revisions: Sequence[str],
    investigate: Callable[[Session], Result],
    destination: Destination,
) -> tuple[Result, int]:
    with (
        ExitStack() as screen,
        open_session(settings, screen.enter_context(progress_display()), revisions) as session,
    ):
        result = scrub(investigate(session))
        screen.close()
        folder = publish(result, destination)
        _keep_logs(session, result, folder)
        return result, INTERRUPTED_STATUS if session.lab.stopped == INTERRUPTED else EXIT_STATUS[
            result.outcome
        ]


def _keep_logs(session: Session, result: Result, folder: Path) -> None:
    for revision in result.revisions:
        if revision.log and (fault := session.lab.subjects[revision.id].fault):
            text = fault.details
            if fault.log and fault.log.exists():
                with fault.log.open("rb") as log:
                    log.seek(max(0, fault.log.stat().st_size - LOG_BYTES))
                    text = log.read().decode(errors="replace")
            (folder / revision.log).parent.mkdir(exist_ok=True)
            (folder / revision.log).write_text(scrub_text(inert(text)), encoding="utf-8")
