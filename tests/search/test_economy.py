"""What saves runs and builds, and that none of it can name anything."""

import math
from statistics import mean, median

import pytest

from benchmarks.calibration import machines, worlds
from benchmarks.calibration.scenarios import SCENARIOS
from benchmarks.calibration.simulator import METRIC, SimulatedSampler
from bisect_perf.search.engine import Search
from bisect_perf.search.graph import Graph
from bisect_perf.search.sampler import Run


def started(effects, length=32, machine=machines.quiet, kind=SimulatedSampler):
    sampler = kind(worlds.line(length, effects), machine)
    return sampler, Search(sampler, 0.03, seed=1)


def locating(sampler, search, metric=METRIC, **options):
    gap = math.log(sampler.world.cost(sampler.world.newer))
    return search.locate(sampler.world.history(), metric, gap=gap, seeking="slowdown", **options)


def purposes(sampler):
    return {purpose for purpose, _ in sampler.blocks}


@pytest.mark.parametrize(("effect", "is_tentative"), [(3, True), (1.1, False)])
def test_plainly_different_ends_get_a_glance(effect, is_tentative):
    sampler, search = started({1: effect}, length=1)

    judgement = search.judge_ends("0", "1", [METRIC], strict=False)[METRIC]

    assert (judgement.verdict, judgement.tentative) == ("slower", is_tentative)
    assert (sum(len(order) for _, order in sampler.blocks) < 12) == is_tentative


def test_a_step_on_the_way_is_not_confirmed_and_says_so():
    sampler, search = started({20: 2})

    *_, findings = locating(sampler, search, strict=False)

    assert [(step.after, step.is_confirmed) for step in findings.steps] == [("20", False)]
    assert "confirm" not in purposes(sampler)


def test_the_first_step_is_given_before_the_rest_is_searched():
    sampler, search = started({5: 3, 27: 1.5})
    found = locating(sampler, search)

    assert [step.after for step in next(found).steps] == ["5"]
    assert "27" not in sampler.built
    assert [step.after for step in list(found)[-1].steps] == ["5", "27"]


def test_a_step_is_proven_once():
    sampler, search = started({20: 2})
    list(search.locate(Graph.line(["19", "20"]), METRIC, gap=0.7, seeking="slowdown"))
    sampler.blocks.clear()

    *_, findings = locating(sampler, search)

    assert [(step.after, step.is_confirmed) for step in findings.steps] == [("20", True)]
    assert "confirm" not in purposes(sampler)


@pytest.mark.parametrize(("effects", "is_all"), [({9: 2}, True), ({9: 2, 20: 1.2}, False)])
def test_whether_a_step_explains_the_whole(effects, is_all):
    _, search = started(effects)
    search.judge_ends("0", "32", [METRIC], strict=False)
    list(search.locate(Graph.line("89"), METRIC, gap=0.7, seeking="slowdown"))

    assert search.explain(["89"], ["0", "32"], METRIC, gap=0.7, seeking="slowdown") == is_all


class Cutting(SimulatedSampler):
    """Gives absurd costs for runs that it cut, which no test or ratio may use."""

    def run_block(self, order, purpose, metrics, may_cut=()):
        self.cut_in = getattr(self, "cut_in", set()) | ({purpose} if any(may_cut) else set())
        costs = [run.costs[METRIC] for run in super().run_block(order, purpose, metrics)]
        cut = [may and cost > 5 and purpose == "confirm" for cost, may in zip(costs, may_cut, strict=False)]
        runs = [Run({METRIC: cost, "wall": cost}) for cost in costs]
        return [
            Run({METRIC: 999, "wall": 999}, cut_at=2.5) if any(cut[n : n + 1]) else run
            for n, run in enumerate(runs)
        ]


@pytest.mark.parametrize(("metric", "cut_in"), [("wall", {"probe", "confirm"}), (METRIC, {"probe"})])
def test_runs_that_were_cut_have_a_rank_and_no_part_in_the_ratio(metric, cut_in):
    sampler, search = started({1: 40}, length=1, kind=Cutting)

    (step,) = list(locating(sampler, search, metric))[-1].steps

    assert (step.estimate.ratio, step.estimate.p) == (
        pytest.approx(40, rel=0.03),
        pytest.approx(1 / math.comb(12, 6)),
    )
    assert sampler.cut_in == cut_in


def test_a_true_profile_halves_the_builds_and_a_false_one_adds_few():
    plain, true, false, sure = (
        mean(SCENARIOS[name].trial(seed).builds for seed in range(15))
        for name in ("large", "profile", "profile-lies", "profile-lies-once")
    )
    assert true <= 0.6 * plain
    assert max(false, sure) <= plain + 3


@pytest.mark.parametrize(("quiet", "plain"), [("crowded-cpu", "crowded"), ("shared-core", "medium-busy")])
def test_a_quieter_signal_saves_runs(quiet, plain):
    with_it, without = (
        median(SCENARIOS[name].trial(seed).runs for seed in range(15)) for name in (quiet, plain)
    )
    assert with_it < 0.9 * without
