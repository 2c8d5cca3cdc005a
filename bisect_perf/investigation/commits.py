"""Narrowing a lead between two source builds to its commits."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bisect_perf.environments.spec import Commit, Spec
from bisect_perf.explain.change import describe_commit
from bisect_perf.history.repository import Repository
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.stages import effect_of, inverted, narrowed, search_stage
from bisect_perf.report.result import Culprit, Suspect
from bisect_perf.search.bench import OutOfBudget, Untestable
from bisect_perf.search.findings import Findings, Step

MOST_DESCRIBED = 50


def commit_of(session: Session, revision: str) -> Commit:
    origin = session.lab.spec(revision).origin
    assert isinstance(origin, Commit)
    return origin


def search_commits(session: Session, lead: Culprit, base: Spec, *, clean: bool = False) -> list[Culprit]:
    """The lead's pair are commits; `base` is the environment in which those between are tried."""
    book, project = session.book, session.sources.project(lead.package)
    ends = {commit_of(session, end).hash: end for end in (lead.before, lead.after)}
    older, newer = (commit_of(session, end).hash for end in (lead.before, lead.after))

    def name(commit: str) -> str:
        return (
            ends[commit]
            if commit in ends and not clean
            else session.lab.add(base.at(Commit(commit, clean=clean)))
        )

    def hashes_of(step: Step) -> list[str]:
        return [commit_of(session, suspect).hash for suspect in step.suspects]

    with session.observer.busy("Reading the history"):
        history = project.repository.history(older, newer, name)
    earlier = len(book.stages), len(book.suspects), book.gradual
    findings = search_stage(session, "commits", lead.package, history, project.repository.count(older, newer))
    culprits, offsets = (
        [
            _confirmed_clean(session, _with_commits(session, lead, step, project.repository, hashes_of(step)))
            for step in steps
        ]
        for steps in (findings.steps, findings.offsets)
    )
    if (None in culprits or _may_be_stale(session, findings)) and not clean and not session.lab.stopped:
        session.note(
            "Incremental builds may have held stale files, so the search was repeated on clean ones."
        )
        del book.stages[earlier[0] :], book.suspects[earlier[1] :]
        book.gradual = earlier[2]
        return search_commits(session, lead, base, clean=True)
    book.offsets += filter(None, offsets)
    book.suspects += [
        Suspect(before=step.before, after=step.after, candidates=len(step.suspects))
        for step, culprit in zip(findings.steps, culprits, strict=True)
        if culprit is None
    ]
    return [
        inner
        for culprit in filter(None, culprits)
        for inner in _inside_submodule(
            session, _unless_fallback(session, culprit, project.repository), project.repository
        )
    ]


def slow_side_lost_extensions(session: Session, lead: Culprit) -> bool:
    fast, slow = (
        session.lab.subjects[end].ready for end in session.book.fast_and_slow(lead.before, lead.after)
    )
    return fast.is_compiled(lead.package) and not slow.is_compiled(lead.package)


def as_fallback(session: Session, lead: Culprit) -> Culprit:
    fast, slow = (session.lab.spec(end).label for end in session.book.fast_and_slow(lead.before, lead.after))
    note = f"{fast} has compiled extensions, and {slow} fell back to pure Python."
    return lead.model_copy(update={"kind": "packaging", "commits": [], "commit_details": [], "note": note})


def _with_commits(
    session: Session, lead: Culprit, step: Step, repository: Repository, hashes: list[str], **changes: object
) -> Culprit:
    address = repository.address
    details = [describe_commit(repository.git_dir, commit, address) for commit in hashes[:MOST_DESCRIBED]]
    return narrowed(
        session, lead, step, commits=hashes, commit_details=details, missing=step.missing, **changes
    )


def _in_doubt(session: Session, revisions: Sequence[str]) -> list[str]:
    """Builds that may hold stale files, and published ones that stand beside builds made here."""
    environments = (session.lab.subjects[revision].environment for revision in revisions)
    wheels = {each.spec.id: each.wheel for each in environments if each and each.wheel}
    mixed = len({wheel.downloaded for wheel in wheels.values()}) > 1
    return [
        revision for revision, wheel in wheels.items() if wheel.incremental or (mixed and wheel.downloaded)
    ]


