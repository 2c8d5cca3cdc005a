"""Which histories are tried on which machines."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.calibration import machines as on
from benchmarks.calibration.simulator import METRIC, SimulatedSampler, Timer, Trial, fine_timer, investigate
from benchmarks.calibration.worlds import World, broken, creep, steps, tangled
from bisect_perf.search.sampler import Run

BUILD_SCATTER = 0.003


@dataclass(frozen=True)
class Scenario:
    history: Callable[[random.Random], World]
    machine: on.Machine = on.calm
    timer: Timer = fine_timer

    def trial(self, seed: int, *, thorough: bool = False) -> Trial:
        world = self.history(random.Random(f"history/{seed}"))
        scatter = 0 if self.machine is on.exact else BUILD_SCATTER
        return investigate(
            SimulatedSampler(world, self.machine, seed, timer=self.timer, scatter=scatter),
            seed,
            thorough=thorough,
        )


def coarse_timer(cost: float) -> Run:
    """Seven or eight ticks for the whole run."""
    return Run({METRIC: round(cost * 7.2)})


def leak_counter(cost: float) -> Run:
    """Zero until the culprit."""
    return Run({METRIC: round(cost - 1)})


def impatient_timer(cost: float) -> Run:
    return Run({METRIC: min(cost, 50)}, bounded=frozenset([METRIC] if cost > 50 else []))


def _step(*effects: float) -> Callable[[random.Random], World]:
    return lambda rng: steps(rng, *effects)


def _releases(*effects: float) -> Callable[[random.Random], World]:
    return lambda rng: steps(rng, *effects, length=rng.randint(len(effects), 14))


def _near_miss(rng: random.Random) -> World:
    """Beside the culprit, three commits at two thirds of the threshold: the most an innocent one can be."""
    world = steps(rng, 1.04, 1.04, 1.04, 1.6)
    world.culprits = world.culprits[-1:]
    return world


def _profiled(suspects: int, *, truly: bool) -> Callable[[random.Random], World]:
    """The profile is sure of a few commits."""

    def history(rng: random.Random) -> World:
        world = steps(rng, 1.65)
        innocent = rng.sample(
            [each for each in list(world.parents)[1:] if each not in world.effects], suspects
        )
        named = [*world.effects, *innocent][:suspects] if truly else innocent
        world.hints = dict.fromkeys(named, 1 / suspects)
        return world

    return history


def _with_turns(*effects: float, follows: int, elsewhere: float = 1) -> Callable[[random.Random], World]:
    """Time in turns `follows` that many of the steps, and has one of its own `elsewhere`."""

    def history(rng: random.Random) -> World:
        world = steps(rng, *effects)
        other = rng.choice([each for each in list(world.parents)[1:] if each not in world.effects])
        world.effects_in_turns = {**dict(rng.sample(list(world.effects.items()), follows)), other: elsewhere}
        return world

    return history


SCENARIOS = {
    "large": Scenario(_step(1.65)),
    "large-busy": Scenario(_step(1.65), on.busy),
    "medium-busy": Scenario(_step(1.15), on.busy),
    "medium-throttling": Scenario(_step(1.15), on.throttling),
    "medium-heavy-tails": Scenario(_step(1.15), on.heavy_tails),
    "medium-two-speed": Scenario(_step(1.15), on.two_speed),
    "medium-alternating": Scenario(_step(1.15), on.alternating),
    "medium-coarse-timer": Scenario(_step(1.15), timer=coarse_timer),
    "small": Scenario(_step(1.05)),
    "small-exact": Scenario(_step(1.05), on.exact),
    "from-zero": Scenario(_step(6), on.exact, leak_counter),
    "timeout": Scenario(_step(200), timer=impatient_timer),
    "ninefold-busy": Scenario(_step(9), on.busy),
    "none-throttling": Scenario(_step(), on.throttling),
    "none-busy": Scenario(_step(), on.busy),
    "none-two-speed": Scenario(_step(), on.two_speed),
    "none-coarse-timer": Scenario(_step(), timer=coarse_timer),
    "two": Scenario(_step(1.2, 1.25)),
    "two-uneven": Scenario(_step(1.65, 1.08)),
    "near-miss": Scenario(_near_miss),
    "partial-fix": Scenario(_step(1.8, 0.7)),
    "releases": Scenario(_releases(1.3)),
    "releases-up-down": Scenario(_releases(0.76, 7, 3, 0.6), on.busy),
    "broken": Scenario(lambda rng: broken(rng, 1.3, longest=12)),
    "broken-long": Scenario(lambda rng: broken(rng, 1.3, longest=80)),
    "tangled": Scenario(lambda rng: tangled(rng, 1.3, merge=False)),
    "guilty-merge": Scenario(lambda rng: tangled(rng, 1.3, merge=True)),
    "profile": Scenario(_profiled(4, truly=True)),
    "profile-lies": Scenario(_profiled(4, truly=False)),
    "profile-lies-once": Scenario(_profiled(1, truly=False)),
    "crowded": Scenario(_step(1.15), on.crowded),
    "turns": Scenario(_with_turns(1.15, follows=1), on.busy),
    "turns-crowded": Scenario(_with_turns(1.15, follows=1), on.crowded),
    "turns-5%": Scenario(_with_turns(1.05, follows=1), on.busy),
    "turns-mislead": Scenario(_with_turns(1.15, follows=0, elsewhere=1.3), on.quiet),
    "creep": Scenario(lambda rng: creep(rng, 1.36)),
    "creep-step": Scenario(lambda rng: creep(rng, 1.36, 1.08)),
    "creep-two-busy": Scenario(lambda rng: creep(rng, 1.35, 1.25, 1.43, length=400), on.busy),
}
