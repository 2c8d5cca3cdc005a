"""Ends that the user left open: a good one to be found, or any release of a series."""

import math
from contextlib import suppress
from dataclasses import replace

from bisect_perf.environments.sources import Sources
from bisect_perf.errors import UsageError
from bisect_perf.history.releases import Release, has_any_wheel
from bisect_perf.history.spellings import ordinary, series
from bisect_perf.investigation.cold import afresh, why_afresh
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.attempts import NothingRuns
from bisect_perf.investigation.ends.revisions import Named, default_bad, identify, of_release
from bisect_perf.investigation.ends.versions import Ends, started
from bisect_perf.investigation.gap import Gap
from bisect_perf.investigation.ranking import SLIGHT_BYTES
from bisect_perf.search.sampler import Untestable

CLEARLY = 0.15  # the least slowdown that a look at many releases stops for
MOST_OF_A_SERIES, MOST_FAILURES, QUICK_LOOKS = 8, 3, 3


def version_ends(context: Context) -> Ends:
    settings, package = context.settings, context.sources.package
    if settings.repository and not settings.releases_only:
        context.sources.project(package.name)  # a wrong --repo should not wait for the release search
    good = settings.good and identify(settings.good, "--good", context.sources, context.notes)
    bad = identify(
        settings.bad or default_bad(context.sources, context.notes), "--bad", context.sources, context.notes
    )
    if good:
        return started(good, bad, context)
    return _striding_back(bad, context)


def within_the_series(ends: Ends, context: Context) -> Ends | None:
    """Other releases of the series that were typed, if two of them clearly differ."""
    if not ends.named or not all(end.release for end in ends.named):
        return None
    good, bad = ends.named
    releases = context.sources.catalog.releases(context.sources.package.name)

    def others(end: Named) -> list[Named]:
        rest = [
            each for each in reversed(series(releases, end.text)) if each not in (good.release, bad.release)
        ]
        return [
            of_release(each, end.option, context.sources)
            for each in rest[:: math.ceil(len(rest) / MOST_OF_A_SERIES) or 1]
        ]

    for fast, slow in [*((good, each) for each in others(bad)), *((each, bad) for each in others(good))]:
        with suppress(NothingRuns, Untestable):
            if _is_clearly_slower(fast, slow, context):
                context.notes.add(
                    f"{good.label} and {bad.label} show no slowdown, but {fast.label} and {slow.label} do."
                )
                return started(fast, slow, context)
    return None


def _striding_back(bad: Named, context: Context) -> Ends:
    """Each stride is twice the last. Past the oldest release that runs, it is halved."""
    older = _older_releases(bad, context.sources)
    ran, failed, stride = -1, len(older), 1  # places among them
    failures: list[NothingRuns] = []
    while ran + 1 < failed and len(failures) < MOST_FAILURES:
        at = (ran + failed) // 2 if failures else min(ran + stride, failed - 1)
        good = of_release(older[at], "--good", context.sources)
        try:
            is_faster = _is_clearly_slower(good, bad, context)
        except NothingRuns as error:
            failed = at
            failures.append(error)
            continue
        ran, stride = at, 2 * stride
        if is_faster:
            context.notes.add(
                f"Going back from {bad.label}, {good.label} is the first release tried that is faster."
            )
            return started(good, bad, context)
    if ran < 0:
        raise failures[0]
    good = of_release(older[ran], "--good", context.sources)
    context.notes.add(
        f"No release tried, back to {good.label}, is {CLEARLY:.0%} faster."
        + " Older ones do not run." * bool(failures)
    )
    return started(good, bad, context)


def _older_releases(bad: Named, sources: Sources) -> list[Release]:
    """Newest first, and none that would have to be compiled where others need not be."""
    package = sources.package.name
    releases = ordinary(sources.catalog.releases(package))
    if bad.version:
        older = [each for each in releases if each.version < bad.version]
    else:
        repository = sources.repository(package)
        tags = ((each, repository.tagged(package, each.version)) for each in releases)
        older = [
            each
            for each, tag in tags
            if tag and tag != bad.commit and repository.is_ancestor(tag, bad.commit)
        ]
    if not older:
        raise UsageError(
            f"{package} has no release before {bad.label}.", "Name the fast revision with --good."
        )
    return ([each for each in older if has_any_wheel(each)] or older)[::-1]


def _is_clearly_slower(good: Named, bad: Named, context: Context) -> bool:
    """What is noted on the way stays out of the report."""
    context.observer.stage(f"Trying {good.label} against {bad.label}")
    aside = replace(context, notes=context.notes.aside())
    ends = started(good, bad, aside)
    pair = [ends.good, ends.bad]
    fast, slow = afresh(pair) if why_afresh([pair], aside) else pair
    gap = Gap(fast, slow, aside, math.log1p(CLEARLY), SLIGHT_BYTES, QUICK_LOOKS)
    if not gap.glance():
        gap.settle(hasty=True)
    return bool(gap.worse)