def _may_be_stale(session: Session, findings: Findings) -> bool:
    """Stale files can also hide a step, and then there is no pair to confirm."""
    return not findings.steps and bool(_in_doubt(session, [point.revision for point in findings.curve]))


def rebuilt_clean(session: Session, pair: Sequence[str]) -> list[str]:
    lab = session.lab
    clean = {
        revision: lab.spec(revision).at(
            replace(commit_of(session, revision), clean=True), lab.spec(revision).name
        )
        for revision in _in_doubt(session, pair)
    }
    if clean:
        lab.foresee(list(clean.values()))
    return [lab.add(clean[revision]) if revision in clean else revision for revision in pair]


def _confirmed_clean(session: Session, culprit: Culprit) -> Culprit | None:
    """None where the step is not there in builds that cannot hold stale files."""
    lab, pair = session.lab, (culprit.before, culprit.after)
    if not _in_doubt(session, pair):
        return culprit
    session.observer.stage("Confirming on clean builds")
    with suppress(Untestable, OutOfBudget):
        clean = rebuilt_clean(session, pair)
        if list(map(lab.prepare, clean)) == list(map(lab.prepare, pair)):
            return culprit
        slower = culprit.ratio > 1
        fast, slow = clean if slower else clean[::-1]
        judgement = session.holds(fast, slow, math.log(culprit.ratio))
        if judgement.verdict == "slower":
            estimate = (judgement if slower else inverted(judgement)).estimate
            share = culprit.share * math.log(estimate.ratio) / math.log(culprit.ratio)
            return culprit.model_copy(
                update=effect_of(estimate) | {"before": clean[0], "after": clean[1], "share": share}
            )
    return None


def _unless_fallback(session: Session, culprit: Culprit, repository: Repository) -> Culprit:
    """A commit that removes the native source is to blame; one whose build gave up on it is not."""
    slow = session.book.fast_and_slow(culprit.before, culprit.after)[1]
    if slow_side_lost_extensions(session, culprit) and repository.has_native_source(
        commit_of(session, slow).hash
    ):
        return as_fallback(session, culprit)
    return culprit


def _inside_submodule(session: Session, culprit: Culprit, repository: Repository) -> list[Culprit]:
    before, after = (commit_of(session, end) for end in (culprit.before, culprit.after))
    moved = repository.moved_submodule(before.hash, after.hash) if len(culprit.commits) == 1 else None
    if not moved:
        return [culprit]
    path, old, new = moved
    base = session.lab.spec(culprit.after)
    git_dir = session.sources.builder(culprit.package, base.surroundings.python).submodule_git_dir(
        after.hash, path
    )
    inner = Repository(git_dir, str(git_dir)) if git_dir else None
    if not (inner and inner.resolve(old) and inner.resolve(new)):
        session.advise(
            f"The commit only moves {path}. Pass --repo {path}=PATH with a clone of it to search its commits."
        )
        return [culprit]

    def name(commit: str) -> str:
        ends = {old: culprit.before, new: culprit.after}
        return ends.get(commit) or session.lab.add(base.at(Commit(after.hash, (path, commit), after.clean)))

    hashes = {culprit.before: old, culprit.after: new}
    findings = search_stage(
        session, "commits", culprit.package, inner.history(old, new, name), inner.count(old, new)
    )
    found = []
    for step in findings.steps:
        commits = [
            hashes.get(each) or (commit_of(session, each).submodule_at or ("", ""))[1]
            for each in step.suspects
        ]
        changes = {"submodule": path, "brought_in_by": f"{culprit.package} commit {after.hash[:8]}"}
        found.append(
            _confirmed_clean(session, _with_commits(session, culprit, step, inner, commits, **changes))
        )
    return list(filter(None, found)) or [culprit]
