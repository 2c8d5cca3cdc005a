"""Asking a suite's run for some of its benchmarks, and reading what became of each."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bisect_perf.errors import UserError
from bisect_perf.metrics import Reading
from bisect_perf.metrics.units import SECONDS, Unit, parse_unit
from bisect_perf.sandbox.runner import Finished
from bisect_perf.sandbox.view import View
from bisect_perf.system.cache import digest
from bisect_perf.system.process import last_lines
from bisect_perf.workload.inside import suites
from bisect_perf.workload.inside.suites.perf_bisect_suite import ENDINGS, KIND, MOST_BENCHMARKS, REQUEST

SKIPPED = "it is skipped"


@dataclass(frozen=True)
class Request:
    wanted: Sequence[str] = ()  # with none, all are
    calls: int = 0  # without a number, each gets as many as fit into a moment
    limit: float | None = None  # seconds, for an import or a benchmark that has no timeout of its own
    given_timeout: float | None = None  # the user's, which comes before a benchmark's own
    revision: str = ""  # its commit, or else its label


@dataclass
class Answers:
    """Each benchmark has a reading, or a reason for having none. One that timed out may have both."""

    readings: dict[str, Reading] = field(default_factory=dict)
    unrun: dict[str, str] = field(default_factory=dict)
    timed_out: list[str] = field(default_factory=list)  # their readings are lower bounds
    details: str = ""  # of the failure that is likeliest to matter


class Exchange:
    """`folder` holds the code for inside a run, where that may read and write freely."""

    def __init__(self, view: View) -> None:
        self.folder = view.exchange / "suite"
        shutil.copytree(Path(suites.__file__).parent, self.folder, ignore=shutil.ignore_patterns("__*"))

    def variables(self, request: Request) -> dict[str, str]:
        text = json.dumps({**vars(request), "wanted": dict.fromkeys(request.wanted), **self._more(request)})
        (file := self.folder / f"{digest(text)}.json").write_text(text)
        return {REQUEST: str(file)}

    def answers(self, finished: Finished) -> Answers | None:
        """None where it was no suite's run."""
        events, answers = [json.loads(text) for text in finished.told(KIND)], Answers()
        found = dict.fromkeys(each[0] for event in events for each in event.get("found", ()))
        if len(found) > MOST_BENCHMARKS:
            raise UserError(
                f"The suite has over {MOST_BENCHMARKS:,} benchmarks to run.", "Choose fewer of them."
            )
        endings: dict[str, Mapping[str, Any]] = {name: {"failed": "it was never reached"} for name in found}
        for event in (each for each in events if ENDINGS & each.keys()):
            endings |= dict.fromkeys(self._meant_by(event), event)
        for name, ending in endings.items():
            _enter(name, ending, answers)
        failures = sorted(
            (each for each in events if "details" in each), key=lambda each: "failed" not in each
        )
        answers.details = last_lines(failures[0]["details"], 30) if failures else ""
        return answers if events else None

    def _more(self, request: Request) -> Mapping[str, object]:
        """What its kind of suite is told besides."""
        return {}

    def _meant_by(self, event: Mapping[str, Any]) -> Sequence[str]:
        return [event["name"] or "the suite"]


def _enter(name: str, ending: Mapping[str, Any], answers: Answers) -> None:
    stated = ending.get("unit") or ""
    unit = parse_unit(stated) or Unit(stated)
    if "timed_out" in ending:
        answers.timed_out.append(name)
        answers.unrun[name] = f"it took over {ending['timed_out']:g} s"
        if unit == SECONDS:
            answers.readings[name] = Reading(ending["timed_out"] / ending["calls"], "s", "lower")
    elif "value" not in ending:
        answers.unrun[name] = last_lines(ending.get("failed", SKIPPED), 1)
    elif reading := unit.reading(ending["value"]):
        answers.readings[name] = reading
    else:
        answers.unrun[name] = "its value is negative"
