"""Where a change seems to lie, and what has been proven of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Package, Spec
from bisect_perf.explain.change import describe_commit
from bisect_perf.history.repository import Repository
from bisect_perf.investigation.commit_line import CommitLine
from bisect_perf.result import Basis, CommitDetails, CulpritKind, Explanation, Remedy, Seeking
from bisect_perf.search.stats.evidence import Judgement
from bisect_perf.search.stats.proving import Proof

T = TypeVar("T")
MOST_DESCRIBED = 50
# What is left to tell apart within a lead. One that holds nothing more is tested, and may be named.
Holds = Literal["pythons", "packages", "releases", "release pair", "commits", "commit", "nothing"]


def fast_and_slow(older: T, newer: T, seeking: Seeking) -> tuple[T, T]:
    """Or the other way, from the fast and the slow one to the older and the newer."""
    return (older, newer) if seeking == "slowdown" else (newer, older)


@dataclass(frozen=True)
class Commits:
    """The commits that a step lies in; several where untestable ones hide which."""

    line: CommitLine
    hashes: Sequence[str]
    span: tuple[str, str]  # the two that were compared
    missing: bool = False  # they are on the older end's own branch: the step comes from lacking them
    guilty_at: str = ""  # a later commit, at which undoing them restored the speed

    @property
    def repository(self) -> Repository:
        return self.line.repository

    @property
    def submodule(self) -> str:
        return self.line.submodule[1] if self.line.submodule else ""

    def described(self) -> list[CommitDetails]:
        git, address = self.repository.git, self.repository.address
        return [describe_commit(git, commit, address) for commit in self.hashes[:MOST_DESCRIBED]]


@dataclass(frozen=True, eq=False)
class Lead:
    """A change that steering sees between two revisions, and what is known of its cause."""

    holds: Holds
    package: str
    before: Environment
    after: Environment
    metric: str
    ratio: float  # after over before
    parent: "Lead | None" = None
    base: Spec | None = None  # the environment for the revisions between, unless it is the newer side's
    is_dated: bool = False  # each of those gets the dependencies of its own day
    branches: Sequence[Sequence[Spec]] = ()  # merged between the two, which must not explain the change
    evidence: Basis = "parent"
    is_suspect: bool = False
    kind: CulpritKind = "code"
    together_with: Sequence[str] = ()
    moved_with: Sequence[str] = ()
    releases: tuple[str, str] | None = None
    commits: Commits | None = None
    brought_in_by: str = ""
    note: str = ""

    def narrowed(self, holds: Holds, **facts: Any) -> "Lead":
        return replace(self, holds=holds, parent=self, base=None, is_dated=False, **facts)

    def lineage(self) -> Iterator["Lead"]:
        """Itself, and then each that it was narrowed from."""
        lead: Lead | None = self
        while lead:
            yield lead
            lead = lead.parent

    @property
    def specs(self) -> tuple[Spec, Spec]:
        return self.before.spec, self.after.spec

    @property
    def pair(self) -> tuple[str, str]:
        return self.before.spec.id, self.after.spec.id

    @property
    def cause(self) -> tuple[str, ...]:
        """Equal for leads that name the same."""
        return (self.package, *(self.commits.hashes if self.commits else self.releases or self.pair))

    def environment_between(self) -> Spec:
        """Its package, with everything else as the newer side has it."""
        if self.base:  # but for what requires the package, and has had to move with it
            usual = {pin.name: pin for pin in self.base.surroundings.pins}
            moved = {
                name: self.after.venv.pins[name]
                for name in self.after.requirers(self.package)
                if name in usual
            }
            return self.base.pinning((usual | moved).values())
        companions = sorted({*self.before.companions(self.package), *self.after.companions(self.package)})
        pins, own = tuple(self.after.pins_besides(self.package).values()), self.after.spec.package
        surroundings = replace(
            self.after.spec.surroundings, mode="hold", pins=pins, companions=tuple(companions)
        )
        return Spec(surroundings, own if own and own.name == self.package else Package(self.package))


@dataclass(eq=False)
class Proven:
    """A culprit, or an offset. `lead` has the builds that were tested."""

    lead: Lead
    proof: Proof
    effects: dict[str, Judgement] = field(default_factory=dict)  # on every metric, newer over older
    explanation: Explanation | None = None
    remedy: Remedy | None = None

    def is_unclear_on(self, metric: str) -> bool:
        return metric not in self.effects or self.effects[metric].verdict == "unclear"
