"""macOS: thermal pressure, the power source, and macmon where it is installed."""

import ctypes
import json
import platform
import re
import shutil
from contextlib import ExitStack

import psutil

from bisect_perf.machine.sensors.command import output_of
from bisect_perf.machine.sensors.reading import NoReading, Sensor, SensorReading, When, plausible

PRESSURE_KEY = b"com.apple.system.thermalpressurelevel"
PARKED = 40.0  # degrees; parked cores read this or next to nothing, so a lower average only means cool
HEAVY, HIGHEST = 2, 4  # the levels are nominal, moderate, heavy, trapping and sleeping


class ThermalPressure:
    """Read through libnotify, which starts no process and so may be sampled during a run."""

    def __init__(self, library: ctypes.CDLL, cleanup: ExitStack) -> None:
        self._library = library
        self._token = ctypes.c_int()
        self._failure = library.notify_register_check(PRESSURE_KEY, ctypes.pointer(self._token))
        self._ever_set = False
        if not self._failure:
            cleanup.callback(library.notify_cancel, self._token)

    def read(self) -> SensorReading:
        level = ctypes.c_uint64()
        if failure := self._failure or self._library.notify_get_state(self._token, ctypes.pointer(level)):
            raise NoReading(f"failed with code {failure}")
        if level.value > HIGHEST:
            raise NoReading(f"shows the unknown level {level.value}")
        # A key that nobody sets also reads 0, so 0 means something only once it has been otherwise.
        self._ever_set |= level.value > 0
        return SensorReading(throttled=level.value >= HEAVY if self._ever_set else None)


def parse_macmon(text: str) -> SensorReading:
    temperatures = json.loads(text.strip().splitlines()[-1])["temp"]
    values = [temperatures.get(key) or 0 for key in ("cpu_temp_avg", "gpu_temp_avg")]
    if not any(map(plausible, values)):
        raise NoReading("found no valid temperature sensor")
    return SensorReading(max(PARKED, *filter(plausible, values)))


def parse_speed_limit(text: str) -> SensorReading:
    """`pmset -g therm`. Its "nothing has been recorded" is printed even while throttled."""
    found = re.search(r"CPU_Speed_Limit\s*=\s*(\d+)", text)
    return SensorReading(throttled=int(found[1]) < 100 if found else None)


def _power_source() -> SensorReading:
    battery = psutil.sensors_battery()
    plugged = battery.power_plugged if battery else None
    return SensorReading(on_battery=None if plugged is None else not plugged)


def macos_sensors(cleanup: ExitStack) -> list[Sensor]:
    pressure = ThermalPressure(ctypes.CDLL("/usr/lib/libSystem.B.dylib"), cleanup)
    sensors = [Sensor("thermal pressure", pressure.read, When.THROUGHOUT)]
    if psutil.sensors_battery():
        sensors.append(Sensor("power source", _power_source, When.AROUND))
    if shutil.which("macmon"):
        macmon = ["macmon", "pipe", "-s", "1", "-i", "200"]
        sensors.append(Sensor("macmon", lambda: parse_macmon(output_of(macmon)), When.SPARINGLY))
    if platform.machine() == "x86_64":
        pmset = ["pmset", "-g", "therm"]
        sensors.append(Sensor("CPU speed limit", lambda: parse_speed_limit(output_of(pmset)), When.SPARINGLY))
    return sensors
