"""Testing a step on fresh runs. Nothing else can name a change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bisect_perf.search.sampler import Pair
from bisect_perf.search.state import SearchState
from bisect_perf.search.stats.evidence import Estimate, Judgement, error_share
from bisect_perf.search.stats.experiment import Experiment
from bisect_perf.search.stats.seal import Seal

FALSE_BLAME_BOUND = 0.01
PROVEN_PART = 2 / 3  # of the threshold, which the step's lower confidence bound must reach
# For turns. A true step is wrongly contradicted in 2% of checks, and is then tested again without them.
BORNE_OUT, CONTRADICTED, MOST_CHECKS = 4, -6, 15
COARSE_STEP = 1.5  # from which turns would seldom save a run, and would still need that check
OTHERS_ERROR = 0.025  # shared by the metrics that are judged on the side


@dataclass(frozen=True)
class Proof:
    estimate: Estimate  # after over before
    others: Mapping[str, Judgement]  # every other metric, from the same runs
    seal: Seal


class ErrorBudget:
    """The chance of blaming an innocent change, dealt out among all steps that are ever tested."""

    def __init__(self) -> None:
        self._tests = 0

    def allot(self) -> float:
        self._tests += 1
        return FALSE_BLAME_BOUND * error_share(self._tests - 1)


class StepTest:
    """That the pair moves the metric by the threshold or more, and its merged branches do not explain it.

    `change` is the log ratio that steering expects. All parts must hold, so each may use the whole error.
    """

    def __init__(
        self,
        state: SearchState,
        budget: ErrorBudget,
        pair: Pair,
        branches: Sequence[Pair],
        metric: str,
        change: float,
        threshold: float,
    ) -> None:
        self._metric, self._threshold, self._branches = metric, threshold, len(branches)
        self._direction = 1 if change > 0 else -1
        self._floor = max(PROVEN_PART * threshold, abs(change) / 2 if branches else 0)
        error = budget.allot()
        is_fine = abs(change) < math.log(COARSE_STEP)
        self._experiment = Experiment(
            state, pair, "confirm", error, may_cut=not branches, begins_in_turns=is_fine
        )
        self._branch_tests = [Experiment(state, branch, "confirm", error) for branch in branches]
        self._state, self._is_proven = state, False
        self.is_contradicted = False  # it took turns, and runs in real time do not bear those out

    @property
    def is_over(self) -> bool:
        is_exhausted = any(each.exhausted for each in (self._experiment, *self._branch_tests))
        return self._is_proven or self.is_contradicted or is_exhausted

    def advance(self) -> None:
        """One more look at whichever part is still open."""
        experiment = self._branch_tests[0] if self._branch_tests else self._experiment
        experiment.advance([self._metric])
        evidence, direction = experiment.evidence(self._metric), self._direction
        if not self._branch_tests:
            is_large = direction * evidence.shift >= self._threshold
            if is_large and evidence.beyond(direction * self._floor, direction, experiment.error):
                self.is_contradicted = experiment.took_turns and not self._shows_in_real_time(evidence.shift)
                self._is_proven = not self.is_contradicted
        elif evidence.beyond(direction * self._floor / self._branches, -direction, experiment.error):
            del self._branch_tests[0]

    def _shows_in_real_time(self, shift: float) -> bool:
        """A sequential test of how often a pair of runs shows half of the step.

        However noisy they are, over half of the pairs do where it is true. Few do where it is not.
        """
        (older, newer), ruler, score = self._experiment.sides, self._state.ruler(self._metric), 0
        for _ in range(MOST_CHECKS):
            runs = self._state.run([older, newer, newer, older], "check", [self._metric], in_real_time=True)
            logs = [ruler.log(run.costs[self._metric], run.dither) for run in runs]
            score += sum(
                2 if rise / shift >= 1 / 2 else -1 for rise in (logs[1] - logs[0], logs[2] - logs[3])
            )
            if not CONTRADICTED < score < BORNE_OUT:
                break
        return score >= BORNE_OUT

    def proof(self, min_effects: Mapping[str, float]) -> Proof | None:
        """`min_effects` are log ratios, for the other metrics that are to be judged."""
        experiment = self._experiment
        if not self._is_proven:
            return None
        names = [name for name in min_effects if name != self._metric and experiment.has_read(name)]
        others = {
            name: Judgement(
                experiment.evidence(name).verdict(min_effects[name], OTHERS_ERROR / len(names)),
                experiment.estimate(name),
            )
            for name in names
        }
        return Proof(experiment.estimate(self._metric), others, Seal())
