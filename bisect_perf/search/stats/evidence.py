"""Mann-Whitney tests of one side against another, combined over the looks of an experiment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from bisect_perf.result import Verdict
from bisect_perf.search.costs import ratio_of

NORMAL = NormalDist()
LARGEST_EXACT = 16  # samples per group; beyond it the normal approximation is as good, and far cheaper
SAME_ERROR = 0.01  # per look, of calling a slowdown of the minimum effect "same"


@dataclass(frozen=True)
class Estimate:
    """A Hodges-Lehmann ratio, its 95% interval, and the one-sided p of there being no difference."""

    ratio: float
    interval: tuple[float, float]
    p: float
    at_least: bool = False  # a timeout, a zero or an infinity hides how far from 1 the ratio is


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    estimate: Estimate
    tentative: bool = False  # enough to steer by, and no more

    def inverted(self) -> "Judgement":
        """With its sides the other way round."""
        own, (low, high) = self.estimate, self.estimate.interval
        opposite: dict[Verdict, Verdict] = {"slower": "faster", "faster": "slower"}
        estimate = Estimate(1 / own.ratio, (1 / high, 1 / low), own.p, own.at_least)
        return Judgement(opposite.get(self.verdict, self.verdict), estimate, self.tentative)


def error_share(attempt: int) -> float:
    """1/3, 1/6, 1/10, ...: the shares of attempts 0, 1, 2, ... add up to 1, however many are made."""
    return 2 / ((attempt + 2) * (attempt + 3))


@dataclass
class Look:
    """Two groups, formed at random, that differ by the log ratio of the two sides and by noise."""

    high: NDArray[np.float64]
    low: NDArray[np.float64]
    weight: float  # fixed before any run is seen
    # A cut bounds wall time alone. So where runs may be cut, that is tested, and the others give the ratio.
    tested: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
    _scores: dict[tuple[float, int], float] = field(default_factory=dict)

    def score(self, shift: float, direction: int) -> float:
        """The normal score of the evidence that the log ratio is above (+1) or below (-1) the shift."""
        if (shift, direction) not in self._scores:
            self._scores[shift, direction] = self._test(shift, direction)
        return self._scores[shift, direction]

    def _test(self, shift: float, direction: int) -> float:
        from scipy.stats import mannwhitneyu

        high, low = self.tested or (self.high, self.low)
        p = mannwhitneyu(
            high - shift,
            low,
            alternative="greater" if direction > 0 else "less",
            method="exact" if len(high) <= LARGEST_EXACT else "asymptotic",
        ).pvalue
        if not p < 1:  # no score is infinite: take the middle of the least favourable outcome
            return NORMAL.inv_cdf(max(0.5 / math.comb(len(high) + len(low), len(low)), 1e-15))
        return -NORMAL.inv_cdf(max(float(p), 1e-300))


class Evidence:
    """All looks at one metric of one side against another. Looks combine by the inverse normal method."""

    def __init__(self, looks: Sequence[Look], base_censored: bool, side_censored: bool) -> None:
        self._looks = looks
        self._base_censored, self._side_censored = base_censored, side_censored
        self._norm = math.hypot(*(look.weight for look in looks))
        self.lower, self.shift, self.upper = self._hodges_lehmann() if looks else (0.0, 0.0, 0.0)

    def p(self, shift: float, direction: int) -> float:
        """Of the log ratio being no further in this direction than the shift."""
        if not self._looks:
            return 1.0
        score = sum(look.weight * look.score(shift, direction) for look in self._looks) / self._norm
        return math.erfc(score / math.sqrt(2)) / 2

    def beyond(self, shift: float, direction: int, error: float) -> bool:
        """Whether the log ratio is shown to be above (+1) or below (-1) the shift."""
        # A side that timed out may be slower than it looks, so it is never shown to be the cheap one.
        if self._base_censored if direction > 0 else self._side_censored:
            return False
        return direction * (self.shift - shift) > 0 and self.p(shift, direction) <= error

    def verdict(self, min_effect: float, error: float, missed_speedup: float = SAME_ERROR) -> Verdict:
        """`min_effect` is a log ratio. "same" takes proof, as "slower" and "faster" do."""
        if abs(self.shift) >= min_effect:
            if self.beyond(0, 1, error):
                return "slower"
            return "faster" if self.beyond(0, -1, error) else "unclear"
        if self.beyond(min_effect, -1, SAME_ERROR) and self.beyond(-min_effect, 1, missed_speedup):
            return "same"
        return "unclear"

    def estimate(self, at_least: bool) -> Estimate:
        lower, ratio, upper = map(ratio_of, (self.lower, self.shift, self.upper))
        return Estimate(ratio, (lower, upper), self.p(0, 1 if self.shift >= 0 else -1), at_least)

    def _hodges_lehmann(self) -> tuple[float, float, float]:
        """The shifts at which the combined score is 1.96, 0 and -1.96."""
        differences, weights = [], []
        for look in self._looks:
            pairs = len(look.high) * len(look.low)
            deviation = math.sqrt(pairs * (len(look.high) + len(look.low) + 1) / 12)  # of U
            differences.append(np.subtract.outer(look.high, look.low).ravel())
            weights.append(np.full(pairs, look.weight / deviation / self._norm))
        values = np.concatenate(differences)
        order = values.argsort()
        scores = np.concatenate(weights)[order].cumsum()
        at = scores.searchsorted(scores[-1] / 2 + np.array([-1.96, -1e-9, 1e-9, 1.96]))
        lower, below, above, upper = values[order[at.clip(max=len(values) - 1)]].tolist()
        return lower, (below + above) / 2, upper
