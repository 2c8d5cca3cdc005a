"""How an investigation tells the user what it is doing."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Tally:
    builds: int
    runs: int
    builds_left: int
    seconds_left: float | None


class Observer(Protocol):
    def stage(self, title: str) -> None: ...

    def note(self, text: str) -> None:
        """Something that stays on the screen."""

    def narrowed(self, before: str, after: str, candidates: int) -> None: ...

    def activity(self, text: str) -> None:
        """What is happening at this moment."""

    def busy(self, text: str) -> AbstractContextManager[None]:
        """Around work that is not timed, during which the screen may animate."""

    def counted(self, tally: Tally) -> None: ...

    def waiting(self, seconds_left: float, reason: str) -> None:
        """A cooldown's countdown, which ends with 0."""
