"""What `doctor` finds: the sensors, the noise, and what to change."""

import os
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass

import psutil

from bisect_perf.machine.bounded import attempt
from bisect_perf.machine.clock import Clock
from bisect_perf.machine.conditions import conditions_of, temperatures
from bisect_perf.machine.gate import Gate
from bisect_perf.machine.noise import Noise, measure_noise
from bisect_perf.machine.remarks import NOTABLE_STEAL
from bisect_perf.machine.sensors.command import COMMAND_SENSOR
from bisect_perf.machine.sensors.panel import PATIENCE, Panel, Readings, find_sensors
from bisect_perf.machine.sensors.reading import SensorReading
from bisect_perf.result import Conditions, Machine

BUSY_CORES = 0.5
NOISY = 0.05
FULL_MEMORY = 0.9


@dataclass(frozen=True)
class Checkup:
    readings: Readings
    problems: dict[str, str]  # by sensor
    conditions: Conditions  # while the noise was measured
    noise: Noise
    busy_cores: float  # before that
    memory_used: float

    def sensor_rows(self) -> list[tuple[str, str, bool]]:
        """Name, what it shows, and whether it works."""
        gate = Gate(None)
        gate.objections(self.readings)
        rows = []
        for name, reading in self.readings.items():
            text = self._shown(reading)
            if name in temperatures(self.readings):
                text += f"; runs wait above {gate.limit(name):.0f} °C"
            rows.append((name, text or "nothing reported, which does not prove a cool chip", bool(text)))
        rows += [
            (name, problem, False) for name, problem in self.problems.items() if name not in self.readings
        ]
        if not temperatures(self.readings):
            rows.append(("temperature", "unknown, so cooldown goes by timings", False))
        return rows

    def _shown(self, reading: SensorReading) -> str:
        during = self.conditions
        counts_throttling = reading.throttled_seconds is not None or reading.throttle_events is not None
        throttled = during.throttled if counts_throttling else reading.throttled
        parts = [
            reading.temperature and f"{reading.temperature:.0f} °C",
            reading.gpu_mhz and f"{reading.gpu_mhz:.0f} MHz",
            throttled is not None and ("throttled" if throttled else "not throttled"),
            reading.on_battery is not None and ("battery" if reading.on_battery else "mains"),
            reading.gpu_processes is not None and f"{reading.gpu_processes} running",
            reading.stalled_seconds is not None
            and f"tasks waited for a core {during.cpu_pressure or 0:.0%} of the time",
            reading.stolen_seconds is not None
            and f"{during.steal or 0:.0%} of CPU time went to other guests",
        ]
        return ", ".join(str(part) for part in parts if part)

    def advice(self, machine: Machine) -> list[str]:
        power, governor = machine.facts.get("Power", ""), machine.facts.get("Governor", "")
        # These two drivers call their ordinary mode "powersave".
        slow_governor = governor.startswith(("powersave", "conservative", "ondemand")) and not any(
            driver in governor for driver in ("intel_pstate", "amd-pstate-epp")
        )
        apple_silicon = machine.facts.get("Chip", "").startswith("Apple") and sys.platform == "darwin"
        findings = {
            "Fix the --sensor command: it should print degrees Celsius, such as 54.5, and exit.": (
                COMMAND_SENSOR in self.problems
            ),
            "Plug in the power: chips run slower and less evenly on battery.": "battery" in power,
            "Turn off Low Power Mode in System Settings.": "Low Power" in power,
            "Choose the balanced or performance power profile.": "low-power" in power,
            "Use the performance governor: sudo cpupower frequency-set -g performance": slow_governor,
            f"Close other programs: they keep {self.busy_cores:.1f} cores busy.": self.busy_cores
            > BUSY_CORES,
            f"Free some memory: {self.memory_used:.0%} is in use.": self.memory_used > FULL_MEMORY,
            "Stop the other processes on the GPU, or choose a free one with CUDA_VISIBLE_DEVICES.": any(
                reading.gpu_processes for reading in self.readings.values()
            ),
            "Give the machine more air: it throttles under light work.": self.conditions.throttled,
            "Use a dedicated machine: this one shares its cores with other guests.": (
                (self.conditions.steal or 0) >= NOTABLE_STEAL
            ),
            "Install macmon (brew install macmon), so that cooldown can go by temperature.": (
                apple_silicon and not temperatures(self.readings)
            ),
            "Expect small slowdowns to take many runs. A workload that times a longer stretch helps.": (
                self.noise.scatter > NOISY
            ),
        }
        return [text for text, applies in findings.items() if applies]


def check_up(sensor_command: str | None, seconds: float) -> Checkup:
    with ExitStack() as cleanup:
        drivers = ExitStack()
        cleanup.callback(attempt, drivers.close, PATIENCE)
        panel = Panel(find_sensors(sensor_command, os.environ, drivers, all_gpus=True), Clock())
        cleanup.callback(panel.close)
        busy_cores = sum(psutil.cpu_percent(seconds / 8, percpu=True)) / 100
        before, started = panel.read(thorough=True), time.monotonic()
        with panel.watching() as later:
            noise = measure_noise(seconds)
        conditions = conditions_of(before, later, time.monotonic() - started, waited=0)
    return Checkup(
        before, panel.problems, conditions, noise, busy_cores, psutil.virtual_memory().percent / 100
    )
