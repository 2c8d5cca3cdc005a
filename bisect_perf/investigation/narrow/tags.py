"""From a pair of published releases to source builds of their tags, and on to the commits between."""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace

from packaging.version import Version

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.environment import Environment
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Package, Spec
from bisect_perf.history.nightlies import commit_of
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.clean import clean_builds
from bisect_perf.investigation.ends.failures import fail_alike, last_error
from bisect_perf.investigation.narrow.commits import as_fallback, search_commits
from bisect_perf.investigation.narrow.guesses import against_parents, by_undoing
from bisect_perf.investigation.narrow.leads import Found, Lead
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.narrow.suspects import Suspects
from bisect_perf.investigation.notes import Notes
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.git import GitUnusable, RepositoryUnreachable
from bisect_perf.system.uv import IndexUnreachable


def holding(lead: Lead) -> Spec:
    """The lead's package, with everything else as the lead's later environment has it."""
    companions = sorted({*lead.before.companions(lead.package), *lead.after.companions(lead.package)})
    pins, own = tuple(lead.after.pins_besides(lead.package).values()), lead.after.spec.package
    surroundings = replace(lead.after.spec.surroundings, mode="hold", pins=pins, companions=tuple(companions))
    return Spec(surroundings, own if own and own.name == lead.package else Package(lead.package))


def search_between_tags(lead: Lead, searcher: Searcher, sources: Sources, notes: Notes) -> Iterator[Found]:
    """The commits that hold a release pair's change, or the pair itself where they cannot be searched."""
    pair = as_fallback(lead, searcher.question) or lead
    if sources.settings.releases_only and not sources.given_source(lead.package):
        yield Found((pair,))
        return
    try:
        yield from _Tags(lead, searcher, sources, notes).search(pair)
    except (RepositoryUnreachable, IndexUnreachable) as error:
        name = "" if lead.package == sources.package.name else f"{lead.package}="
        words = notes.command_line.values("--repo") if name else []
        if isinstance(error, GitUnusable):
            notes.advise(f"{error.hint} The same command then goes on to the commit.")
            yield _unsearched(pair, error.message)
            return
        notes.advise(
            "To go on to the commit, clone the repository and pass it.", {"--repo": [*words, f"{name}PATH"]}
        )
        yield _unsearched(pair, error.message)


def _unsearched(pair: Lead, why: str) -> Found:
    return Found((replace(pair, note=pair.note or f"Commits were not searched. {why}"),))


