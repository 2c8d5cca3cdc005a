"""The search of one history of bare names, driven as `investigation/narrow/searching.py` drives it."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

from bisect_perf.result import Point, Seeking
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import Stopped, Untestable
from bisect_perf.search.stats.proving import Proof
from bisect_perf.search.steer.finder import Step
from bisect_perf.search.steer.graph import Graph
from bisect_perf.search.steer.ledger import LARGE_REST
from bisect_perf.search.steer.tracks import Span

MIN_EFFECT = math.log1p(0.03)


def min_effects(*metrics: str) -> dict[str, float]:
    return dict.fromkeys([*metrics, "wall", "memory"], MIN_EFFECT)


@dataclass
class Findings:
    proofs: list[tuple[Step, Proof]] = field(default_factory=list)  # in the order found
    steps: list[Step] = field(default_factory=list)  # the largest first
    offsets: list[Step] = field(default_factory=list)
    unresolved: list[Span] = field(default_factory=list)
    gradual: bool = False
    curve: list[Point] = field(default_factory=list)

    def proof(self, step: Step) -> Proof:
        return next(proof for each, proof in self.proofs if each is step)


def locate(
    search: Search,
    graph: Graph,
    metrics: list[str],
    gap: float,
    seeking: Seeking = "slowdown",
    *,
    thorough: bool = False,
) -> Findings:
    """The first metric is searched, and the others are judged on the side."""
    ends, found = (graph.older, graph.newer), Findings()
    pursuit = search.pursue(ends, metrics[0], seeking, gap, min_effects(*metrics), thorough=thorough)
    finder, ledger = pursuit.finder(graph), pursuit.ledger

    def goes_on() -> bool:
        for step, proof in list(found.proofs):
            if any(map(step.span.overlaps, finder.passing)):
                found.proofs.remove((step, proof))
                ledger.strike(step.span.pair)
        return ledger.has_room(ends, [])

    is_finished = False
    with suppress(Stopped):
        while step := finder.next_step(goes_on):
            with suppress(Untestable):
                if proof := pursuit.test(step.span.pair, step.branches, step.ratio):
                    found.proofs.append((step, proof))
                    ledger.enter(step.span.pair)
                    finder.close(step)
        is_finished = True
    for step, proof in sorted(found.proofs, key=lambda each: -abs(math.log(each[1].estimate.ratio))):
        (found.steps if pursuit.sign * math.log(proof.estimate.ratio) > 0 else found.offsets).append(step)
    found.unresolved = finder.unresolved(in_doubt_too=not found.steps or ledger.leaves(LARGE_REST))
    found.gradual, found.curve = is_finished and finder.creeps(), finder.curve()
    return found
