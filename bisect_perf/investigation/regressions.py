"""Tracing each metric that got worse, and finding which of the others each culprit accounts for."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from bisect_perf.environments.sources import Sources
from bisect_perf.investigation.ends.versions import Ends
from bisect_perf.investigation.judging import Judged, holds, judge, search_for
from bisect_perf.investigation.narrow.leads import Found, Lead, Question
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.narrow.tracing import Tracer
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.executor import BUILT_IN
from bisect_perf.search.sampler import Untestable
from bisect_perf.search.verdicts import Judgement

MOST_OF_THE_GAP = 0.9
MOST_FRUITLESS = 3  # searches, after which the remaining metrics are only listed
LOOKS_AT_OTHERS = 3


def trace_regressions(
    judged: Judged, ends: Ends, searcher: Searcher, sources: Sources, notes: Notes
) -> tuple[Judged, Found]:
    """The metric that comes back is the first to have a culprit. Only its search's stages are kept."""
    budget, leads, searches = searcher.measurer.budget, list[Lead](), dict[str, Found]()
    pending = list(judged.regressions)
    with budget.until_stopped():
        while pending and not budget.stop and sum(not f.leads for f in searches.values()) < MOST_FRUITLESS:
            own = replace(judged, metric=pending.pop(0))
            if searches:
                notes.observer.note(f"{own.metric} also got worse, ×{math.exp(own.gap):.3g}.")
                searcher = searcher.asking(Question(own.metric, own.gap, ends.seeking))
            found = searches[own.metric] = _traced(own, ends, searcher, sources, notes)
            new = [lead for lead in found.leads if lead.cause not in {each.cause for each in leads}]
            leads = [_merged(lead, found.leads) for lead in leads] + new
            for at in range(len(leads) - len(new), len(leads)):
                leads[at] = _with_effects(leads[at], pending, judged, searcher)
            pending = [name for name in pending if not _is_explained(name, judged, leads, searcher)]
            if not found.leads and own.is_tentative and not budget.stop:
                judged = _judged_strictly(judged, own.metric, searcher, sources, notes)
    telling = [name for name in judged.regressions if name in searches and searches[name].leads]
    worse = [name for name in judged.regressions if judged.judgements[name].verdict == "slower"]
    judged = replace(judged, metric=[*telling, *worse, judged.metric][0], regressions=worse)
    for name in _unexplained(judged, leads, searcher):
        what = f"{name} also got worse, ×{judged.judgements[name].estimate.ratio:.3g}"
        if name in searches:
            how = "gradually" if searches[name].gradual else "but no step in it was confirmed"
            notes.add(f"{what}, {how}.")
        else:
            notes.advise(f"{what}, for another reason. To find it:", {"--metric": name})
    return judged, searches.get(judged.metric, Found()).leading_to(leads)


def _traced(judged: Judged, ends: Ends, searcher: Searcher, sources: Sources, notes: Notes) -> Found:
    """Its leads are confirmed, and the largest comes first. Each is shown as soon as it is known."""
    found, leads = Found(), dict[object, Lead]()
    with searcher.measurer.budget.until_stopped():
        for more in Tracer(searcher, sources, notes).trace(_whole_gap(judged, searcher), ends):
            found += more
            for lead in more.leads:
                is_known = lead.cause in leads  # two paths may lead to the same commits
                checked = Found((lead,)) if lead.is_confirmed or is_known else searcher.confirmed(lead)
                found += checked
                if checked.leads and not is_known:
                    lead = leads[lead.cause] = checked.leads[0]
                    searcher.search.account_for(lead.share * judged.gap)
                    notes.observer.note(_news(lead, sum(each.share for each in leads.values())))
    return found.leading_to(sorted(leads.values(), key=lambda lead: -lead.share))


