"""Which metrics are judged, and which of those that got worse leads."""

import math
from collections.abc import Mapping, Sequence

from bisect_perf.errors import UserError
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.metrics import Reading, match_metric
from bisect_perf.result import BUILT_IN, Metric
from bisect_perf.search.stats.evidence import Judgement
from bisect_perf.settings import Settings

WALL = Metric(name="wall", unit="s", better="lower")
SLIGHT_BYTES = 16 * 2**20  # what a few more imports take
TRIFLING_BYTES = 2 * 2**20  # 3% of a bare Python is one small module


def asked_metrics(runs: Sequence[RunRecord], settings: Settings, notes: Notes) -> list[str]:
    """--metric, or else all that every first run prints, with wall time where none of them is a speed."""
    printed = {name: reading for name, reading in runs[0].readings.items() if name not in BUILT_IN}
    # A run that timed out has shown only its wall time to be slow, unless the user asks about another.
    is_chosen = settings.metric or settings.metric_pattern or runs[0].is_a_suites
    telling = [run.readings for run in runs if not (run.timed_out and is_chosen)]
    shared = [
        name
        for name, reading in printed.items()
        if all(name in readings and readings[name].unit == reading.unit for readings in telling)
        and not all(name in run.bounded for run in runs)
    ]
    if runs[0].is_a_suites and not shared:
        unrun = [f"{name}: {why}" for run in runs for name, why in run.unrun.items()]
        raise UserError(
            "No benchmark runs at every revision.", "Choose others, or a newer end.", "\n".join(unrun[:20])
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
    if runs[0].is_endless:  # what it prints in equal time is not of equal work
        return ["memory", *shared] if runs[0].rounds else ["memory"]
    if runs[0].is_abridged:
        notes.add("The workload prints over 1 MiB. Only the start and the end of that are read.")
    if unshared := {name for run in runs for name in run.readings} - {*shared, *BUILT_IN}:
        notes.add(f"Not judged, because not every revision prints it: {', '.join(sorted(unshared)[:5])}.")
    has_speed = any(printed[name].kind != "size" for name in shared) or settings.metric_pattern
    return shared if has_speed else ["wall", *shared]


def min_effects(
    asked: Sequence[str],
    run: RunRecord,
    settings: Settings,
    least: float = 0,
    least_bytes: int = TRIFLING_BYTES,
) -> dict[str, float]:
    """The log ratio that matters, for those metrics and for the ones that are watched beside them."""
    usual = max(math.log1p(settings.min_effect), least, 1e-6)
    effects = dict.fromkeys(asked, usual)
    if not (settings.metric or run.is_a_suites):
        peak = run.readings["memory"].value
        effects = {**effects, "wall": usual, "memory": max(usual, math.log1p(least_bytes / max(peak, 1)))}
    return effects


def worst_first(judgements: Mapping[str, Judgement], readings: Mapping[str, Reading]) -> list[str]:
    """The metrics that got worse. Those that only echo a printed one, or are slight, come last.

    The user printed what they care about, so memory leads a printed speed only where it grew far more.
    """
    moved = [name for name, each in judgements.items() if each.verdict in ("slower", "faster")]
    worse = [name for name in moved if judgements[name].verdict == "slower"]
    if "wall" in worse and any(readings[name].is_fitted for name in moved if name in readings):
        worse.remove("wall")  # such a harness may well run longer on faster code

    def is_size(name: str) -> bool:
        return name in readings and readings[name].kind == "size"

    def is_slight(name: str) -> bool:
        grown = readings[name].value * (judgements[name].estimate.ratio - 1) if is_size(name) else math.inf
        return grown < SLIGHT_BYTES and readings[name].unit == "B"

    def echoes(name: str, printed: str) -> bool:
        own, theirs = (math.log(judgements[each].estimate.ratio) for each in (name, printed))
        return is_size(printed) == is_size(name) or (is_size(name) and own < 2 * theirs)

    def yields(name: str) -> bool:
        printed = (other for other in worse if other not in BUILT_IN and not is_slight(other))
        return is_slight(name) or (name in BUILT_IN and any(echoes(name, other) for other in printed))

    return sorted(worse, key=lambda name: (yields(name), -judgements[name].estimate.ratio, name))


def leading(
    judgements: Mapping[str, Judgement], readings: Mapping[str, Reading], asked: Sequence[str]
) -> str:
    """The one that got worst; else that which gained most, or is least sure."""
    if worse := worst_first(judgements, readings):
        return worse[0]
    for verdict in ("faster", "unclear"):
        names = [name for name in asked if name in judgements and judgements[name].verdict == verdict]
        if names:
            return max(names, key=lambda name: abs(math.log(judgements[name].estimate.ratio)))
    return asked[0]


def metrics_of(run: RunRecord) -> dict[str, Metric]:
    return {
        name: Metric(name=name, unit=each.unit, better=each.better) for name, each in run.readings.items()
    }


def described(name: str) -> str:
    return {"wall": "wall time", "cpu": "CPU time", "memory": "peak memory"}.get(name, f'"{name}"')
