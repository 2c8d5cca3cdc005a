"""Looking up `known_packages.toml`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


@cache
def _facts() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("known_packages.toml").read_text(encoding="utf-8"))


def known_provider(name: str) -> Requirement | None:
    """Of a module or a command."""
    if text := _facts()["provided"].get(name):
        return Requirement(text)
    return (
        Requirement(canonicalize_name(name)) if canonicalize_name(name) in _facts()["plain"].split() else None
    )


def module_abbreviated(name: str) -> str:
    return str(_facts()["abbreviations"].get(name, ""))


def whole_of(package: str) -> str:
    """The package itself, unless it is a part of another."""
    return next((whole for whole, parts in _facts()["parts"].items() if package in parts), package)


def library_title(name: str) -> str:
    known = (title for start, title in _facts()["libraries"].items() if name.startswith(start))
    return next((f"{title} ({name})" for title in known), name)


def build_table(package: str) -> dict[str, Any]:
    return {"tool": {"perf-bisect": _facts()["builds"].get(package, {})}}


def is_harness(package: str) -> bool:
    return package in _facts()["tools"]["harnesses"]
