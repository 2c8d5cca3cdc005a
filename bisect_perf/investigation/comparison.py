"""The outline of `compare`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import permutations

from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.cold import COLD, OUTWEIGHS, TRYING_COLD, afresh, cold_gap
from bisect_perf.investigation.ends.failures import failure_at
from bisect_perf.investigation.ends.sides import Side, running_sides
from bisect_perf.investigation.judging import (
    TRIFLING_BYTES,
    WALL,
    judged_metrics,
    metrics_of,
    search_for,
    unanswered,
    watched_metrics,
)
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.measurer import Measurer
from bisect_perf.observer import log
from bisect_perf.result import Answer, Comparison
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import OutOfBudget, Untestable
from bisect_perf.search.verdicts import Judgement
from bisect_perf.settings import Settings
from bisect_perf.workload.protocol import Needs


def compare(
    sides: Sequence[Side],
    needs: Needs,
    sources: Sources,
    measurer: Measurer,
    notes: Notes,
) -> Answer:
    settings = sources.settings
    search = Search(measurer, settings.min_effect, measurer.seed)
    with measurer.budget.until_stopped():
        notes.observer.stage(f"Setting up {len(sides)} sides")
        try:
            specs = running_sides(sides, needs, sources, measurer, notes)
            notes.observer.stage(f"Comparing {len(sides)} sides")
            asked, judgements = _judged(specs, settings, search, measurer, notes)
            gap = _widest_gap(judgements)
            first_gap = max(cold_gap(*pair, settings, measurer) for pair in permutations(specs, 2))
            if first_gap > OUTWEIGHS * gap:
                search = search_for(first_gap, settings.min_effect, measurer)
                notes.observer.stage(TRYING_COLD)
                with suppress(OutOfBudget):
                    cold = _judged(afresh(specs), settings, search, measurer, notes)
                    if _widest_gap(cold[1]) > OUTWEIGHS * gap:
                        specs, (asked, judgements) = afresh(specs), cold
                        notes.add(COLD)
        except Untestable as error:
            raise failure_at(error.revision, "--side", needs, measurer) from error
        if settings.build.patches:
            notes.add("The patch was applied to every side that is built from source and that it fits.")
        return compared(specs, asked, judgements, measurer, notes, is_gate=settings.fail_if_slower)
    return unanswered(measurer)


def _judged(
    specs: Sequence[Spec], settings: Settings, search: Search, measurer: Measurer, notes: Notes
) -> tuple[list[str], Sequence[Mapping[str, Judgement]]]:
    runs = [measurer.first_run(spec) for spec in specs]
    asked = judged_metrics(runs, settings, notes)

    def show(judgements: Sequence[Mapping[str, Judgement]]) -> None:
        rows = [
            (name, spec, each)
            for spec, side in zip(specs[1:], judgements, strict=True)
            for name, each in side.items()
        ]
        rows.sort(key=lambda row: -abs(math.log(row[2].estimate.ratio)))
        notes.observer.standing([(f"{spec.label}: {name}", _figure(each)) for name, spec, each in rows])

    ids, watched = [spec.id for spec in specs], watched_metrics(asked, runs[0], settings)
    peaks = [run.readings["memory"].value for run in runs if "memory" in watched]
    watched = [name for name in watched if name != "memory" or max(peaks) - min(peaks) >= TRIFLING_BYTES]
    return asked, search.compare(ids, asked, watched, only_slower=settings.fail_if_slower, on_look=show)


def _figure(judgement: Judgement) -> str:
    low, high = judgement.estimate.interval
    return f"{judgement.estimate.ratio:.2f}× ({low:.2f} to {high:.2f}) {judgement.verdict}"


def _widest_gap(judgements: Sequence[Mapping[str, Judgement]]) -> float:
    shown = (each for side in judgements for each in side.values() if each.verdict in ("slower", "faster"))
    return max((abs(math.log(each.estimate.ratio)) for each in shown), default=0)


def compared(
    specs: Sequence[Spec],
    asked: Sequence[str],
    judgements: Sequence[Mapping[str, Judgement]],
    measurer: Measurer,
    notes: Notes,
    *,
    is_gate: bool = False,
) -> Answer:
    """`judgements` are those of each later side against the first."""
    log.debug(f"Against {specs[0].label}: {judgements}")
    if stop := measurer.budget.stop:
        notes.add(stop.reason)
    differences = {side: measurer.output_difference(specs[0], specs[side]) for side in range(1, len(specs))}
    moved = (
        name for side in judgements for name, each in side.items() if each.verdict in ("slower", "faster")
    )
    shown = {*asked, *(name for name in moved if name != "wall" or _wall_is_news(judgements, asked))}
    comparisons = [
        Comparison(
            side=side,
            metric=name,
            verdict=each.verdict,
            output_differs=bool(differences[side]),
            **vars(each.estimate),
        )
        for side, by_metric in enumerate(judgements, 1)
        for name, each in by_metric.items()
        if name in shown
    ]
    telling = [each for each in comparisons if each.verdict in ("slower", "faster")]
    telling.sort(key=lambda each: (each.verdict != "slower", -abs(math.log(each.ratio))))
    unclear = [each for each in comparisons if each.verdict == "unclear" and each.metric in asked]
    has_looked = any(each.p < 1 or each.interval != (1, 1) for each in comparisons)
    unsettled = unclear and not telling and not (is_gate and has_looked)
    worst = max(unclear, key=lambda each: each.interval[1], default=None)
    if is_gate and has_looked and worst and not any(each.verdict == "slower" for each in telling):
        hidden = max(worst.interval[1] - 1, 0)
        notes.add(
            f"No slowdown was shown, but one of up to {hidden:.0%} could still hide, in {worst.metric}."
        )
    metrics = metrics_of(measurer.first_run(specs[0]))
    return Answer(
        outcome="inconclusive" if stop and unsettled else "compared",
        reason=stop.reason if stop and unsettled else "",
        metric=metrics.get(telling[0].metric if telling else asked[0], WALL),
        metrics=list(metrics.values()),
        sides=[spec.id for spec in specs],
        comparisons=comparisons,
        output_differences={side: text for side, text in differences.items() if text},
    )


def _wall_is_news(judgements: Sequence[Mapping[str, Judgement]], asked: Sequence[str]) -> bool:
    """It holds the printed times, so it is shown only where it got worse and they did not."""
    worse = [{name for name, each in side.items() if each.verdict == "slower"} for side in judgements]
    return any("wall" in names and names.isdisjoint(asked) for names in worse)
