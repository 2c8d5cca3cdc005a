"""What a run's copy of the workload's code tells the tool, while it prints and computes the same."""

import shutil
from contextlib import suppress
from pathlib import Path

from bisect_perf.workload.durations.prints import BareDurations
from bisect_perf.workload.durations.ticks import tick_edits
from bisect_perf.workload.inside import endless
from bisect_perf.workload.loops import counting_edits
from bisect_perf.workload.source import edited, parsed


class Probes:
    """`folder` is one that runs may read."""

    def __init__(self, folder: Path) -> None:
        self._counter = folder / "endless.py"
        self.durations = BareDurations()
        self.has_endless_loop = False

    def placed(self, source: str) -> str:
        """Its lines keep their numbers."""
        with suppress(SyntaxError, RecursionError):
            tree = parsed(source)
            counter = f'__import__("runpy").run_path({str(self._counter)!r})["rounds"]'
            if loops := list(counting_edits(tree, counter)):
                shutil.copyfile(endless.__file__, self._counter)
                self.has_endless_loop = True
            return edited(source, [*loops, *self.durations.edits(tree), *tick_edits(tree)])
        return source