class _Tags:
    def __init__(self, lead: Lead, searcher: Searcher, sources: Sources, notes: Notes) -> None:
        self._lead, self._searcher, self._sources, self._notes = lead, searcher, sources, notes
        self._package, self._measurer = lead.package, searcher.measurer
        self._repository, self._base = sources.repository(lead.package), holding(lead)
        self._published = lead.before, lead.after
        self._versions = [Version(end.venv.pins[lead.package].version) for end in self._published]
        self._tags = [
            commit_of(end.venv.installed[lead.package], self._repository) for end in self._published
        ]
        self._suspects: Suspects | None = None

    def search(self, pair: Lead) -> Iterator[Found]:
        lead, base, searcher, sources = self._lead, self._base, self._searcher, self._sources
        if all(self._tags) and pair.kind != "packaging":
            self._suspects = Suspects(lead, self._tags, base, searcher, sources)
        if sources.settings.releases_only:
            if not (yield from self._by_undoing()):
                yield Found((pair,))
        elif not (
            self._suspects
            and (yield from against_parents(lead, self._suspects, base, searcher, sources, self._notes))
        ):
            yield from self._from_source(pair)

    def _by_undoing(self) -> Generator[Found, None, bool]:
        """Returns whether that named a commit."""
        has_named = False
        for found in by_undoing(self._lead, self._suspects, self._searcher) if self._suspects else ():
            has_named |= bool(found.leads)
            yield found
        return has_named

    def _from_source(self, pair: Lead) -> Iterator[Found]:
        package, versions, measurer = self._package, self._versions, self._measurer
        self._notes.observer.stage(f"Building {package} {versions[0]} and {versions[1]} from source")
        tags = self._tags
        ends = [
            self._base.at(Commit(tag), f"{versions[side]} from source")
            if tag
            else self._beyond(side, "has no tag")
            for side, tag in enumerate(tags)
        ]
        slow = self._searcher.question.fast_and_slow(*ends)[1].commit
        if pair.kind == "packaging" and slow and self._repository.native_sources(slow.hash):
            yield Found((pair,))
            return
        measurer.foresee(ends)
        testable = list(map(self._searcher.is_testable, ends))
        # With one broken end the search works inward; with two that fail alike, nothing will build.
        faults = [] if any(testable) else [measurer.faults[end.id] for end in ends]
        remedy = (faults and faults[0].remedy) or "Mend its build, whose log is with the reports."
        if faults and (yield from self._by_undoing()):
            self._notes.advise(f"{remedy} The same command then times the commit against its parent too.")
        elif faults and fail_alike(*faults):
            self._notes.advise(f"{remedy} The same command then goes on to the commit.")
            tool = faults[0].missing_tool
            yield _unsearched(
                pair,
                f"Building them needs {tool}."
                if tool
                else f"Neither tag can be tested: each {last_error(faults[0])}",
            )
        else:
            yield from self._if_it_shows(pair, ends, all(testable))

    def _if_it_shows(self, pair: Lead, ends: list[Spec], are_testable: bool) -> Iterator[Found]:
        """The commits between the two source builds, unless those lack the change."""
        tags, sides = self._tags, (0, 1)
        fallen = [self._lost_extensions(side, ends[side]) for side in sides]
        if are_testable and sum(fallen) == 1:  # then the two are not alike
            ends = [replace(ends[side], compiled=fallen[side]) for side in sides]
        ends, gone = self._compared(ends)
        wrong = [False, False]
        if gone and not any(fallen):
            built = [self._measurer.ready(end.id) for end in ends]
            wrong = [
                bool(tags[side] and self._changed_sources(self._published[side], built[side]))
                for side in sides
            ]
        if any(wrong):
            ends, gone = self._compared(
                [self._beyond(side, "differs from its tag") if wrong[side] else ends[side] for side in sides]
            )
        if not gone:
            yield from self._commits_between(ends, beyond_tags=any(wrong) or not all(tags))
        elif any(fallen):
            self._notes.advise("Install a compiler and what its extensions need, and run the same command.")
            if not (yield from self._by_undoing()):
                yield _unsearched(
                    pair, "Built here, it lacks the compiled extensions of its published wheels."
                )
        elif not (any(wrong) or all(tags)):
            yield _unsearched(pair, "A release has no tag, and the commits around it lack the change.")
        else:
            note = "Built from source, the releases do not show this gap: it lies in their packaging."
            yield Found((replace(self._lead, kind="packaging", note=note),))

    def _commits_between(self, ends: list[Spec], *, beyond_tags: bool) -> Iterator[Found]:
        hints, whole = self._suspects.hints if self._suspects else {}, Found()
        for found in search_commits(
            self._lead, ends, self._base, self._searcher, self._sources, self._notes, hints
        ):
            kept = found.leading_to(filter(self._was_released, found.leads)) if beyond_tags else found
            whole += kept
            yield kept
        testable = not any(end.id in self._measurer.faults for end in ends)
        answered = testable and (whole.gradual or whole.suspects)
        if whole.leads or answered or self._measurer.budget.stop:
            return
        if testable or not (yield from self._by_undoing()):
            note = "The commits that can be built and run do not show the change."
            yield Found((replace(self._lead, note=note),))

    def _compared(self, ends: list[Spec]) -> tuple[list[Spec], bool]:
        """The ends, built clean if stale files could have hidden the gap, and whether it is gone."""
        level = abs(math.log(self._lead.estimate.ratio)) / 2
        try:
            if self._searcher.gauge(ends[0], ends[1], level) > level:
                return ends, False
            verdict = self._searcher.holds(ends[0], ends[1], self._lead.estimate.ratio, strict=False).verdict
        except Untestable:
            return ends, False
        gone = verdict in ("same", "faster")
        if gone and (clean := clean_builds(ends, self._measurer)) != ends:
            return self._compared(clean)
        return ends, gone

    def _lost_extensions(self, side: int, end: Spec) -> bool:
        built = self._measurer.installed(end)
        return bool(built and not built.has_extensions and self._published[side].is_compiled(self._package))

    def _beyond(self, side: int, reason: str) -> Spec:
        """The nearest tag outside the pair, or else the start or the tip of the history."""
        own, repository = self._versions[side], self._repository
        tags = version_tags(repository.tags, self._package)
        if own < self._versions[1 - side]:
            nearest = max((other for other in tags if other < own), default=None)
            fallback = repository.root("HEAD"), "the first commit"
        else:
            nearest = min((other for other in tags if other > own), default=None)
            fallback = repository.resolve("HEAD") or "", "the default branch"
        commit, name = (repository.tagged(self._package, nearest), tags[nearest]) if nearest else fallback
        self._notes.add(f"{self._package} {own} {reason}, so the search extends to {name}.")
        return self._base.at(Commit(commit))

    def _changed_sources(self, first: Environment, second: Environment) -> set[str]:
        old, new = (end.venv.file_hashes(self._package) for end in (first, second))
        changed = (file for file in {*old, *new} if old.get(file) != new.get(file))
        return {file for file in changed if file.endswith(".py") and "version" not in file.rpartition("/")[2]}

    def _was_released(self, lead: Lead) -> bool:
        """A search beyond the tags may meet another release's change, in files that this pair left alone."""
        changed = self._changed_sources(lead.before, lead.after)
        return not changed or bool(changed & self._changed_sources(*self._published))
