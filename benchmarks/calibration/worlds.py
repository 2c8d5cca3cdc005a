"""Simulated histories, whose culprits are known."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from bisect_perf.search.steer.graph import Graph, with_hints


@dataclass
class World:
    """Parents come before children. A commit's effect multiplies its cost and its descendants'."""

    parents: dict[str, list[str]]
    effects: dict[str, float]
    older: str
    newer: str
    outcome: str = "found"
    culprits: list[set[str]] = field(default_factory=list)  # each as narrow as measuring can make it
    unbuildable: set[str] = field(default_factory=set)
    crashing: set[str] = field(default_factory=set)
    weights: dict[str, float] = field(default_factory=dict)
    hints: dict[str, float] = field(default_factory=dict)  # as from a profile
    effects_in_turns: dict[str, float] | None = None  # where runs can take turns

    def history(self) -> Graph:
        weights = {commit: self.weights.get(commit, 1) for commit in self.parents}
        return Graph(self.parents, self.older, self.newer, with_hints(weights, self.hints))

    def cost(self, revision: str, effects: Mapping[str, float] | None = None) -> float:
        ancestors, effects = self.ancestors(revision), self.effects if effects is None else effects
        return math.prod(effect for commit, effect in effects.items() if commit in ancestors)

    def ancestors(self, revision: str) -> set[str]:
        found, stack = {revision}, [revision]
        while stack:
            parents = set(self.parents[stack.pop()]) - found
            found |= parents
            stack += parents
        return found


def line(length: int, effects: Mapping[int, float], outcome: str = "found") -> World:
    """Revisions "0" to `length`. Every slowdown among the effects is a culprit."""
    names = [str(index) for index in range(length + 1)]
    parents = {"0": [], **{after: [before] for before, after in pairwise(names)}}
    culprits = [{str(index)} for index, effect in effects.items() if effect > 1]
    named = {str(index): effect for index, effect in effects.items()}
    return World(parents, named, "0", names[-1], outcome, culprits)


def steps(rng: random.Random, *effects: float, length: int = 256) -> World:
    """The effects in this order, at random places."""
    places = sorted(rng.sample(range(1, length + 1), len(effects)))
    return line(length, dict(zip(places, effects, strict=True)), "found" if effects else "no-regression")


def creep(rng: random.Random, total: float, *effects: float, length: int = 256) -> World:
    world = steps(rng, *effects, length=length)
    for commit in list(world.parents)[1:]:
        world.effects[commit] = world.effects.get(commit, 1) * total ** (1 / length)
    world.outcome = "found" if effects else "gradual"
    return world


def broken(rng: random.Random, effect: float, longest: int) -> World:
    """Three stretches that fail to build or crash; one of them is near the culprit."""
    place = rng.randint(1, 256)
    world = line(256, {place: effect})
    for start in (place - rng.randint(0, longest), rng.randint(1, 255), rng.randint(1, 255)):
        stretch = range(max(start, 1), min(start + rng.randint(1, longest), 256))
        rng.choice([world.unbuildable, world.crashing]).update(map(str, stretch))
    testable = [i for i in range(257) if str(i) not in world.unbuildable | world.crashing]
    before, after = next((a, b) for a, b in pairwise(testable) if a < place <= b)
    world.culprits = [{str(index) for index in range(before + 1, after + 1)}]
    return world


def tangle(rng: random.Random, size: int) -> World:
    """No effects yet. Branches fork before and after the older end, and merge in both directions."""
    parents: dict[str, list[str]] = {"0": []}
    tips, older = ["0"], "0"  # the main line's tip first
    for index in range(1, size):
        commit, lane, dice = str(index), rng.randrange(len(tips)), rng.random()
        if dice < 0.15 and len(tips) < 6:
            parents[commit] = [tips[lane]]
            tips.append(commit)
        elif dice < 0.32 and lane:
            parents[commit] = [tips[0], tips.pop(lane)]
            tips[0] = commit
        elif dice < 0.42 and lane:
            parents[commit] = [tips[lane], tips[0]]
            tips[lane] = commit
        else:
            parents[commit] = [tips[lane]]
            tips[lane] = commit
        if index == size // 8:
            older = rng.choice(tips)
    return World(parents, {}, older, tips[0])


def tangled(rng: random.Random, effect: float, *, merge: bool, size: int = 300) -> World:
    """The culprit is an ordinary commit, or a merge of two fast parents."""
    world = tangle(rng, size)
    gained = world.ancestors(world.newer) - world.ancestors(world.older)
    culprit = rng.choice([c for c in world.parents if c in gained and (len(world.parents[c]) > 1) == merge])
    world.effects, world.culprits = {culprit: effect}, [{culprit}]
    return world
