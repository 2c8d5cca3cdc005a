import io
import os
import platform
import random
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from rich.console import Console

from bisect_perf.cli import doctor
from bisect_perf.machine.checkup import Checkup
from bisect_perf.machine.description import describe_machine, machine_identity
from bisect_perf.machine.facts.programs import compiler_version, environment_facts
from bisect_perf.machine.noise import Noise
from bisect_perf.machine.sensors.reading import SensorReading
from bisect_perf.result import Conditions, Machine

MLX = """
print("a greeting on import")
gpu = "gpu"
def default_device():
    return gpu
def device_info():
    return {"device_name": "NVIDIA L4", "total_memory": 24 * 2**30, "uuid": "SECRET", "pci_bus_id": "SECRET"}
"""


def test_libraries_are_asked_inside_the_environment_and_may_crash(tmp_path):
    (tmp_path / "mlx").mkdir()
    (tmp_path / "mlx" / "__init__.py").touch()
    (tmp_path / "mlx" / "core.py").write_text(MLX)
    (tmp_path / "torch.py").write_text("import os; os._exit(139)")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "OMP_NUM_THREADS": "3", "MKL_NUM_THREADS": "SECRET"}
    machine = describe_machine(Path(sys.executable), env)
    mlx, torch = (environment_facts(Path(sys.executable), name, env) for name in ("mlx", "torch"))
    assert mlx["MLX device"] == "GPU, NVIDIA L4, memory 24.0 GiB"
    assert "OMP_NUM_THREADS=3" in machine.facts["Thread limits"]
    assert platform.python_version() in machine.facts["Python"]
    assert not torch
    for private in ("SECRET", str(tmp_path), sys.prefix, machine_identity()):
        assert private not in machine.model_dump_json()


def test_a_missing_interpreter_or_compiler_is_left_out(tmp_path):
    facts = describe_machine(tmp_path / "python", {"CC": "'unclosed"}).facts
    assert {"OS", "Cores", "Memory"} <= facts.keys()
    assert not {"Python", "Compiler"} & facts.keys()


def test_identity_is_stable_and_follows_the_hardware(monkeypatch):
    identity = machine_identity()
    assert machine_identity() == identity
    monkeypatch.setattr(os, "cpu_count", lambda: 999)
    assert machine_identity() != identity


def test_the_compiler_is_named_without_its_builder():
    macros = {"GNUC__": 4, "clang_major__": 17, "apple_build_version__": 1, "VERSION__": '"by SECRET"'}
    assert (
        compiler_version("".join(f"#define __{k} {v}\n" for k, v in macros.items())) == "Apple clang 17.0.0"
    )


def test_noise_ignores_slow_drift():
    rng = random.Random(0)
    noise = Noise.of([(1 + index / 1000) * rng.lognormvariate(0, 0.02) for index in range(400)])
    assert noise.scatter == pytest.approx(0.02, rel=0.15)
    assert noise.smallest_slowdown(10) == pytest.approx(0.034, rel=0.15)


CALM = Checkup({}, {}, Conditions(), Noise(20, 0.05, 0.01, 0.02), busy_cores=0.1, memory_used=0.3)


@pytest.mark.parametrize(
    ("facts", "changes", "advice"),
    [
        ({"Power": "mains", "Governor": "powersave (intel_pstate)"}, {}, []),
        ({"Power": "battery (87%), Low Power Mode"}, {}, ["Plug", "Turn"]),
        ({"Governor": "powersave (acpi-cpufreq)"}, {}, ["Use"]),
        ({}, {"busy_cores": 2, "readings": {"GPU": SensorReading(gpu_processes=1)}}, ["Close", "Stop"]),
    ],
)
def test_advice(facts, changes, advice):
    assert [text.split()[0] for text in replace(CALM, **changes).advice(Machine(facts=facts))] == advice


def test_doctor_shows_the_machine_its_sensors_and_the_noise(monkeypatch):
    monkeypatch.setattr(doctor, "NOISE_SECONDS", 0.1)
    monkeypatch.setattr("bisect_perf.machine.noise.LEAST_RUNS", 3)
    screen = io.StringIO()
    doctor.show_doctor(Console(file=screen, width=120), "echo 47")
    for text in ("Memory", "47 °C; runs wait above 59 °C", "Smallest slowdown", "What to change"):
        assert text in screen.getvalue()
