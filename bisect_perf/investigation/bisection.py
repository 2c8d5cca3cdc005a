"""The outline of a bisection."""

from collections.abc import Iterator
from dataclasses import replace

from bisect_perf.environments.sources import Sources
from bisect_perf.investigation.clean import clean_builds
from bisect_perf.investigation.cold import afresh, judge_warm_or_cold
from bisect_perf.investigation.conclusion import conclude
from bisect_perf.investigation.ends.attempts import DATED
from bisect_perf.investigation.ends.failures import failure_at
from bisect_perf.investigation.ends.frozen import frozen_ends
from bisect_perf.investigation.ends.open_ends import version_ends, within_the_series
from bisect_perf.investigation.ends.versions import Ends, dated_ends
from bisect_perf.investigation.follow_up import advise_on_other_metrics, check_latest, explain
from bisect_perf.investigation.judging import Judged, judge, unanswered
from bisect_perf.investigation.narrow.leads import Found, Lead, Question
from bisect_perf.investigation.narrow.profiling import Profiler
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.narrow.tracing import Tracer
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.measurer import Measurer
from bisect_perf.result import Answer
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import Untestable
from bisect_perf.settings import Settings
from bisect_perf.workload.protocol import Needs

MOST_PROFILED = 3
MOST_OF_THE_GAP = 0.9


def bisect(
    profiler: Profiler | None,
    needs: Needs,
    sources: Sources,
    measurer: Measurer,
    notes: Notes,
) -> Answer:
    settings, budget, judged = sources.settings, measurer.budget, None
    search, found = Search(measurer, settings.min_effect, measurer.seed), Found()
    with budget.until_stopped():
        notes.observer.stage("Setting up the two ends")
        if sources.frozen:
            first = frozen_ends(needs, sources, measurer, notes)
        else:
            first = version_ends(needs, sources, measurer, notes)
        for ends in _ways_to_compare(first, needs, sources, measurer, notes):
            try:
                judged = judge_warm_or_cold(ends.good, ends.bad, settings, search, measurer, notes)
            except Untestable as error:
                is_good = error.revision in (ends.good.id, afresh([ends.good])[0].id)
                judged, option = None, "--good" if is_good else "--bad"
                raise failure_at(error.revision, option, needs, measurer) from error
            if judged.regressed:
                ends = replace(ends, good=judged.good, bad=judged.bad)
                question = Question(judged.metric, judged.gap, ends.seeking)
                searcher = Searcher(question, settings.min_effect, search, measurer, notes.observer, profiler)
                found = _traced(judged, ends, searcher, sources, notes)
                if judged.is_tentative and not found.leads and not budget.stop:
                    judged = _judged_strictly(judged, settings, search, measurer, notes)
            if judged.regressed or budget.stop:
                break
    if judged is None:
        return unanswered(measurer)

    found, explanations, fixed_in = found if judged.regressed else Found(), [], ""
    if judged.regressed:
        advise_on_other_metrics(judged, found.leads, ends.seeking, notes)
        with budget.until_stopped():
            for rank, lead in enumerate(found.leads):
                wanted = profiler if rank < MOST_PROFILED else None
                explanations.append(explain(lead, judged.metric, wanted, sources, measurer))
            if settings.check_latest and not budget.stop:
                fixed_in = check_latest(ends, searcher, sources, notes)
    return conclude(judged, first.seeking, found, explanations, fixed_in, settings, measurer, notes)


def _ways_to_compare(
    ends: Ends, needs: Needs, sources: Sources, measurer: Measurer, notes: Notes
) -> Iterator[Ends]:
    """Each is tried where those before it show nothing."""
    yield ends
    good, bad = clean_builds([ends.good, ends.bad], measurer)
    if (good, bad) != (ends.good, ends.bad):  # stale files could have hidden the difference
        yield replace(ends, good=good, bad=bad)
    if others := within_the_series(ends, needs, sources, measurer, notes):
        yield others
    if dated := dated_ends(ends, needs, measurer, notes):
        notes.add(f"The slowdown does not show with today's dependencies, so {DATED}.")
        yield dated


def _traced(judged: Judged, ends: Ends, searcher: Searcher, sources: Sources, notes: Notes) -> Found:
    """Its leads are confirmed, and the largest comes first. Each is shown as soon as it is known."""
    found, leads = Found(), dict[object, Lead]()
    whole = _whole_gap(judged, searcher.question, searcher.measurer)
    with searcher.measurer.budget.until_stopped():
        for more in Tracer(searcher, sources, notes).trace(whole, ends):
            found += more
            for lead in more.leads:
                # Two paths may lead to the same commits.
                key = (lead.package, *lead.commits.hashes) if lead.commits else len(leads)
                checked = Found((lead,)) if lead.is_confirmed or key in leads else searcher.confirmed(lead)
                found += checked
                if checked.leads and key not in leads:
                    leads[key] = checked.leads[0]
                    searcher.search.account_for(leads[key].share * judged.gap)
                    notes.observer.note(_news(leads[key], sum(each.share for each in leads.values())))
    return found.leading_to(sorted(leads.values(), key=lambda lead: -lead.share))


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


def _judged_strictly(
    judged: Judged, settings: Settings, search: Search, measurer: Measurer, notes: Notes
) -> Judged:
    """With no step to show for it, the difference between the ends is itself the answer."""
    quiet = replace(notes, texts=[])
    again = judge(judged.good, judged.bad, settings, search, measurer, quiet, strict=True)
    as_searched = replace(again, metric=judged.metric)
    return as_searched if as_searched.regressed else again


def _whole_gap(judged: Judged, question: Question, measurer: Measurer) -> Lead:
    older, newer = map(measurer.environment, question.fast_and_slow(judged.good, judged.bad))
    forward = question.seeking == "slowdown"
    others = {name: each if forward else each.inverted() for name, each in judged.judgements.items()}
    estimate = others.pop(question.metric).estimate
    return Lead(older.spec.package.name if older.spec.package else "", older, newer, estimate, others=others)
