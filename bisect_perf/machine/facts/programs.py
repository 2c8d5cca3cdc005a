"""Facts that other programs give: the compiler, and the Python of a target environment."""

import json
import re
import shlex
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bisect_perf.system.apple import has_developer_tools
from bisect_perf.system.process import answer_of

PROBE = Path(__file__).parents[1] / "inside" / "probe.py"
IMPORT_TIMEOUT = 40.0  # torch with CUDA, from a cold disk


def compiler_facts(env: Mapping[str, str]) -> dict[str, str]:
    if sys.platform == "darwin" and not has_developer_tools(env):
        return {}
    compiler = shlex.split(env.get("CC") or "cc")
    return {"Compiler": compiler_version(answer_of([*compiler, "-dM", "-E", "-x", "c", "/dev/null"], env))}


def compiler_version(macros: str) -> str:
    """From predefined macros, since `--version` prints paths and the name of whoever built it."""
    values = dict(re.findall(r"^#define (\w+) (\d+)$", macros, re.MULTILINE))
    clang = "Apple clang" if "__apple_build_version__" in values else "clang"
    for name, keys in (
        (clang, ("__clang_major__", "__clang_minor__", "__clang_patchlevel__")),
        ("GCC", ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")),
    ):
        if keys[0] in values:
            return f"{name} {'.'.join(values.get(key, '0') for key in keys)}"
    return ""


def environment_facts(python: Path, topic: str, env: Mapping[str, str]) -> dict[str, str]:
    """One topic to a process, so that a library which crashes on import hides only itself."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "facts.json")  # libraries print on import
        answer_of([python, PROBE, topic, answer], env, IMPORT_TIMEOUT)
        return json.loads(answer.read_text()) if answer.exists() else {}
