"""A quick, seeded part of `python -m benchmarks.calibration`, and the error rates that it rests on."""

from dataclasses import replace
from statistics import median

import pytest

from benchmarks.calibration import machines, worlds
from benchmarks.calibration.scenarios import SCENARIOS
from benchmarks.calibration.simulator import METRIC, SimulatedSampler
from bisect_perf.search.state import SearchState
from bisect_perf.search.stats.experiment import Experiment
from bisect_perf.search.stats.proving import FALSE_BLAME_BOUND, ErrorBudget


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_is_answered_rightly(name):
    scores = [SCENARIOS[name].trial(seed, thorough=True).score for seed in range(3)]
    assert "wrong" not in scores
    assert scores.count("right") >= 2


def test_a_large_step_takes_few_runs_and_builds():
    trials = [SCENARIOS["large"].trial(seed) for seed in range(21)]
    assert median(trial.runs for trial in trials) <= 85
    assert median(trial.builds for trial in trials) <= 11


@pytest.mark.parametrize(
    ("machine", "in_turns"),
    [(machines.busy, None), (machines.throttling, None), (machines.alternating, None), (machines.busy, {})],
)
def test_repeated_looks_keep_to_their_error_and_the_interval_covers(machine, in_turns):
    """At an error large enough to be seen in few trials, against a shift that is exactly the true one."""
    error, trials, rejected, covered = 0.2, 80, 0, 0
    for seed in range(trials):
        world = replace(worlds.line(1, {}), effects_in_turns=in_turns)
        state = SearchState(SimulatedSampler(world, machine, seed), seed)
        state.prepare("0")
        state.prepare("1")
        experiment, rejections = Experiment(state, ["0", "1"], "confirm", error), []
        for _ in range(4):
            experiment.advance([METRIC])
            rejections.append(experiment.evidence(METRIC).beyond(0, 1, experiment.error))
        rejected += any(rejections)
        evidence = experiment.evidence(METRIC)
        covered += evidence.lower <= 0 <= evidence.upper
    assert 0 < rejected <= error * trials
    assert covered >= 0.88 * trials


def test_the_errors_of_all_suspects_add_up_to_the_bound():
    budget = ErrorBudget()
    assert 0.99 * FALSE_BLAME_BOUND < sum(budget.allot() for _ in range(10_000)) < FALSE_BLAME_BOUND
