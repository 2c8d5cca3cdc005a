"""Steering by first runs, where the gap dwarfs both their extra cost and all noise. It can prove nothing."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from bisect_perf.measure.samples.cutting import (
    cut_limits,
    is_worth_cutting,
    outlasting,
    typical_costs,
    typical_seconds,
)
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.search.sampler import PLAIN_RATIO, Run

DOUBT = 0.05  # of the gap, in what a first run tells
ALIKE = 1.5  # the ratio within which two runs are taken to do the same


@dataclass
class Glimpsing:
    _colds: Mapping[str, RunRecord]
    _finished: Callable[[Sequence[str]], dict[str, list[RunRecord]]]
    _first_run: Callable[[str, str, float | None], RunRecord]  # of a revision, for a metric, within a limit
    _steered: set[str] = field(default_factory=set)
    _cut: dict[str, Run] = field(default_factory=dict)  # those whose first run was
    taken_for: dict[str, list[RunRecord]] = field(default_factory=dict)  # for them, a slow neighbour's runs

    def runs(self, order: Sequence[str], ends: Sequence[str], metric: str) -> dict[str, Run]:
        """For all of a block with a new revision, if first runs tell. Else for those that were cut."""
        is_new = not self._steered.issuperset(order)
        self._steered.update(order)
        around = [*order, *(ends if is_new and self._is_like_an_end(order, ends, metric) else ())]
        cut = self._cut_short(order, around, metric, again=not is_new)
        if not is_new:
            return cut
        colds = {each: self._first_run(each, metric, None) for each in around if each not in cut}
        plain = _plain_sides(colds, metric)
        return {each: cut.get(each) or plain[each] for each in order} if plain else cut

    def _is_like_an_end(self, order: Sequence[str], ends: Sequence[str], metric: str) -> bool:
        """Source builds may lack the ends' compiled code, and then those are no measure."""
        own, theirs = ([self._colds[each] for each in some if each in self._colds] for some in (order, ends))
        return any(are_alike(run, end, metric) for run in own for end in theirs)

    def _cut_short(
        self, order: Sequence[str], around: Sequence[str], metric: str, *, again: bool
    ) -> dict[str, Run]:
        """A first run that far outlasts the fast side's may lie anywhere, but likely at the slow side."""
        known = self._finished(around)
        if not (limits := cut_limits(known, metric)):
            return {}
        fast, slow = (pick(known, key=lambda each: typical_seconds(known[each])) for pick in (min, max))
        if fast not in self._colds:
            return {}
        limit = max(*limits.values(), outlasting(self._colds[fast].seconds))
        if not is_worth_cutting(typical_seconds(known[slow]), limit):
            return {}
        low, high = (typical_costs(known[each]) for each in (fast, slow))
        for revision in dict.fromkeys(order):
            if revision not in self._colds and (again or revision not in self._cut):
                record = self._first_run(revision, metric, limit)
                if record.cut:
                    doubt = DOUBT * math.log(high[metric] / low[metric])
                    self._cut[revision] = Run(high, cut_at=record.seconds, doubt=doubt)
                    self.taken_for[revision] = known[slow]
        return {each: self._cut[each] for each in order if each not in self._colds}


def are_alike(first: RunRecord, second: RunRecord, metric: str) -> bool:
    return (
        first is second
        or 0 < _cost(first, metric) / ALIKE < _cost(second, metric) < _cost(first, metric) * ALIKE
    )


def _plain_sides(colds: Mapping[str, RunRecord], metric: str) -> dict[str, Run]:
    """Empty unless they fall into two groups, far apart."""
    costs = {revision: _cost(run, metric) for revision, run in colds.items()}
    low, high = min(costs.values(), default=0), max(costs.values(), default=0)
    if not 0 < low * PLAIN_RATIO <= high < math.inf:
        return {}
    gap = math.log(high / low)
    if any(1 / 4 < math.log(cost / low) / gap < 3 / 4 for cost in costs.values()):
        return {}
    return {revision: Run({metric: cost}, doubt=DOUBT * gap) for revision, cost in costs.items()}


def _cost(run: RunRecord, metric: str) -> float:
    """0 where it is not known."""
    return run.readings[metric].cost if metric in run.readings and not (run.timed_out or run.bounded) else 0
