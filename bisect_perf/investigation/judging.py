"""Comparing two revisions: which metrics are judged, and which one is bisected."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.executor import BUILT_IN
from bisect_perf.measure.journal import RunRecord
from bisect_perf.measure.measurer import Measurer
from bisect_perf.observer import log
from bisect_perf.result import Answer, Metric
from bisect_perf.search.engine import Search
from bisect_perf.search.experiment import ROUNDS
from bisect_perf.search.verdicts import Judgement
from bisect_perf.settings import Settings
from bisect_perf.workload.metrics import MAX_METRICS, match_metric

WATCHED = ("wall", "memory")
WALL = Metric(name="wall", unit="s", better="lower")
SLIGHT_BYTES = 16 * 2**20  # what a few more imports take
TRIFLING_BYTES = 2 * 2**20  # 3% of a bare Python is one small module
OWN_SEARCH = 1.5  # the ratio from which wall time or memory is explained beside a printed metric
_FITTED = re.compile("timeit|per loop|pyperf|benchmark")


@dataclass(frozen=True)
class Judged:
    """The bad end against the good one."""

    good: Spec
    bad: Spec
    metrics: Mapping[str, Metric]  # all that the good end gives
    judgements: Mapping[str, Judgement]
    asked: Sequence[str]  # the metrics that runs were spent on
    metric: str  # the one that got worst
    regressions: Sequence[str] = ()  # all that are to be explained, that one first

    @property
    def regressed(self) -> bool:
        return self.judgements[self.metric].verdict == "slower"

    @property
    def is_tentative(self) -> bool:
        return self.judgements[self.metric].tentative

    @property
    def gap(self) -> float:
        return math.log(self.judgements[self.metric].estimate.ratio) if self.regressed else 0


def judged_metrics(runs: Sequence[RunRecord], settings: Settings, notes: Notes) -> list[str]:
    """--metric, or else all that every first run prints, with wall time where none of them is a speed."""
    printed = {name: reading for name, reading in runs[0].readings.items() if name not in BUILT_IN}
    finished = [run.readings for run in runs if not run.timed_out]
    shared = [
        name
        for name, reading in printed.items()
        if all(name in readings and readings[name].unit == reading.unit for readings in finished)
    ]
    if runs[0].is_a_suites and not shared:
        raise UserError(
            "No benchmark runs at every revision.", "Choose others, or a newer end.", _unrun(runs)
        )
    if settings.metric_pattern and not shared:
        raise UserError("--metric-regex matches nothing that every revision prints.", "Try it on the output.")
    if settings.metric:
        wanted = match_metric(settings.metric, [*printed, *BUILT_IN])
        if wanted in printed and wanted not in shared:
            raise UserError(
                f"Not every revision prints {wanted!r}.", "Choose another --metric, such as wall."
            )
        return [wanted]
    if runs[0].is_a_suites:
        return shared
    everywhere = {name for run in runs for name in run.readings} - {*shared, *BUILT_IN}
    if len(printed) >= MAX_METRICS:
        notes.add(f"Only the first {MAX_METRICS} printed metrics are read.")
    if everywhere:
        notes.add(f"Not judged, because not every revision prints it: {', '.join(sorted(everywhere)[:5])}.")
    has_speed = any(printed[name].kind != "size" for name in shared) or settings.metric_pattern
    return shared if has_speed else ["wall", *shared]


def _unrun(runs: Sequence[RunRecord]) -> str:
    return "\n".join([f"{name}: {why}" for run in runs for name, why in run.unrun.items()][:20])


def watched_metrics(asked: Sequence[str], run: RunRecord, settings: Settings) -> list[str]:
    return [] if settings.metric or run.is_a_suites else [name for name in WATCHED if name not in asked]


def judge(
    good: Spec,
    bad: Spec,
    settings: Settings,
    search: Search,
    measurer: Measurer,
    notes: Notes,
    *,
    strict: bool = False,
) -> Judged:
    runs = [measurer.first_run(good), measurer.first_run(bad)]
    asked = judged_metrics(runs, settings, notes)
    watched = watched_metrics(asked, runs[0], settings)
    notes.observer.stage(f"Comparing {good.label} with {bad.label}")
    ends = search.judge_ends(good.id, bad.id, asked, watched, strict=strict)
    log.debug(f"{bad.label} against {good.label}: {ends}")
    if "memory" in watched and abs(bytes_grown("memory", ends, runs[0])) < TRIFLING_BYTES:
        ends["memory"] = replace(ends["memory"], verdict="same")
    worse = _regressions(ends, asked, runs, settings)
    if worst := _extreme(ends, worse, "slower"):
        printed = asked[0] if len(asked) == 1 else "the printed metrics"
        if worst not in asked and not _extreme(ends, asked, "slower"):
            why = f": it got worse while {'wall time' if printed == 'wall' else printed} did not"
        else:
            why = f", which got worst of {len({*asked, *worse})} metrics" if len({*asked, *worse}) > 1 else ""
    elif worst := _extreme(ends, asked, "faster"):
        why = ""
    else:
        worst, why = _extreme(ends, asked, "unclear") or asked[0], ""
    judged = Judged(good, bad, metrics_of(runs[0]), ends, asked, worst)
    further = _further(judged, settings) if judged.regressed else []
    if more := [name for name in further if name in asked]:
        notes.observer.note(f"{len(more) + 1} metrics got worse. The first to trace is {_described(worst)}.")
    else:
        (notes.add if why else notes.observer.note)(f"The metric is {_described(worst)}{why}.")
    return replace(judged, regressions=[worst, *further] if judged.regressed else [])


def _further(judged: Judged, settings: Settings) -> list[str]:
    """The other metrics that deserve a search: the printed ones first, and the worst of those."""
    ratios = {
        name: each.estimate.ratio for name, each in judged.judgements.items() if each.verdict == "slower"
    }
    is_fitted = _FITTED.search(" ".join([*judged.asked, *settings.arguments]))
    names = [
        name
        for name, ratio in ratios.items()
        if name in judged.asked or (ratio >= OWN_SEARCH and not (is_fitted and name == "wall"))
    ]
    return sorted(set(names) - {judged.metric}, key=lambda name: (name in BUILT_IN, -ratios[name], name))


def search_for(gap: float, min_effect: float, measurer: Measurer, most_looks: int = len(ROUNDS)) -> Search:
    """One that looks for a third of that log ratio, which is far cheaper than the minimum effect."""
    return Search(measurer, max(min_effect, math.expm1(abs(gap) / 3)), measurer.seed, most_looks)


def holds(
    fast: Spec,
    slow: Spec,
    metric: str,
    ratio: float,
    min_effect: float,
    measurer: Measurer,
    *,
    strict: bool = True,
) -> Judgement:
    search = search_for(math.log(ratio), min_effect, measurer)
    judgement = search.judge_ends(measurer.add(fast), measurer.add(slow), [metric], strict=strict)[metric]
    log.debug(f"{slow.label} against {fast.label}, for a third of ×{ratio:.3g}: {judgement}")
    return judgement


def unanswered(measurer: Measurer) -> Answer:
    """For a run that was stopped before any two revisions were compared."""
    stop = measurer.budget.stop
    return Answer(outcome="inconclusive", reason=stop.reason if stop else "", metric=WALL)


def metrics_of(run: RunRecord) -> dict[str, Metric]:
    return {
        name: Metric(name=name, unit=each.unit, better=each.better) for name, each in run.readings.items()
    }


def _extreme(ends: Mapping[str, Judgement], names: Sequence[str], verdict: str) -> str:
    ratios = {name: ends[name].estimate.ratio for name in names if ends[name].verdict == verdict}
    return max(ratios, key=lambda name: max(ratios[name], 1 / ratios[name]), default="")


def bytes_grown(metric: str, judgements: Mapping[str, Judgement], before: RunRecord) -> float:
    """Infinite for a metric that is no size."""
    known = before.readings.get(metric)
    return known.value * (judgements[metric].estimate.ratio - 1) if known and known.unit == "B" else math.inf


def _regressions(
    ends: Mapping[str, Judgement], asked: Sequence[str], runs: Sequence[RunRecord], settings: Settings
) -> list[str]:
    """The metrics that got worse, without those that only echo another or are slight beside it."""
    worse = [name for name, each in ends.items() if each.verdict == "slower"]
    known = runs[0].readings
    sizes = [name for name in worse if name in known and known[name].kind == "size"]
    printed = [name for name in worse if name not in BUILT_IN]
    others = [name for name in ends if name not in sizes and name in asked and ends[name].verdict == "faster"]
    slight = [name for name in sizes if bytes_grown(name, ends, runs[0]) < SLIGHT_BYTES]
    # A harness that fits its repetitions to the speed may well run longer on faster code.
    is_fitted = others and _FITTED.search(" ".join([*asked, *settings.arguments]))
    echoes = {
        "wall": is_fitted or any(name not in sizes for name in printed),
        "memory": any(name in sizes and name not in slight for name in printed),
    }
    kept = [name for name in worse if not echoes.get(name)]
    return [name for name in kept if name not in slight] or [
        name for name in kept if name in asked or not others
    ]


def _described(name: str) -> str:
    return {"wall": "wall time", "cpu": "CPU time", "memory": "peak memory"}.get(name, f'"{name}"')
