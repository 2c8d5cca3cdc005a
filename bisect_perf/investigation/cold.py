"""Differences that show mainly in a run with no state, as where a tool remembers its answers."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.context import Context
from bisect_perf.measure.samples.journal import RunRecord

OUTWEIGHS = 1.5  # times the gap of later runs, on a log scale
LEAST_GAP = math.log(1.1)
# Where state saves this much of a run, and later runs differ by less than that, they leave out the real work.
SAVING, SMALL_GAP = math.log(1.5), math.log(1.2)


def afresh(specs: Sequence[Spec]) -> list[Spec]:
    return [spec.within(replace(spec.surroundings, fresh=True)) for spec in specs]


def why_afresh(pairs: Sequence[Sequence[Spec]], context: Context) -> str:
    """Empty unless the second of some pair is slower than the first mainly where runs have no state."""
    measurer, search = context.measurer, context.search
    colds = {spec: measurer.cold_runs[spec.id] for pair in pairs for spec in pair}
    if not any(run.left_state for run in colds.values()):
        return ""
    # Single runs, so only a reason to look.
    hint, metric, pair = max(
        ((*_widest(*map(colds.__getitem__, each)), each) for each in pairs), key=lambda it: it[0]
    )
    later = [measurer.first_run(spec) for spec in pair]
    later_gap, later_metric = _widest(*later)
    saving, saved = _widest(later[0], colds[pair[0]], printed_first=True)
    least = max(LEAST_GAP, math.log1p(context.settings.min_effect))
    if hint < max(least, OUTWEIGHS * later_gap) and saving < SAVING:
        return ""
    metric = metric if hint >= least else saved
    printed = [name for name in (metric, later_metric) if all(name in run.readings for run in later)]
    warm = max(
        (search.estimate([spec.id for spec in pair], name, max(hint, least) / OUTWEIGHS) for name in printed),
        default=0,
    )
    level = max(least, OUTWEIGHS * warm)
    if hint < level and not (saving >= SAVING and warm < SMALL_GAP):
        return ""
    context.observer.stage("Trying runs with no state")
    cold = search.estimate([context.revisions.add(spec) for spec in afresh(pair)], metric, level)
    if cold <= level:
        return ""
    if warm < math.log1p(context.settings.min_effect):
        return "Only first runs show the difference, so every run starts with no state, as with --fresh."
    return (
        f"First runs differ more than later ones, which seem to by ×{math.exp(warm):.3g}. "
        "So every run starts with no state, as with --fresh."
    )


def _widest(before: RunRecord, after: RunRecord, *, printed_first: bool = False) -> tuple[float, str]:
    """The largest log ratio of a time or a rate, and its metric. Wall time may yield to printed ones."""
    names = (name for name in before.readings.keys() & after.readings.keys() if name not in ("cpu", "memory"))
    costs = {name: (before.readings[name].cost, after.readings[name].cost) for name in names}
    usable = {name: pair for name, pair in costs.items() if min(pair) > 0 and max(pair) < math.inf}
    ratios = [(math.log(new / old), name) for name, (old, new) in usable.items()]
    if printed_first and ratios[1:]:
        ratios = [each for each in ratios if each[1] != "wall"]
    return max(ratios, default=(0, "wall"))
