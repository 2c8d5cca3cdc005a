"""Ends given as whole environments: a requirements file, a uv.lock, a pylock.toml or a venv's folder."""

import os
import re
import tomllib
from pathlib import Path

from bisect_perf.environments.frozen.listing import Frozen, malformed, read_text
from bisect_perf.environments.frozen.locks import read_lock
from bisect_perf.environments.frozen.requirements import read_requirements
from bisect_perf.environments.frozen.venv import read_venv

__all__ = ["Frozen", "is_frozen", "read_frozen"]


def is_frozen(text: str) -> bool:
    """A program or a log may lie about under the name of a branch or a version."""
    if os.path.isfile(text) and not re.match(r"[./~]|.*\.(txt|lock|toml|in)$", text, re.IGNORECASE):
        with open(text, errors="replace") as file:
            return bool(re.search(r"(?m)^\W?([\w.-]+ ?==|\[\[packages?\]\])", file.read(100_000)))
    return os.path.isfile(text) or os.path.isfile(os.path.join(text, "pyvenv.cfg"))


def read_frozen(path: Path) -> Frozen:
    frozen = Frozen(path)
    with malformed(path):
        if path.is_dir():
            read_venv(frozen)
        elif re.search(r"^(\[\[packages?\]\]|lock-version *=)", text := read_text(path), re.MULTILINE):
            read_lock(frozen, tomllib.loads(text))
        else:
            read_requirements(frozen, path)
    if "extra-index-url" in frozen.uv_table:  # each pin comes from the first index that has its version
        frozen.uv_table["index-strategy"] = "unsafe-first-match"
    return frozen
