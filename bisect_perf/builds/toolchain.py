"""What, besides the commit and the recipe, decides the bytes of a wheel."""

import json
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bisect_perf.system import apple, process

_DESCRIBE = (
    "import json, sys; from sysconfig import get_config_var as get, get_platform;"
    "print(json.dumps([sys.version, get('SOABI'), get_platform(), get('CFLAGS'), get('CC')]))"
)
_COMPILERS = {"CC": "cc", "CXX": "c++", "FC": "gfortran", "RUSTC": "rustc", "CUDACXX": "nvcc"}


@dataclass(frozen=True)
class Toolchain:
    """Wheels are compared only within one toolchain: else a compiler upgrade would look like a commit."""

    python: str
    abi: str
    platform: str
    default_flags: str
    processor: str  # for -march=native
    compilers: tuple[str, ...]  # their versions, and on a Mac those of its system and SDK
    pythons_compiler: str  # which setuptools uses

    @classmethod
    def find(cls, python: Path, env: Mapping[str, str]) -> "Toolchain":
        described = json.loads(process.run([python, "-I", "-S", "-c", _DESCRIBE]))
        version, abi, system, flags, own = (value or "" for value in described)
        is_mac = sys.platform == "darwin"
        compilers = apple.build_versions(env) if is_mac and apple.has_developer_tools(env) else []
        if compilers or not is_mac:
            compilers += [_version(env.get(name) or usual, env) for name, usual in _COMPILERS.items()]
        chip = apple.sysctl("-n", "machdep.cpu.brand_string").strip() if is_mac else _processor()
        return cls(version, abi, system, flags, chip, tuple(compilers), own.partition(" ")[0])

    @property
    def python_version(self) -> tuple[int, int]:
        major, minor = self.python.split(".")[:2]
        return int(major), int(minor)


def _version(compiler: str, env: Mapping[str, str]) -> str:
    with suppress(process.CommandFailed, ValueError, IndexError):
        words = shlex.split(compiler)
        if shutil.which(words[0], path=env.get("PATH")):
            output = process.run([*words, "--version"], cwd=Path(os.sep), env=env, timeout=30)
            return next((line for line in output.splitlines() if re.search(r"\d\.\d", line)), "")
    return ""


def _processor() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        return next((line.strip() for line in lines if line.startswith(("model name", "CPU part"))), "")
    return platform.machine()
