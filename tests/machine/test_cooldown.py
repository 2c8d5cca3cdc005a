"""Whole bisections on simulated machines."""

import math
import random

import pytest

from benchmarks.cooldown_machines import COOL_SPEED, Laptop, bisect

WITHIN = 1 / 0.95 - 1


def steady(heating=math.inf):
    return Laptop(heating, 10, hot_speed=COOL_SPEED)


def test_the_simulated_laptop_matches_the_real_one():
    def speeds(pause):
        result = bisect(Laptop.fitted(2, 30), 2, delay=pause, probes=0)
        return [COOL_SPEED / (1 + run.slowdown) for run in result.timed]

    assert all(138 <= speed <= 163 for speed in speeds(0))
    assert all(193 <= speed <= 207 for speed in speeds(120))


@pytest.mark.parametrize(("seconds", "cooling"), [(2, 10), (2, 30), (100, 20)])
@pytest.mark.parametrize("sensors", ["thermometer", "none"])
def test_runs_stay_near_cool_speed_with_half_the_waiting(seconds, cooling, sensors):
    result = bisect(
        Laptop.fitted(seconds, cooling), seconds, sensors=sensors, probes=24 if cooling == 30 else 8
    )
    judged = [run.slowdown for run in result.timed if run.pause or sensors == "thermometer"]
    assert len(judged) > 20
    # A pause learnt from noisy timings lets a few runs start too warm; a thermometer lets none.
    assert sum(slowdown > WITHIN for slowdown in judged) <= (0.05 * len(judged) if sensors == "none" else 0)
    assert result.thermal.waited <= 60 * result.runs


def test_the_sides_of_a_block_get_the_same_learnt_pause():
    last_pairs = bisect(Laptop.fitted(100, 10), 100, probes=2).timed[-12:]
    waits = [run.conditions.waited for run in last_pairs]
    assert min(waits) > 0
    assert waits[::2] == waits[1::2]


def test_a_workload_that_throttles_in_every_run_is_accepted_and_starts_cool():
    result = bisect(Laptop(30, 10), 100, sensors="counters", probes=1)
    assert result.dropped == 0
    assert all(run.conditions.throttled and run.conditions.temperature <= 52 for run in result.timed)
    assert any("throttled during" in note for note in result.thermal.notes)


@pytest.mark.parametrize("seconds", [0.02, 2, 20, 100])
def test_a_steady_machine_loses_under_a_twentieth(seconds):
    result = bisect(steady(), seconds)
    assert result.thermal.waited + result.extra < 0.05 * result.measuring
    assert result.thermal.pause is None


def test_waiting_stops_where_warmth_costs_no_speed():
    result = bisect(steady(heating=5), 2, sensors="thermometer")
    assert result.timed[0].conditions.waited > 0
    assert not any(run.conditions.waited for run in result.timed[-40:])


@pytest.mark.parametrize("seed", range(4))
def test_slow_spells_that_are_not_heat_teach_no_pause(seed):
    rng, speed, noise = random.Random(seed), 1.0, []
    for _ in range(1000):
        speed = 2.7 - speed if rng.random() < 0.05 else speed
        noise.append(speed * (1 + rng.expovariate(20)))
    result = bisect(steady(), 10, noise=noise, probes=25, seed=seed)
    assert not any(run.pause for run in result.timed)
    assert 0 < result.thermal.waited <= result.measuring / 5
    assert result.dropped <= 6
