"""The recent timings of each revision: the only thermometer that many machines have."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

RECENT = 8
ENOUGH = 3  # runs, for a revision to serve as a reference
CLEAR_SLOWDOWN = 0.1
CONTENTION_SEEN = 1 / 3  # of what it costs a run, at least: the counters average over cores


@dataclass(frozen=True)
class Timed:
    revision: str
    level: float | None  # the logarithm of its cost, so that differences compare between revisions
    seconds: float
    idle: float = 0.0  # seconds since the run or the build before
    contention: float = 0.0  # the share of it lost to other tasks or to the hypervisor


class Timings:
    def __init__(self) -> None:
        self.history: list[Timed] = []  # every run; `add` sees only those of undisturbed blocks
        self.measuring = 0.0  # seconds, in all
        self.slowed: set[str] = set()  # revisions last seen well above their cool level
        self._levels: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=RECENT))
        self._coolest: dict[str, float] = {}
        self._slowdown = 0.0  # from its coolest, of the revision that ran last
        self._first_seconds: dict[str, float] = {}
        self._seconds: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=ENOUGH))
        self._steps: deque[float] = deque(maxlen=40)
        self._gains: deque[float] = deque(maxlen=60)
        self._since_pause: Counter[str] = Counter()
        self._durations: deque[float] = deque(maxlen=RECENT)
        self._contentions: deque[float] = deque(maxlen=RECENT)
        self._calmest = math.inf

    def add(self, run: Timed) -> None:
        revision, level, seconds = run.revision, run.level, run.seconds
        self.measuring += seconds
        self._first_seconds.setdefault(revision, seconds)
        self._contentions.append(run.contention)
        self._calmest = min(self._calmest, self.contention)
        if level is None:
            return
        levels = self._levels[revision]
        self._since_pause[revision] += 1
        if self._since_pause[revision] > 1:
            self._steps.append(abs(level - levels[-1]))
        if self._since_pause[revision] > ENOUGH:
            self._gains.append(median(list(levels)[-ENOUGH:]) - level)
        levels.append(level)
        self._durations.append(seconds)
        self._seconds[revision].append(seconds)
        self._coolest[revision] = min(level, self._coolest.get(revision, level))
        if len(levels) < ENOUGH:
            return
        if len(levels) == ENOUGH:  # a revision met late inherits the slowdown that the others show
            self._coolest[revision] = min(self._coolest[revision], median(levels) - self._slowdown)
        self._slowdown = min(list(levels)[-ENOUGH:]) - self._coolest[revision]
        # One run can heat a laptop, and then only the untimed first one was cool.
        first = self._first_seconds[revision]
        longer = min(self._seconds[revision]) > first * (1 + self.clear_slowdown)
        if longer or self._slowdown > self.clear_slowdown:
            self.slowed.add(revision)
        else:
            self.slowed.discard(revision)

    def paused(self) -> None:
        """What a trial pause does to the following runs is not noise."""
        self._since_pause.clear()

    @property
    def contention(self) -> float:
        return median(self._contentions or [0])

    @property
    def is_crowded_out(self) -> bool:
        """Whether other work accounts for the slowdown. A workload's own threads always contend alike."""
        lost = self.contention - self._calmest
        return lost > max(CLEAR_SLOWDOWN / 2, CONTENTION_SEEN * self._slowdown)

    @property
    def clear_slowdown(self) -> float:
        return max(CLEAR_SLOWDOWN, 4 * self.noise)

    @property
    def noise(self) -> float:
        """The standard deviation from one run to the next, ignoring outliers and drift."""
        return 1.05 * median(self._steps) if self._steps else math.inf

    @property
    def chance_gain(self) -> float:
        """The noise, judged by how far runs beat the ones before them without any pause.

        A machine that switches between speeds looks quiet to `noise`, and would pass for a hot one.
        """
        if len(self._gains) < RECENT:
            return max(self.noise, max(self._gains, default=0) / 2)
        return sorted(self._gains)[int(0.95 * len(self._gains))] / 2

    @property
    def run_seconds(self) -> float:
        return median(self._durations) if self._durations else 0.0

    def reference(self, among: Sequence[str]) -> str | None:
        """The revision whose present level is best known."""
        best = max(among, key=lambda revision: len(self._levels[revision]))
        return best if len(self._levels[best]) >= ENOUGH else None

    def recent(self, revision: str) -> list[float]:
        return list(self._levels[revision])


def level_of(cost: float | None) -> float | None:
    return math.log(cost) if cost is not None and 0 < cost < math.inf else None
