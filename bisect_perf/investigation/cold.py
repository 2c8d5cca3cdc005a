"""Differences that show only in a run with no state, as where a tool remembers its answers."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.judging import Judged, holds, judge, search_for
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.journal import RunRecord
from bisect_perf.measure.measurer import Measurer
from bisect_perf.search.engine import Search
from bisect_perf.settings import Settings

OUTWEIGHS = 3  # times the gap of later runs, on a log scale
LEAST_GAP, PLAIN_GAP = math.log(1.1), math.log(1.3)  # between two single runs
TRYING_COLD = "Trying runs with no state, since the first runs differed"
COLD = "Only first runs show the difference, so every run starts with no state, as with --fresh."


def afresh(specs: Sequence[Spec]) -> list[Spec]:
    return [spec.within(replace(spec.surroundings, fresh=True)) for spec in specs]


def cold_gap(fast: Spec, slow: Spec, settings: Settings, measurer: Measurer) -> float:
    """From one run of each, so it is only a reason to look. 0 where no state is kept."""
    before, after = (measurer.cold_runs[spec.id] for spec in (fast, slow))
    gap = _widest(before, after) if before.left_state or after.left_state else 0
    return gap if gap > max(LEAST_GAP, math.log1p(settings.min_effect)) and not measurer.budget.stop else 0


def judge_warm_or_cold(
    good: Spec, bad: Spec, settings: Settings, search: Search, measurer: Measurer, notes: Notes
) -> Judged:
    """To show that warm runs are the same takes many of them, so a plain difference is tried first."""
    remarks: dict[bool, Notes] = {fresh: replace(notes, texts=[]) for fresh in (False, True)}

    def cold() -> Judged | None:
        notes.observer.stage(TRYING_COLD)
        fast, slow = afresh([good, bad])
        judged = judge(
            fast, slow, settings, search_for(gap, settings.min_effect, measurer), measurer, remarks[True]
        )
        return judged if judged.regressed else None

    def shows_warm(judged: Judged) -> bool:
        metric = judged.metric if all(judged.metric in run.readings for run in warm_runs) else "wall"
        ratio = math.exp(judged.gap)
        return (
            holds(good, bad, metric, ratio, settings.min_effect, measurer, strict=False).verdict == "slower"
        )

    warm_runs = [measurer.first_run(good), measurer.first_run(bad)]
    gap = cold_gap(good, bad, settings, measurer)
    is_plain = gap > max(PLAIN_GAP, OUTWEIGHS * _widest(*warm_runs))
    judged = cold() if is_plain else None
    if not judged or shows_warm(judged):
        judged = judge(good, bad, settings, search, measurer, remarks[False])
        if gap and not (is_plain or judged.regressed or measurer.budget.stop):
            judged = cold() or judged
    notes.texts.extend(remarks[judged.good != good].texts)
    if judged.good != good:
        notes.add(COLD)
    elif not judged.regressed and any(measurer.cold_runs[spec.id].left_state for spec in (good, bad)):
        notes.advise("Runs found the files that earlier ones had written. To time cold runs, add --fresh.")
    return judged


def _widest(before: RunRecord, after: RunRecord) -> float:
    names = before.readings.keys() & after.readings.keys()
    costs = [(before.readings[name].cost, after.readings[name].cost) for name in names]
    return max((math.log(new / old) for old, new in costs if 0 < old < new < math.inf), default=0)
