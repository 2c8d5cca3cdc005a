"""Tracing each metric that got worse. A culprit is followed up and written out before going on."""

from contextlib import suppress

from bisect_perf.investigation.case import Case
from bisect_perf.investigation.conclusion import conclude
from bisect_perf.investigation.follow_up import explain, isolate_lines
from bisect_perf.investigation.gap import side_by_side
from bisect_perf.investigation.leads import Proven, fast_and_slow
from bisect_perf.investigation.narrow.loop import follow
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.investigation.ranking import described
from bisect_perf.investigation.today import look_ahead
from bisect_perf.investigation.undoing import undo
from bisect_perf.search.engine import LEAST_SHARE
from bisect_perf.search.sampler import Untestable

OWN_SEARCH = 1.5  # the ratio from which any metric is searched after another
MOST_FRUITLESS = 3  # searches, after which the remaining metrics are only listed
MOST_PROFILED, MOST_UNDONE = 3, 5
LOOKS_AT_OTHERS = 3
MOST_OF_THE_GAP = 0.9


def trace_regressions(case: Case) -> None:
    context = case.context
    while (pending := _pending(case)) and sum(
        not each.culprits for each in case.trails.values()
    ) < MOST_FRUITLESS:
        if case.culprits:
            _write_out(case)
        _announce(pending, case)
        context.revisions.forgive_lacking()
        trail = case.trails[pending[0]] = case.new_trail(pending[0])
        for proven in follow(trail):
            if proven in trail.culprits:
                _follow_up(proven, trail, case)
        for culprit in case.culprits:
            _try_other_metrics(culprit, case)


def has_open_doubts(case: Case) -> bool:
    """Whether a hasty verdict lacks a culprit to bear it out. For a side effect, an estimate will do."""
    assert case.gap
    hasty, standing = case.gap.judgements, case.judgements
    doubted = (name for name in hasty if hasty[name] != standing[name])
    return case.gap.is_belied or any(name in case.gap.asked or not case.seems_held(name) for name in doubted)


def look_at_today(case: Case) -> None:
    if case.culprits:
        assert case.ends
        main = case.culprits[0].lead
        case.today = look_ahead(case.ends, main, case.trails[main.metric], lambda: _write_out(case))


def _pending(case: Case) -> list[str]:
    """Where noise hides whether a culprit holds a metric's gap, a search would only lead there again."""
    is_thorough = case.context.settings.thorough
    return [name for name in _unexplained(case) if is_thorough or not case.is_hidden_by_noise(name)]


def _unexplained(case: Case) -> list[str]:
    """The worst first."""
    assert case.gap
    wanted = [name for name in case.gap.worse if name not in case.trails and _is_worth_a_search(name, case)]
    return [name for name in wanted if not case.is_explained(name)]


def _is_worth_a_search(metric: str, case: Case) -> bool:
    """Each benchmark of a suite is a question of its own. A script's further figures are often by the way."""
    assert case.gap
    gap, context = case.gap, case.context
    ratio, worst = (gap.judgements[name].estimate.ratio for name in (metric, gap.worse[0]))
    if metric not in gap.asked:
        return metric == gap.worse[0] or ratio >= OWN_SEARCH
    if gap.first_run.is_a_suites or context.settings.thorough or not case.culprits:
        return True
    return ratio >= min(worst**LEAST_SHARE, OWN_SEARCH)


def _announce(pending: list[str], case: Case) -> None:
    assert case.gap
    notes, gap, metric = case.context.notes, case.gap, pending[0]
    if case.trails:
        notes.observer.note(f"{metric} also got worse, ×{gap.judgements[metric].estimate.ratio:.3g}.")
    elif (count := len({*pending} & {*gap.asked} | {metric})) > 1:
        notes.observer.note(f"{count} metrics got worse. The first to trace is {described(metric)}.")
    elif not {*gap.worse} & {*gap.asked}:
        printed = gap.asked[0].replace("wall", "wall time") if len(gap.asked) == 1 else "the printed metrics"
        notes.add(f"The metric is {described(metric)}: it got worse while {printed} did not.")
    elif (count := len({*gap.asked, metric})) > 1:
        notes.add(f"The metric is {described(metric)}, which got worst of {count} metrics.")
    else:
        notes.observer.note(f"The metric is {described(metric)}.")


def _follow_up(proven: Proven, trail: Trail, case: Case) -> None:
    context, lead = case.context, proven.lead
    if proven not in case.culprits:  # another metric has led to it already
        known = next(each for each in case.culprits if each.lead.cause == lead.cause)
        known.effects[lead.metric] = proven.effects[lead.metric]
        return
    context.observer.note(_news(proven, trail))
    count = len(case.culprits)
    proven.explanation = explain(lead, context, with_profile=count <= MOST_PROFILED)
    if context.settings.undo and count <= MOST_UNDONE:
        undo(proven, trail, context)
        isolate_lines(proven, context)
    if trail.pursuit.ledger.seems_open or trail.has_room(trail.whole):
        _write_out(case)


def _write_out(case: Case) -> None:
    notes = case.context.notes.aside()
    case.context.publish(conclude(case, notes, "The search was still going on."), notes)


def _news(proven: Proven, trail: Trail) -> str:
    lead = proven.lead
    what = f"{lead.package} {' to '.join(lead.releases or (spec.label for spec in lead.specs))}".strip()
    if lead.commits and lead.commits.hashes[1:]:
        what = f"one of {len(lead.commits.hashes)} commits"
    elif lead.commits:
        what = f"{lead.commits.hashes[0][:8]} “{lead.commits.repository.subject(lead.commits.hashes[0])}”"
    news = f"{'A suspect' if lead.is_suspect else 'Confirmed'}: {what}, ×{proven.proof.estimate.ratio:.3g}."
    if (explained := sum(map(trail.added_share, trail.proven))) < MOST_OF_THE_GAP:
        news += f" That explains {explained:.0%} of the gap. Ctrl-C reports it without searching on."
    return news


def _try_other_metrics(culprit: Proven, case: Case) -> None:
    """Its test settled one metric. A suite's runs hold no other, and small effects need more runs."""
    assert case.gap and case.ends
    context, judgements, seeking = case.context, case.gap.judgements, case.ends.seeking
    ratios = {
        name: judgements[name].estimate.ratio for name in _unexplained(case) if culprit.is_unclear_on(name)
    }
    if not ratios or culprit.lead.metric != next(reversed(case.trails)):
        return
    context.observer.stage(f"Trying the other metrics that got worse on {culprit.lead.after.spec.label}")
    with suppress(Untestable):  # then each gets a search
        sides = side_by_side(*fast_and_slow(*culprit.lead.specs, seeking), ratios, context, LOOKS_AT_OTHERS)
        sides.settle()
        for name, effect in sides.judgements().items():
            culprit.effects[name] = effect if seeking == "slowdown" else effect.inverted()
