"""`--undo`: the smallest tested patch that takes a culprit's slowdown out of the newest code."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.spec import Published, Spec, Undone
from bisect_perf.history.completing import completed
from bisect_perf.history.nightlies import commit_of
from bisect_perf.history.patching import Hunk, patch_between, undoing_hunks, with_hunks
from bisect_perf.history.repository import NATIVE_SOURCE
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.gap import verdict_on
from bisect_perf.investigation.leads import Lead, Proven
from bisect_perf.investigation.narrow.loop import follow
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.result import MetricEffect, Remedy
from bisect_perf.search.sampler import Untestable
from bisect_perf.search.stats.evidence import Estimate
from bisect_perf.search.steer.reducing import fewest

RESTORED = 0.4  # of the culprit's slowdown, which its whole undo must take away
KEPT = 0.7  # of what the whole undo gains, which fewer hunks must keep
MOST_COPIES, MOST_BUILDS = 80, 24  # mixtures of hunks that are tried


@dataclass(frozen=True)
class Target:
    """Code to take the culprit out of."""

    title: str
    commit: str
    spec: Spec


def can_be_undone(culprit: Proven) -> bool:
    commits = culprit.lead.commits
    is_one = commits and len(commits.hashes) == 1 and not (commits.missing or commits.submodule)
    return bool(is_one and culprit.proof.estimate.ratio > 1)


def undo(culprit: Proven, trail: Trail, context: Context) -> None:
    """Gives the culprit its remedy, which says so if the run is stopped first."""
    if can_be_undone(culprit):
        culprit.remedy = Remedy(note="The run ended before an undo was confirmed.")
        culprit.remedy = _Undoing(culprit, trail, context).remedy()


class _Undoing:
    def __init__(self, culprit: Proven, trail: Trail, context: Context) -> None:
        self._lead = lead = replace(culprit.lead, ratio=culprit.proof.estimate.ratio)
        assert lead.commits
        self._trail, self._context, self._revisions = trail, context, context.revisions
        self._repository, self._slowdown = lead.commits.repository, math.log(lead.ratio)
        self._parent, self.culprit = lead.commits.span
        self._whole_undo: Sequence[Hunk] = ()  # for the target at hand
        base = lead.environment_between()
        base = base.within(replace(base.surroundings, as_of=context.settings.as_of))
        self._base = replace(base, compiled=lead.after.has_extensions)

    def remedy(self) -> Remedy:
        passed: list[str] = []
        has_conflict = False
        for target in self._targets():
            if has_conflict and target.commit != self.culprit:
                continue
            self._context.observer.stage(f"Taking {self.culprit[:8]} out of {target.title}")
            try:
                self._context.measurer.first_run(target.spec, [self._lead.metric])
                remedy = self._mended(target) or self._patched(target)
            except Untestable:
                passed.append(f"{target.title[0].upper()}{target.title[1:]} could not be tested.")
                continue
            if remedy:
                return remedy.model_copy(update={"note": " ".join([*passed, remedy.note]).strip()})
            if target.commit == self.culprit:
                passed.append("Undoing its code did not restore the speed.")
            else:
                has_conflict = True
                passed.append(
                    f"On {target.title}, later changes conflict with the undo or keep the slowdown."
                )
        return Remedy(note=" ".join(passed))

    def _targets(self) -> Iterator[Target]:
        """The newest first."""
        lead, repository, own = self._lead, self._repository, self._lead.after.spec
        if lead.evidence == "undo":  # nothing builds
            release = own.undone.base if own.undone else own.published
            assert isinstance(release, Published)
            tag = commit_of(lead.after.venv.installed[lead.package], repository)
            yield Target(f"release {release.version}", tag, own.at(release))
            return
        later = {repository.resolve("HEAD") or "": "the default branch"}
        if lead.package == self._trail.whole.package:
            bad = self._trail.whole.after
            built, installed = bad.spec.commit, bad.venv.installed[lead.package]
            commit = built.hash if built else commit_of(installed, repository)
            later.setdefault(commit, f"the bad end, {bad.spec.label}")
        for commit, title in later.items():
            if commit == self.culprit:
                yield Target(title, commit, own)
                return
            if commit and repository.is_ancestor(self.culprit, commit):
                yield Target(title, commit, self._base.at(Commit(commit, clean=True)))
        yield Target("the culprit itself", self.culprit, own)

    def _mended(self, target: Target) -> Remedy | None:
        """Where the target is fast already. The search for what mended it blames nobody."""
        lead, context, level = self._lead, self._context, RESTORED * self._slowdown
        if target.commit == self.culprit or lead.evidence == "undo":
            return None
        if self._trail.estimate(lead.before.spec, target.spec, level) > level:
            return None
        gain = verdict_on(target.spec, lead.after.spec, lead.metric, lead.ratio, context)
        if gain.verdict != "slower":
            return None
        estimate, gap = gain.inverted().estimate, math.log(gain.estimate.ratio)
        fast = self._revisions.environment(target.spec)
        whole = Lead("commits", lead.package, lead.after, fast, lead.metric, estimate.ratio, base=self._base)
        least = {lead.metric: max(math.log1p(context.settings.min_effect), gap / 3)}
        pursuit = context.search.pursue(whole.pair, lead.metric, "fix", gap, least, blames=False)
        trail = Trail(context, pursuit, "fix", whole)
        fix = next((each for each in follow(trail) if each in trail.culprits and each.lead.commits), None)
        return Remedy(
            target=target.title,
            commit=target.commit,
            effect=self._effect(fix.proof.estimate if fix else estimate),
            is_mended=True,
            mended_by=fix.lead.commits.described() if fix and fix.lead.commits else [],
        )

    def _patched(self, target: Target) -> Remedy | None:
        hunks = self._whole_undo = undoing_hunks(
            self._repository.git, self._parent, self.culprit, target.commit
        )
        shipped = self._run_as_they_are(hunks, target)
        is_buildable = not target.spec.published
        tries = [(shipped, False), (hunks, True)] if is_buildable and shipped != hunks else [(shipped, False)]
        for chosen, by_building in tries:
            level = RESTORED * self._slowdown
            if chosen and (gain := self._gain(target, chosen, level, by_building)) > level:
                few = self._fewest(target, chosen, KEPT * gain, by_building)
                remedies = []
                for attempt in dict.fromkeys([tuple(few), tuple(chosen)]):
                    if remedy := self._confirmed(target, attempt, len(hunks), gain, is_buildable):
                        remedies.append(remedy)
                        if not remedy.tests or remedy.tests.passed:
                            return remedy
                if remedies:  # which says that it fails
                    return remedies[0]
        return None

    def _run_as_they_are(self, hunks: Sequence[Hunk], target: Target) -> list[Hunk]:
        """Those in files that are shipped, and not also compiled."""
        package = self._revisions.environment(target.spec).venv.installed[self._lead.package]
        compiled = {file.partition(".")[0] for file in package.binaries}
        usable = (file for file in package.files if file.partition(".")[0] not in compiled)
        plain = tuple(f"/{file}" for file in usable if not NATIVE_SOURCE.search(file))
        present = self._repository.git.tree(target.commit)[0]
        return [hunk for hunk in hunks if f"/{hunk.path}".endswith(plain) or hunk.path not in present]

    def _fewest(
        self, target: Target, hunks: Sequence[Hunk], level: float, by_building: bool
    ) -> Sequence[Hunk]:
        def suffices(some: Sequence[Hunk]) -> bool:
            return self._gain(target, some, level, by_building) > level

        self._context.observer.stage(
            f"Looking for the fewest hunks that restore the speed, of {len(hunks):,}"
        )
        return fewest(hunks, suffices, MOST_BUILDS if by_building else MOST_COPIES)

    def _gain(self, target: Target, hunks: Sequence[Hunk], level: float, by_building: bool) -> float:
        """The log ratio of the target over itself with the hunks. 0 where that does not build or run."""
        mixture = self._mixture(target, hunks, by_building)
        with suppress(Untestable):
            without, whole = map(self._revisions.environment, (mixture, target.spec))
            if without.fingerprint != whole.fingerprint:
                return self._trail.estimate(mixture, target.spec, level)
        return 0

    def _mixture(
        self, target: Target, hunks: Sequence[Hunk], by_building: bool, *, clean: bool = False
    ) -> Spec:
        git, spec = self._repository.git, target.spec
        whole = completed(git, hunks, target.commit, self._parent, self._whole_undo)[0]
        commit, name = with_hunks(git, target.commit, whole), f"{spec.label} less {len(hunks)} of the hunks"
        if by_building:
            patched = target.commit, patch_between(git, target.commit, commit)
            return spec.at(Commit(commit, clean=clean, patched=patched), name)
        assert isinstance(spec.origin, Published | Commit)
        return replace(spec, compiled=False).at(Undone(spec.origin, commit, target.commit), name)

    def _confirmed(
        self, target: Target, hunks: Sequence[Hunk], of: int, gain: float, by_building: bool
    ) -> Remedy | None:
        """On fresh runs and, where the project builds, on a clean build of the patch itself."""
        git, book = self._repository.git, self._context.measurer.book
        self._context.observer.stage("Confirming the patch")
        mixture = replace(
            self._mixture(target, hunks, by_building, clean=True), name=f"{target.spec.label} patched"
        )
        try:
            judgement = verdict_on(mixture, target.spec, self._lead.metric, math.exp(gain), self._context)
        except Untestable:
            return None
        if judgement.verdict != "slower" or math.log(judgement.estimate.interval[1]) < KEPT * gain:
            return None
        whole, undefined = completed(git, hunks, target.commit, self._parent, self._whole_undo)
        commit, tester = with_hunks(git, target.commit, whole), self._context.tester
        notes = [] if by_building else ["It was tried on the published wheel, and not built."]
        notes += [f"It leaves undefined: {', '.join(undefined)}."] if undefined else []
        return Remedy(
            target=target.title,
            commit=target.commit,
            tests=tester.tested(mixture, (commit, target.commit), target.spec) if tester else None,
            effect=self._effect(judgement.inverted().estimate),
            patch=patch_between(git, target.commit, commit),
            hunks=(len(whole), max(of, len(whole))),
            output_difference=book.output_difference(target.spec.id, mixture.id),
            note=" ".join(notes),
        )

    def _effect(self, estimate: Estimate) -> MetricEffect:
        return MetricEffect(metric=self._lead.metric, verdict="faster", **vars(estimate))
