"""Why an investigation ends early: a limit, Ctrl-C or an error. What is known by then is still reported."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from bisect_perf.errors import UserError, explained
from bisect_perf.observer import log
from bisect_perf.search.sampler import Stopped
from bisect_perf.system.process import Overdue, deadline


@dataclass(frozen=True)
class Stop:
    reason: str
    error: BaseException | None = None  # to be raised once the result is out


class Limits:
    def __init__(self, max_time: float | None, max_runs: int) -> None:
        self._max_time, self._max_runs = max_time, max_runs
        self._began = time.monotonic()
        self.stop: Stop | None = None  # known once `until_stopped` has ended

    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def allow(self, seconds: float, runs: int) -> bool:
        """Whether that much more time, and that many runs in all, are within them."""
        return runs <= self._max_runs and not (self._max_time and self.elapsed() + seconds > self._max_time)

    def work(self, runs: int = 0) -> AbstractContextManager[None]:
        """Around new work, after which `runs` will have been made. Programs are ended at the time limit."""
        if runs > self._max_runs:
            raise Stopped(f"The limit of {self._max_runs:,} runs was reached.")
        if not self.allow(0, runs):
            raise Overdue
        return deadline(self._max_time and self._began + self._max_time)

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Around a whole outline, and nowhere else."""
        try:
            yield
        except Stopped as limit:
            self.stop = Stop(str(limit))
        except Overdue:
            self.stop = Stop(f"The time limit of {self._max_time:g} s was reached.")
        except KeyboardInterrupt as interrupt:
            self.stop = Stop("The run was interrupted.", interrupt)
        except Exception as caught:
            error = explained(caught) if isinstance(caught, OSError) else caught
            what = error.message if isinstance(error, UserError) else repr(error)
            self.stop = Stop(f"An error stopped the run: {what}", error)
        if self.stop:
            log.debug(self.stop.reason)
