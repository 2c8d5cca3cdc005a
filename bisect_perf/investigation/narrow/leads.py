"""The values that stages take and return."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Spec
from bisect_perf.explain.change import describe_commit
from bisect_perf.history.repository import Repository
from bisect_perf.result import Basis, CommitDetails, CulpritKind, Seeking, Stage, Suspect
from bisect_perf.search.verdicts import Estimate, Judgement

T = TypeVar("T")
MOST_DESCRIBED = 50


@dataclass(frozen=True)
class Question:
    metric: str
    gap: float  # the log ratio of the bad end over the good one
    seeking: Seeking

    def fast_and_slow(self, older: T, newer: T) -> tuple[T, T]:
        return (older, newer) if self.seeking == "slowdown" else (newer, older)

    def turned(self, judgement: Judgement) -> Judgement:
        """From slow over fast to newer over older, or back."""
        return judgement if self.seeking == "slowdown" else judgement.inverted()


@dataclass(frozen=True)
class Commits:
    """The commits that a step lies in; several where untestable ones hide which."""

    repository: Repository
    hashes: Sequence[str]
    span: tuple[str, str]  # the two that were compared
    missing: bool = False  # they are on the older end's own branch: the step comes from lacking them
    submodule: str = ""

    def described(self) -> list[CommitDetails]:
        git, address = self.repository.git, self.repository.address
        return [describe_commit(git, commit, address) for commit in self.hashes[:MOST_DESCRIBED]]


@dataclass(frozen=True)
class Lead:
    """A measured change between two revisions, newer over older, and what is known of its cause."""

    package: str
    before: Environment
    after: Environment
    metric: str
    estimate: Estimate
    share: float = 1  # of the gap
    others: Mapping[str, Judgement] = field(default_factory=dict)  # the other metrics, on the same pair
    is_confirmed: bool = False  # by the test that alone may name something
    evidence: Basis = "parent"
    kind: CulpritKind = "code"
    together_with: Sequence[str] = ()
    releases: tuple[str, str] | None = None
    commits: Commits | None = None
    brought_in_by: str = ""
    note: str = ""

    @property
    def specs(self) -> tuple[Spec, Spec]:
        return self.before.spec, self.after.spec

    @property
    def cause(self) -> tuple[str, ...]:
        """Equal for leads that name the same."""
        return (self.package, *(self.commits.hashes if self.commits else (spec.id for spec in self.specs)))

    @property
    def judgement(self) -> Judgement:
        return Judgement("slower" if self.estimate.ratio > 1 else "faster", self.estimate)

    @property
    def effects(self) -> dict[str, Judgement]:
        """On every metric, its own first."""
        others = {name: each for name, each in self.others.items() if name != self.metric}
        return {self.metric: self.judgement, **others}


@dataclass(frozen=True)
class Found:
    """What one stage, or several added up, came back with."""

    leads: tuple[Lead, ...] = ()
    offsets: tuple[Lead, ...] = ()  # steps the other way
    suspects: tuple[Suspect, ...] = ()  # ranges in which a step was neither confirmed nor ruled out
    stages: tuple[Stage, ...] = ()
    gradual: bool = False
    pair: Lead | None = None  # the pair of releases that was reached last

    def __add__(self, later: "Found") -> "Found":
        """A stage that comes again has got further."""
        stages = {(stage.kind, stage.before, stage.after): stage for stage in self.stages + later.stages}
        return Found(
            self.leads + later.leads,
            self.offsets + later.offsets,
            self.suspects + later.suspects,
            tuple(stages.values()),
            self.gradual or later.gradual,
            later.pair or self.pair,
        )

    def leading_to(self, leads: Iterable[Lead]) -> "Found":
        return replace(self, leads=tuple(leads))


def each_lead(founds: Iterable[Found], follow: Callable[[Lead], Iterable[Found]]) -> Iterator[Found]:
    """Depth first: a lead is followed to its end before the stage that gave it goes on."""
    for found in founds:
        yield found.leading_to([])
        for lead in found.leads:
            yield from follow(lead)


def or_else(founds: Iterable[Found], lead: Lead) -> Iterator[Found]:
    """The lead itself comes last, where they gave none."""
    is_narrowed = False
    for found in founds:
        is_narrowed |= bool(found.leads)
        yield found
    if not is_narrowed:
        yield Found((lead,))
