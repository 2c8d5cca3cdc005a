"""Following a lead down: environments to packages, packages to releases, releases to commits."""

from dataclasses import replace

from bisect_perf.environments.spec import Commit
from bisect_perf.history.addresses import split_git_revision
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.commits import search_commits
from bisect_perf.investigation.ends import Ends
from bisect_perf.investigation.packages import swap_test
from bisect_perf.investigation.releases import search_releases
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.stages import narrowed, search_stage
from bisect_perf.investigation.tagged import holding, search_between_tags
from bisect_perf.report.result import Culprit
from bisect_perf.search.history import History


def trace(session: Session, ends: Ends, lead: Culprit) -> None:
    if ends.kind == "environments":
        for each in _after_interpreter(session, lead):
            for blamed in swap_test(session, each):
                _follow_dependency(session, blamed, frozenset())
        return
    pins = {
        name: pin
        for end in (ends.bad, ends.good)
        for name, pin in session.lab.environment(end).pins_besides(lead.package).items()
    }
    good = session.lab.spec(ends.good)
    base = good.within(replace(good.surroundings, pins=tuple(pins.values())))
    if ends.kind == "releases":
        _follow_releases(session, search_releases(session, lead, base, dated=ends.dated), frozenset())
    else:
        found = search_commits(session, lead, base)
        _settle(session, [_with_tagged_releases(session, ends, culprit) for culprit in found], frozenset())


def _follow_releases(session: Session, pairs: list[Culprit], visited: frozenset[str]) -> None:
    """`visited` holds the packages that led here, so that two which pin each other do not loop."""
    for pair in pairs:
        session.book.narrowest = pair
        for lead in swap_test(session, pair):
            if lead.package == pair.package:
                _settle(session, search_between_tags(session, lead), visited)
            else:
                _follow_dependency(session, lead, visited | {pair.package})


def _settle(session: Session, culprits: list[Culprit], visited: frozenset[str]) -> None:
    """A commit may have changed only which dependencies are installed."""
    for culprit in culprits:
        leads = swap_test(session, culprit) if culprit.commits else [culprit]
        for lead in leads or [culprit]:
            if lead.package == culprit.package:
                _record(session, lead)
            else:
                _follow_dependency(session, lead, visited | {culprit.package})


def _follow_dependency(session: Session, lead: Culprit, visited: frozenset[str]) -> None:
    before, after = (
        session.lab.environment(end).venv.pins.get(lead.package) for end in (lead.before, lead.after)
    )
    session.observer.note(f"{lead.package} carries the change: ×{lead.ratio:.3g}.")
    if before is None or after is None:
        what = f"{after} was added" if after else f"{before} was removed"
        _record(session, lead.model_copy(update={"note": f"{what}."}))
    elif lead.package in visited:
        _record(session, lead)
    elif not before.url and not after.url:
        _follow_releases(session, search_releases(session, lead, holding(session, lead)), visited)
    elif (
        (old := split_git_revision(before.url))
        and (new := split_git_revision(after.url))
        and not session.settings.releases_only
    ):
        base, pair = holding(session, lead), []
        for url, revision in (old, new):
            commit = session.sources.clone(url).resolve(revision)
            session.sources.adopt(lead.package, url)
            pair.append(session.lab.add(base.at(Commit(commit or revision))))
        found = search_commits(session, lead.model_copy(update={"before": pair[0], "after": pair[1]}), base)
        _settle(session, found or [lead], visited)
    else:
        _record(
            session,
            lead.model_copy(
                update={"note": "It does not come from the index, so its releases were not searched."}
            ),
        )


def _record(session: Session, culprit: Culprit) -> None:
    known = [(each.package, each.commits) for each in session.book.culprits]
    if not culprit.commits or (culprit.package, culprit.commits) not in known:
        session.book.culprits.append(culprit)


def _after_interpreter(session: Session, lead: Culprit) -> list[Culprit]:
    """Where the ends' Pythons differ, try one's packages on the other's. Returns what the packages hold."""
    lab = session.lab
    before, after = lab.spec(lead.before), lab.spec(lead.after)
    old, new = before.surroundings.python, after.surroundings.python
    if old == new:
        return [lead]
    note = f"Python {old.version} to {new.version}."
    interpreter = {
        "kind": "interpreter",
        "package": "python",
        "releases": (str(old.version), str(new.version)),
        "note": note,
    }
    if before.surroundings.pins == after.surroundings.pins:
        _record(session, lead.model_copy(update=interpreter))
        return []
    for spec, python in ((before, new), (after, old)):
        mixed = replace(
            spec,
            surroundings=replace(spec.surroundings, python=python),
            name=f"{spec.label} on Python {python.version}",
        )
        if lab.is_testable(lab.add(mixed)):
            break
    else:
        session.advise("Neither end's packages run on the other's Python. Choose one for both with --python.")
        return []
    findings = search_stage(
        session, "packages", "python", History.line([lead.before, mixed.id, lead.after]), 2
    )
    remaining = []
    for step in findings.steps:
        if lab.spec(step.before).surroundings.python == lab.spec(step.after).surroundings.python:
            remaining.append(narrowed(session, lead, step))
        else:
            _record(session, narrowed(session, lead, step, **interpreter))
    return remaining


def _with_tagged_releases(session: Session, ends: Ends, culprit: Culprit) -> Culprit:
    """Where the ends were versions, name the tagged pair between them that holds the commit."""
    versions = sorted(end.version for end in ends.named if end.version)
    if len(versions) < 2:
        return culprit
    repository = session.sources.project(culprit.package).repository
    origin = session.lab.spec(culprit.after).origin
    assert isinstance(origin, Commit)
    containing = repository.tags_containing(origin.hash)
    tags = {
        v: tag
        for v, tag in version_tags(repository.tags, culprit.package).items()
        if versions[0] < v < versions[1] and not v.is_prerelease
    }
    newer = min((version for version, tag in tags.items() if tag in containing), default=versions[1])
    older = max((version for version in tags if version < newer), default=versions[0])
    return culprit.model_copy(update={"releases": (str(older), str(newer))})
