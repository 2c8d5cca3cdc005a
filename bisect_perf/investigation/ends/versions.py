"""Ends that are releases or commits of one package."""

from contextlib import suppress
from dataclasses import dataclass, replace

from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.history.releases import Release
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.attempts import as_of, first_that_runs
from bisect_perf.investigation.ends.revisions import Named, from_tag, nearest_hint
from bisect_perf.investigation.ends.running import base_spec, running
from bisect_perf.investigation.notes import Notes
from bisect_perf.quantities import end_of_day
from bisect_perf.result import Seeking
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.pythons import Python


@dataclass(frozen=True)
class Ends:
    """Two revisions that have run. Without `named`, they are whole environments."""

    good: Spec
    bad: Spec
    seeking: Seeking = "slowdown"
    named: tuple[Named, ...] = ()  # good, then bad
    dated: bool = False  # each has the dependencies of its own day
    may_be_dated: bool = False


def started(good: Named, bad: Named, context: Context) -> Ends:
    package = context.sources.package

    def named_on(python: Python) -> tuple[Named, ...]:
        return _built_alike(package.name, python, [good, bad], context.sources, context.notes)

    def specs_on(python: Python) -> list[Spec]:
        base = base_spec(package, python, context.needs, context.settings)
        return [base.at(end.origin, end.label) for end in named_on(python)]

    def hint_for(failed: Spec) -> str:
        if context.revisions.installed(failed) or not any(
            end.unpublished for end in named_on(failed.surroundings.python)
        ):
            return ""
        remedy = context.revisions.faults[failed.id].remedy
        return (remedy and f"{remedy} Or else use releases.\n") + nearest_hint(package.name, context.sources)

    specs, attempt = first_that_runs(specs_on, [good, bad], context, hint_for)
    named = named_on(attempt.python)
    seeking = _direction(package.name, named[0], named[1], context.sources)
    is_free = not attempt.has_own_dates and not specs_on(attempt.python)[0].surroundings.as_of
    return Ends(specs[0], specs[1], seeking, named, attempt.has_own_dates, may_be_dated=is_free)


def dated_ends(ends: Ends, context: Context) -> Ends | None:
    """The ends with the dependencies of their own days, where that is another experiment and it runs."""
    today = [ends.good, ends.bad]
    dated = [
        as_of_release(spec, end.release) for spec, end in zip(today, ends.named, strict=False) if end.release
    ]
    if not dated or not ends.may_be_dated or not all(spec.surroundings.as_of for spec in dated):
        return None
    with suppress(Fault, Untestable):
        then = list(map(context.revisions.pins, dated))
        with suppress(Fault):
            if then == list(map(context.revisions.pins, today)):
                return None
        good, bad = running(dated, context, share_pins=False)
        return replace(ends, good=good, bad=bad, dated=True)
    return None


def as_of_release(spec: Spec, release: Release) -> Spec:
    return as_of(spec, end_of_day(release.published.date()) if release.published else None)


def _built_alike(
    package: str, python: Python, given: list[Named], sources: Sources, notes: Notes
) -> tuple[Named, ...]:
    """A published wheel is never compared with a source build."""
    ends = [
        from_tag(package, end, f"has nothing for Python {python.version} on this platform", sources, notes)
        if end.release and not end.release.suits(python.abi)
        else end
        for end in given
    ]
    for index, end in enumerate(ends):
        if end.release and ends[1 - index].commit:
            if not (commit := sources.repository(package).tagged(package, end.release.version)):
                raise UserError(
                    f"The other end is a source build, and there is no tag for {package} {end.text}.",
                    f"Give {end.option} as a commit.",
                )
            ends[index] = replace(end, release=None, commit=commit)
    return tuple(ends)


def _direction(package: str, good: Named, bad: Named, sources: Sources) -> Seeking:
    if good.commit != bad.commit:
        repository = sources.repository(package)
        if repository.is_ancestor(bad.commit, good.commit):
            return "fix"
        if repository.is_ancestor(good.commit, bad.commit):
            return "slowdown"
        if repository.is_shallow:
            raise UserError(
                "The clone is too shallow to connect the ends.", "Run `git fetch --unshallow` in it."
            )
    return "fix" if good.version and bad.version and bad.version < good.version else "slowdown"
