"""Describes the machine from an allow-list, so that a report never identifies it or its owner."""

import hashlib
import os
import platform
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import psutil

from bisect_perf.machine.bounded import attempt
from bisect_perf.machine.facts.linux import chip, linux_facts
from bisect_perf.machine.facts.macos import macos_facts
from bisect_perf.machine.facts.nvidia import nvidia_facts
from bisect_perf.machine.facts.programs import IMPORT_TIMEOUT, compiler_facts, environment_facts
from bisect_perf.machine.sensors.linux import text_of
from bisect_perf.result import Machine
from bisect_perf.system.process import answer_of

ORDER = ("OS", "Model", "Chip", "Cores", "CPU quota", "Memory", "GPU", "GPU driver", "Power", "Governor")
LONGEST_FACT = 300


def describe_machine(
    python: Path | None = None, env: Mapping[str, str] | None = None, devices: Mapping[str, str] | None = None
) -> Machine:
    """With `python`, also what that environment says. A source that fails or hangs is left out."""
    env = os.environ if env is None else env
    sources: list[Callable[[], dict[str, str]]] = [
        macos_facts if sys.platform == "darwin" else linux_facts,
        lambda: {"Memory": f"{psutil.virtual_memory().total / 2**30:.1f} GiB"},
        partial(nvidia_facts, env),
        partial(compiler_facts, env),
    ]
    if python:
        sources.append(partial(environment_facts, python, "python", env))
    facts: dict[str, str] = dict.fromkeys(ORDER, "")
    for source in sources:
        facts |= attempt(source, IMPORT_TIMEOUT + 5) or {}
    facts |= devices or {}
    return Machine(
        facts={label: " ".join(text.split())[:LONGEST_FACT] for label, text in facts.items() if text}
    )


def machine_identity() -> str:
    """Tells machines apart in the local cache. It derives from identifiers: never publish it."""
    if sys.platform == "darwin":
        # A Mac's host name changes with the network.
        registry = answer_of(["/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice"])
        parts = [line.strip() for line in registry.splitlines() if "IOPlatformUUID" in line]
    else:
        # Images share a machine-id, so the hardware counts too.
        cards = sorted(text_of(path / "device") for path in Path("/sys/bus/pci/drivers/nvidia").glob("*:*"))
        parts = [text_of(Path("/etc/machine-id")) or platform.node(), chip(Path("/")), *cards]
    # The kernel keeps back a slightly different amount of memory at each boot.
    memory = round(psutil.virtual_memory().total / 2**30)
    return hashlib.sha256(repr([*parts, platform.machine(), os.cpu_count(), memory]).encode()).hexdigest()[
        :16
    ]
