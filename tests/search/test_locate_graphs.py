"""Graphs are written as chains, oldest first. A commit's first parent is the one written first."""

import random
from itertools import pairwise

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.calibration import locating, machines, worlds
from benchmarks.calibration.simulator import METRIC, SimulatedSampler
from bisect_perf.search.engine import Search
from bisect_perf.search.steer.graph import Graph


def graph(chains, effects, unbuildable=""):
    parents = {}
    for chain in chains.split(","):
        for commit in chain.split():
            parents.setdefault(commit, [])
        for parent, child in pairwise(chain.split()):
            parents[child].append(parent)
    return worlds.World(parents, effects, "old", "new", unbuildable=set(unbuildable.split()))


def locate(world, history=None, machine=machines.quiet):
    search = Search(SimulatedSampler(world, machine), seed=1)
    return locating.locate(search, history or world.history(), [METRIC], 0.4)


def suspects(findings):
    return [" ".join(step.suspects) for step in findings.steps]


BRANCH = "old a b M c new, a p q r M"
BOTH_WAYS = "old a b c M new, a p q N r M, b N"
FORKED_EARLY = "root a old b M new, root p q M"
OLD_ON_A_BRANCH = "root a b M c new, root p old M"
OCTOPUS = "old a M new, old p q M, old r s M"
MAINTENANCE = "root a b c new, root p q old"


@pytest.mark.parametrize(
    ("chains", "effects", "expected"),
    [
        (BRANCH, {"q": 1.5}, ["q"]),
        (BRANCH, {"p": 1.5}, ["p"]),
        (BRANCH, {"M": 1.5}, ["M"]),
        (BRANCH, {"b": 1.5}, ["b"]),
        (BRANCH, {"b": 1.2, "r": 1.5}, ["r", "b"]),
        (BRANCH, {"b": 0.8, "r": 2}, ["r"]),
        (BRANCH, {"p": 1.5, "r": 1.2}, ["p", "r"]),
        (BOTH_WAYS, {"p": 1.5}, ["p"]),
        (BOTH_WAYS, {"b": 1.5}, ["b"]),
        (BOTH_WAYS, {"N": 1.5}, ["N"]),
        (FORKED_EARLY, {"p": 1.5}, ["p"]),
        (FORKED_EARLY, {"a": 0.5, "q": 1.5}, ["q"]),
        (FORKED_EARLY, {"a": 0.5, "M": 1.5}, ["M"]),
        (OLD_ON_A_BRANCH, {"a": 1.5}, ["a"]),
        (OLD_ON_A_BRANCH, {"p": 2, "b": 1.5}, ["b"]),
        (OCTOPUS, {"s": 1.5}, ["s"]),
        (OCTOPUS, {"M": 1.5}, ["M"]),
        (MAINTENANCE, {"b": 1.5}, ["b"]),
        ("start old, root a b new", {"b": 1.5}, ["b"]),
        ("start old, root a b new", {"root": 1.5}, ["root"]),
    ],
)
def test_the_commit_is_named_wherever_it_lies(chains, effects, expected):
    findings = locate(graph(chains, effects))
    assert suspects(findings) == expected
    assert not any(step.missing for step in findings.steps)


@pytest.mark.parametrize(
    ("culprit", "unbuildable", "expected"),
    [
        ("q", "q", "q r"),
        ("q", "p q r", "p q r M"),
        ("q", "b M", "q"),
        ("b", "b M", "b M c"),
        ("r", "r", "r M"),
    ],
)
def test_untestable_commits_around_a_merge(culprit, unbuildable, expected):
    assert suspects(locate(graph(BRANCH, {culprit: 1.5}, unbuildable))) == [expected]


def test_a_speed_up_that_the_newer_end_lacks_is_missing():
    [step] = locate(graph(MAINTENANCE, {"q": 0.6})).steps
    assert (step.suspects, step.missing, *step.span.pair) == (["q"], True, "q", "p")
    assert step.ratio == pytest.approx(1 / 0.6, rel=0.03)


def test_a_backported_speed_up_is_not_missing():
    world = graph("root a b c new, root p q r s old", {"q": 0.5, "b": 0.5, "c": 1.5})
    findings = locate(world)
    assert (suspects(findings), findings.offsets) == (["c"], [])


def test_a_merge_is_not_blamed_for_magnifying_its_branch():
    findings = locate(graph(BRANCH, {"q": 1.1, "M": 1.4}))
    assert suspects(findings) == ["q"]
    assert [(stretch.before, stretch.after) for stretch in findings.unresolved] == [("b", "M")]


def down_to_the_boundary(world):
    """The graph as `git rev-list --boundary older...newer` gives it."""
    inside = world.ancestors(world.older) ^ world.ancestors(world.newer)
    boundary = {world.older, *(parent for commit in inside for parent in world.parents[commit])} - inside
    parents = {
        commit: world.parents[commit] if commit in inside else [] for commit in sorted(inside | boundary)
    }
    return Graph(parents, world.older, world.newer)


@given(st.integers(0, 10**6), st.integers(16, 120), st.sampled_from([0, 0, 0.15, 0.5]), st.booleans())
def test_in_any_tangle_the_culprit_is_a_suspect_and_alone_if_all_builds(seed, size, breakage, trimmed):
    rng = random.Random(seed)
    world = worlds.tangle(rng, size)
    gained = sorted(world.ancestors(world.newer) - world.ancestors(world.older))
    assume(gained)
    culprit = rng.choice(gained)
    world.effects = {culprit: 1.5}
    world.unbuildable = {c for c in world.parents if rng.random() < breakage} - {world.older, world.newer}

    [step] = locate(world, down_to_the_boundary(world) if trimmed else None, machines.exact).steps
    assert culprit in step.suspects
    assert breakage or step.suspects == [culprit]


def test_a_history_deeper_than_the_recursion_limit():
    world = worlds.tangled(random.Random(1), 1.5, merge=False, size=5000)
    assert [set(step.suspects) for step in locate(world).steps] == world.culprits
