"""Verdicts on several sides and metrics, each side against the first. They blame no change."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bisect_perf.result import Verdict
from bisect_perf.search.sampler import PLAIN_RATIO, Purpose
from bisect_perf.search.state import SearchState
from bisect_perf.search.stats.evidence import SAME_ERROR, Judgement
from bisect_perf.search.stats.experiment import ROUNDS, Experiment

FALSE_ALARM = 0.01  # of calling any metric slower that is not
FALSE_START = 0.01  # per look, of a tentative "slower"
MISSED_SPEEDUP = 0.1  # times the looks, of "same" for what is faster by the minimum effect
PLAIN_GAP = math.log(1.2)  # from which the first few runs in real time give one
LIKELY, LIKELY_IN_TURNS = 1.4, 1.1  # ratios of first runs, from which a few runs may well do
SUSPICIOUS = 0.2  # the p at which the ends' other metrics get further looks
MANY_METRICS = 10  # from which the ends, like sides, get only so many seconds
MOST_SECONDS = 600  # of runs, after which no further look begins


@dataclass(frozen=True)
class Goal:
    purpose: Purpose
    most_looks: int
    decisive: tuple[Verdict, ...]  # once a metric has such a verdict...
    further_looks: int  # ...the unclear ones get only so many more
    minds_speedups: bool = True  # or else "same" needs ever less proof that a side is not a little faster
    only_slower: bool = False  # a metric that is shown not to be slower needs no verdict


ENDS = Goal("ends", len(ROUNDS), ("slower",), 2, minds_speedups=False)
SIDES = Goal("compare", 9, ("slower", "faster"), 2)  # 222 runs of each side
GATE = Goal("compare", 9, ("slower",), 0, only_slower=True)


class SideBySide:
    """`min_effects` has the log ratio that matters in each metric. Runs are spent only on those `asked`."""

    def __init__(
        self,
        state: SearchState,
        sides: Sequence[str],
        asked: Sequence[str],
        min_effects: Mapping[str, float],
        goal: Goal,
    ) -> None:
        self._state, self._asked, self._min_effects, self._goal = state, asked, min_effects, goal
        self._later = range(1, len(sides))
        error = FALSE_ALARM / (len(self._later) * len(min_effects))
        self._experiment = Experiment(state, sides, goal.purpose, error, may_cut=goal.purpose == "ends")
        self._is_hasty = False

    @property
    def is_belied(self) -> bool:
        """Whether all that is known is from turns, which runs in real time have since contradicted."""
        return self._experiment.is_glance_in_turns and not self._state.trusts_turns

    def glance(self, expected: float, *, in_turns: bool = False, is_dear: bool = False) -> bool:
        """A few runs, where first runs lead to an `expected` ratio that so few may show. Says whether all
        that was asked seems slower. Runs that can be `in_turns` show far smaller ones.
        """
        self._is_hasty = True
        if expected >= PLAIN_RATIO:
            return self._seems_slower_after(1 if is_dear else 2, in_turns=False)
        if expected >= (LIKELY_IN_TURNS if in_turns else LIKELY) and self._seems_slower_after(3, in_turns):
            return True
        return in_turns and self._seems_slower_after(ROUNDS[0], in_turns)

    def settle(self, *, hasty: bool = False, on_look: Callable[[], None] = lambda: None) -> None:
        """Look until the goal is met. Where `hasty`, a tentative verdict will do; a later call goes on."""
        experiment, goal, first_run = self._experiment, self._goal, self._state.runs
        self._is_hasty, last_looks = hasty, dict.fromkeys(self._later, goal.most_looks)
        while in_question := self._in_question(last_looks):
            experiment.advance(in_question)
            on_look()
            seconds = (self._state.runs - first_run) * self._state.sampler.run_seconds()
            is_limited = goal.purpose != "ends" or len(self._asked) > MANY_METRICS
            if is_limited and seconds > MOST_SECONDS and experiment.looks > 1:
                return

    def judgements(self, side: int = 1) -> dict[str, Judgement]:
        """Of each metric that has been measured so far."""
        names = [name for name in self._min_effects if self._experiment.has_read(name, side)]
        return {name: self._judgement(name, side) for name in names}

    def _seems_slower_after(self, runs: int, in_turns: bool) -> bool:
        self._experiment.glance(self._asked, runs, in_real_time=not in_turns)
        judgements = self.judgements()
        return all(name in judgements and judgements[name].verdict == "slower" for name in self._asked)

    def _judgement(self, metric: str, side: int) -> Judgement:
        experiment, least = self._experiment, self._min_effects[metric]
        evidence, estimate = experiment.evidence(metric, side), experiment.estimate(metric, side)
        verdict: Verdict = "unclear"
        if experiment.looks:
            missed = SAME_ERROR if self._goal.minds_speedups else MISSED_SPEEDUP * experiment.looks
            verdict = evidence.verdict(least, experiment.error_for(metric), missed)
        if verdict != "unclear" or not self._is_hasty:
            return Judgement(verdict, estimate)
        seems_slower = evidence.verdict(least, FALSE_START / len(self._asked)) == "slower"
        if not experiment.looks:  # the sides' nearest runs may be further apart than each side's own
            plain = 0 if experiment.is_glance_in_turns else PLAIN_GAP
            seems_slower |= evidence.lower > max(plain, least, evidence.upper / 2)
        return Judgement("slower", estimate, tentative=True) if seems_slower else Judgement(verdict, estimate)

    def _in_question(self, last_looks: dict[int, int]) -> list[str]:
        """The metrics that more runs could settle. Sides that have an answer get earlier `last_looks`."""
        experiment, goal = self._experiment, self._goal
        if not experiment.looks:
            return list(self._asked)
        wanted: set[str] = set()
        for side in self._later:
            verdicts = {name: each.verdict for name, each in self.judgements(side).items()}
            if goal.only_slower and "slower" in verdicts.values():
                return []
            has_answer = any(verdicts.get(name) in goal.decisive for name in self._asked)
            if has_answer:
                last_looks[side] = min(last_looks[side], experiment.looks + goal.further_looks)
            # Once a side times out, its runs are dear and tell little.
            timeouts = experiment.timed_out(0) + experiment.timed_out(side)
            if experiment.looks < last_looks[side] and timeouts < (2 if experiment.looks == 1 else 1):
                unclear = (name for name in self._asked if verdicts.get(name) == "unclear")
                wanted.update(name for name in unclear if self._matters(name, side, has_answer=has_answer))
        return [name for name in self._asked if name in wanted]

    def _matters(self, metric: str, side: int, *, has_answer: bool) -> bool:
        evidence, least = self._experiment.evidence(metric, side), self._min_effects[metric]
        if self._goal.only_slower:
            return not evidence.beyond(least, -1, SAME_ERROR)
        if has_answer and self._goal.purpose == "ends":
            return evidence.verdict(least, SUSPICIOUS) == "slower"
        return True
