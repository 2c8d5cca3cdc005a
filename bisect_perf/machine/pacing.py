"""Runs blocks of revisions, pausing where that helps and repeating what the machine spoiled."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Generic, TypeVar

from bisect_perf.machine.awake import kept_awake
from bisect_perf.machine.clock import Clock
from bisect_perf.machine.conditions import conditions_of
from bisect_perf.machine.gate import Gate, Wait
from bisect_perf.machine.records import Conditions, Thermal
from bisect_perf.machine.sensors.panel import Panel, find_sensors

T = TypeVar("T")


@dataclass(frozen=True)
class Paced(Generic[T]):
    revision: str
    outcome: T
    conditions: Conditions


class Pacer:
    def __init__(self, panel, clock, *, delay, max_temp, on_wait):
        self._panel, self._clock, self._delay, self._on_wait = panel, clock, delay, on_wait
        self._gate = Gate(max_temp)
        self._cleanup = ExitStack()
        self._waited = 0.0

    @classmethod
    def for_this_machine(cls, *, delay, sensor_command, max_temp, workload_env, on_wait):
        cleanup, clock = ExitStack(), Clock()
        panel = Panel(find_sensors(sensor_command, workload_env, cleanup), clock)
        pacer = cls(panel, clock, delay=delay, max_temp=max_temp, on_wait=on_wait)
        pacer._cleanup = cleanup
        return pacer

    def __enter__(self):
        self._cleanup.enter_context(kept_awake())
        return self

    def __exit__(self, *_):
        self._panel.close()
        self._cleanup.close()

    def after_build(self) -> None:
        pass

    def run_block(self, order, run, cost):
        made = []
        for revision in order:
            started = self._clock.now()
            self._clock.sleep(self._delay or 0)
            wait = Wait(started)
            while (
                found := self._gate.objections(before := self._panel.read(thorough=False))
            ) and self._delay is None:
                if not (left := wait.seconds_left(found, self._clock.now())):
                    self._gate.wait_failed(found, before)
                    break
                self._on_wait(left, found[0].reason)
                self._clock.sleep(0.25)
            waited = self._clock.now() - started
            self._waited += waited
            with self._panel.watching() as later:
                outcome = run(revision)
            made.append(
                Paced(
                    revision,
                    outcome,
                    conditions_of(before, later, self._clock.now() - started - waited, waited),
                )
            )
        return made

    def summary(self) -> Thermal:
        return Thermal(
            sensors=sorted(self._panel.working), max_temp=self._gate.lowest_limit(), waited=self._waited
        )
