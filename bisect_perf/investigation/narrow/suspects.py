"""Guessing the commit with no build: by the profile, and by undoing changes on a copy of the newer side."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Published, Spec, Undone
from bisect_perf.explain.suspects import weigh
from bisect_perf.investigation.narrow.commits import CommitHistory
from bisect_perf.investigation.narrow.leads import Lead
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.observer import log
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.process import CommandFailed

RESTORED = 0.4  # of the lead's change, which an undo must take away
CLEARED = 0.25  # what is left of a commit's chance once its undo has had no effect
LIKELY = 0.5  # a chance at which a commit is built although no undo speaks for it


@dataclass(frozen=True)
class Guess:
    parent: str
    commit: str
    undo: tuple[Spec, Spec] | None = None  # without it and with it, where that made the difference


class Suspects:
    """The commits between the lead's sides, which `span` names. `hints` follows what the undos show."""

    def __init__(
        self, lead: Lead, span: Sequence[str], base: Spec, searcher: Searcher, sources: Sources
    ) -> None:
        self._lead, self._searcher, self._measurer = lead, searcher, searcher.measurer
        self.repository, (self._older, self._newer) = sources.repository(lead.package), span
        self._commits = self.repository.ordinary_commits(*span)
        self._ruled_out = set(sources.project(lead.package).skipped)
        self.may_be_python = True
        own = lead.after.spec
        is_its_own = own.package and own.package.name == lead.package and (own.published or own.commit)
        self._whole = own if is_its_own else base.at(Published(lead.after.venv.pins[lead.package].version))
        self.hints = (
            self._measurer.hints(lead.specs, lead.metric, self._profiled)
            if searcher.profiler and self._commits[1:]
            else {}
        )

    def rule_out(self, commit: str) -> None:
        self._ruled_out.add(commit)
        self.hints = {other: chance for other, chance in self.hints.items() if other != commit}

    def likeliest(self, least_chance: float) -> list[str]:
        ranked = sorted(self.hints, key=lambda commit: -self.hints[commit])
        return [each for each in ranked if self.hints[each] >= least_chance and each not in self._ruled_out]

    def newest_first(self, commits: Sequence[str]) -> list[str]:
        return sorted(commits, key=self._commits.index)

    def unsupported(self) -> Iterator[Guess]:
        for commit in self.likeliest(LIKELY)[:1]:
            yield Guess(self.repository.git.parents(commit)[0], commit)

    def undone_alone(self, commits: Sequence[str], most_in_vain: int) -> Iterator[Guess]:
        """Those whose own Python changes make the difference."""
        for commit in (each for each in commits if each not in self._ruled_out):
            for parent in self.repository.git.parents(commit):  # a root has none
                undone = self._undone(parent, commit, f"without {commit[:8]}")
                if restores := self._restores(undone):
                    yield Guess(parent, commit, (undone, self._whole))
                elif restores is not None:
                    self.hints = {**self.hints, commit: CLEARED * self.hints.get(commit, 0)}
                    most_in_vain -= 1
            if not most_in_vain:
                return

    def by_rewinding(self) -> Iterator[Guess]:
        """A search of the Python files' history alone, where those run beside the newer binaries."""

        def at(commit: str) -> Spec:
            return self._undone(commit, self._newer, f"rewound to {commit[:8]}")

        oldest = at(self._older)
        if not (restores := self._restores(oldest)):
            if restores is not None:
                self._clear_python()
            return
        ends = [(self._older, oldest), (self._newer, self._whole)]
        history = CommitHistory(self._lead.package, self.repository, ends, at, self.hints)
        title = f"Searching {history.candidates:,} commits of {history.package} with no build"
        for found in self._searcher.locate(history, self._lead, title):
            for lead in found.leads:
                assert lead.commits
                parent, commit = lead.commits.span
                is_one = self.repository.git.parents(commit) == [parent] and commit in self._commits
                if is_one and commit not in self._ruled_out:
                    yield Guess(parent, commit, lead.specs)

    def _profiled(self) -> dict[str, float]:
        lead, searcher = self._lead, self._searcher
        assert searcher.profiler
        searcher.observer.stage(
            f"Profiling {lead.before.spec.label} and {lead.after.spec.label} for suspects"
        )
        growth = searcher.profiler.growth(lead)
        hints = {}
        with searcher.observer.busy("Reading the history"), suppress(CommandFailed):  # the search needs none
            is_compiled = lead.after.is_compiled(lead.package)
            hints = weigh(self.repository.git, self._commits, growth, is_compiled=is_compiled)
        top = sorted(hints, key=lambda commit: -hints[commit])[:10]
        log.debug(f"Suspects: {', '.join(f'{commit[:8]} {hints[commit]:.0%}' for commit in top)}")
        return hints

    def _undone(self, older: str, newer: str, how: str) -> Spec:
        whole = self._whole
        assert isinstance(whole.origin, Published | Commit)
        return replace(whole, compiled=False).at(Undone(whole.origin, older, newer), f"{whole.label} {how}")

    def _restores(self, undone: Spec) -> bool | None:
        """None where it changes nothing, or does not run."""
        level = max(RESTORED * abs(math.log(self._lead.estimate.ratio)), self._searcher.threshold)
        with suppress(Untestable):
            without, whole = map(self._measurer.environment, (undone, self._whole))
            if without.fingerprint != whole.fingerprint:
                rise = self._searcher.gauge(undone, self._whole, level)
                log.debug(f"{self._whole.label} against {undone.label}: ×{math.exp(rise):.3g}")
                return rise > level
        return None

    def _clear_python(self) -> None:
        self.may_be_python = False
        others = self.repository.changing_more_than_python(self._older, self._newer)
        known = sum(self.hints.get(commit, 0) for commit in others)
        self.hints = {commit: self.hints.get(commit, 0) + (1 - known) / len(others) for commit in others}
