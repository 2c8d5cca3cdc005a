"""Comparing a revision that should be fast with one that should be slow."""

import math
from dataclasses import replace

from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ranking import TRIFLING_BYTES, asked_metrics, leading, min_effects, worst_first
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.observer import log
from bisect_perf.search.sampler import PLAIN_RATIO
from bisect_perf.search.stats.comparison import ENDS, SideBySide
from bisect_perf.search.stats.evidence import Judgement
from bisect_perf.search.stats.experiment import LONG_RUN


class Gap:
    """The bad end against the good one, as far as they were compared. It makes only first runs itself."""

    def __init__(
        self,
        good: Spec,
        bad: Spec,
        context: Context,
        least: float = 0,
        least_bytes: int = TRIFLING_BYTES,
        most_looks: int = ENDS.most_looks,
    ) -> None:
        self.good, self.bad = good, bad
        runs = [context.measurer.first_run(spec) for spec in (good, bad)]
        self.first_run, self.asked = runs[0], asked_metrics(runs, context.settings, context.notes)
        ratios = {name: _ratio(name, *runs) for name in (*self.asked, *runs[0].readings)}
        self._expected = min(ratios[name] for name in self.asked)
        self._is_dear = runs[1].seconds > LONG_RUN
        # With more to it than one small gap, a look in real time would have to follow anyway.
        is_one_small_gap = len(self.asked) == 1 and max(ratios.values()) < PLAIN_RATIO
        self._in_turns = is_one_small_gap and context.measurer.can_take_turns([good, bad], self.asked)
        self.min_effects = min_effects(self.asked, runs[0], context.settings, least, least_bytes)
        first, second = (context.revisions.ready(spec.id) for spec in (good, bad))
        self.has_equal_files = first.fingerprint == second.fingerprint
        goal = replace(ENDS, most_looks=most_looks)
        self._sides = context.search.side_by_side([good.id, bad.id], self.asked, self.min_effects, goal)

    def glance(self) -> bool:
        """Whether a few runs are enough to search on."""
        is_enough = not self.has_equal_files and self._sides.glance(
            self._expected, in_turns=self._in_turns, is_dear=self._is_dear
        )
        log.debug(f"{self.bad.label} against {self.good.label}, at a glance: {self.judgements}")
        return is_enough

    def settle(self, *, hasty: bool) -> None:
        if not self.has_equal_files:
            self._sides.settle(hasty=hasty)
        log.debug(f"{self.bad.label} against {self.good.label}: {self.judgements}")

    @property
    def judgements(self) -> dict[str, Judgement]:
        return self._sides.judgements()

    @property
    def is_belied(self) -> bool:
        return self._sides.is_belied

    @property
    def worse(self) -> list[str]:
        return worst_first(self.judgements, self.first_run.readings)

    @property
    def metric(self) -> str:
        return leading(self.judgements, self.first_run.readings, self.asked)


def _ratio(metric: str, good: RunRecord, bad: RunRecord) -> float:
    if bad.timed_out:
        return bad.seconds / good.seconds
    fast, slow = (run.readings[metric].cost if metric in run.readings else 0 for run in (good, bad))
    return slow / fast if fast > 0 else math.inf if slow > 0 else 1


def side_by_side(
    fast: Spec, slow: Spec, ratios: dict[str, float], context: Context, most_looks: int = ENDS.most_looks
) -> SideBySide:
    """For a third of each metric's ratio, which is far cheaper to settle than the minimum effect."""
    usual = math.log1p(context.settings.min_effect)
    effects = {name: max(usual, abs(math.log(ratio)) / 3, 1e-6) for name, ratio in ratios.items()}
    sides = [context.revisions.add(spec) for spec in (fast, slow)]
    return context.search.side_by_side(sides, list(ratios), effects, replace(ENDS, most_looks=most_looks))


def verdict_on(fast: Spec, slow: Spec, metric: str, ratio: float, context: Context) -> Judgement:
    """Whether a slowdown of about that ratio lies between the two."""
    sides = side_by_side(fast, slow, {metric: ratio}, context)
    sides.settle()
    log.debug(f"{slow.label} against {fast.label}, for a third of ×{ratio:.3g}: {sides.judgements()}")
    return sides.judgements()[metric]
