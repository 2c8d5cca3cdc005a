"""The three questions that an investigation asks: do the ends differ, how do sides compare, and where?"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

from bisect_perf.result import Seeking, Verdict
from bisect_perf.search.experiment import ROUNDS, Experiment
from bisect_perf.search.findings import Findings
from bisect_perf.search.graph import Graph
from bisect_perf.search.locating import StepFinder, threshold_for
from bisect_perf.search.sampler import OutOfBudget, Sampler
from bisect_perf.search.state import FALSE_BLAME_BOUND, SearchState
from bisect_perf.search.steering import Pair, Steering
from bisect_perf.search.verdicts import NO_DIFFERENCE, SAME_ERROR, Judgement

__all__ = ["FALSE_BLAME_BOUND", "Search"]

FALSE_ALARM = 0.01  # of calling any metric slower that is not, in one judgement or comparison
FALSE_START = 0.01  # per look, of going on to a search that finds nothing
PLAIN_GAP = math.log(1.2)  # at which a glance at the ends is enough to go on
MISSED_SWAP = 0.1  # per look, of calling the ends "same" when the slow one is faster by the minimum effect
COMPARE_LOOKS = 9  # 222 runs of each side
FURTHER_LOOKS = 2  # for a side's unclear metrics, once another has shown a difference
SUSPICIOUS = 0.2  # the p at which the ends get those looks
MANY_METRICS = 10  # from which the ends, like sides, get only so many seconds
COMPARE_SECONDS = 600  # of runs, after which no further look begins


class Search:
    """One per investigation. `min_effect` is a fraction: 0.03 for 3%."""

    def __init__(self, sampler: Sampler, min_effect: float, seed: int, most_looks: int = len(ROUNDS)) -> None:
        self._most_looks = most_looks  # at two ends
        self._state = SearchState(sampler, seed)
        self._ends: Sequence[str] = ()  # the fast and the slow one
        self._steerings: dict[tuple[str, Seeking], Steering] = {}
        self._min_effect = max(math.log1p(min_effect), 1e-6)

    def judge_ends(
        self,
        fast: str,
        slow: str,
        metrics: Sequence[str],
        watched: Sequence[str] = (),
        *,
        strict: bool = True,
    ) -> dict[str, Judgement]:
        """Slow over fast. `watched` metrics are judged too, but no run is spent on them.

        Unless it is `strict`, a "slower" may be tentative.
        """
        names = list(dict.fromkeys([*metrics, *watched]))
        experiment = Experiment(self._state, [fast, slow], "ends", FALSE_ALARM / len(names), may_cut=True)
        verdicts: dict[str, Verdict] = dict.fromkeys(names, "unclear")
        tentative: list[str] = []
        self._ends, self._steerings = (fast, slow), {}
        with suppress(OutOfBudget):
            self._state.prepare(fast)
            self._state.prepare(slow)
            if self._state.build_of(fast) == self._state.build_of(slow):
                return dict.fromkeys(names, Judgement("same", NO_DIFFERENCE))
            if not strict:
                experiment.glance(metrics)
                plain = max(PLAIN_GAP, self._min_effect)
                if all(experiment.glanced(name, plain).verdict == "slower" for name in metrics):
                    return {name: experiment.glanced(name, self._min_effect) for name in names}
            in_question, last_look, first_run = list(metrics), self._most_looks, self._state.runs
            while in_question and experiment.looks < last_look:
                experiment.advance(in_question)
                verdicts = self._verdicts(experiment, 1, names, MISSED_SWAP)
                shown = {name for name in names if verdicts[name] == "slower"}
                tentative = [
                    name
                    for name in (metrics if not strict and (not shown or shown & {*metrics}) else ())
                    if name not in shown and self._seems_slower(experiment, name, FALSE_START / len(metrics))
                ]
                verdicts |= dict.fromkeys(tentative, "slower")
                in_question = self._open(experiment, 1, {name: verdicts[name] for name in metrics})
                if any(verdicts[name] == "slower" for name in metrics):
                    last_look = min(last_look, experiment.looks + FURTHER_LOOKS)
                    in_question = [name for name in in_question if self._is_suspicious(experiment, name)]
                elif len(metrics) > MANY_METRICS and self._seconds_since(first_run) > COMPARE_SECONDS:
                    break
        return {
            name: Judgement(verdicts[name], experiment.estimate(name), name in tentative) for name in names
        }

    def compare(
        self,
        sides: Sequence[str],
        metrics: Sequence[str],
        watched: Sequence[str] = (),
        *,
        only_slower: bool = False,
        on_look: Callable[[list[dict[str, Judgement]]], None] | None = None,
    ) -> list[dict[str, Judgement]]:
        """Each later side over the first. Sides with equal files are run too: their variables may differ.

        With `only_slower`, the question is whether any metric got worse.
        """
        later, names = range(1, len(sides)), list(dict.fromkeys([*metrics, *watched]))
        experiment = Experiment(self._state, sides, "compare", FALSE_ALARM / (len(later) * len(names)))
        verdicts = {side: self._verdicts(experiment, side, names, SAME_ERROR) for side in later}

        def judgements() -> list[dict[str, Judgement]]:
            return [
                {name: Judgement(verdicts[side][name], experiment.estimate(name, side)) for name in names}
                for side in later
            ]

        def still_open(side: int) -> list[str]:
            if experiment.looks >= last_looks[side]:
                return []
            unclear = self._open(experiment, side, {name: verdicts[side][name] for name in metrics})
            return [
                name for name in unclear if not (only_slower and self._is_not_slower(experiment, name, side))
            ]

        last_looks, first_run = dict.fromkeys(later, COMPARE_LOOKS), self._state.runs
        with suppress(OutOfBudget):
            for revision in sides:
                self._state.prepare(revision)
            while in_question := {name for side in later for name in still_open(side)}:
                experiment.advance([name for name in metrics if name in in_question])
                verdicts = {side: self._verdicts(experiment, side, names, SAME_ERROR) for side in later}
                if only_slower and any("slower" in verdicts[side].values() for side in later):
                    break
                if self._seconds_since(first_run) > COMPARE_SECONDS and experiment.looks > 1:
                    break
                for side in later:
                    if not only_slower and {"slower", "faster"} & {*verdicts[side].values()}:
                        last_looks[side] = min(last_looks[side], experiment.looks + FURTHER_LOOKS)
                if on_look:
                    on_look(judgements())
        return judgements()

    def locate(
        self, graph: Graph, metric: str, *, gap: float, seeking: Seeking, strict: bool = True
    ) -> Iterator[Findings]:
        """Every step of at least the minimum effect and a tenth of `gap`, the ends' log ratio.

        Gives what is known after each step, and at the end. Unless it is `strict`, steps are not confirmed.
        """
        return StepFinder(
            self._state, graph, self._steering(metric, seeking), self._min_effect, gap, strict
        ).run()

    def account_for(self, rise: float) -> None:
        """What a stage found as a step, a narrower one has measured better."""
        self._state.accounted += rise

    def begin_another_metric(self) -> None:
        self._state.begin_another_metric()

    def threshold(self, gap: float) -> float:
        return threshold_for(self._min_effect, gap)

    def gauge(self, before: str, after: str, metric: str, *, seeking: Seeking, level: float) -> float:
        """The log ratio in the direction sought, only as exact as it takes to hold it against `level`."""
        return self._steering(metric, seeking).gauge((before, after), level, self._min_effect)

    def explain(
        self, steps: Sequence[Pair], whole: Pair, metric: str, *, gap: float, seeking: Seeking
    ) -> bool:
        """Whether the steps leave less of the whole than could be named."""
        return self._steering(metric, seeking).explain(steps, whole, self.threshold(gap))

    def _steering(self, metric: str, seeking: Seeking) -> Steering:
        if (metric, seeking) not in self._steerings:
            sign = 1 if seeking == "slowdown" else -1
            self._steerings[metric, seeking] = Steering(self._state, metric, sign, self._ends)
        return self._steerings[metric, seeking]

    def _seconds_since(self, run: int) -> float:
        return (self._state.runs - run) * self._state.sampler.run_seconds()

    def _seems_slower(self, experiment: Experiment, metric: str, error: float) -> bool:
        return experiment.evidence(metric).verdict(self._min_effect, error) == "slower"

    def _is_suspicious(self, experiment: Experiment, metric: str) -> bool:
        return self._seems_slower(experiment, metric, SUSPICIOUS)

    def _is_not_slower(self, experiment: Experiment, metric: str, side: int) -> bool:
        return experiment.evidence(metric, side).beyond(self._min_effect, -1, SAME_ERROR)

    def _verdicts(
        self, experiment: Experiment, side: int, metrics: Sequence[str], missed_speedup: float
    ) -> dict[str, Verdict]:
        return {
            metric: experiment.evidence(metric, side).verdict(
                self._min_effect, experiment.error_for(metric), missed_speedup
            )
            for metric in metrics
        }

    @staticmethod
    def _open(experiment: Experiment, side: int, verdicts: Mapping[str, Verdict]) -> list[str]:
        """The metrics that more runs could settle. Once a side times out, they are dear and tell little."""
        timeouts = experiment.timed_out(0) + experiment.timed_out(side)
        is_worth_it = timeouts < 2 and not (timeouts and experiment.looks > 1)
        return [name for name, verdict in verdicts.items() if verdict == "unclear" and is_worth_it]