def _whole_gap(judged: Judged, searcher: Searcher) -> Lead:
    question = searcher.question
    older, newer = map(searcher.measurer.environment, question.fast_and_slow(judged.good, judged.bad))
    others = {name: question.turned(each) for name, each in judged.judgements.items()}
    package = older.spec.package.name if older.spec.package else ""
    return Lead(package, older, newer, question.metric, others.pop(question.metric).estimate, others=others)


def _news(lead: Lead, explained: float) -> str:
    before, after = lead.releases or (spec.label for spec in lead.specs)
    what = f"{lead.package} {before} to {after}".strip()
    if commits := lead.commits:
        first, several = commits.hashes[0], len(commits.hashes) > 1
        what = (
            f"one of {len(commits.hashes)} commits"
            if several
            else f"{first[:8]} “{commits.repository.subject(first)}”"
        )
    news = f"Confirmed: {what}, ×{lead.estimate.ratio:.3g}."
    if explained < MOST_OF_THE_GAP:
        news += f" That explains {explained:.0%} of the gap. Ctrl-C reports it without searching on."
    return news


def _merged(lead: Lead, later: Sequence[Lead]) -> Lead:
    """With what another metric's search has confirmed of the same cause."""
    same = {each.metric: each.judgement for each in later if each.cause == lead.cause}
    return replace(lead, others={**lead.others, **same})


def _with_effects(lead: Lead, metrics: Sequence[str], judged: Judged, searcher: Searcher) -> Lead:
    """A suite's runs hold only the benchmark that was searched, so the others need runs of their own."""
    measurer, question = searcher.measurer, searcher.question
    fast, slow = question.fast_and_slow(*lead.specs)
    lacking = [name for name in metrics if name not in lead.others]
    if not lacking or measurer.budget.stop:
        return lead
    searcher.observer.stage(f"Trying the other metrics that got worse on {lead.after.spec.label}")
    least = min(replace(judged, metric=name).gap for name in lacking)
    with suppress(Untestable):  # then each gets a search
        search = search_for(least, searcher.min_effect, measurer, LOOKS_AT_OTHERS)
        effects = search.judge_ends(fast.id, slow.id, lacking)
        return replace(lead, others={**lead.others, **{n: question.turned(e) for n, e in effects.items()}})
    measurer.forgive_lacking()
    return lead


def _is_explained(metric: str, judged: Judged, leads: Sequence[Lead], searcher: Searcher) -> bool:
    """By the most that the culprits may account for, so that noise starts no search."""
    effects = [searcher.question.turned(each) for lead in leads if (each := lead.effects.get(metric))]
    counted = [each for each in effects if each.verdict == "slower" or metric in BUILT_IN]
    held, ends = sum(math.log(each.estimate.interval[1]) for each in counted), judged.judgements[metric]
    gap, least_gap = math.log(ends.estimate.ratio), math.log(ends.estimate.interval[0])
    return held >= gap / 2 and (metric in BUILT_IN or least_gap - held < searcher.search.threshold(gap))


def _unexplained(judged: Judged, leads: Sequence[Lead], searcher: Searcher) -> Iterator[str]:
    named = {judged.metric, *(lead.metric for lead in leads)}
    for name, judgement in judged.judgements.items():
        if judgement.verdict == "slower" and name not in named and (leads or name in judged.regressions):
            yield from [] if _is_explained(name, judged, leads, searcher) else [name]


def _judged_strictly(
    judged: Judged, metric: str, searcher: Searcher, sources: Sources, notes: Notes
) -> Judged:
    """With no step to show for it, the difference between the ends is itself the answer."""
    good, bad, measurer = judged.good, judged.bad, searcher.measurer
    if judged.regressions[1:]:
        ratio = judged.judgements[metric].estimate.ratio
        own: Judgement = holds(good, bad, metric, ratio, searcher.min_effect, measurer)
        return replace(judged, judgements={**judged.judgements, metric: own})
    again = judge(
        good, bad, sources.settings, searcher.search, measurer, replace(notes, texts=[]), strict=True
    )
    as_searched = replace(again, metric=metric, regressions=[metric])
    return as_searched if as_searched.regressed else again
