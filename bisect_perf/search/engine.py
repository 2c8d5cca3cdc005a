"""The three questions that an investigation asks: do the ends differ, how do sides compare, and where?"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from bisect_perf.search.bench import Bench, OutOfBudget
from bisect_perf.search.experiment import Experiment
from bisect_perf.search.findings import Findings, Level, Step, Stretch
from bisect_perf.search.history import History
from bisect_perf.search.hunt import Hunt
from bisect_perf.search.rig import FALSE_BLAME_BOUND, Rig
from bisect_perf.search.verdicts import NO_DIFFERENCE, SAME_ERROR, Judgement, Verdict

__all__ = ["FALSE_BLAME_BOUND", "Findings", "Level", "Search", "Step", "Stretch"]

FALSE_ALARM = 0.01  # of calling any metric slower that is not, in one judgement or comparison
MISSED_SWAP = 0.1  # per look, of calling the ends "same" when the slow one is faster by the minimum effect
COMPARE_LOOKS = 9  # 222 runs of each side


class Search:
    """One per investigation. `min_effect` is a fraction: 0.03 for 3%."""

    def __init__(self, bench: Bench, min_effect: float, seed: int) -> None:
        self._rig = Rig(bench, seed)
        self._min_effect = max(math.log1p(min_effect), 1e-6)

    def judge_ends(
        self, fast: str, slow: str, metrics: Sequence[str], watched: Sequence[str] = ()
    ) -> dict[str, Judgement]:
        """Slow over fast. `watched` metrics are judged too, but no run is spent on them."""
        names = list(dict.fromkeys([*metrics, *watched]))
        experiment = Experiment(self._rig, [fast, slow], "ends", FALSE_ALARM / len(names))
        verdicts: dict[str, Verdict] = dict.fromkeys(names, "unclear")
        with suppress(OutOfBudget):
            self._rig.prepare(fast)
            self._rig.prepare(slow)
            if self._rig.build_of(fast) == self._rig.build_of(slow):
                return dict.fromkeys(names, Judgement("same", NO_DIFFERENCE))
            last_look = False
            while not experiment.exhausted:
                experiment.advance(metrics)
                verdicts = self._verdicts(experiment, 1, names, MISSED_SWAP)
                wanted = [verdicts[metric] for metric in metrics]
                if last_look or not self._open(experiment, 1, wanted):
                    break
                last_look = "slower" in wanted  # the other metrics get one more
        return {name: Judgement(verdicts[name], experiment.estimate(name)) for name in names}

    def compare(
        self, sides: Sequence[str], metrics: Sequence[str], watched: Sequence[str] = ()
    ) -> list[dict[str, Judgement]]:
        """Each later side over the first. Sides with equal files are run too: their variables may differ."""
        later, names = range(1, len(sides)), list(dict.fromkeys([*metrics, *watched]))
        experiment = Experiment(self._rig, sides, "compare", FALSE_ALARM / (len(later) * len(names)))
        verdicts = {side: self._verdicts(experiment, side, names, SAME_ERROR) for side in later}
        with suppress(OutOfBudget):
            for revision in sides:
                self._rig.prepare(revision)
            while experiment.looks < COMPARE_LOOKS and any(
                self._open(experiment, side, [verdicts[side][metric] for metric in metrics]) for side in later
            ):
                experiment.advance(metrics)
                verdicts = {side: self._verdicts(experiment, side, names, SAME_ERROR) for side in later}
        return [
            {metric: Judgement(verdicts[side][metric], experiment.estimate(metric, side)) for metric in names}
            for side in later
        ]

    def locate(
        self, history: History, metric: str, *, gap: float, seeking: Literal["slowdown", "fix"]
    ) -> Findings:
        """Every step of at least the minimum effect and a tenth of `gap`, the ends' log ratio."""
        sign = 1 if seeking == "slowdown" else -1
        return Hunt(self._rig, history, metric, self._min_effect, gap, sign).run()

    def _verdicts(
        self, experiment: Experiment, side: int, metrics: Sequence[str], missed_speedup: float
    ) -> dict[str, Verdict]:
        return {
            metric: experiment.evidence(metric, side).verdict(
                self._min_effect, experiment.error, missed_speedup
            )
            for metric in metrics
        }

    @staticmethod
    def _open(experiment: Experiment, side: int, verdicts: list[Verdict]) -> bool:
        """Whether more runs could settle something. Once a side times out, they are dear and tell little."""
        timeouts = experiment.timed_out(0) + experiment.timed_out(side)
        return "unclear" in verdicts and timeouts < 2 and not (timeouts and experiment.looks > 1)
