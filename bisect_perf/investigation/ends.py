"""The two ends of a bisection, from the user's words to environments that run."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from bisect_perf.environments.pythons import Python
from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Package, Spec
from bisect_perf.errors import UserError
from bisect_perf.history.releases import Release
from bisect_perf.investigation.commits import rebuilt_clean
from bisect_perf.investigation.frozen_ends import start_frozen
from bisect_perf.investigation.naming import choose_package
from bisect_perf.investigation.revisions import (
    Named,
    from_tag,
    identify,
    nearest_hint,
    pythons_for,
    tag_commit,
)
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.setting_up import (
    base_spec,
    failure_at,
    missing_import,
    running,
)
from bisect_perf.quantities import end_of_day
from bisect_perf.search.bench import Untestable

DATED = "each release's dependencies are resolved as of its own date"


@dataclass(frozen=True)
class Ends:
    kind: Literal["releases", "commits", "environments"]
    good: str
    bad: str
    named: tuple[Named, ...] = ()  # good, then bad
    dated: bool = False


def start_ends(session: Session) -> Ends:
    settings = session.settings
    session.observer.stage("Setting up the two ends")
    if session.frozen:
        good_id, bad_id = start_frozen(session)
        return Ends("environments", good_id, bad_id)
    package = choose_package(session, [settings.good, settings.bad])
    session.sources.main_package = package.name
    if settings.repository and not settings.releases_only:
        session.sources.project(package.name)  # a wrong --repo should not wait for the release search
    good = identify(session, package.name, settings.good, "--good")
    bad = identify(session, package.name, settings.bad, "--bad")
    first_failure = None
    for python in pythons_for(session, package.name, [good, bad]):
        named = _built_alike(session, package.name, python, good, bad)
        session.book.seeking = _direction(session, package.name, *named)
        try:
            ends = _running_ends(session, package, python, named)
        except Untestable as error:
            first_failure = first_failure or _explained(session, package.name, named, error.revision)
            if session.lab.subjects[error.revision].environment:
                break  # the script's fault, not this Python's
        else:
            if first_failure:
                session.note(f"{first_failure.message} Python {python.version} is used instead.")
            return ends
    assert first_failure
    raise first_failure


def clean_ends(session: Session, ends: Ends) -> Ends | None:
    """The ends built from nothing, where stale files could have hidden their difference."""
    good, bad = rebuilt_clean(session, [ends.good, ends.bad])
    return None if (good, bad) == (ends.good, ends.bad) else replace(ends, good=good, bad=bad)


def dated_ends(session: Session, ends: Ends) -> Ends | None:
    """The ends with the dependencies of their own days, where that is another experiment and it runs."""
    if ends.kind != "releases" or ends.dated:
        return None
    today = [session.lab.spec(revision) for revision in (ends.good, ends.bad)]
    if specs := _dated_specs(session, today, ends.named):
        with suppress(Untestable):
            good, bad = running(session, specs, share_pins=False)
            return replace(ends, good=good, bad=bad, dated=True)
    return None


def as_of_release(spec: Spec, release: Release) -> Spec:
    published = release.published
    as_of = end_of_day(published.date()) if published else None
    return spec.within(replace(spec.surroundings, as_of=as_of, pins=()))


def _built_alike(
    session: Session, package: str, python: Python, good: Named, bad: Named
) -> tuple[Named, Named]:
    """A published wheel is never compared with a source build."""
    ends = [
        from_tag(session, package, end, f"has nothing for Python {python.version} on this platform")
        if end.release and not end.release.suits(python.version)
        else end
        for end in (good, bad)
    ]
    if any(end.commit for end in ends):
        for index, end in enumerate(ends):
            if end.release:
                if not (commit := tag_commit(session, package, end.release.version)):
                    raise UserError(
                        f"The other end is a source build, and there is no tag for {package} {end.text}.",
                        f"Give {end.option} as a commit.",
                    )
                ends[index] = replace(end, release=None, commit=commit)
    return ends[0], ends[1]


def _direction(session: Session, package: str, good: Named, bad: Named) -> Literal["slowdown", "fix"]:
    if good.commit != bad.commit:
        repository = session.sources.project(package).repository
        if repository.is_ancestor(bad.commit, good.commit):
            return "fix"
        if repository.is_ancestor(good.commit, bad.commit):
            return "slowdown"
        if repository.is_shallow:
            raise UserError(
                "The clone is too shallow to connect the ends.", "Run `git fetch --unshallow` in it."
            )
    return "fix" if good.version and bad.version and bad.version < good.version else "slowdown"


def _running_ends(session: Session, package: Package, python: Python, named: tuple[Named, Named]) -> Ends:
    base = base_spec(session, package, python)
    specs = [base.at(end.origin, end.label) for end in named]
    kind: Literal["releases", "commits"] = "releases" if named[0].release else "commits"
    try:
        good, bad = running(session, specs)
    except Untestable as error:
        subject = session.lab.subjects[error.revision]
        if kind == "releases" and not missing_import(session, subject):
            specs = [spec.within(subject.spec.surroundings) for spec in specs]
            if dated := _dated_specs(session, specs, named):
                with suppress(Untestable):
                    good, bad = running(session, dated, share_pins=False)
                    session.note(f"{subject.spec.label} does not run with today's dependencies, so {DATED}.")
                    return Ends(kind, good, bad, named, dated=True)
        raise
    return Ends(kind, good, bad, named)


def _dated_specs(session: Session, specs: list[Spec], named: tuple[Named, ...]) -> list[Spec]:
    if specs[0].surroundings.as_of:
        return []
    dated = [as_of_release(spec, end.release) for spec, end in zip(specs, named, strict=True) if end.release]
    if not all(spec.surroundings.as_of for spec in dated):
        return []
    with session.observer.busy("Resolving dependencies by date"), session.cache.working():
        try:
            then = list(map(session.environments.pins, dated))
        except CannotInstall:
            return []
        with suppress(CannotInstall):
            if then == list(map(session.environments.pins, specs)):
                return []
    return dated


def _explained(session: Session, package: str, named: tuple[Named, Named], revision: str) -> UserError:
    subject = session.lab.subjects[revision]
    end = next(end for end in named if end.origin == subject.spec.origin)
    hint = ""
    if subject.environment is None and subject.fault and any(each.unpublished for each in named):
        tool = subject.fault.missing_tool
        hint = (f"Install {tool}, or use releases.\n" if tool else "") + nearest_hint(session, package)
    return failure_at(session, revision, end.option, hint)
