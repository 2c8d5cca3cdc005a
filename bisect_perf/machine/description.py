"""Describes the machine from an allow-list, so that a report never identifies it or its owner."""

import platform
from collections.abc import Mapping
from pathlib import Path

from bisect_perf.machine.records import Machine


def describe_machine(python: Path | None = None, env: Mapping[str, str] | None = None) -> Machine:
    return Machine(facts={"OS": f"{platform.system()} {platform.machine()}"})


def machine_identity() -> str:
    return platform.machine()
