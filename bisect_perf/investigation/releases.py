"""Narrowing a lead to a pair of neighbouring releases."""

from packaging.version import Version

from bisect_perf.environments.spec import Spec
from bisect_perf.history.releases import between
from bisect_perf.investigation.ends import as_of_release
from bisect_perf.investigation.revisions import published
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.stages import narrowed, search_stage
from bisect_perf.report.result import Culprit, Stage
from bisect_perf.search.history import History


def release_pair(session: Session, package: str, before: str, after: str) -> tuple[str, str]:
    first, second = (session.lab.subjects[end].ready.venv.pins[package].version for end in (before, after))
    return (first, second) if Version(first) <= Version(second) else (second, first)


def search_releases(session: Session, lead: Culprit, base: Spec, *, dated: bool = False) -> list[Culprit]:
    """`base` is the environment in which the releases between the lead's pair are tried."""
    lab, package = session.lab, lead.package
    older, newer = release_pair(session, package, lead.before, lead.after)
    releases = between(session.sources.index.releases(package), Version(older), Version(newer))
    if lab.subjects[lead.before].ready.venv.pins[package].version != older:
        releases.reverse()  # a downgrade
    python = base.surroundings.python.version
    if unsuitable := [str(release.version) for release in releases if not release.suits(python)]:
        session.note(f"Skipped, having nothing for Python {python} here: {package} {', '.join(unsuitable)}.")
    line = [
        lab.add((as_of_release(base, release) if dated else base).at(published(release)))
        for release in releases
        if release.suits(python)
    ]
    if not line:
        session.book.stages.append(
            Stage(kind="releases", package=package, before=lead.before, after=lead.after, candidates=1)
        )
        return [lead.model_copy(update={"releases": (older, newer)})]
    findings = search_stage(
        session, "releases", package, History.line([lead.before, *line, lead.after]), len(line) + 1
    )
    leads, offsets = (
        [
            narrowed(session, lead, step, releases=release_pair(session, package, step.before, step.after))
            for step in steps
        ]
        for steps in (findings.steps, findings.offsets)
    )
    session.book.offsets += offsets
    for found in leads:
        assert found.releases
        session.observer.note(f"{package} {found.releases[0]} to {found.releases[1]}: ×{found.ratio:.3g}.")
    return leads
