"""Asking a suite's run for some of its benchmarks, and reading what became of each."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisect_perf.errors import UserError
from bisect_perf.sandbox.view import View
from bisect_perf.system.cache import digest
from bisect_perf.workload.inside import suites
from bisect_perf.workload.inside.suites.perf_bisect_suite import MARK, REQUEST
from bisect_perf.metrics import Reading
from bisect_perf.metrics.units import Unit, parse_unit

MOST_BENCHMARKS = 3000  # the answers of more would not fit into what is kept of a run's output
SKIPPED = "it is skipped"
_ANSWER = re.compile(rf"^{MARK}(\{{.*\}})$", re.MULTILINE)


@dataclass
class Answers:
    readings: dict[str, Reading] = field(default_factory=dict)
    unrun: dict[str, str] = field(default_factory=dict)  # why, for each other benchmark
    details: str = ""  # of the failure that is likeliest to matter


class Exchange:
    """`folder` holds the code for inside a run, where that may read and write freely."""

    def __init__(self, view: View, standing: Mapping[str, object]) -> None:
        self.folder, self._standing = view.exchange / "suite", standing
        shutil.copytree(Path(suites.__file__).parent, self.folder, ignore=shutil.ignore_patterns("__*"))

    def variables(self, wanted: Sequence[str], calls: int = 0) -> dict[str, str]:
        """With none wanted, all are. Without a number of `calls`, each gets as many as fit into a moment."""
        request = self.folder / f"{digest(wanted, calls)}.json"
        request.write_text(json.dumps({**self._standing, "wanted": dict.fromkeys(wanted), "calls": calls}))
        return {REQUEST: str(request)}


def answers_in(stdout: str) -> Answers | None:
    """None where it was no suite's run."""
    lines, answers = _ANSWER.findall(stdout), Answers()
    if len(lines) > MOST_BENCHMARKS:
        raise UserError(f"The suite has over {MOST_BENCHMARKS:,} benchmarks to run.", "Choose fewer of them.")
    for told in sorted(map(json.loads, lines), key=lambda told: ("failed" not in told, not told["name"])):
        name, stated = told["name"], told.get("unit", "")
        if "value" in told and (reading := (parse_unit(stated) or Unit(stated)).reading(told["value"])):
            answers.readings[name] = reading
        elif name:
            answers.unrun[name] = told.get("failed", "its value is negative" if "value" in told else SKIPPED)
        answers.details = answers.details or told.get("details", "")
    return answers if lines else None
