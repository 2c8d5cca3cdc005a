"""Confirming a step on fresh runs. Nothing else can name a commit."""

from collections.abc import Sequence

from bisect_perf.search.experiment import Experiment
from bisect_perf.search.state import SearchState
from bisect_perf.search.tracks import Span
from bisect_perf.search.verdicts import Judgement, Proof

PROVEN_PART = 2 / 3  # of the threshold, which the step's lower confidence bound must reach
OTHERS_ERROR = 0.025  # shared by the metrics that are judged on the side


class Confirmation:
    """That the span moves the metric by the threshold or more, and its merged branches do not explain it.

    `change` is the log ratio that steering expects. All parts must hold, so each may use the whole error.
    """

    def __init__(
        self,
        state: SearchState,
        span: Span,
        branches: Sequence[Span],
        metric: str,
        change: float,
        threshold: float,
    ) -> None:
        self._branches = len(branches)
        self._metric, self._threshold = metric, threshold
        self._direction = 1 if change > 0 else -1
        self._floor = max(PROVEN_PART * threshold, abs(change) / 2 if branches else 0)
        error = state.allot_error()
        self.experiment = Experiment(state, [span.before, span.after], "confirm", error, may_cut=not branches)
        self._branch_tests = [Experiment(state, [b.before, b.after], "confirm", error) for b in branches]
        self.proven = False

    @property
    def exhausted(self) -> bool:
        return any(experiment.exhausted for experiment in (self.experiment, *self._branch_tests))

    def advance(self) -> None:
        """One more look at whichever part is still open."""
        experiment = self._branch_tests[0] if self._branch_tests else self.experiment
        experiment.advance([self._metric])
        evidence, direction = experiment.evidence(self._metric), self._direction
        if not self._branch_tests:
            large = direction * evidence.shift >= self._threshold
            self.proven = large and evidence.beyond(direction * self._floor, direction, experiment.error)
        elif evidence.beyond(direction * self._floor / self._branches, -direction, experiment.error):
            del self._branch_tests[0]

    def proof(self, min_effect: float) -> Proof:
        return Proof(self.experiment.estimate(self._metric), self._others(min_effect))

    def _others(self, min_effect: float) -> dict[str, Judgement]:
        others = [metric for metric in self.experiment.metrics() if metric != self._metric]
        return {
            metric: Judgement(
                self.experiment.evidence(metric).verdict(min_effect, OTHERS_ERROR / len(others)),
                self.experiment.estimate(metric),
            )
            for metric in others
        }
