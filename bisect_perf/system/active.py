"""The user's own environment, which tells what distribution an import comes from."""

import json
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging.version import Version

from bisect_perf.system import process
from bisect_perf.system.installed import Installed, read_installed, site_packages


def providers(import_name: str) -> list[Installed]:
    # Reading each one's list of files would take long in a large environment.
    likely = (
        each for each in _active_packages().values() if not (text := each.record) or import_name in text
    )
    return [package for package in likely if import_name in package.top_level]


def active_version(package: str) -> Version | None:
    with suppress(KeyError, ValueError):
        return Version(_active_packages()[package].version)
    return None


@cache
def _active_packages() -> dict[str, Installed]:
    if activated := os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        return read_installed(site_packages(Path(activated)))
    if python := shutil.which("python") or shutil.which("python3"):
        try:
            printed = process.run([python, "-c", _PRINT_PATH], cwd=Path("/"), timeout=20)
            return read_installed(map(Path, filter(None, json.loads(printed.splitlines()[-1]))))
        except process.CommandFailed:
            pass  # such as a version manager's shim with no version behind it
    return {}


_PRINT_PATH = "import json, sys; print(json.dumps(sys.path))"
