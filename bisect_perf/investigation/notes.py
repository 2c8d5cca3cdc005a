"""What the report says in passing. Stages only add to it, and nothing that they do depends on it."""

from dataclasses import dataclass, field

from bisect_perf.observer import Observer
from bisect_perf.result import Advice
from bisect_perf.settings import Changes, CommandLine


@dataclass(frozen=True)
class Notes:
    observer: Observer
    command_line: CommandLine = field(default_factory=CommandLine)
    texts: list[str] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)

    def add(self, text: str) -> None:
        """For the screen and for the report."""
        if text and text not in self.texts:
            self.texts.append(text)
            self.observer.note(text)

    def advise(self, text: str, changes: Changes | None = None) -> None:
        """With `changes`, the user's command follows, with those options set."""
        advice = Advice(text=text, command=self.command_line.changed(changes) if changes else "")
        if advice not in self.advice:
            self.advice.append(advice)

    def take_back(self, text: str) -> None:
        """Out of the report, where what it spoke of came to nothing."""
        self.texts[:] = [each for each in self.texts if each != text]

    def aside(self) -> "Notes":
        """A copy that shows nothing, and whose additions stay out of this one."""
        return Notes(Observer(), self.command_line, list(self.texts), list(self.advice))
