"""Finding the unfinished runs of earlier releases, which named their journals in another way."""

import os
from collections.abc import Mapping
from contextlib import suppress

from bisect_perf.settings import BuildOptions, Settings
from bisect_perf.system.cache import Cache, digest

_SETTINGS = (
    "arguments good bad sides package repository public_repository named_repositories python requirements "
    "variables as_of build_is_complete metric metric_pattern min_effect releases_only timeout delay sensor "
    "max_temp"
)
_BUILD_OPTIONS = ("variables", "config_settings", "patches", "skips", "command", "wheel_url", "subdirectory")
_CONSTANTS = {"max_time": None, "max_runs": 0, "check_latest": False, "cluster": "", "profile": True}


def earlier_key(
    given: Settings, options: BuildOptions, files: Mapping[str, str], build_key: str, machine: str
) -> str:
    """`options` are the build options with the script's table; `files` are the workload's."""

    def spelt(build: BuildOptions) -> str:
        return f"BuildOptions({', '.join(f'{name}={getattr(build, name)!r}' for name in _BUILD_OPTIONS)})"

    question = {name: getattr(given, name) for name in _SETTINGS.split()} | _CONSTANTS
    question |= {"build": spelt(given.build), "script": None, "command_line": None}
    question |= {"fresh": True} if given.fresh else {}
    question |= {"asv": given.asv.model_dump(include={"patterns", "folder", "timeout"})} if given.asv else {}
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("PYTHON", "CUDA_", "LD_", "DYLD_", "MALLOC_")) or "THREADS" in name
    }
    return digest(question, files, spelt(options), build_key, inherited, given.directory, machine)


def adopt_journals(cache: Cache, earlier: str, key: str) -> None:
    """Unless a run is using them, or this question has journals of its own."""
    if (folder := cache.root / "journals" / earlier).is_dir():
        with suppress(OSError), cache.lock(f"use-journals-{earlier}", wait=False):
            folder.rename(cache.entry("journals", key))
