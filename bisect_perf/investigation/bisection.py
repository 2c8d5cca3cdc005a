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
from bisect_perf.investigation.follow_up import check_latest, explain
from bisect_perf.investigation.judging import unanswered
from bisect_perf.investigation.narrow.leads import Found, Question
from bisect_perf.investigation.narrow.profiling import Profiler
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.notes import Notes
from bisect_perf.investigation.regressions import trace_regressions
from bisect_perf.investigation.undoing import remedies_for
from bisect_perf.measure.measurer import Measurer
from bisect_perf.result import Answer, Remedy
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import Untestable
from bisect_perf.workload.protocol import Needs

MOST_PROFILED = 3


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
                judged, found = trace_regressions(judged, ends, searcher, sources, notes)
            if judged.regressed or budget.stop:
                break
    if judged is None:
        return unanswered(measurer)

    found, explanations, fixed_in = found if judged.regressed else Found(), [], ""
    remedies: dict[int, Remedy] = {}
    if judged.regressed:
        searcher = searcher.asking(Question(judged.metric, judged.gap, ends.seeking))
        with budget.until_stopped():
            for rank, lead in enumerate(found.leads):
                wanted = profiler if rank < MOST_PROFILED else None
                explanations.append(explain(lead, wanted, sources, measurer))
            if settings.check_latest and not budget.stop:
                fixed_in = check_latest(ends, searcher, sources, notes)
            remedies.update(remedies_for(found.leads, ends, searcher, sources, notes))
    return conclude(judged, first.seeking, found, explanations, remedies, fixed_in, settings, measurer, notes)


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
