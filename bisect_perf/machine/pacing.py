"""Runs blocks of revisions, pausing where that helps and repeating what the machine spoiled."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from bisect_perf.machine import remarks
from bisect_perf.machine.awake import kept_awake
from bisect_perf.machine.bounded import attempt
from bisect_perf.machine.clock import Clock
from bisect_perf.machine.conditions import conditions_of
from bisect_perf.machine.gate import Gate
from bisect_perf.machine.sensors.panel import PATIENCE, Panel, Readings, find_sensors
from bisect_perf.machine.sensors.reading import Sensor
from bisect_perf.machine.timings import Timed, Timings, level_of
from bisect_perf.machine.trials import WARM_RUNS, PauseTrials, WarmTrials
from bisect_perf.machine.tuning import PauseTuner
from bisect_perf.machine.waiting import Waiter
from bisect_perf.result import Conditions, Thermal
from bisect_perf.settings import Settings

T = TypeVar("T")

REPEATS = 2  # of one block
SPARE_REPEATS, BLOCKS_PER_REPEAT = 4, 10  # over all blocks
FUTILE_BLOCKS = 2  # the slower side may run just long enough to throttle every time
SUSPEND = 2.0  # seconds

SUSPENDED = "the system was suspended"
POWER_CHANGED = "the power source changed"
ONE_SIDED = "only some sides were throttled"
TRIAL = "a trial of whether waiting helps"
TRYING_A_PAUSE = "testing whether a pause restores speed"


@dataclass(frozen=True)
class Paced(Generic[T]):
    revision: str
    outcome: T
    conditions: Conditions


@dataclass(frozen=True)
class _Observed(Generic[T]):
    paced: Paced[T]
    timed: Timed
    readings: list[Readings]  # the first is from before the run


_Measure = Callable[[str], tuple[T, float | None]]


class Pacer:
    """`delay` None is automatic, 0 turns cooldown off, and more fixes the pause."""

    def __init__(
        self,
        sensors: Sequence[Sensor],
        clock: Clock,
        *,
        delay: float | None = None,
        max_temp: float | None = None,
        on_wait: Callable[[float, str], None] = lambda left, reason: None,
    ) -> None:
        self._clock, self._delay = clock, delay
        self._heeds_sensors = delay is None or (delay > 0 and max_temp is not None)
        self._cleanup = ExitStack()
        self._panel = Panel(sensors, clock)
        self._gate = Gate(max_temp)
        self._waiter = Waiter(self._panel, self._gate, clock, on_wait)
        self._timings = Timings()
        self._pause_trials = PauseTrials(self._timings)
        self._warm_trials = WarmTrials(self._timings)
        self._tuner: PauseTuner | None = None
        self._runs: list[Conditions] = []
        self._blocks = 0
        self._repeats: Counter[str] = Counter()
        self._kept_despite: Counter[str] = Counter()
        self._shared_gpu = False
        self._last_run_ended = clock.now()
        self._built = False
        self._gate.objections(self._panel.read(thorough=True))  # idle readings, before any work

    @classmethod
    def for_this_machine(cls, settings: Settings, on_wait: Callable[[float, str], None]) -> Self:
        drivers = ExitStack()
        # The workload's variables say which GPUs are visible.
        sensors = find_sensors(settings.sensor, {**os.environ, **settings.variables}, drivers)
        pacer = cls(sensors, Clock(), delay=settings.delay, max_temp=settings.max_temp, on_wait=on_wait)
        pacer._cleanup.callback(attempt, drivers.close, PATIENCE)
        pacer._cleanup.enter_context(kept_awake())
        return pacer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._panel.close()
        self._cleanup.close()

    def after_build(self) -> None:
        self._built = True
        self._waiter.expect_heat()

    def run_block(
        self, order: Sequence[str], run: Callable[[str], T], cost: Callable[[T], float | None]
    ) -> list[Paced[T]]:
        """Every run made. The last len(order) count; `conditions.dropped` marks the others."""

        def measure(revision: str) -> tuple[T, float | None]:
            outcome = run(revision)
            return outcome, level_of(cost(outcome))

        made = self._experiment(order, measure) if self._delay is None else []
        self._blocks += 1
        for repeats_left in reversed(range(REPEATS + 1)):
            block, flaw = self._attempt(order, measure)
            made += block
            if not flaw:
                break
            if not repeats_left or (flaw == ONE_SIDED and not self._repeats_help()):
                self._kept_despite[flaw] += 1
                break
            self._repeats[flaw] += 1
            for paced in block:
                paced.conditions.dropped = flaw
        return made

    def _repeats_help(self) -> bool:
        allowed = SPARE_REPEATS + self._blocks // BLOCKS_PER_REPEAT
        return self._repeats[ONE_SIDED] < allowed and self._kept_despite[ONE_SIDED] < FUTILE_BLOCKS

    def _attempt(self, order: Sequence[str], measure: _Measure[T]) -> tuple[list[Paced[T]], str]:
        """Run the block once; also return what spoiled it, if anything did."""
        if self._tuner:
            self._tuner.reconsider()
        asleep_before = self._clock.calendar() - self._clock.now()
        block = [self._observe(revision, measure, *self._next_pause()) for revision in order]
        if self._clock.calendar() - self._clock.now() - asleep_before > SUSPEND:
            flaw = SUSPENDED
        elif {True, False} <= {
            each.on_battery for run in block for readings in run.readings for each in readings.values()
        }:
            flaw = POWER_CHANGED
        else:
            for run in block:
                self._timings.add(run.timed)
            # A run that crashed early had no time to throttle.
            throttled = {bool(run.paced.conditions.throttled) for run in block if run.timed.level is not None}
            flaw = ONE_SIDED if len(throttled) > 1 and self._delay != 0 else ""
        return [run.paced for run in block], flaw

    def _next_pause(self) -> tuple[float, str]:
        if self._delay is not None:
            return self._delay, "fixed pause"
        if not self._tuner:
            return 0.0, ""
        if self._built:
            return self._tuner.after_a_build, "cooling after the build"
        return self._tuner.pause, "pauses keep this machine at its cool speed"

    def _observe(
        self, revision: str, measure: _Measure[T], pause: float, reason: str, *, warm: bool = False
    ) -> _Observed[T]:
        previous_ended = self._last_run_ended
        building = self._clock.now() - previous_ended if self._built else 0.0
        before, waited = self._waiter.wait(
            pause, reason, heed_sensors=self._heeds_sensors and not warm, on_top=reason == TRYING_A_PAUSE
        )
        with self._panel.watching() as later:
            started = self._clock.now()
            outcome, level = measure(revision)
            self._last_run_ended = self._clock.now()
        self._built = False
        seconds = self._last_run_ended - started
        conditions = conditions_of(before, later, seconds, waited)
        contention = (conditions.cpu_pressure or 0) + (conditions.steal or 0)
        timed = Timed(revision, level, seconds, started - previous_ended - building, contention)
        self._timings.history.append(timed)
        self._runs.append(conditions)
        self._shared_gpu |= any(each.gpu_processes for each in before.values())
        if conditions.throttled:
            self._gate.saw_throttling()
            self._warm_trials.closed = True
            self._pause_trials.heat_suspected = not self._gate.has_thermometer
        return _Observed(Paced(revision, outcome, conditions), timed, [before, *later])

    def _experiment(self, order: Sequence[str], measure: _Measure[T]) -> list[Paced[T]]:
        """The extra runs, usually none, that test whether waiting helps."""
        reference = self._timings.reference(order)
        if reference is None or self._built:
            return []
        runs = []
        if self._tuner:
            runs = self._try_shorter(self._tuner, order, measure)
        elif self._gate.max_temp is None and self._warm_trials.due(self._waiter.for_temperature):
            runs = self._try_warm(reference, measure)
        elif pause := self._pause_trials.due(blind=not self._gate.has_thermometer):
            runs = [self._observe(reference, measure, pause, TRYING_A_PAUSE)]
            self._pause_trials.tried(pause, reference, runs[0].timed.level)
            if self._pause_trials.proved:
                self._tuner = PauseTuner(self._timings)
        for run in runs:
            run.paced.conditions.dropped = TRIAL
        return [run.paced for run in runs]

    def _try_shorter(
        self, tuner: PauseTuner, order: Sequence[str], measure: _Measure[T]
    ) -> list[_Observed[T]]:
        runs: list[_Observed[T]] = []
        if trial := tuner.to_try(order):
            revision, pause = trial
            while not (runs and tuner.tried(revision, [run.timed.level for run in runs])):
                runs.append(
                    self._observe(revision, measure, pause, "testing whether a shorter pause will do")
                )
        return runs

    def _try_warm(self, reference: str, measure: _Measure[T]) -> list[_Observed[T]]:
        runs: list[_Observed[T]] = []
        levels = []
        while len(runs) < WARM_RUNS:
            runs.append(self._observe(reference, measure, 0, "", warm=True))
            if runs[-1].timed.level is None or self._warm_trials.closed:
                self._warm_trials.closed = True
                return runs
            levels.append(runs[-1].timed.level)
            if self._warm_trials.slower(reference, levels, self._waiter.for_temperature):
                self._gate.withdraw_margin()
                return runs
        for run in runs:
            self._gate.allow(run.readings[0])
        return runs

    def summary(self) -> Thermal:
        learnt = self._tuner.pause if self._tuner else 0.0
        return Thermal(
            sensors=[sensor.name for sensor in self._panel.sensors if sensor.name in self._panel.working],
            max_temp=self._gate.lowest_limit() if self._heeds_sensors else None,
            waited=round(self._waiter.total, 3),
            pause=self._delay or round(learnt, 2) or None,
            notes=[*self._notes(learnt), *remarks.on_runs(self._runs), *remarks.on_sensors(self._panel)],
        )

    def _notes(self, learnt: float) -> list[str]:
        notes = []
        if self._delay == 0:
            notes.append("Cooldown was off.")
        elif self._gate.max_temp is not None and not self._gate.has_thermometer:
            notes.append("No sensor gave a temperature, so --max-temp had no effect.")
        if self._gate.ever_warm:
            notes.append(
                "The machine did not cool down, so it was measured warm, with the sides interleaved."
            )
        if learnt:
            notes.append(f"Pauses restored the machine's speed; the last was {learnt:.3g} s before each run.")
        elif self._pause_trials.refuted and self._timings.slowed:
            notes.append(
                "The machine's speed varied and pauses did not restore it, so heat is not the cause."
            )
        if self._shared_gpu:
            notes.append("Other processes were using the GPU.")
        notes += [f"Blocks repeated because {flaw}: {count}." for flaw, count in self._repeats.items()]
        notes += [f"Blocks kept although {flaw}: {count}." for flaw, count in self._kept_despite.items()]
        return notes
