"""What saves runs and builds, and that none of it can name anything."""

import math
from statistics import mean, median

import pytest

from benchmarks.calibration import machines, worlds
from benchmarks.calibration.locating import locate, min_effects
from benchmarks.calibration.scenarios import SCENARIOS
from benchmarks.calibration.simulator import METRIC, SimulatedSampler
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import Run
from bisect_perf.search.stats.comparison import ENDS


def started(effects, length=32, machine=machines.quiet, kind=SimulatedSampler):
    sampler = kind(worlds.line(length, effects), machine)
    return sampler, Search(sampler, seed=1)


def locating(sampler, search, metric=METRIC, **options):
    gap = math.log(sampler.world.cost(sampler.world.newer))
    return locate(search, sampler.world.history(), [metric], gap, **options)


def purposes(sampler):
    return {purpose for purpose, _ in sampler.blocks}


@pytest.mark.parametrize(("effect", "is_tentative"), [(3, True), (1.1, False)])
def test_plainly_different_ends_get_a_glance(effect, is_tentative):
    sampler, search = started({1: effect}, length=1)

    sides = search.side_by_side("01", [METRIC], min_effects(METRIC), ENDS)
    if not sides.glance(effect):
        sides.settle(hasty=True)

    judgement = sides.judgements()[METRIC]
    assert (judgement.verdict, judgement.tentative) == ("slower", is_tentative)
    assert (sum(len(order) for _, order in sampler.blocks) < 12) == is_tentative


def test_the_first_step_is_proven_before_the_rest_is_searched():
    sampler, search = started({5: 3, 27: 1.5})

    assert [step.span.after for step, _ in locating(sampler, search).proofs] == ["5", "27"]
    first = {purpose: at for at, (purpose, _) in reversed(list(enumerate(sampler.blocks)))}
    assert not any("27" in order for _, order in sampler.blocks[: first["confirm"]])


def test_a_step_is_proven_once():
    sampler, search = started({20: 2})
    pursuit = search.pursue(["0", "32"], METRIC, "slowdown", 0.7, min_effects(METRIC))
    proof = pursuit.test(["19", "20"], [], 2)
    sampler.blocks.clear()

    assert proof and pursuit.test(["19", "20"], [], 2).estimate == proof.estimate
    assert not sampler.blocks


@pytest.mark.parametrize(("effects", "is_open"), [({9: 2}, False), ({9: 2, 20: 1.2}, True)])
def test_whether_a_step_explains_the_whole(effects, is_open):
    _, search = started(effects)
    search.side_by_side(["0", "32"], [METRIC], min_effects(METRIC), ENDS).glance(2)
    pursuit = search.pursue(["0", "32"], METRIC, "slowdown", 0.7, min_effects(METRIC))
    assert pursuit.test("89", [], 2)

    pursuit.ledger.enter("89")

    assert pursuit.ledger.has_room(["0", "32"], []) == is_open


def test_a_small_noisy_rest_gets_about_what_the_answer_took_unless_thorough():
    def runs(**options):
        sampler, search = started({9: 4, 20: 1.2}, machine=machines.heavy_tails)
        found = locating(sampler, search, **options)
        last = max(
            at for at, (purpose, order) in enumerate(sampler.blocks) if purpose == "confirm" and "9" in order
        )
        sizes = [len(order) for _, order in sampler.blocks]
        return sum(sizes[: last + 1]), sum(sizes[last + 1 :]), [step.span.after for step in found.steps]

    answer, rest, _ = runs()
    assert rest <= 1.5 * max(answer, 48)
    assert runs(thorough=True)[2] == ["9", "20"]


class Cutting(SimulatedSampler):
    """Gives absurd costs for runs that it cut, which no test or ratio may use."""

    def run_block(self, order, purpose, metrics, may_cut=(), **_):
        self.cut_in = getattr(self, "cut_in", set()) | ({purpose} if any(may_cut) else set())
        costs = [run.costs[METRIC] for run in super().run_block(order, purpose, metrics)]
        cut = [may and cost > 5 and purpose == "confirm" for cost, may in zip(costs, may_cut, strict=False)]
        runs = [Run({METRIC: cost, "wall": cost}) for cost in costs]
        return [
            Run({METRIC: 999, "wall": 999}, cut_at=2.5, has_limit=True) if any(cut[n : n + 1]) else run
            for n, run in enumerate(runs)
        ]


