"""The parsers, on output of the shape that macOS documents."""

from contextlib import ExitStack

import pytest

from bisect_perf.machine.facts import macos
from bisect_perf.machine.sensors.macos import ThermalPressure, parse_macmon, parse_speed_limit
from bisect_perf.machine.sensors.reading import NoReading
from bisect_perf.system import process

NOTHING_RECORDED = """\
Note: No thermal warning level has been recorded
Note: No performance warning level has been recorded
Note: No CPU power status has been recorded
"""
INTEL = (
    "2026-01-05 10:00:00 +0100 CPU Power notify\n\tCPU_Scheduler_Limit \t= 100\n\tCPU_Speed_Limit \t= {}\n"
)
OUTPUTS = {
    "hw hw.model machdep.cpu": """\
hw.physicalcpu: 10
hw.nperflevels: 2
hw.perflevel0.physicalcpu: 4
hw.perflevel0.name: Super
hw.perflevel1.physicalcpu: 6
hw.perflevel1.name: Efficiency
hw.model: Mac17,2
hw.serial_number: SECRET
machdep.cpu.brand_string: Apple M5
""",
    "-rc AGXAccelerator -d1": """\
+-o AGXAcceleratorG17G  <class AGXAcceleratorG17G, id 0x1000003e5>
    {
      "IOPlatformSerialNumber" = "SECRET"
      "PerformanceStatistics" = {"Device Utilization %"=7}
      "model" = "Apple M5"
      "gpu-core-count" = 10
    }
""",
    "-g batt": "Now drawing from 'Battery Power'\n -InternalBattery-0 (id=SECRET)\t87%; discharging",
    "-g": " hibernatefile        /Users/SECRET/sleepimage\n lowpowermode         1\n",
}


class Libnotify:
    def __init__(self, levels, failure=0):
        self.levels, self.failure, self.cancelled = iter(levels), failure, False

    def notify_register_check(self, key, token):
        return self.failure

    def notify_get_state(self, token, state):
        state.contents.value = next(self.levels)
        return 0

    def notify_cancel(self, token):
        self.cancelled = True


def test_pressure_zero_means_nothing_until_the_key_has_been_set():
    library = Libnotify([0, 1, 2, 4, 0])
    with ExitStack() as cleanup:
        pressure = ThermalPressure(library, cleanup)
        assert [pressure.read().throttled for _ in range(5)] == [None, False, True, True, False]
    assert library.cancelled


@pytest.mark.parametrize("library", [Libnotify([0], failure=1), Libnotify([30])])
def test_failed_or_unknown_pressure(library):
    with pytest.raises(NoReading):
        ThermalPressure(library, ExitStack()).read()


@pytest.mark.parametrize(
    ("text", "throttled"), [(NOTHING_RECORDED, None), (INTEL.format(100), False), (INTEL.format(62), True)]
)
def test_speed_limit(text, throttled):
    assert parse_speed_limit(text).throttled is throttled


def test_macmon_zero_is_no_sensor():
    sample = '{{"timestamp":"2026-01-05","temp":{{"cpu_temp_avg":{},"gpu_temp_avg":{}}},"cpu_power":0.2}}\n'
    assert parse_macmon(sample.format(43.5, 61.25)).temperature == 61.25
    assert parse_macmon(sample.format(43.5, 0)).temperature == 43.5
    with pytest.raises(NoReading):
        parse_macmon(sample.format(0, 0))


@pytest.mark.parametrize(
    ("line", "mode"),
    [("lowpowermode 0", ""), ("powermode 0", ""), ("powermode 1", "Low"), ("powermode 2", "High")],
)
def test_power_mode(line, mode):
    assert macos.power_mode(f"Currently in use:\n {line}\n").partition(" ")[0] == mode


def test_a_mac_on_mains():
    batt = "Now drawing from 'AC Power'\n -InternalBattery-0 (id=123)\t80%; AC attached; not charging"
    assert macos.power_source(batt) == "mains"


def answering(monkeypatch, answer):
    for module in (macos, process):
        monkeypatch.setattr(module, "answer_of", answer)


def test_a_mac_is_described_without_its_identifiers(monkeypatch):
    answering(monkeypatch, lambda command: OUTPUTS[" ".join(command[1:])])
    facts = macos.macos_facts()
    assert facts.pop("OS").startswith("macOS")
    assert facts == {
        "Model": "Mac17,2",
        "Chip": "Apple M5",
        "Cores": "10 (4 Super, 6 Efficiency)",
        "GPU": "Apple M5, 10 cores",
        "Power": "battery (87%), Low Power Mode",
    }


def test_a_mac_whose_programs_say_nothing(monkeypatch):
    answering(monkeypatch, lambda command: "")
    assert [label for label, text in macos.macos_facts().items() if text] == ["OS"]
