"""The level of every build that was run, fitted to all neighbouring runs. It steers and never confirms."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from statistics import median

import numpy as np
from numpy.typing import NDArray

from bisect_perf.search.state import Observation, SearchState

Matrix = NDArray[np.float64]
_Placed = tuple[int, float, Observation]  # a run, with the place of its build and its log cost

LEAST_NOISE = 1e-3  # constant metrics have none, but the fit needs a scale
LEAST_IN_TURNS = 0.015  # a process's own luck comes in spells, so calm blocks promise little
FIRST_NOISE = 0.05  # assumed until some build has been run twice
NEARBY = 6  # runs of one build this close together show how noisy the machine is
RECENT = 8
VAGUE_PRIOR = 1e-4  # precision of a level that no run has touched
UNKNOWN = 10.0  # a standard error this large means that no chain of runs links two builds
ERROR_FACTOR = 1.15  # makes two thirds of the errors smaller than the stated one, under heavy tails
FEW_RUNS = 2.0  # how much less sure a level is when it rests on a run or two
CUT_NOISE = 0.1  # of a difference to a run that was cut short, whose cost is borrowed from another time


class RecentNoise:
    """How much two nearby runs of one build differ. Machines have calm and busy spells."""

    def __init__(self) -> None:
        self._latest: deque[tuple[str, float]] = deque(maxlen=NEARBY)
        self._jumps: deque[float] = deque(maxlen=200)

    def add(self, build: str, value: float) -> None:
        earlier = next((old for other, old in reversed(self._latest) if other == build), None)
        if earlier is not None:
            self._jumps.append(abs(value - earlier))
        self._latest.append((build, value))

    def now(self) -> float:
        return _noise_of(list(self._jumps))


class NoiseInTurns:
    """One block's speed says nothing of the next's, so only differences within a block are compared."""

    def __init__(self) -> None:
        self._earlier: dict[tuple[int, int], float] = {}
        self._jumps: deque[float] = deque(maxlen=40)

    def add(self, runs: Sequence[tuple[int, float]]) -> None:
        for (first, low), (second, high) in pairwise(sorted(runs, key=lambda run: run[0])):
            if first == second:
                self._jumps.append(abs(high - low))
                continue
            if (first, second) in self._earlier:
                self._jumps.append(abs(high - low - self._earlier[first, second]) / math.sqrt(2))
            self._earlier[first, second] = high - low

    def now(self) -> float:
        return max(LEAST_IN_TURNS, _noise_of(list(self._jumps)))


def _noise_of(jumps: list[float]) -> float:
    if len(jumps) < 4:
        return max([FIRST_NOISE, *jumps])
    recent = jumps[-RECENT:]
    return max(LEAST_NOISE, 0.4 * median(jumps) + 0.3 * median(recent) + 0.2 * sum(recent) / len(recent))


def _alternating(runs: list[_Placed]) -> list[_Placed]:
    """Runs that all took turns together have no order. They get that in which most neighbours differ."""
    own = [[run for run in runs if run[0] == place] for place in dict.fromkeys(run[0] for run in runs)]
    return [run for row in zip_longest(*own) for run in row if run]


def _of_differences(covariance: Matrix) -> Matrix:
    own = covariance.diagonal()
    return np.asarray((own + own[:, None] - 2 * covariance).clip(min=0))


class Levels:
    """A robust regression (pseudo-Huber) of the differences between consecutive runs of a block."""

    def __init__(self, state: SearchState, metric: str, sign: int) -> None:
        self._state, self.metric, self._sign = state, metric, sign
        self._start_over()

    @property
    def noise(self) -> float:
        return self._noise

    def rise(self, before: str, after: str) -> tuple[float, float]:
        """The log ratio, turned so that the change sought is positive, and its standard error."""
        rises, errors = self.rises([before, after])
        return float(rises[0, 1]), float(errors[0, 1])

    def rises(self, revisions: Sequence[str]) -> tuple[Matrix, Matrix]:
        """`rise` from each revision (row) to each (column)."""
        state = self._state
        has_new_ruler = self._blocks_read < len(state.blocks) and self._ruler != state.ruler(self.metric)
        if has_new_ruler or self._counts_turns != state.trusts_turns:
            self._start_over()
        at = np.array([self._place(revision) for revision in revisions])
        self._catch_up()
        levels = self._levels[at]
        variances, per_run = (_of_differences(each[at[:, None], at]) for each in self._covariances)
        variances *= 1 + FEW_RUNS * per_run.clip(max=4)
        return self._sign * (levels - levels[:, None]), ERROR_FACTOR * np.sqrt(variances)

    def _start_over(self) -> None:
        self._ruler = self._state.ruler(self.metric)
        self._blocks_read = 0
        self._places: dict[str, int] = {}
        self._counts_turns = self._state.trusts_turns
        self._noise_alone, self._noise_in_turns = RecentNoise(), NoiseInTurns()
        self._noise, self.is_in_turns = FIRST_NOISE, False  # as of the latest block
        self._rows = np.empty((0, 5))  # first build, second build, difference, noise, independence
        self._levels = np.zeros(0)
        self._covariances = [np.zeros((0, 0))] * 2  # as they are, and as if each run's noise were 1

    def _place(self, revision: str) -> int:
        return self._places.setdefault(self._state.build_of(revision), len(self._places))

    def _catch_up(self) -> None:
        unread = self._state.blocks[self._blocks_read :]
        self._blocks_read += len(unread)
        rows = [row for block in unread for row in self._differences(block)]
        if rows:
            self._rows = np.concatenate([self._rows, rows])
        if rows or len(self._levels) < len(self._places):
            self._fit()

    def _differences(self, block: list[Observation]) -> list[tuple[float, ...]]:
        took_turns, runs = bool(block[0].in_turns), []
        if took_turns and not self._counts_turns:
            return []
        for sample in block:
            if self.metric in sample.costs:
                build = self._state.build_of(sample.revision)
                value = self._ruler.log(sample.costs[self.metric], sample.dither)
                if not (sample.cut_at or sample.doubt or took_turns):
                    self._noise_alone.add(build, value)
                runs.append((self._place(build), value, sample))
        if took_turns:
            self._noise_in_turns.add([run[:2] for run in runs])
        if block[0].in_turns == len(block):
            runs = _alternating(runs)
        self.is_in_turns = took_turns
        self._noise = (self._noise_in_turns if took_turns else self._noise_alone).now()
        edges = {i for i in range(len(runs) - 1) if runs[i][0] != runs[i + 1][0]}
        rows: list[tuple[float, ...]] = []
        for i in sorted(edges):
            (first, earlier, one), (second, later, other) = runs[i : i + 2]
            borrowed = CUT_NOISE * abs(later - earlier) if one.cut_at or other.cut_at else 0
            noise = max(self._noise, borrowed, one.doubt, other.doubt)
            independence = 2 / (2 + (i - 1 in edges) + (i + 1 in edges))  # neighbours share a run
            rows.append((first, second, later - earlier, noise, independence))
        return rows

    def _fit(self) -> None:
        size = len(self._places)
        first, second = self._rows[:, :2].T.astype(np.intp)
        difference, noise, independence = self._rows[:, 2:].T
        precision, cells = independence / noise**2, first * size + second

        def information(weights: Matrix) -> Matrix:
            links = np.bincount(cells, weights, size * size).reshape(size, size)
            links = links + links.T
            return np.asarray(np.diag(links.sum(axis=0) + VAGUE_PRIOR) - links)

        def trust(levels: Matrix) -> Matrix:
            return np.asarray(1 / np.hypot(1, (difference - levels[second] + levels[first]) / noise))

        levels = np.concatenate([self._levels, np.zeros(size - len(self._levels))])
        for _ in range(30):
            trusted = precision * trust(levels)
            pull = trusted * difference
            pulls = np.bincount(second, pull, size) - np.bincount(first, pull, size)
            previous, levels = levels, np.linalg.solve(information(trusted), pulls).astype(np.float64)
            if np.ptp(levels - previous) < 0.1 * self._noise:
                break
        self._levels = levels
        weights = (each * trust(levels) ** 2 for each in (precision, independence))
        self._covariances = [np.linalg.inv(information(each)).astype(np.float64) for each in weights]
