"""Runs that are alive at the same time, in one private copy. None of them may write to it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bisect_perf.sandbox.inside import pace
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.runner import Finished, Line


class Spoilt(Exception):
    """They did not go as whole runs do. Its text says how."""


@dataclass
class Company:
    """`timeout` is for each call. Each run gets a folder of its own within `temporary`."""

    _line: Line
    way: str
    _timeout: float | None
    _temporary: str
    _plain: Callable[[Finished], Finished]
    _count: int = 0

    def hold(self, invocations: Sequence[Invocation]) -> list[int]:
        """Starts them all, and returns their numbers once each stands before its timed part."""
        numbers = list(range(self._count, self._count + len(invocations)))
        self._count += len(invocations)
        runs = {number: self._apart(each, number) for number, each in zip(numbers, invocations, strict=True)}
        if not self._line.hold(runs, self._timeout, at_once=self.way == pace.TURNS_THROUGHOUT):
            raise Spoilt("one did not reach its timed part")
        return numbers

    def finish(self, numbers: Sequence[int]) -> list[Finished]:
        return list(
            map(self._plain, self._line.finish(numbers, self._timeout, in_turns=self.way != pace.QUEUED))
        )

    def _apart(self, invocation: Invocation, number: int) -> Invocation:
        os.mkdir(f"{self._temporary}/{number}")
        shared = invocation.env["TMPDIR"]
        env = {
            name: f"{value}/{number}" if value == shared else value for name, value in invocation.env.items()
        }
        return replace(invocation, env={**env, pace.WAY: self.way})
