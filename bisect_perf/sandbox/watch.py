"""Looking at a run's processes while it goes on, so that it cannot take the machine's memory."""

from contextlib import suppress

import psutil

RESERVE, LEAST_RESERVE = 0.03, 256 * 2**20  # of the machine's memory, which is left to other programs


class Watch:
    """Of the descendants of one launcher. A run that holds more than `most_memory` is ended in any case.

    Where it `counts`, it also keeps their CPU time and memory. That is for systems on which the launcher does
    not inherit orphans, and so never learns what they used.
    """

    def __init__(self, launcher: int, most_memory: float | None, *, counts: bool) -> None:
        self._launcher, self._counts = launcher, counts
        machine = psutil.virtual_memory()
        self._available, self._reserve = machine.available, max(LEAST_RESERVE, RESERVE * machine.total)
        self._most, self._is_capped = most_memory or machine.total, bool(most_memory)
        self._seconds: dict[int, float] = {}
        self.memory = 0  # the most that one process was seen to hold
        self.has_ended_it = False

    @property
    def cpu(self) -> float:
        return sum(self._seconds.values())

    @property
    def processes(self) -> int:
        return len(self._seconds)

    def look(self) -> None:
        is_short = psutil.virtual_memory().available < self._reserve
        if not (is_short or self._counts or self._is_capped):  # listing processes would disturb a timed run
            return
        processes, held = psutil.Process(self._launcher).children(recursive=True), 0
        for each in processes:
            with suppress(psutil.Error):
                own = each.memory_info().rss
                held, self.memory = held + own, max(self.memory, own)
                self._seconds[each.pid] = sum(each.cpu_times()[:2])
        if held > self._most or (is_short and held > self._available / 2):
            self.has_ended_it = True
            for each in processes:
                with suppress(psutil.Error):
                    each.kill()
