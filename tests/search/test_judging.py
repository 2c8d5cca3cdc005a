import math
import random
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.calibration import machines, worlds
from benchmarks.calibration.locating import MIN_EFFECT, locate
from benchmarks.calibration.simulator import METRIC, SimulatedSampler
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import Run, Stopped, Untestable
from bisect_perf.search.stats.comparison import ENDS, SIDES
from bisect_perf.search.steer.graph import Graph


def two_ends(ratio, machine=machines.quiet, **options):
    return SimulatedSampler(worlds.line(1, {1: ratio}), machine, **options)


def settled(sampler, sides="01", metrics=(METRIC,), goal=ENDS, watched=()):
    compared = Search(sampler, seed=1).side_by_side(
        sides, metrics, dict.fromkeys([*metrics, *watched], MIN_EFFECT), goal
    )
    with suppress(Stopped):
        compared.settle()
    return compared


def judge(sampler, metrics=(METRIC,), watched=()):
    return settled(sampler, metrics=metrics, watched=watched).judgements()


class Scripted(SimulatedSampler):
    """Each revision's runs come from its own function of the run's number."""

    def __init__(self, *scripts, **options):
        super().__init__(worlds.line(len(scripts) - 1, {}), machines.exact, **options)
        self._scripts, self._clock = scripts, count()

    def _run(self, revision):
        self.runs += 1
        return self._scripts[int(revision)](next(self._clock))


def always(cost, timed_out=False):
    return lambda _: Run({METRIC: cost}, frozenset([METRIC] if timed_out else []))


@pytest.mark.parametrize("machine", [machines.quiet, machines.throttling, machines.two_speed, machines.exact])
@pytest.mark.parametrize(
    ("ratio", "verdict"), [(2, "slower"), (1.08, "slower"), (1, "same"), (0.9, "faster")]
)
def test_verdicts(machine, ratio, verdict):
    judgement = judge(two_ends(ratio, machine))[METRIC]
    assert judgement.verdict == verdict
    assert judgement.estimate.ratio == pytest.approx(ratio, rel=0.08)


def test_a_clear_difference_takes_six_runs_a_side_and_has_the_exact_p():
    sampler = two_ends(2)
    assert judge(sampler)[METRIC].estimate.p == pytest.approx(1 / math.comb(12, 6))
    assert [sorted(order) for _, order in sampler.blocks] == [["0"] * 6 + ["1"] * 6]


def test_a_certain_difference_below_the_minimum_effect_is_same():
    assert judge(two_ends(1.02, machines.exact))[METRIC].verdict == "same"


@pytest.mark.parametrize(
    ("fast", "slow", "verdict", "at_least"),
    [
        (always(0), always(0), "same", False),
        (always(0), always(5), "slower", True),
        (always(5), always(0), "faster", True),
        (always(5), always(math.inf), "slower", True),
        (always(1), always(60, timed_out=True), "slower", True),
        (always(60, timed_out=True), always(60, timed_out=True), "unclear", False),
        (always(100), always(20, timed_out=True), "unclear", False),
        (always(100), lambda run: Run({METRIC: 130 if run == 5 else 100}), "same", False),
    ],
)
def test_awkward_costs(fast, slow, verdict, at_least):
    sampler = Scripted(fast, slow)
    judgement = judge(sampler)[METRIC]
    assert (judgement.verdict, judgement.estimate.at_least) == (verdict, at_least)
    assert sampler.runs < 60


def test_a_slowdown_smaller_than_the_timers_tick_is_seen():
    rng = random.Random(1)
    sampler = Scripted(*(lambda _, c=cost: Run({METRIC: int(c + rng.random())}) for cost in (4.05, 4.45)))
    assert judge(sampler)[METRIC].verdict == "slower"


COSTS = st.lists(st.floats(min_value=0) | st.sampled_from([0, 1, math.inf]), min_size=1, max_size=3)


@given(COSTS, COSTS, COSTS)
def test_any_costs_give_finite_figures(first, second, third):
    scripts = [lambda run, c=costs: Run({METRIC: c[run % len(c)]}) for costs in (first, second, third)]
    findings = locate(Search(Scripted(*scripts, most_runs=100), seed=1), Graph.line("012"), [METRIC], 1)
    estimates = [proof.estimate for _, proof in findings.proofs]
    estimates.append(settled(Scripted(*scripts, most_runs=100), "02").judgements()[METRIC].estimate)
    for estimate in estimates:
        assert 0 < estimate.interval[0] <= estimate.ratio <= estimate.interval[1] < math.inf
        assert 0 <= estimate.p <= 1
    assert all(map(math.isfinite, [point.level for point in findings.curve]))


def test_watched_metrics_are_judged_but_cost_no_runs():
    rng = random.Random(1)
    sampler = two_ends(
        2, machines.exact, timer=lambda cost: Run({METRIC: 1, "wall": rng.random(), "memory": cost})
    )
    verdicts = {name: each.verdict for name, each in judge(sampler, watched=["wall", "memory"]).items()}
    assert verdicts == {METRIC: "same", "wall": "unclear", "memory": "slower"}
    assert len(sampler.blocks) == 1


@pytest.mark.parametrize("slower", [[], ["shape 7"]])
def test_twenty_metrics_raise_only_true_alarms(slower):
    rng, names = random.Random(1), [f"shape {index}" for index in range(20)]

    def timer(cost):
        return Run({name: rng.lognormvariate(0, 0.03) * (cost if name in slower else 1) for name in names})

    sampler = two_ends(1.5, machines.exact, timer=timer)
    assert [name for name, each in judge(sampler, names).items() if each.verdict == "slower"] == slower
    assert sampler.runs < (50 if slower else 300)


def test_an_untestable_end_is_raised():
    sampler = two_ends(2)
    sampler.world.crashing = {"1"}
    with pytest.raises(Untestable, match="1"):
        judge(sampler)


@pytest.mark.parametrize(("most_runs", "verdicts"), [(0, []), (20, ["unclear"])])
def test_running_out_gives_no_figure_that_was_not_measured(most_runs, verdicts):
    judgements = judge(two_ends(1.03, machines.busy, most_runs=most_runs))
    assert [each.verdict for each in judgements.values()] == verdicts


def test_compare_judges_each_side_against_the_first_in_shared_blocks():
    sampler = SimulatedSampler(worlds.line(3, {1: 1.2, 2: 1 / 1.2, 3: 0.8}), machines.throttling)
    sides = settled(sampler, "0123", goal=SIDES)
    assert [sides.judgements(side)[METRIC].verdict for side in (1, 2, 3)] == ["slower", "same", "faster"]
    assert all(set(order) == {"0", "1", "2", "3"} for _, order in sampler.blocks)


def test_compare_gives_up_on_hopeless_noise():
    rng = random.Random(1)
    sampler = two_ends(1, timer=lambda _: Run({METRIC: rng.lognormvariate(0, 1)}))
    assert settled(sampler, goal=SIDES).judgements()[METRIC].verdict == "unclear"
    assert sampler.runs < 500
