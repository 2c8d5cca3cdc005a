"""The search for what made one metric worse: its question, its ledger, and all that it has found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from packaging.version import Version

from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.leads import Lead, Proven, fast_and_slow
from bisect_perf.result import Seeking, Stage, Suspect
from bisect_perf.search.engine import Pursuit
from bisect_perf.search.sampler import Untestable
from bisect_perf.search.stats.evidence import Judgement


class Searched(Protocol):
    """One search of one history, as it stands."""

    def stage(self) -> Stage: ...

    def suspects(self, *, in_doubt_too: bool) -> list[Suspect]: ...

    def creeps(self) -> bool: ...


@dataclass
class Trail:
    context: Context
    pursuit: Pursuit
    seeking: Seeking
    whole: Lead  # the gap between the ends
    versions: Sequence[Version] = ()  # of the ends, where the user gave such
    proven: list[Proven] = field(default_factory=list)
    searches: list[Searched] = field(default_factory=list)  # in the order begun
    # Steps that do not last, with the commit at which each is gone and the last one of the search.
    taken_back: dict[Lead, tuple[str, str]] = field(default_factory=dict)
    _named: dict[Lead, Proven] = field(default_factory=dict)  # each lead that has led to one

    @property
    def culprits(self) -> list[Proven]:
        return [each for each in self.proven if self.is_sought(each.proof.estimate.ratio)]

    def stages(self) -> list[Stage]:
        """The last search of each history."""
        stages = [search.stage() for search in self.searches]
        return list({(each.kind, each.before, each.after): each for each in stages}.values())

    def is_sought(self, ratio: float) -> bool:
        return self.pursuit.sign * math.log(ratio) > 0

    def named_within(self, lead: Lead) -> list[Proven]:
        return list(dict.fromkeys(proven for each, proven in self._named.items() if lead in each.lineage()))

    def is_accounted_for(self, lead: Lead) -> bool:
        """By a step within it, be that proven or taken back."""
        return any(lead in each.lineage() for each in [*self._named, *self.taken_back])

    def has_room(self, lead: Lead) -> bool:
        return self.pursuit.ledger.has_room(lead.pair, [each.lead.pair for each in self.named_within(lead)])

    def estimate(self, older: Spec, newer: Spec, level: float) -> float:
        """The log ratio, positive for the change that is sought."""
        return self.pursuit.estimate([self.context.revisions.add(spec) for spec in (older, newer)], level)

    def added_share(self, proven: Proven) -> float:
        """Of the time that the gap adds. A step multiplies the cost that the steps before it have reached."""
        levels = (
            1
            if each.pair[0] == self.whole.pair[0]
            else self.pursuit.ratio_so_far([self.whole.pair[0], each.pair[0]])
            for each in proven.lead.lineage()
        )
        ratio = proven.effects[self.whole.metric].estimate.ratio
        if 0.85 < math.log(ratio) / math.log(self.whole.ratio) < 1.15 and self.proven == [proven]:
            return 1  # what differs is noise, which a large ratio would magnify
        return next(filter(None, levels), 1) * (ratio - 1) / (self.whole.ratio - 1)

    def is_testable(self, spec: Spec) -> bool:
        return self.context.measurer.is_testable(spec, self.whole.metric)

    def slow_side(self, older: str, newer: str) -> str:
        return fast_and_slow(older, newer, self.seeking)[1]

    def test(self, lead: Lead) -> Proven | None:
        """The only way to a culprit or an offset. None unless it is proven, and new."""
        if known := next((each for each in self.proven if _covers(each.lead, lead)), None):
            self._named[lead] = known
            return None
        revisions = self.context.revisions
        try:
            pair, *branches = (revisions.trusted(each) for each in (lead.specs, *lead.branches))
            self.context.observer.stage(f"Confirming {pair[1].label} against {pair[0].label}")
            ids = [[spec.id for spec in each] for each in (pair, *branches)]
            proof = self.pursuit.test(ids[0], ids[1:], lead.ratio)
        except Untestable:
            return None
        if not proof:
            return None
        tested = replace(lead, before=revisions.ready(pair[0].id), after=revisions.ready(pair[1].id))
        own = Judgement("slower" if proof.estimate.ratio > 1 else "faster", proof.estimate)
        self._named[lead] = Proven(tested, proof, {lead.metric: own, **proof.others})
        self.enter(self._named[lead])
        return self._named[lead]

    def enter(self, proven: Proven) -> None:
        self.proven.append(proven)
        self.pursuit.ledger.enter(proven.lead.pair)

    def retract(self, lead: Lead) -> None:
        """What was named within it does not last to the newer end."""
        for proven in self.named_within(lead):
            self.proven.remove(proven)
            self.pursuit.ledger.strike(proven.lead.pair)
            self._named = {each: own for each, own in self._named.items() if own is not proven}


def _covers(named: Lead, lead: Lead) -> bool:
    """Two ways may lead to the same commits. A range or a pair of releases says less than a commit in it."""
    if lead.commits and named.commits:
        return named.package == lead.package and {*named.commits.hashes} <= {*lead.commits.hashes}
    if lead.releases and not lead.commits:
        return (named.package, named.releases) == (lead.package, lead.releases)
    return named.cause == lead.cause
