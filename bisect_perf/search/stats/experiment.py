"""Fresh runs of a few revisions side by side, in random order, judged at planned looks.

Looks are shuffled blocks for as long as those tell the sides apart, since they take the fewest runs.
Then come crossovers, which drift cannot blur: rounds run in one order or its reverse, and Mann-Whitney
compares the within-round differences of the two orders. Either way chance alone forms the two groups,
so the test is exact whatever the machine does meanwhile.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from bisect_perf.search.costs import Ruler
from bisect_perf.search.sampler import WALL_TIME, Purpose
from bisect_perf.search.state import Observation, SearchState
from bisect_perf.search.stats.evidence import Estimate, Evidence, Look, error_share

ROUNDS = (6, 10, 10, 12, 16, 24, 32, 48, 64, 96, 128, 192)  # runs of each side that each look adds
WEIGHTS = (2.0, 2.6, *(math.sqrt(rounds) for rounds in ROUNDS[2:]))  # small looks tell less per run
BLOCK_RUNS = 8
# Which of a slow side's first runs give the ratio: fewer where a run takes that many seconds.
FINISHING, LONG_RUN = ((1, 3, 5), (1, 4)), 3


@dataclass
class Batch:
    """The runs of one look, as (side, sample) in the order made."""

    runs: list[tuple[int, Observation]]
    crossover: bool
    deciding: str = ""  # the metric for which wall time stands in, where runs may be cut
    blocks: int = 1  # each was shuffled by itself, and is tested by itself

    @property
    def took_turns(self) -> bool:
        return any(sample.in_turns for _, sample in self.runs)

    def looks(self, side: int, metric: str, ruler: Ruler, weight: float) -> list[Look]:
        size, share = len(self.runs) // self.blocks, weight / math.sqrt(self.blocks)
        parts = (self.runs[size * at : size * (at + 1)] for at in range(self.blocks))
        return list(filter(None, (self._look(part, side, metric, ruler, share) for part in parts)))

    def _look(
        self, block: list[tuple[int, Observation]], side: int, metric: str, ruler: Ruler, weight: float
    ) -> Look | None:
        runs = [(who, sample) for who, sample in block if who in (0, side)]
        if not runs or any(metric not in sample.costs for _, sample in runs):
            return None
        values = np.array([ruler.log(sample.costs[metric], sample.dither) for _, sample in runs])
        high = np.array([who == side for who, _ in runs])
        if self.crossover:
            values, high = (values[1::2] - values[::2]) / 2, high[1::2]
            return Look(values[high], values[~high], weight)
        whole = np.array([sample.cut_at is None for _, sample in runs])
        groups = values[high & whole], values[~high & whole]
        if not all(map(len, groups)):
            return None
        if metric not in (self.deciding, WALL_TIME) or not any(sample.has_limit for _, sample in runs):
            return Look(*groups, weight)
        walls = np.log([sample.cut_at or sample.costs[WALL_TIME] for _, sample in runs])
        return Look(*groups, weight, (walls[high], walls[~high]))


class Experiment:
    """Sides 1, 2, ... each against side 0. `error` is spread over the looks.

    With `may_cut`, most slow runs of the first look may be cut short where one metric is judged.
    Unless it `begins_in_turns`, that look is in real time, so that no verdict rests on turns alone.
    """

    def __init__(
        self,
        state: SearchState,
        sides: Sequence[str],
        purpose: Purpose,
        error: float,
        *,
        may_cut: bool = False,
        begins_in_turns: bool = False,
    ) -> None:
        self.sides, self._may_cut, self._begins_in_turns = sides, may_cut, begins_in_turns
        self._state, self._purpose, self._error = state, purpose, error
        self._batches: list[Batch] = []
        self._glanced: Batch | None = None
        self._looks: dict[tuple[int, int, str, Ruler], list[Look]] = {}

    @property
    def looks(self) -> int:
        return len(self._batches)

    @property
    def exhausted(self) -> bool:
        return self.looks == len(ROUNDS)

    @property
    def took_turns(self) -> bool:
        return any(batch.took_turns for batch in self._batches)

    @property
    def is_glance_in_turns(self) -> bool:
        """Whether that is all the evidence so far."""
        return bool(self._glanced and self._glanced.took_turns and not self.looks)

    @property
    def error(self) -> float:
        """What the latest look may spend."""
        return self._error * error_share(max(self.looks - 1, 0))

    def error_for(self, metric: str) -> float:
        """What the latest look at that metric may spend. A suite leaves out those that are settled."""
        looks = (n for n, batch in enumerate(self._batches) if metric in batch.runs[0][1].costs)
        return self._error * error_share(max(looks, default=0))

    def glance(self, metrics: Sequence[str], runs: int, *, in_real_time: bool) -> None:
        """That many of each side, before any look. As many as a look has will serve as the second."""
        self._glanced = Batch(self._run(self._shuffled(runs), metrics, (), in_real_time), crossover=False)

    def advance(self, metrics: Sequence[str]) -> None:
        """Make the runs of the next look."""
        glanced = self._glanced if self._state.trusts_turns else None
        if self.looks == 0:
            self._batches.append(self._first_look(metrics))
        elif self.looks == 1 and glanced and len(glanced.runs) == ROUNDS[0] * len(self.sides):
            self._batches.append(glanced)
        elif self._shuffling_tells(metrics):
            blocks = ROUNDS[self.looks] // ROUNDS[0]
            runs = [run for _ in range(blocks) for run in self._run(self._shuffled(ROUNDS[0]), metrics)]
            self._batches.append(Batch(runs, crossover=False, blocks=blocks))
        else:
            self._batches.append(self._crossover(ROUNDS[self.looks], metrics))

    def has_read(self, metric: str, side: int = 1) -> bool:
        return bool(self._looks_at(metric, side))

    def evidence(self, metric: str, side: int = 1) -> Evidence:
        """Before the first look, that of the latest glance, which is good for an estimate alone."""
        return Evidence(self._looks_at(metric, side), self.timed_out(0, metric), self.timed_out(side, metric))

    def estimate(self, metric: str, side: int = 1) -> Estimate:
        evidence = self.evidence(metric, side)
        dear, cheap = (side, 0) if evidence.shift >= 0 else (0, side)
        hidden = (
            self.timed_out(dear, metric)
            or _mostly([sample.costs.get(metric) == math.inf for sample in self._samples(dear)])
            or _mostly([sample.costs.get(metric) == 0 for sample in self._samples(cheap)])
        )
        return evidence.estimate(at_least=hidden and evidence.shift != 0)

    def timed_out(self, side: int, metric: str = "") -> bool:
        """Whether timeouts, not measurements, set this side's median of that metric, or of any."""
        return _mostly(
            [metric in each.bounded if metric else bool(each.bounded) for each in self._samples(side)]
        )

    def _looks_at(self, metric: str, side: int) -> list[Look]:
        if self._glanced and not self._batches:
            return self._glanced.looks(side, metric, self._state.ruler(metric), WEIGHTS[0])
        return [look for number in range(self.looks) for look in self._looks_of(number, metric, side)]

    def _looks_of(self, number: int, metric: str, side: int) -> list[Look]:
        key = number, side, metric, self._state.ruler(metric)
        if key not in self._looks:
            self._looks[key] = self._batches[number].looks(*key[1:], WEIGHTS[number])
        return self._looks[key]

    def _samples(self, side: int) -> list[Observation]:
        batches = self._batches or filter(None, [self._glanced])
        return [sample for batch in batches for who, sample in batch.runs if who == side]

    def _shuffling_tells(self, metrics: Sequence[str]) -> bool:
        """Whether the last look was shuffled, and met no drift: it took turns as one, or told sides apart."""
        sides, latest = range(1, len(self.sides)), self._batches[-1]
        if latest.crossover:
            return False
        if latest.took_turns:
            return all(sample.in_turns >= ROUNDS[0] * len(self.sides) for _, sample in latest.runs)
        last = (self._looks_of(self.looks - 1, metric, side) for metric in metrics for side in sides)
        evidence = (Evidence(looks, base_censored=False, side_censored=False) for looks in last)
        return any(each.lower > 0 or each.upper < 0 for each in evidence)

    def _first_look(self, metrics: Sequence[str]) -> Batch:
        order = self._shuffled(next(n for n in count(ROUNDS[0]) if 1 / math.comb(2 * n, n) <= self.error))
        allowed = self._may_cut and len(metrics) == 1
        finishing = FINISHING[self._state.sampler.run_seconds() > LONG_RUN]
        may_cut = [allowed and order[:at].count(side) not in finishing for at, side in enumerate(order)]
        return Batch(self._run(order, metrics, may_cut, not self._begins_in_turns), False, metrics[0])

    def _shuffled(self, each: int) -> list[int]:
        order = list(range(len(self.sides))) * each
        self._state.random.shuffle(order)
        return order

    def _crossover(self, rounds: int, metrics: Sequence[str]) -> Batch:
        width = len(self.sides)
        orders = [self._state.random.sample(range(width), width) for _ in range(rounds // 2)]
        orders += [order[::-1] for order in orders]
        self._state.random.shuffle(orders)
        sequence = [side for order in orders for side in order]
        size = width * max(1, BLOCK_RUNS // width)
        blocks = (sequence[start : start + size] for start in range(0, len(sequence), size))
        return Batch([run for block in blocks for run in self._run(block, metrics)], crossover=True)

    def _run(
        self,
        order: list[int],
        metrics: Sequence[str],
        may_cut: Sequence[bool] = (),
        in_real_time: bool = False,
    ) -> list[tuple[int, Observation]]:
        revisions = [self.sides[side] for side in order]
        samples = self._state.run(revisions, self._purpose, metrics, may_cut, in_real_time=in_real_time)
        return list(zip(order, samples, strict=True))


def _mostly(flags: list[bool]) -> bool:
    return 2 * sum(flags) >= len(flags) > 0