@pytest.mark.parametrize("metric", ["wall", METRIC])
def test_runs_that_were_cut_have_a_rank_and_no_part_in_the_ratio(metric):
    sampler, search = started({1: 40}, length=1, kind=Cutting)

    ((_, step),) = locating(sampler, search, metric).proofs

    assert (step.estimate.ratio, step.estimate.p) == (
        pytest.approx(40, rel=0.03),
        pytest.approx(1 / math.comb(12, 6)),
    )
    assert sampler.cut_in == {"probe", "confirm"}


def test_a_true_profile_halves_the_builds_and_a_false_one_adds_few():
    plain, true, false, sure = (
        mean(SCENARIOS[name].trial(seed).builds for seed in range(15))
        for name in ("large", "profile", "profile-lies", "profile-lies-once")
    )
    assert true <= 0.6 * plain
    assert max(false, sure) <= plain + 3


@pytest.mark.parametrize(("quiet", "plain"), [("turns-crowded", "crowded"), ("turns", "medium-busy")])
def test_turns_save_runs(quiet, plain):
    with_it, without = (
        median(SCENARIOS[name].trial(seed).runs for seed in range(15)) for name in (quiet, plain)
    )
    assert with_it < 0.9 * without


def test_a_step_that_only_turns_show_is_not_blamed():
    trials = [SCENARIOS["turns-mislead"].trial(seed) for seed in range(15)]
    assert {trial.score for trial in trials} == {"right"}


class Recording(SimulatedSampler):
    def run_block(self, order, *arguments, **keywords):
        runs = super().run_block(order, *arguments, **keywords)
        self.ways = [*getattr(self, "ways", []), (len(runs), bool(runs[0].in_turns))]
        return runs


def in_turns(effect, seen=None):
    sampler, search = started({1: effect}, length=1, machine=machines.busy, kind=Recording)
    sampler.world.effects_in_turns = {"1": seen or effect}
    return sampler, search, search.side_by_side("01", [METRIC], min_effects(METRIC), ENDS)


@pytest.mark.parametrize(("effect", "expected", "runs"), [(1.3, 1.3, 6), (1.08, 1, 12)])
def test_one_block_in_turns_is_enough_to_search_on_a_small_gap(effect, expected, runs):
    sampler, _, sides = in_turns(effect)

    assert sides.glance(expected, in_turns=True) and sides.judgements()[METRIC].tentative
    assert sampler.ways == [(runs, True)]


def test_no_verdict_rests_on_a_glance_in_turns_and_none_is_wasted():
    sampler, _, sides = in_turns(1)
    assert not sides.glance(1, in_turns=True) and sides.judgements()[METRIC].verdict == "unclear"

    sides.settle()

    assert sides.judgements()[METRIC].verdict == "same"
    assert sampler.ways[:2] == [(12, True), (12, False)] and set(sampler.ways[2:]) <= {(12, True)}


def test_a_glance_is_belied_with_the_turns_that_it_took():
    _, search, sides = in_turns(1, seen=1.3)
    assert sides.glance(1.3, in_turns=True) and not sides.is_belied

    assert not search.pursue("01", METRIC, "slowdown", 0.26, min_effects(METRIC)).test("01", [], 1.3)
    assert sides.is_belied


def test_long_runs_with_a_plain_gap_get_one_more_run_each():
    sampler, _, sides = in_turns(9)
    assert sides.glance(9, is_dear=True) and sampler.ways == [(2, False)]


def test_a_step_whose_runs_were_cut_closes_the_gap_by_the_ratio_of_its_proof():
    sampler, search = started({20: 40}, kind=Cutting)
    search.side_by_side(["0", "32"], [METRIC], min_effects(METRIC), ENDS).glance(40, is_dear=True)
    pursuit = search.pursue(["0", "32"], METRIC, "slowdown", math.log(40), min_effects(METRIC))
    assert pursuit.test(["19", "20"], [], 40)
    pursuit.ledger.enter(["19", "20"])

    assert not pursuit.ledger.has_room(["0", "32"], []) and "remainder" not in purposes(sampler)
