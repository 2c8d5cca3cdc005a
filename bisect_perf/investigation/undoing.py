"""`--undo`: the smallest tested patch that takes a culprit's slowdown out of the newest code."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Published, Spec, Undone
from bisect_perf.history.nightlies import commit_of
from bisect_perf.history.patching import Hunk, patch_between, undoing_hunks, with_hunks
from bisect_perf.investigation.ends.versions import Ends
from bisect_perf.investigation.judging import search_for
from bisect_perf.investigation.narrow.guesses import search_suspects_first
from bisect_perf.investigation.narrow.leads import Lead, Question
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.narrow.tags import holding
from bisect_perf.investigation.notes import Notes
from bisect_perf.result import MetricEffect, Remedy
from bisect_perf.search.reducing import fewest
from bisect_perf.search.sampler import Untestable
from bisect_perf.search.verdicts import Estimate

RESTORED = 0.4  # of the culprit's slowdown, which its whole undo must take away
KEPT = 0.7  # of what the whole undo gains, which fewer hunks must keep
MOST_COPIES, MOST_BUILDS = 80, 24  # mixtures of hunks that are tried
MOST_UNDONE = 5


@dataclass(frozen=True)
class Target:
    """Code to take the culprit out of."""

    title: str
    commit: str
    spec: Spec


def remedies_for(
    leads: Sequence[Lead], ends: Ends, searcher: Searcher, sources: Sources, notes: Notes
) -> Iterator[tuple[int, Remedy]]:
    """Each with its lead's place, as soon as it is known. Without --undo there is only the advice."""
    undoable = [at for at, lead in enumerate(leads) if _can_be_undone(lead)][:MOST_UNDONE]
    if sources.settings.undo:
        yield from ((at, _remedy(leads[at], ends, searcher, sources, notes)) for at in undoable)
        if leads and not undoable:
            notes.add("There is no patch: --undo needs a single commit that made it slower.")
    elif undoable and not notes.command_line.subcommand:
        notes.advise("For the smallest patch that takes the slowdown out again:", {"--undo": True})


def _can_be_undone(lead: Lead) -> bool:
    commits = lead.commits
    is_one = commits and len(commits.hashes) == 1 and not (commits.missing or commits.submodule)
    return bool(is_one and lead.estimate.ratio > 1)


def _remedy(lead: Lead, ends: Ends, searcher: Searcher, sources: Sources, notes: Notes) -> Remedy:
    question = Question(lead.metric, math.log(lead.estimate.ratio), "slowdown")
    undoing = _Undoing(lead, searcher.asking(question), sources, notes)
    passed: list[str] = []
    has_conflict = False
    for target in undoing.targets(ends):
        if has_conflict and target.commit != undoing.culprit:
            continue
        notes.observer.stage(f"Taking {undoing.culprit[:8]} out of {target.title}")
        try:
            searcher.measurer.first_run(target.spec, [lead.metric])
            remedy = undoing.mended(target) or undoing.patched(target)
        except Untestable:
            passed.append(f"{target.title[0].upper()}{target.title[1:]} could not be tested.")
            continue
        if remedy:
            return remedy.model_copy(update={"note": " ".join([*passed, remedy.note]).strip()})
        if searcher.measurer.budget.stop:
            break
        if target.commit == undoing.culprit:
            passed.append("Undoing its code did not restore the speed.")
        else:
            has_conflict = True
            passed.append(f"On {target.title}, later changes conflict with the undo or keep the slowdown.")
    return Remedy(note=" ".join(passed) or "The run ended before an undo was confirmed.")


