"""The shipped workloads. The MLX ones run for real, in an environment made from their own block."""

import os
import re
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from bisect_perf.metrics import output_difference, read_metrics, rest_of_output
from bisect_perf.options import shipped_workloads

SCRIPTS = shipped_workloads()
SMALL = {
    "mlx-quantized-step": "--width 64 --layers 1 --seconds 0",
    "mlx-transformer": "--width 64 --layers 1 --vocab 64 --prompt 8 --generate 4",
    "top-k": "--rows 1 2 --columns 64 --dtypes float32 bfloat16 -k 4 --seconds 0",
}


def dependencies(name):
    block = re.search(r"(?ms)^# /// script$(.*?)^# ///$", SCRIPTS[name].read_text())[1]
    return tomllib.loads(re.sub(r"(?m)^# ?", "", block))["dependencies"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlx") / "environment"
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
    install = [find_uv_bin(), "pip", "install", "--quiet", "--python", folder]
    subprocess.run([*install, *dependencies("mlx-quantized-step")], check=True)

    def run(name, *arguments, backend="mlx"):
        command = [folder / "bin/python", SCRIPTS[name], *SMALL[name].split(), *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"BACKEND": backend})

    return run


@pytest.mark.parametrize(
    ("name", "linux", "macos"),
    [
        ("llama-token-overhead", ["llama-cpp-python"], ["llama-cpp-python"]),
        ("mlx-quantized-step", ["mlx[cpu]"], ["mlx"]),
        ("mlx-transformer", ["mlx[cpu]"], ["mlx"]),
        ("top-k", [], []),
        ("torch-matmul", ["torch"], ["torch"]),
    ],
)
def test_each_block_asks_for_the_right_library(name, linux, macos):
    for platform, expected in (("linux", linux), ("darwin", macos)):
        requirements = map(Requirement, dependencies(name))
        wanted = [r for r in requirements if not r.marker or r.marker.evaluate({"sys_platform": platform})]
        assert [str(requirement).partition(";")[0] for requirement in wanted] == expected


@pytest.mark.parametrize(
    ("name", "metrics", "unit", "other_size"),
    [
        ("mlx-quantized-step", ["time per step"], "s", "--width=128"),
        ("mlx-transformer", ["prompt", "generation"], "tokens/s", "--generate=8"),
        ("top-k", ["float32 1x64", "float32 2x64", "bfloat16 1x64", "bfloat16 2x64"], "s", "-k5"),
    ],
)
def test_metrics_and_checksum(run, name, metrics, unit, other_size):
    first, again, other = run(name), run(name), run(name, other_size)
    assert first.returncode == 0, first.stderr
    readings = read_metrics(first.stdout, first.stderr)
    assert list(readings) == metrics
    assert all(reading.unit == unit and reading.value > 0 for reading in readings.values())
    rests = [rest_of_output(finished.stdout) for finished in (first, again, other)]
    assert rests[0] == rests[1]
    assert "+checksum" in output_difference(rests[:2], rests[2:])


@pytest.mark.parametrize(("backend", "message"), [("torch", "not installed"), ("jax", "BACKEND=mlx")])
def test_top_k_explains_a_wrong_backend(run, backend, message):
    finished = run("top-k", backend=backend)
    assert finished.returncode == 1
    assert message in finished.stderr


def test_an_impossible_size_is_a_usage_error(run):
    assert run("mlx-quantized-step", "--width=100").returncode == 2
