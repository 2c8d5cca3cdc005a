"""NVML's calls are replaced one by one, so a name that pynvml lacks fails here."""

from contextlib import ExitStack
from types import SimpleNamespace

import pynvml
import pytest

from bisect_perf.machine.facts.nvidia import nvidia_facts
from bisect_perf.machine.sensors.nvidia import nvidia_sensors, visible_gpus
from bisect_perf.machine.sensors.reading import SensorReading


def unsupported(*_):
    raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)


@pytest.fixture
def gpus(monkeypatch):
    cards = [
        SimpleNamespace(index=index, name="NVIDIA L4", uuid=f"GPU-{index}{index}-SECRET", reasons=0)
        for index in range(3)
    ]
    calls = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetDriverVersion": lambda: "570.86",
        "SystemGetCudaDriverVersion": lambda: 12080,
        "DeviceGetCount": lambda: len(cards),
        "DeviceGetHandleByIndex": cards.__getitem__,
        "DeviceGetHandleByUUID": lambda uuid: SimpleNamespace(parent=cards[2]),
        "DeviceGetDeviceHandleFromMigDeviceHandle": lambda part: part.parent,
        "DeviceGetName": lambda card: card.name,
        "DeviceGetUUID": lambda card: card.uuid,
        "DeviceGetTemperatureV": unsupported,
        "DeviceGetTemperature": lambda card, _: 60 + card.index,
        "DeviceGetTemperatureThreshold": lambda card, _: 92,
        "DeviceGetCurrentClocksEventReasons": lambda card: card.reasons,
        "DeviceGetClockInfo": lambda card, _: 2040,
        "DeviceGetComputeRunningProcesses": lambda card: [SimpleNamespace(pid=1)],
        "DeviceGetNumGpuCores": lambda card: 7424,
        "DeviceGetMemoryInfo": lambda card: SimpleNamespace(total=24 * 2**30),
        "DeviceGetEnforcedPowerLimit": unsupported,
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", call)
    return cards


def visible(value, **env):
    return [gpu.index for gpu in visible_gpus({"CUDA_VISIBLE_DEVICES": value, **env}, ExitStack())]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", []),
        ("-1", []),
        ("2, 0", [2, 0]),
        ("1,9,0", [1]),
        ("GPU-11", [1]),
        ("GPU-", []),
        ("MIG-abc", [2]),
        ("MIG-GPU-11-SECRET/1/0", [1]),
    ],
)
def test_only_visible_gpus_are_watched(gpus, value, expected):
    assert visible(value) == expected


def test_a_number_is_ambiguous_among_mixed_models(gpus):
    gpus[1].name = "NVIDIA H100"
    assert visible("0") == [0, 1, 2]
    assert visible("0", CUDA_DEVICE_ORDER="PCI_BUS_ID") == [0]


@pytest.mark.parametrize(
    ("reasons", "hot"), [(0, False), (0x1, False), (0x4, False), (0x20, True), (0x48, True)]
)
def test_only_thermal_reasons_count_as_throttling(gpus, reasons, hot):
    gpus[1].reasons = reasons
    assert {
        each.name: each.read()
        for each in nvidia_sensors({"CUDA_VISIBLE_DEVICES": "1"}, ExitStack(), all_gpus=True)
    } == {
        "GPU temperature": SensorReading(61, 92),
        "GPU clocks": SensorReading(throttled=hot, gpu_mhz=2040),
        "GPU processes": SensorReading(gpu_processes=1),
    }


def test_gpus_are_described_without_their_identifiers(gpus):
    assert nvidia_facts({"CUDA_VISIBLE_DEVICES": "GPU-00-SECRET,GPU-22-SECRET"}) == {
        "GPU": "2 × NVIDIA L4, 7424 cores, 24 GiB",
        "GPU driver": "570.86, CUDA 12.8",
    }


def test_no_driver(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", unsupported)
    assert (nvidia_sensors({}, ExitStack(), all_gpus=False), nvidia_facts({})) == ([], {})


def test_a_gpu_that_no_run_uses_is_not_waited_for(gpus):
    gpus[1].reasons = 0x20
    sensors = nvidia_sensors({"CUDA_VISIBLE_DEVICES": "1"}, ExitStack(), all_gpus=False)
    assert [each.read() for each in sensors] == [SensorReading()] * 3
