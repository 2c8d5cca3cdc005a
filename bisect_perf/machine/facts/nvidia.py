"""Facts about the NVIDIA GPUs that a workload can see."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from bisect_perf.machine.sensors.nvidia import ask, visible_gpus


def nvidia_facts(env: Mapping[str, str]) -> dict[str, str]:
    with ExitStack() as cleanup:
        models = Counter(map(_model, visible_gpus(env, cleanup)))
        if not models:
            return {}
        version, cuda = ask("SystemGetDriverVersion"), ask("SystemGetCudaDriverVersion")
    return {
        "GPU": "; ".join(model if count == 1 else f"{count} × {model}" for model, count in models.items()),
        "GPU driver": ", ".join(filter(None, [version, cuda and f"CUDA {cuda // 1000}.{cuda % 1000 // 10}"])),
    }


def _model(gpu: Any) -> str:
    cores = ask("DeviceGetNumGpuCores", of=(gpu,))
    memory = ask("DeviceGetMemoryInfo", of=(gpu,))
    milliwatts = ask("DeviceGetEnforcedPowerLimit", of=(gpu,))
    parts = [
        ask("DeviceGetName", of=(gpu,)) or "NVIDIA GPU",
        cores and f"{cores} cores",
        memory and f"{memory.total / 2**30:.0f} GiB",
        milliwatts and f"limited to {milliwatts / 1000:.0f} W",
    ]
    return ", ".join(filter(None, parts))
