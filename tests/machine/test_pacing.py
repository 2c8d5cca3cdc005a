"""The pacer's rules, one at a time, with scripted sensors and a virtual clock."""

import itertools
import math

import pytest

from benchmarks.cooldown_machines import Laptop
from bisect_perf.machine.gate import LONGEST_WAIT
from bisect_perf.machine.pacing import ONE_SIDED, POWER_CHANGED, SUSPENDED, Pacer
from bisect_perf.machine.sensors.command import COMMAND_SENSOR
from bisect_perf.machine.sensors.reading import NoReading, Sensor, SensorReading, When


@pytest.fixture
def laptop():
    return Laptop.fitted(2, 10)


def block(pacer, laptop, during=lambda revision: None, order="ab"):
    def run(revision):
        during(revision)
        return laptop.work(2)

    return [paced.conditions for paced in pacer.run_block(order, run, float)]


def test_a_wait_counts_down_with_its_reason_and_ends_below_the_limit(laptop):
    shown = []
    with Pacer(
        laptop.sensors("thermometer"), laptop, max_temp=50, on_wait=lambda *a: shown.append(a)
    ) as pacer:
        laptop.work(60)
        pacer.after_build()
        (run,) = block(pacer, laptop, order="a")
    assert run.temperature <= 50
    assert run.waited == pytest.approx(10 * math.log(6), abs=1.5)
    assert "100 °C, waiting for 50 °C" in shown[0][1]
    assert 0 < shown[-2][0] < 3
    assert shown[-1][0] == 0


def test_a_fixed_delay_precedes_every_run_and_a_short_warm_up_follows_it(laptop):
    starts = []
    with Pacer(laptop.sensors("thermometer"), laptop, delay=3) as pacer:
        runs = block(pacer, laptop, lambda _: starts.append(laptop.time))
    assert [run.waited for run in runs] == [3, 3]
    assert 3 < starts[0] < 3.2


def test_no_delay_never_waits_but_still_records(laptop):
    with Pacer(laptop.sensors("counters"), laptop, delay=0, max_temp=45) as pacer:
        first, second = block(pacer, laptop)
    assert (first.waited, second.waited) == (0, 0)
    assert second.temperature > 45
    assert second.throttled


@pytest.mark.parametrize("reading", [SensorReading(90), SensorReading(throttled=True)])
def test_a_machine_that_never_cools_is_measured_warm(laptop, reading):
    with Pacer([Sensor("stuck", lambda: reading)], laptop, max_temp=60) as pacer:
        waits = [run.waited for _ in range(3) for run in block(pacer, laptop)]
    assert 0 < waits[0] <= LONGEST_WAIT + 1
    assert waits[2:] == [0] * 4
    assert any("measured warm" in note for note in pacer.summary().notes)


def test_the_default_limit_follows_the_sensors_own_or_else_its_idle_reading(laptop):
    for reading, limit in [(SensorReading(40, limit=100), 85), (SensorReading(40), 52)]:
        with Pacer([Sensor("cpu", lambda reading=reading: reading)], laptop) as pacer:
            assert pacer.summary().max_temp == limit


def test_the_users_sensor_replaces_other_thermometers(laptop):
    sensors = [Sensor(COMMAND_SENSOR, lambda: SensorReading(30)), Sensor("cpu", lambda: SensorReading(70))]
    with Pacer(sensors, laptop, max_temp=35) as pacer:
        assert [(run.waited, run.temperature) for run in block(pacer, laptop)] == [(0, 30)] * 2


def throttle_counter(throttles):
    events = []
    sensor = Sensor("counter", lambda: SensorReading(throttle_events=sum(events)), When.AROUND)
    return sensor, lambda revision: events.append(throttles(revision, len(events)))


def test_a_block_with_one_side_throttled_is_run_again(laptop):
    sensor, during = throttle_counter(lambda _, index: index == 1)
    with Pacer([sensor], laptop) as pacer:
        assert [run.dropped for run in block(pacer, laptop, during)] == [ONE_SIDED, ONE_SIDED, "", ""]


def test_repeats_stop_when_the_same_side_always_throttles(laptop):
    sensor, during = throttle_counter(lambda revision, _: revision == "b")
    with Pacer([sensor], laptop) as pacer:
        blocks = [block(pacer, laptop, during) for _ in range(4)]
    assert [len(runs) for runs in blocks] == [6, 6, 2, 2]
    assert not any(run.dropped for runs in blocks for run in runs[-2:])
    assert f"Blocks kept although {ONE_SIDED}: 4." in pacer.summary().notes


def test_a_block_that_spans_a_suspend_is_dropped(laptop):
    naps = iter([0, 600, 0, 0])

    def nap(_):
        laptop.asleep += next(naps)

    with Pacer([], laptop, delay=0) as pacer:
        assert [run.dropped for run in block(pacer, laptop, nap)] == [SUSPENDED, SUSPENDED, "", ""]


def test_a_block_that_spans_a_change_of_power_is_dropped(laptop):
    power = Sensor("power", lambda: SensorReading(on_battery=laptop.time > 3), When.AROUND)
    with Pacer([power], laptop) as pacer:
        assert [run.dropped for run in block(pacer, laptop)] == [POWER_CHANGED, POWER_CHANGED, "", ""]


def test_a_broken_sensor_is_unknown_and_not_cool(laptop):
    def broken():
        raise NoReading("printed no temperature")

    with Pacer([Sensor(COMMAND_SENSOR, broken)], laptop, max_temp=60) as pacer:
        assert [(run.temperature, run.throttled) for run in block(pacer, laptop)] == [(None, None)] * 2
    assert pacer.summary().sensors == []
    assert "had no effect" in pacer.summary().notes[0]
    assert "printed no temperature" in pacer.summary().notes[-1]


def test_one_missed_reading_does_not_end_a_wait(laptop):
    calls, (real,) = itertools.count(), laptop.sensors("thermometer")
    flaky = Sensor("flaky", lambda: real.read() if next(calls) != 3 else 1 / 0)
    with Pacer([flaky], laptop, max_temp=50) as pacer:
        laptop.work(60)
        assert block(pacer, laptop, order="a")[0].temperature <= 50


@pytest.mark.parametrize("cost", [None, 0, -1, math.inf, math.nan])
def test_costs_without_a_logarithm_are_ignored(laptop, cost):
    with Pacer([], laptop) as pacer:
        runs = [
            run for _ in range(30) for run in pacer.run_block("ab", lambda _: laptop.work(20), lambda _: cost)
        ]
    assert len(runs) == 60
    assert pacer.summary().waited == 0


def test_the_display_can_abort_a_wait(laptop):
    def abort(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), Pacer([], laptop, delay=100, on_wait=abort) as pacer:
        block(pacer, laptop)
    assert laptop.time == 0


@pytest.mark.parametrize("reading", ["stalled_seconds", "stolen_seconds", "throttle_events"])
def test_no_pause_is_tried_where_other_work_explains_the_slowness(reading):
    laptop, lost = Laptop(math.inf, 10), [0.0]
    sensor = Sensor("load", lambda: SensorReading(**{reading: lost[0] * ("seconds" in reading)}), When.AROUND)

    def run(_):
        extra = 1.5 * (laptop.now() > 30)
        lost[0] += extra
        return laptop.work(2 + extra)

    with Pacer([sensor], laptop) as pacer:
        for _ in range(100):
            pacer.run_block("ab", run, float)

    assert (pacer.summary().waited == 0) == ("seconds" in reading)
