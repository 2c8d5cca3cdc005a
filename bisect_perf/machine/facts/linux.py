"""Facts about a Linux machine."""

import os
import platform
import re
from collections import Counter
from pathlib import Path

from bisect_perf.machine.sensors.linux import power_sensor, text_of

CPUS = "sys/devices/system/cpu"
ARM_MAKERS = {"0x41": "Arm", "0x46": "Fujitsu", "0x4e": "NVIDIA", "0x51": "Qualcomm", "0x61": "Apple"}
DISPLAY_MAKERS = {"0x1002": "AMD", "0x8086": "Intel"}


def linux_facts(root: Path = Path("/")) -> dict[str, str]:
    return {
        "OS": _system(root),
        "Chip": chip(root),
        "Cores": _cores(root),
        "CPU quota": _quota(root),
        "GPU": _other_gpus(root),
        "Power": _power(root),
        "Governor": _governor(root),
    }


def _system(root: Path) -> str:
    name = re.search(r'^PRETTY_NAME="?([^"\n]+)', text_of(root / "etc/os-release"), re.MULTILINE)
    # What follows the number is chosen by whoever built the kernel, and is often their name.
    kernel = re.match(r"[\d.]*", platform.release())
    parts = [name[1] if name else "", f"Linux {kernel[0] if kernel else ''}", platform.machine()]
    return ", ".join(filter(None, parts))


def chip(root: Path) -> str:
    lines = (line.partition(":") for line in text_of(root / "proc/cpuinfo").splitlines())
    info = {key.strip(): value.strip() for key, _, value in lines}
    if name := info.get("model name") or info.get("cpu") or info.get("uarch"):
        return name + (" (virtual machine)" if "hypervisor" in info.get("flags", "").split() else "")
    if maker := info.get("CPU implementer"):
        return f"{ARM_MAKERS.get(maker, maker)} part {info.get('CPU part', 'unknown')}"
    return ""


def _cores(root: Path) -> str:
    cpus = [path for path in (root / CPUS).glob("cpu[0-9]*") if (path / "topology").exists()]
    cores = {text_of(path / "topology/thread_siblings_list"): path for path in cpus}
    if not cores:
        return str(os.cpu_count() or "")
    tiers = Counter(_tier(root, path) for path in cores.values())
    text = str(len(cores))
    if len(tiers) > 1:
        text += (
            f" ({', '.join(f'{count} {tier}' for (_, tier), count in sorted(tiers.items(), reverse=True))})"
        )
    if len(cpus) > len(cores):
        text += f", {len(cpus)} threads"
    return text


def _tier(root: Path, cpu: Path) -> tuple[int, str]:
    """A rank and a name."""
    if efficient := text_of(root / "sys/devices/cpu_atom/cpus"):  # Intel: a list such as 8-15,20
        spans = [span.split("-") for span in efficient.split(",")]
        small = any(int(span[0]) <= int(cpu.name.removeprefix("cpu")) <= int(span[-1]) for span in spans)
        return (0, "efficiency") if small else (1, "performance")
    capacity = text_of(cpu / "cpu_capacity")  # Arm
    return int(capacity or 0), f"of capacity {capacity}"


def _quota(root: Path) -> str:
    found = re.fullmatch(r"(\d+) (\d+)", text_of(root / "sys/fs/cgroup/cpu.max"))
    return f"{int(found[1]) / int(found[2]):g} cores" if found else ""


def _other_gpus(root: Path) -> str:
    """The kernel knows these only by their PCI model number. NVIDIA's are described through NVML."""
    return "; ".join(
        f"{maker} model {text_of(device / 'device')}, driver {(device / 'driver').resolve().name}"
        for device in sorted(root.glob("sys/class/drm/card[0-9]/device"))
        if (maker := DISPLAY_MAKERS.get(text_of(device / "vendor")))
    )


def _power(root: Path) -> str:
    sensor = power_sensor(root)
    source = "" if sensor is None else "battery" if sensor.read().on_battery else "mains"
    profile = text_of(root / "sys/firmware/acpi/platform_profile")
    return ", ".join(filter(None, [source, profile and f"{profile} profile"]))


def _governor(root: Path) -> str:
    governors = sorted({text_of(path) for path in (root / CPUS).glob("cpu[0-9]*/cpufreq/scaling_governor")})
    if not governors:
        return ""
    driver = text_of(root / CPUS / "cpu0/cpufreq/scaling_driver")
    boost = {"1": "on", "0": "off"}.get(text_of(root / CPUS / "cpufreq/boost"))
    boost = boost or {"0": "on", "1": "off"}.get(text_of(root / CPUS / "intel_pstate/no_turbo"))
    return (
        " and ".join(governors) + (f" ({driver})" if driver else "") + (f", boost {boost}" if boost else "")
    )
