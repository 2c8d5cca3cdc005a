"""Facts about a Mac. system_profiler is never asked: it is slow, and full of identifiers."""

import platform
import re

from bisect_perf.system import apple
from bisect_perf.system.process import answer_of


def macos_facts() -> dict[str, str]:
    sysctl = apple.sysctl("hw", "hw.model", "machdep.cpu")  # `hw` leaves out the model
    power = [power_source(answer_of(["pmset", "-g", "batt"])), power_mode(answer_of(["pmset", "-g"]))]
    return {
        "OS": f"macOS {platform.mac_ver()[0]}, {platform.machine()}",
        **hardware(sysctl),
        "GPU": gpu(answer_of(["/usr/sbin/ioreg", "-rc", "AGXAccelerator", "-d1"])),
        "Power": ", ".join(filter(None, power)),
    }


def hardware(sysctl: str) -> dict[str, str]:
    values = dict(re.findall(r"^([\w.]+): (.*)$", sysctl, re.MULTILINE))
    levels = [f"hw.perflevel{level}" for level in range(int(values.get("hw.nperflevels", 0)))]
    tiers = [
        f"{values.get(f'{level}.physicalcpu')} {values.get(f'{level}.name', 'other')}" for level in levels
    ]
    return {
        "Model": values.get("hw.model", ""),
        "Chip": values.get("machdep.cpu.brand_string", ""),
        "Cores": values.get("hw.physicalcpu", "") + (f" ({', '.join(tiers)})" if len(tiers) > 1 else ""),
    }


def gpu(ioreg: str) -> str:
    model = re.search(r'^[\s|]*"model" = "([^"]+)"', ioreg, re.MULTILINE)
    cores = re.search(r'"gpu-core-count" = (\d+)', ioreg)
    return ", ".join(filter(None, [model and model[1], cores and f"{cores[1]} cores"]))


def power_source(batt: str) -> str:
    found = re.search(r"Now drawing from '(AC|Battery|UPS) Power'", batt)
    if not found:
        return ""
    if found[1] == "AC":
        return "mains"
    charge = re.search(r"\t(\d+)%;", batt)
    return f"battery ({charge[1]}%)" if charge else "battery"


def power_mode(settings: str) -> str:
    found = re.search(r"^\s*(?:low)?powermode\s+([12])\b", settings, re.MULTILINE)
    return {"1": "Low Power Mode", "2": "High Power Mode"}[found[1]] if found else ""
