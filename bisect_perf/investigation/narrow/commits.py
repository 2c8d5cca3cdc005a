"""Narrowing a lead between two source builds to its commits."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import MappingProxyType

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.history.repository import Repository
from bisect_perf.investigation.clean import clean_builds, in_doubt
from bisect_perf.investigation.narrow.leads import Commits, Found, Lead, Question, or_else
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.measurer import Measurer
from bisect_perf.result import StageKind, Suspect
from bisect_perf.search.findings import Step
from bisect_perf.search.sampler import OutOfBudget, Untestable

NO_HINTS: Mapping[str, float] = MappingProxyType({})


class CommitHistory:
    """From the first of `ends` to the second, each a hash with its revision. `at` gives those between."""

    kind: StageKind = "commits"

    def __init__(
        self,
        package: str,
        repository: Repository,
        ends: Sequence[tuple[str, Spec]],
        at: Callable[[str], Spec],
        hints: Mapping[str, float] = NO_HINTS,
        submodule: str = "",
    ) -> None:
        self.package, self._repository, self._submodule = package, repository, submodule
        (older, _), (newer, _) = ends
        specs = dict(ends)

        def name(commit: str) -> str:
            return (specs.get(commit) or specs.setdefault(commit, at(commit))).id

        self.graph = repository.graph(older, newer, name, hints)
        self.candidates = self.graph.trunk.positions[-1]
        self.specs: Sequence[Spec] = list(specs.values())
        self._hashes = {spec.id: commit for commit, spec in specs.items()}

    def attributed(self, lead: Lead, step: Step) -> Lead:
        before, after, *hashes = map(self._hashes.__getitem__, (step.before, step.after, *step.suspects))
        commits = Commits(self._repository, hashes, (before, after), step.missing, self._submodule)
        return replace(lead, commits=commits)


def search_commits(
    lead: Lead,
    ends: Sequence[Spec],
    base: Spec,
    searcher: Searcher,
    sources: Sources,
    notes: Notes,
    hints: Mapping[str, float] = NO_HINTS,
    *,
    is_guess: bool = False,
) -> Iterator[Found]:
    """`ends` are two commits, and `base` is the environment in which those between are tried."""
    measurer, repository = searcher.measurer, sources.repository(lead.package)
    hashes = [end.commit.hash for end in ends if end.commit]
    base = replace(base, compiled=all(_is_meant_to_be_compiled(end, measurer) for end in ends))

    def search(clean: bool) -> Generator[Found, None, bool]:
        """Returns whether it has to be repeated: stale files may have hidden a step, or made one."""

        def at(commit: str) -> Spec:
            return base.at(Commit(commit, clean=clean))

        pair = list(zip(hashes, map(at, hashes) if clean else ends, strict=True))
        with notes.observer.busy("Reading the history"):
            history = CommitHistory(lead.package, repository, pair, at, hints)
        title = f"Timing {ends[1].label} against its parent" if is_guess else ""
        seen, confirmed = Found(), Found()
        for found in searcher.locate(history, lead, title, strict=True):
            kept = _on_clean_builds(found, searcher)
            seen, confirmed = seen + found, confirmed + kept
            for each in kept.leads:
                yield Found(stages=kept.stages)
                yield from _followed(each, searcher, sources, notes)
        measured = [measurer.specs[point.revision] for point in seen.stages[0].curve]
        hidden = not seen.leads and bool(in_doubt(measured, measurer))
        if (hidden or len(confirmed.leads) < len(seen.leads)) and not (
            clean or is_guess or measurer.budget.stop
        ):
            return True
        yield confirmed.leading_to([])
        return False

    if (yield from search(clean=False)):
        notes.add("Incremental builds may have held stale files, so the search was repeated on clean ones.")
        yield from search(clean=True)


def as_fallback(lead: Lead, question: Question) -> Lead | None:
    """The lead as a matter of packaging, where its slow side has lost the compiled extensions."""
    fast, slow = question.fast_and_slow(lead.before, lead.after)
    if not fast.is_compiled(lead.package) or slow.is_compiled(lead.package):
        return None
    note = f"{fast.spec.label} has compiled extensions, and {slow.spec.label} fell back to pure Python."
    return replace(lead, kind="packaging", commits=None, note=note)


def _is_meant_to_be_compiled(end: Spec, measurer: Measurer) -> bool:
    environment = measurer.installed(end)
    return end.compiled or bool(environment and environment.has_extensions)


def _on_clean_builds(found: Found, searcher: Searcher) -> Found:
    """A step that is not there in builds that cannot hold stale files is only a suspect."""
    leads, suspects = [], list(found.suspects)
    for lead in found.leads:
        if confirmed := _confirmed_clean(lead, searcher):
            leads.append(confirmed)
        elif lead.commits:
            before, after = (spec.id for spec in lead.specs)
            suspects.append(Suspect(before=before, after=after, candidates=len(lead.commits.hashes)))
    offsets = tuple(filter(None, (_confirmed_clean(offset, searcher) for offset in found.offsets)))
    return replace(found, leads=tuple(leads), offsets=offsets, suspects=tuple(suspects))


def _confirmed_clean(lead: Lead, searcher: Searcher) -> Lead | None:
    measurer, ratio = searcher.measurer, lead.estimate.ratio
    if not in_doubt(lead.specs, measurer):
        return lead
    searcher.observer.stage("Confirming on clean builds")
    with suppress(Untestable, OutOfBudget):
        before, after = map(measurer.environment, clean_builds(lead.specs, measurer))
        if (before.fingerprint, after.fingerprint) == (lead.before.fingerprint, lead.after.fingerprint):
            return lead
        pair = (before.spec, after.spec) if lead.share > 0 else (after.spec, before.spec)
        if (judgement := searcher.holds(*pair, ratio)).verdict == "slower":
            estimate = (judgement if ratio > 1 else judgement.inverted()).estimate
            share = lead.share * math.log(estimate.ratio) / math.log(ratio)
            return replace(lead, before=before, after=after, estimate=estimate, share=share)
    return None


def _followed(lead: Lead, searcher: Searcher, sources: Sources, notes: Notes) -> Iterable[Found]:
    """Past a commit that is not itself at fault: its build gave up, or it only moved a submodule."""
    assert lead.commits
    repository, (before, after) = lead.commits.repository, lead.commits.span
    # A commit that removes the native source is to blame; one whose build gave up on it is not.
    fallback = as_fallback(lead, searcher.question)
    if fallback and repository.native_sources(searcher.question.fast_and_slow(before, after)[1]):
        return [Found((fallback,))]
    if len(lead.commits.hashes) > 1 or not (moved := repository.moved_submodule(before, after)):
        return [Found((lead,))]
    path, old, new = moved
    base = replace(lead.after.spec, compiled=lead.before.has_extensions and lead.after.has_extensions)
    git_dir = sources.builder(lead.package, base.surroundings.python).submodule_git_dir(after, path)
    inner = Repository(git_dir, str(git_dir)) if git_dir else None
    if not (inner and inner.resolve(old) and inner.resolve(new)):
        notes.advise(
            f"The commit only moves {path}. Pass --repo {path}=PATH with a clone of it to search its commits."
        )
        return [Found((lead,))]
    clean, ends = bool(base.commit and base.commit.clean), [(old, lead.before.spec), (new, lead.after.spec)]
    history = CommitHistory(
        lead.package, inner, ends, lambda at: base.at(Commit(after, (path, at), clean)), submodule=path
    )
    founds = searcher.locate(
        history, replace(lead, brought_in_by=f"{lead.package} commit {after[:8]}"), strict=True
    )
    return or_else((_on_clean_builds(found, searcher) for found in founds), lead)
