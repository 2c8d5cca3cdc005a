"""The revisions between two ends, laid out as straight tracks that can be halved."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from types import MappingProxyType

LEAST_WEIGHT = 1e-3  # no change is ever ruled out unseen
TRUST = 0.8  # the most of all weight that hints can draw, so a wrong one costs log2(5) more halvings


@dataclass(frozen=True, eq=False)
class Track:
    """A walk through the graph. Edge i leads from `revisions[i]` to `revisions[i + 1]`."""

    revisions: list[str]
    changes: list[list[str]]  # per edge, the commits that it adds or drops: a merge's include its branch
    weights: list[float]  # of all edges before each revision
    positions: list[int]  # of each revision, counted in commits from the older end
    backward: int = 0  # this many edges at the start descend the older end's own side branch

    def changes_between(self, start: int, stop: int) -> list[str]:
        return [commit for edge in self.changes[start:stop] for commit in edge]

    def candidates(self, start: int, stop: int) -> int:
        return self.positions[stop] - self.positions[start]


def with_hints(weights: Mapping[str, float], hints: Mapping[str, float]) -> dict[str, float]:
    """`weights` has every candidate. `hints` are chances of being the culprit, which add up to 1 at most."""
    total = sum(weights.values())
    rest = 1 - TRUST * sum(hints.get(commit, 0) for commit in weights)
    return {commit: rest * own + TRUST * total * hints.get(commit, 0) for commit, own in weights.items()}


class Graph:
    """`parents` lists first parents first. A commit with no known parent is a boundary, not a suspect."""

    def __init__(
        self,
        parents: Mapping[str, Sequence[str]],
        older: str,
        newer: str,
        weights: Mapping[str, float] = MappingProxyType({}),
    ) -> None:
        self.older, self.newer = older, newer
        self._parents = parents
        self._weights = weights
        in_older = self._ancestry(older, parents)
        in_newer = self._ancestry(newer, parents)
        # Parents rank below their children, and fork points that predate the older end below all else.
        roots = [commit for commit in in_newer if not self._parents_of(commit)]
        shared = set(in_older)
        order = dict.fromkeys([*(root for root in roots if root not in shared), *in_older, *in_newer])
        self._rank = {commit: rank for rank, commit in enumerate(order)}
        gained = set(in_newer).difference(shared, roots)
        self.trunk = self._trunk(
            gained, shared, {c for c in shared.difference(in_newer) if self._parents_of(c)}
        )

    @classmethod
    def line(cls, revisions: Sequence[str], weights: Mapping[str, float] = MappingProxyType({})) -> "Graph":
        """Releases, or a chain of upgrades, oldest first."""
        parents = {revisions[0]: [], **{after: [before] for before, after in pairwise(revisions)}}
        return cls(parents, revisions[0], revisions[-1], weights)

    def branches(self, track: Track, start: int, stop: int) -> list[Track]:
        """What the merges on these edges bring in, each from its fork point to its tip, heaviest first."""
        found = []
        for edge in range(max(start, track.backward), stop):
            merge = track.revisions[edge + 1]
            unclaimed = set(track.changes[edge]) - {merge}
            for tip in self._parents_of(merge):
                if own := set(self._ancestry(tip, unclaimed)):
                    unclaimed -= own
                    walk = self._walk(self._latest_base(own), tip, own)
                    found.append(self._track(walk, self._claim(walk, own), track.positions[edge]))
        return sorted(found, key=lambda branch: -branch.weights[-1])

    def oldest_first(self, commits: Iterable[str]) -> list[str]:
        return sorted(commits, key=self._rank.__getitem__)

    def _trunk(self, gained: set[str], in_older: set[str], lost: set[str]) -> Track:
        base = self._latest_base(gained) if gained else self.newer
        ascent = self._walk(base, self.newer, gained)
        if base not in in_older:  # unrelated roots: the newer one stands for all that came before it
            return self._track([self.older, *ascent], [[base], *self._claim(ascent, gained)])
        side = self._walk(base, self.older, lost)
        changes = self._claim(side, lost)[::-1] + self._claim(ascent, gained)
        return self._track(side[:0:-1] + ascent, changes, backward=len(side) - 1)

    def _track(self, walk: list[str], changes: list[list[str]], start: int = 0, backward: int = 0) -> Track:
        weights = (sum(max(self._weights.get(c, 1.0), LEAST_WEIGHT) for c in edge) for edge in changes)
        positions = accumulate(map(len, changes), initial=start)
        return Track(walk, changes, list(accumulate(weights, initial=0.0)), list(positions), backward)

    def _latest_base(self, commits: set[str]) -> str:
        bases = (parent for commit in commits for parent in self._parents_of(commit) if parent not in commits)
        return max(bases, key=self._rank.__getitem__)

    def _walk(self, base: str, tip: str, through: set[str]) -> list[str]:
        """From base to tip, by first parents wherever they descend from the base."""
        descendants = {base}
        for commit in self.oldest_first(through):
            if not descendants.isdisjoint(self._parents[commit]):
                descendants.add(commit)
        walk = [tip]
        while walk[-1] != base:
            walk.append(next(parent for parent in self._parents[walk[-1]] if parent in descendants))
        return walk[::-1]

    def _claim(self, walk: list[str], commits: set[str]) -> list[list[str]]:
        """Give each commit to the first edge of the walk that reaches it."""
        unclaimed, changes = set(commits), []
        for revision in walk[1:]:
            changes.append(self._ancestry(revision, unclaimed))
            unclaimed.difference_update(changes[-1])
        return changes

    def _ancestry(self, tip: str, within: Collection[str]) -> list[str]:
        """The tip and its ancestors, parents before children, never leaving `within`."""
        order: list[str] = []
        seen: set[str] = set()
        stack = [(tip, False)]
        while stack:
            commit, finished = stack.pop()
            if finished:
                order.append(commit)
            elif commit in within and commit not in seen:
                seen.add(commit)
                stack.append((commit, True))
                stack.extend((parent, False) for parent in reversed(self._parents[commit]))
        return order

    def _parents_of(self, commit: str) -> list[str]:
        return [parent for parent in self._parents[commit] if parent in self._parents]
