"""Guessing the commit with no build: by the profile, and by undoing changes on a copy of the newer side."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from bisect_perf.environments.spec import Published, Spec
from bisect_perf.explain.suspects import weigh
from bisect_perf.investigation.commit_line import CommitLine, CommitRange
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.leads import Lead
from bisect_perf.observer import log
from bisect_perf.search.engine import Pursuit
from bisect_perf.search.sampler import Untestable
from bisect_perf.search.stats.proving import PROVEN_PART
from bisect_perf.system.process import CommandFailed

RESTORED = 0.4  # of the lead's change, which an undo must take away
CLEARED = 0.25  # what is left of a commit's chance once its undo has had no effect
LIKELY = 0.5  # a chance at which a commit is built although no undo speaks for it
WORTH_AN_UNDO, MOST_IN_VAIN = 0.05, 4  # a suspect's least chance; undos that run and change nothing
LAST_RESORT, MOST_SUSPECTS = 0.005, 10  # the same where nothing builds


@dataclass(frozen=True)
class Guess:
    parent: str
    commit: str
    undo: Sequence[Spec] = ()  # without it and with it, where that made the difference
    rise: float = 0  # between those
    guilty_at: str = ""  # the later commit that it was taken out of for that


class Guesser:
    """Among the commits of `span`, which are the lead's two. `hints` follows what the undos show."""

    def __init__(
        self, lead: Lead, span: Sequence[str], line: CommitLine, pursuit: Pursuit, context: Context
    ) -> None:
        self._lead, self._pursuit, self._context = lead, pursuit, context
        self._repository, (self._older, self._newer) = line.repository, span
        self._commits = self._repository.ordinary_commits(*span)
        self._tried = set(context.sources.project(lead.package).skipped)
        self._may_be_shipped = True  # the change may lie in files that need no build
        whole = lead.after.spec
        if not (whole.package == line.base.package and (whole.published or whole.commit)):
            version = lead.after.venv.pins[lead.package].version
            whole = lead.environment_between().at(Published(version)) if version else line.at(self._newer)
        self.rewound = CommitLine(self._repository, whole, rewound_from=self._newer)
        self.hints: dict[str, float] = {}
        if context.profiler and self._commits[1:]:
            self.hints = context.measurer.hints(lead.specs, lead.metric, self._profiled)

    def worth_building(self, *, may_rewind: bool) -> Iterator[Guess]:
        yield from self._undone_alone(self._likeliest(WORTH_AN_UNDO), MOST_IN_VAIN)
        if may_rewind:
            yield from self.by_rewinding()
        for commit in self._likeliest(LIKELY)[:1]:
            yield Guess(self._repository.git.parents(commit)[0], commit)

    def by_rewinding(self) -> Iterator[Guess]:
        """A search of the shipped files' history alone, where those run beside the newer binaries."""
        line = self.rewound
        if not (restored := self._restored_by(line.at(self._older))):
            if restored is not None:
                self._clear_shipped_files()
            return
        between = CommitRange(line, {each: line.at(each) for each in (self._older, self._newer)}, self.hints)
        for spec in between.specs:
            self._context.revisions.add(spec)
        finder = self._pursuit.finder(between.graph)
        self._context.observer.stage(f"Searching the commits of {self._lead.package} with no build")
        while step := finder.next_step(self._pursuit.ledger.can_afford_more):
            finder.close(step)
            parent, commit = (between.hashes[revision] for revision in step.span.pair)
            is_one = commit in self._commits and self._repository.git.parents(commit) == [parent]
            rise = self._pursuit.sign * math.log(step.ratio)
            if is_one and rise > 0 and commit not in self._tried:
                yield Guess(parent, commit, (line.at(parent), line.at(commit)), rise)

    def last_resorts(self) -> Iterator[Guess]:
        """The newest first, since it may have switched on the code that an older one added."""
        likeliest = self._likeliest(LAST_RESORT)[:MOST_SUSPECTS] if self._may_be_shipped else []
        return self._undone_alone(sorted(likeliest, key=self._commits.index), MOST_SUSPECTS)

    def tried(self, guess: Guess, *, is_guilty: bool) -> None:
        """It is guessed no more. A search for the rest has to find a guilty one again, so it starts there."""
        self._tried.add(guess.commit)
        own = LIKELY if is_guilty else 0
        self.hints = {other: (1 - own) * chance for other, chance in self.hints.items()} | {guess.commit: own}

    def _likeliest(self, least_chance: float) -> list[str]:
        ranked = sorted(self.hints, key=lambda commit: -self.hints[commit])
        return [each for each in ranked if self.hints[each] >= least_chance and each not in self._tried]

    def _undone_alone(self, commits: Sequence[str], most_in_vain: int) -> Iterator[Guess]:
        for commit in commits:
            for parent in self._repository.git.parents(commit):  # a root has none
                undone = self.rewound.without(parent, commit, "without", commit)
                if restored := self._restored_by(undone):
                    yield Guess(parent, commit, (undone, self.rewound.base), restored, self._newer)
                elif restored is not None:
                    self.hints = {**self.hints, commit: CLEARED * self.hints.get(commit, 0)}
                    most_in_vain -= 1
            if not most_in_vain:
                return

    def _profiled(self) -> dict[str, float]:
        lead, context = self._lead, self._context
        assert context.profiler
        context.observer.stage(f"Profiling {lead.before.spec.label} and {lead.after.spec.label} for suspects")
        growth, hints = context.profiler.growth(lead), {}
        with context.observer.busy("Reading the history"), suppress(CommandFailed):  # the search needs none
            is_compiled = lead.after.is_compiled(lead.package)
            hints = weigh(self._repository.git, self._commits, growth, is_compiled=is_compiled)
        top = sorted(hints, key=lambda commit: -hints[commit])[:10]
        log.debug(f"Suspects: {', '.join(f'{commit[:8]} {hints[commit]:.0%}' for commit in top)}")
        return hints

    def _restored_by(self, undone: Spec) -> float | None:
        """The rise that it takes away, or 0 for a slight one. None if it changes nothing or does not run."""
        threshold = self._pursuit.threshold
        level = max(RESTORED * abs(math.log(self._lead.ratio)), PROVEN_PART * threshold)
        with suppress(Untestable):
            without, whole = map(self._context.revisions.environment, (undone, self.rewound.base))
            if without.fingerprint != whole.fingerprint:
                rise = self._pursuit.estimate([undone.id, whole.spec.id], level)
                log.debug(f"{whole.spec.label} against {undone.label}: ×{math.exp(rise):.3g}")
                return rise if rise > level else 0
        return None

    def _clear_shipped_files(self) -> None:
        self._may_be_shipped = False
        others = self._repository.changing_more_than_python(self._older, self._newer)
        known = sum(self.hints.get(commit, 0) for commit in others)
        self.hints = {commit: self.hints.get(commit, 0) + (1 - known) / len(others) for commit in others}
