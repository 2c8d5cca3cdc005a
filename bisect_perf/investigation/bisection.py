"""The outline of a bisection."""

from collections.abc import Iterator
from dataclasses import replace

from bisect_perf.investigation.case import Case
from bisect_perf.investigation.cold import afresh, why_afresh
from bisect_perf.investigation.conclusion import conclude
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.attempts import DATED
from bisect_perf.investigation.ends.failures import failure_at
from bisect_perf.investigation.ends.frozen import frozen_ends
from bisect_perf.investigation.ends.open_ends import version_ends, within_the_series
from bisect_perf.investigation.ends.versions import Ends, dated_ends
from bisect_perf.investigation.gap import Gap
from bisect_perf.investigation.regressions import has_open_doubts, look_at_today, trace_regressions
from bisect_perf.result import Answer
from bisect_perf.search.sampler import Untestable

FEWEST_RUNS, USUAL_RUNS = 9, 30  # of each side, for a plain step


def bisect(context: Context) -> Answer:
    case, limits = Case(context), context.measurer.limits
    with limits.until_stopped():
        context.observer.stage("Setting up the two ends")
        first = frozen_ends(context) if context.sources.frozen else version_ends(context)
        _tell_the_price(first, context)
        for case.ends, why in _ways_to_compare(first, context):
            if why:
                context.notes.add(why)
                _tell_the_price(case.ends, context)
            if _investigate(case, case.ends):
                break
            context.notes.take_back(why)
    return conclude(case, context.notes, limits.stop.reason if limits.stop else "")


def _ways_to_compare(ends: Ends, context: Context) -> Iterator[tuple[Ends, str]]:
    """Each is tried where those before it show nothing, and comes with what the report says of it."""
    if why := why_afresh([(ends.good, ends.bad)], context):
        good, bad = afresh([ends.good, ends.bad])
        yield replace(ends, good=good, bad=bad), why
    yield ends, ""
    if others := within_the_series(ends, context):
        yield others, ""
    if dated := dated_ends(ends, context):
        context.notes.add(f"The slowdown does not show with today's dependencies, so {DATED}.")
        yield dated, ""


def _investigate(case: Case, ends: Ends) -> bool:
    """Says whether those ends have a regression. A hasty verdict is enough to search on, and for no more."""
    context, case.trails = case.context, {}
    context.observer.stage(f"Comparing {ends.good.label} with {ends.bad.label}")
    try:
        case.gap = Gap(ends.good, ends.bad, context)
        if not case.gap.glance():
            _settle(case, hasty=True)
        trace_regressions(case)
        if not case.culprits or has_open_doubts(case):
            _settle(case, hasty=False)
            trace_regressions(case)
        look_at_today(case)
    except Untestable as error:
        option = "--good" if error.revision == ends.good.id else "--bad"
        case.gap = None
        raise failure_at(error.revision, option, context) from error
    return bool(case.culprits or case.gap.worse)


def _settle(case: Case, *, hasty: bool) -> None:
    assert case.gap
    good, bad = case.context.revisions.trusted([case.gap.good, case.gap.bad])
    if (good, bad) != (case.gap.good, case.gap.bad):
        case.gap = Gap(good, bad, case.context)
    case.gap.settle(hasty=hasty)


def _tell_the_price(ends: Ends, context: Context) -> None:
    measurer = context.measurer
    fast, slow = (measurer.first_run(spec).seconds for spec in (ends.good, ends.bad))
    least, usual = FEWEST_RUNS * (fast + slow), USUAL_RUNS * (fast + slow)
    expected = f"{usual:.0f} s" if usual < 120 else f"{usual / 60:.0f} min"
    context.observer.note(
        f"A run takes {fast:.2g} s at {ends.good.label} and {slow:.2g} s at {ends.bad.label}. "
        f"A clear step needs some {expected} of runs."
    )
    if not (measurer.journal.earlier_runs or measurer.limits.allow(least, 2 + 2 * FEWEST_RUNS)):
        context.observer.note(
            f"The limit is too low for an answer, which takes at least {2 + 2 * FEWEST_RUNS} runs and about "
            f"{least:.0f} s more. The same command goes on from where this one stops."
        )
