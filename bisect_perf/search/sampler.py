"""What the search asks of the world. Revisions are opaque names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Purpose = Literal["ends", "probe", "confirm", "check", "remainder", "compare"]
Pair = Sequence[str]  # the older revision, then the newer one
WALL_TIME = "wall"
PLAIN_RATIO = 2.5  # more than two runs of the same code differ by, even on a busy host


@dataclass(frozen=True)
class Run:
    """One process. A cost is a metric turned so that more is worse; it may be zero or infinite."""

    costs: Mapping[str, float]
    bounded: frozenset[str] = frozenset()  # the costs that are lower bounds, since it timed out
    cut_at: float | None = None  # seconds after which it was ended; its costs are earlier runs' then
    has_limit: bool = False  # runs of its revision were liable to that
    doubt: float = 0  # a log ratio, where those costs are from a first run
    in_turns: int = 0  # how many of its block took turns together, and so shared their luck with the machine


@dataclass(frozen=True)
class Progress:
    """The stretch being searched, with estimates of the work that it still takes."""

    before: str
    after: str
    candidates: int
    builds_left: int
    runs_left: int
    levels: tuple[tuple[str, float], ...] = ()  # the cost of the nearest measured revisions over the oldest's


class Untestable(Exception):
    """The revision does not build, keeps crashing, or lacks the metric."""

    def __init__(self, revision: str) -> None:
        super().__init__(revision)
        self.revision = revision


class Stopped(Exception):
    """A limit was reached. Like Ctrl-C, it ends all work at once: only an outline catches it."""


class Sampler(Protocol):
    """`prepare` and `run_block` may raise Untestable or Stopped at any call."""

    def prepare(self, revision: str) -> str:
        """Build the revision without running it. Equal return values mean equal installed files."""

    def run_block(
        self,
        order: Sequence[str],
        purpose: Purpose,
        metrics: Sequence[str],
        may_cut: Sequence[bool] = (),
        *,
        may_take_turns: bool = False,
    ) -> list[Run]:
        """Run prepared revisions back to back. Each run must give `metrics`, of which the first decides.

        Cold first runs and stray crashes never show here. Where `may_cut` has True, a run of a revision that
        is known to be far slower than another of the block may be ended once it has shown that again.
        Runs take turns only where earlier ones have shown each revision to compute, and not to wait.
        """

    def build_seconds(self, revision: str) -> float:
        """What `prepare` is expected to take: next to nothing for a cached build."""

    def run_seconds(self) -> float:
        """What one run is expected to take, pauses included."""

    def spent_seconds(self) -> float:
        """On builds and runs so far. A resumed search gets the same."""

    def narrowed(self, progress: Progress | None) -> None:
        """Told whenever the stretch changes, and None once the search has its findings."""
