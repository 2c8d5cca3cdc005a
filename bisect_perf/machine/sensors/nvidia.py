"""NVIDIA GPUs, through NVML."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import psutil
import pynvml

from bisect_perf.machine.sensors.reading import NoReading, Sensor, SensorReading, When, plausible

THERMAL_REASONS = 0x20 | 0x40  # the other bits mean idle, a power cap and so on
GPU_DIE, SLOWDOWN_THRESHOLD, SM_CLOCK = 0, 1, 1


def ask(*queries: str, of: tuple[Any, ...] = ()) -> Any:
    """The first answer among a query's new and old names; drivers and cards each lack some."""
    for query in queries:
        try:
            return getattr(pynvml, f"nvml{query}")(*of)
        except (pynvml.NVMLError, AttributeError):
            continue
    return None


def visible_gpus(env: Mapping[str, str], cleanup: ExitStack) -> list[Any]:
    """Handles of the GPUs that CUDA shows to a process with this environment."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    cleanup.callback(ask, "Shutdown")
    gpus = [ask("DeviceGetHandleByIndex", of=(index,)) for index in range(ask("DeviceGetCount") or 0)]
    reachable = [gpu for gpu in gpus if gpu is not None]
    if "CUDA_VISIBLE_DEVICES" not in env:
        return reachable
    # NVML counts in bus order, CUDA fastest first: with mixed models a number could be any of them.
    models = {ask("DeviceGetName", of=(gpu,)) for gpu in reachable}
    same_order = len(models) == 1 or env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    chosen = []
    for entry in map(str.strip, env["CUDA_VISIBLE_DEVICES"].split(",")):
        if not entry.isdecimal():
            gpu = _by_identifier(entry, reachable)
        elif int(entry) >= len(gpus):
            gpu = None
        elif same_order:
            gpu = gpus[int(entry)]
        else:
            return reachable
        if gpu is None:  # CUDA ignores everything from an invalid entry on
            break
        chosen.append(gpu)
    return chosen


def _by_identifier(entry: str, gpus: list[Any]) -> Any:
    if entry.startswith("MIG-GPU-"):  # the older form: MIG-GPU-uuid/instance/compute instance
        entry = entry.removeprefix("MIG-").partition("/")[0]
    if entry.startswith("MIG-"):
        part = ask("DeviceGetHandleByUUID", of=(entry,))
        return None if part is None else ask("DeviceGetDeviceHandleFromMigDeviceHandle", of=(part,))
    matches = [gpu for gpu in gpus if (ask("DeviceGetUUID", of=(gpu,)) or "").startswith(entry)]
    return matches[0] if entry.startswith("GPU-") and len(matches) == 1 else None


class Card:
    """NVML's readings are of the whole card. So one says nothing until a run has been seen on it."""

    def __init__(self, gpu: Any, *, is_used: bool) -> None:
        self._gpu = gpu
        self._earlier = self._pids()
        self._is_used = is_used or self._earlier is None  # where none are listed, it may be
        limit = ask("DeviceGetTemperatureThreshold", of=(gpu, SLOWDOWN_THRESHOLD))
        self._limit = limit if limit and plausible(limit) else None

    def temperature(self) -> SensorReading:
        if not self._is_used:
            return SensorReading()
        celsius = ask("DeviceGetTemperatureV", "DeviceGetTemperature", of=(self._gpu, GPU_DIE))
        if celsius is None or not plausible(celsius):
            raise NoReading("shows no temperature")
        return SensorReading(celsius, self._limit)

    def clocks(self) -> SensorReading:
        """This one is read during runs too."""
        self._is_used = self._is_used or any(map(self._is_a_runs, self._pids() or ()))
        if not self._is_used:
            return SensorReading()
        names = ("DeviceGetCurrentClocksEventReasons", "DeviceGetCurrentClocksThrottleReasons")
        reasons = ask(*names, of=(self._gpu,))
        return SensorReading(
            throttled=None if reasons is None else bool(reasons & THERMAL_REASONS),
            gpu_mhz=ask("DeviceGetClockInfo", of=(self._gpu, SM_CLOCK)),
        )

    def processes(self) -> SensorReading:
        """Read between runs, when none of them is the workload."""
        pids = self._pids() if self._is_used else None
        return SensorReading(gpu_processes=None if pids is None else len(pids))

    def _pids(self) -> list[int] | None:
        listed = ask("DeviceGetComputeRunningProcesses", of=(self._gpu,))
        return None if listed is None else [each.pid for each in listed]

    def _is_a_runs(self, pid: int) -> bool:
        try:
            return any(parent.pid == os.getpid() for parent in psutil.Process(pid).parents())
        except psutil.Error:  # in a container the numbers are the host's, so any new one may be
            return pid not in (self._earlier or ())


def nvidia_sensors(env: Mapping[str, str], cleanup: ExitStack, *, all_gpus: bool) -> list[Sensor]:
    gpus, sensors = visible_gpus(env, cleanup), []
    for index, gpu in enumerate(gpus):
        name, card = f"GPU {index}" if len(gpus) > 1 else "GPU", Card(gpu, is_used=all_gpus)
        sensors += [
            Sensor(f"{name} temperature", card.temperature),
            Sensor(f"{name} clocks", card.clocks, When.THROUGHOUT),
            Sensor(f"{name} processes", card.processes, When.SPARINGLY),
        ]
    return sensors