class _Undoing:
    def __init__(self, lead: Lead, searcher: Searcher, sources: Sources, notes: Notes) -> None:
        assert lead.commits
        self._lead, self._searcher, self._sources, self._notes = lead, searcher, sources, notes
        self._measurer, self._repository = searcher.measurer, lead.commits.repository
        self._parent, self.culprit = lead.commits.span
        base = holding(lead)
        self._base = replace(
            base.within(replace(base.surroundings, as_of=sources.settings.as_of)),
            compiled=lead.after.has_extensions,
        )

    def targets(self, ends: Ends) -> Iterator[Target]:
        """The newest first."""
        lead, repository, own = self._lead, self._repository, self._lead.after.spec
        if lead.evidence == "undo":  # nothing builds
            release = own.undone.base if own.undone else own.published
            assert isinstance(release, Published)
            tag = commit_of(lead.after.venv.installed[lead.package], repository)
            yield Target(f"release {release.version}", tag, own.at(release))
            return
        later = {repository.resolve("HEAD") or "": "the default branch"}
        for bad in ends.named[1:] if lead.package == self._sources.package.name else ():
            commit = bad.commit or (bad.version and repository.tagged(lead.package, bad.version))
            later.setdefault(commit or "", f"the bad end, {bad.label}")
        for commit, title in later.items():
            if commit == self.culprit:
                yield Target(title, commit, own)
                return
            if commit and repository.is_ancestor(self.culprit, commit):
                yield Target(title, commit, self._base.at(Commit(commit, clean=True)))
        yield Target("the culprit itself", self.culprit, own)

    def mended(self, target: Target) -> Remedy | None:
        """Where the target is fast already."""
        lead, searcher, measurer = self._lead, self._searcher, self._measurer
        if target.commit == self.culprit or lead.evidence == "undo":
            return None
        slowdown = searcher.question.gap
        if searcher.gauge(lead.before.spec, target.spec, RESTORED * slowdown) > RESTORED * slowdown:
            return None
        gain = searcher.holds(target.spec, lead.after.spec, lead.estimate.ratio)
        if gain.verdict != "slower":
            return None
        question = Question(lead.metric, math.log(gain.estimate.ratio), "fix")
        search = search_for(question.gap, searcher.min_effect, measurer)
        whole = Lead(
            lead.package, lead.after, measurer.environment(target.spec), lead.metric, gain.inverted().estimate
        )
        finder, fixes = replace(searcher, question=question, search=search), list[Lead]()
        with measurer.budget.until_stopped():
            for found in search_suspects_first(
                whole, whole.specs, self._base, finder, self._sources, self._notes
            ):
                if fixes := [each for each in found.leads if each.commits]:
                    break
        return Remedy(
            target=target.title,
            commit=target.commit,
            effect=self._effect((fixes[0] if fixes else whole).estimate),
            is_mended=True,
            mended_by=fixes[0].commits.described() if fixes and fixes[0].commits else [],
        )

    def patched(self, target: Target) -> Remedy | None:
        hunks = undoing_hunks(self._repository.git, self._parent, self.culprit, target.commit)
        python = [hunk for hunk in hunks if hunk.path.endswith(".py")]
        is_buildable = not target.spec.published
        needs_build = is_buildable and not self._run_as_they_are(hunks, target)
        for chosen, by_building in [(python, False), (hunks, True)][: 1 + needs_build]:
            level = RESTORED * self._searcher.question.gap
            if chosen and (gain := self._gain(target, chosen, level, by_building)) > level:
                few = self._fewest(target, chosen, KEPT * gain, by_building)
                for attempt in dict.fromkeys([tuple(few), tuple(chosen)]):
                    if remedy := self._confirmed(target, attempt, len(hunks), gain, is_buildable):
                        return remedy
        return None

    def _run_as_they_are(self, hunks: Sequence[Hunk], target: Target) -> bool:
        """Whether all their files are installed as Python, and none is also compiled."""
        package = self._measurer.environment(target.spec).venv.installed[self._lead.package]
        compiled = {file.partition(".")[0] for file in package.binaries}
        plain = tuple(
            f"/{file}" for file in package.files if file.endswith(".py") and file[:-3] not in compiled
        )
        return all(f"/{hunk.path}".endswith(plain) for hunk in hunks)

    def _fewest(
        self, target: Target, hunks: Sequence[Hunk], level: float, by_building: bool
    ) -> Sequence[Hunk]:
        def suffices(some: Sequence[Hunk]) -> bool:
            return not self._measurer.budget.stop and self._gain(target, some, level, by_building) > level

        self._notes.observer.stage(f"Looking for the fewest of {len(hunks):,} hunks that restore the speed")
        return fewest(hunks, suffices, MOST_BUILDS if by_building else MOST_COPIES)

    def _gain(self, target: Target, hunks: Sequence[Hunk], level: float, by_building: bool) -> float:
        """The log ratio of the target over itself with the hunks. 0 where that does not build or run."""
        mixture = self._mixture(target, hunks, by_building)
        with suppress(Untestable):
            without, whole = map(self._measurer.environment, (mixture, target.spec))
            if without.fingerprint != whole.fingerprint:
                return self._searcher.gauge(mixture, target.spec, level)
        return 0

    def _mixture(
        self, target: Target, hunks: Sequence[Hunk], by_building: bool, *, clean: bool = False
    ) -> Spec:
        git, spec = self._repository.git, target.spec
        commit, name = with_hunks(git, target.commit, hunks), f"{spec.label} less {len(hunks)} of the hunks"
        if by_building:
            patched = target.commit, patch_between(git, target.commit, commit)
            return spec.at(Commit(commit, clean=clean, patched=patched), name)
        assert isinstance(spec.origin, Published | Commit)
        return replace(spec, compiled=False).at(Undone(spec.origin, commit, target.commit), name)

    def _confirmed(
        self, target: Target, hunks: Sequence[Hunk], of: int, gain: float, by_building: bool
    ) -> Remedy | None:
        """On fresh runs and, where the project builds, on a clean build of the patch itself."""
        git, measurer = self._repository.git, self._measurer
        self._notes.observer.stage("Confirming the patch")
        mixture = replace(
            self._mixture(target, hunks, by_building, clean=True), name=f"{target.spec.label} patched"
        )
        try:
            judgement = self._searcher.holds(mixture, target.spec, math.exp(gain))
        except Untestable:
            return None
        if judgement.verdict != "slower" or math.log(judgement.estimate.interval[1]) < KEPT * gain:
            return None
        return Remedy(
            target=target.title,
            commit=target.commit,
            effect=self._effect(judgement.inverted().estimate),
            patch=patch_between(git, target.commit, with_hunks(git, target.commit, hunks)),
            hunks=(len(hunks), of),
            output_difference=measurer.output_difference(target.spec, mixture),
            note="" if by_building else "It was tried on the published wheel, and not built.",
        )

    def _effect(self, estimate: Estimate) -> MetricEffect:
        return MetricEffect(metric=self._lead.metric, verdict="faster", **vars(estimate))
