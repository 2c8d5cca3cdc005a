"""Run in a target environment as `probe.py TOPIC FILE`: writes that topic's facts to the file as JSON."""

from __future__ import annotations

import json
import os
import platform
import re
import sys
import sysconfig
from typing import Any

MLX_SIZES = {
    "memory_size": "memory",
    "total_memory": "memory",
    "max_recommended_working_set_size": "working set",
    "max_buffer_length": "largest buffer",
}
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def python_facts() -> dict[str, str]:
    options = sysconfig.get_config_var("CONFIG_ARGS") or ""  # holds paths, so it is only searched
    traits = {
        "PGO": "--enable-optimizations" in options,
        "LTO": re.search(r"--with-lto(?!=no)", options),
        "shared library": sysconfig.get_config_var("Py_ENABLE_SHARED"),
        "free-threaded": sysconfig.get_config_var("Py_GIL_DISABLED"),
        "JIT available": "--enable-experimental-jit" in options,
        "debug": sysconfig.get_config_var("Py_DEBUG"),
    }
    compiler = re.match(r"[A-Za-z ]+[\d.]+", platform.python_compiler())
    parts = [f"{platform.python_implementation()} {platform.python_version()}", platform.machine()]
    parts += [f"built with {compiler.group()}"] if compiler else []
    threads = [f"{name}={os.environ[name]}" for name in THREAD_VARIABLES if os.getenv(name, "").isdigit()]
    return {
        "Python": ", ".join(parts + [trait for trait, present in traits.items() if present]),
        "Thread limits": ", ".join(threads),
    }


def mlx_facts() -> dict[str, str]:
    mx: Any = __import__("mlx.core").core
    if hasattr(mx, "device_info"):
        info = mx.device_info()
    else:  # earlier releases describe only Metal
        info = mx.metal.device_info() if mx.metal.is_available() and hasattr(mx.metal, "device_info") else {}
    # On CUDA the same dictionary holds the card's UUID.
    parts = ["GPU" if mx.default_device() == mx.gpu else "CPU"]
    parts += [str(info[key]) for key in ("device_name", "architecture") if info.get(key)]
    parts += [f"{label} {info[key] / 2**30:.1f} GiB" for key, label in MLX_SIZES.items() if info.get(key)]
    return {"MLX device": ", ".join(parts)}


def torch_facts() -> dict[str, str]:
    torch: Any = __import__("torch")
    facts = {
        "torch threads": f"{torch.get_num_threads()} intra-op, {torch.get_num_interop_threads()} inter-op"
    }
    if hasattr(torch.backends, "mps") and torch.backends.mps.is_available():
        facts["torch MPS"] = "available"
    hip = getattr(torch.version, "hip", None)
    toolkit = f"ROCm {hip}" if hip else torch.version.cuda
    if not toolkit:
        facts["torch CUDA"] = "not in this build"
    elif not torch.cuda.is_available():
        facts["torch CUDA"] = f"{toolkit}, no usable device"
    else:
        device = torch.cuda.get_device_properties(0)
        facts["torch CUDA"] = (
            f"{toolkit}, cuDNN {torch.backends.cudnn.version()}, {device.name}, "
            f"capability {device.major}.{device.minor}, {device.multi_processor_count} multiprocessors, "
            f"TF32 matmul {'on' if torch.backends.cuda.matmul.allow_tf32 else 'off'} by default"
        )
    return facts


if __name__ == "__main__":
    topic, destination = sys.argv[1:]
    try:
        found = {"python": python_facts, "mlx": mlx_facts, "torch": torch_facts}[topic]()
    except ModuleNotFoundError:
        found = {}
    with open(destination, "w") as file:
        json.dump(found, file)
