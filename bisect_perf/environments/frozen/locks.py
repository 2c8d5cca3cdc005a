"""uv.lock and pylock.toml."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from bisect_perf.environments.frozen.listing import Frozen, git_pin
from bisect_perf.environments.pythons import Python
from bisect_perf.environments.spec import Pin
from bisect_perf.environments.uv_settings import default_index_url
from bisect_perf.environments.venvs import local_path
from bisect_perf.errors import UserError

Table = Mapping[str, Any]


def read_lock(frozen: Frozen, lock: Table) -> None:
    if {"content-hash", "content_hash"} & lock.get("metadata", {}).keys():
        raise UserError(f"{frozen.path} is another tool's lock file.", "Use `poetry export` or `pdm export`.")
    frozen.requires_python = lock.get("requires-python", "")
    packages = lock.get("packages") or lock.get("package", [])
    indexes = (package.get("index") or package.get("source", {}).get("registry") for package in packages)
    for index in dict.fromkeys(filter(None, indexes)):
        folder = frozen.path.parent / (local_path(index) or index)
        is_remote = "://" in index and not local_path(index)
        # The user's own index may be a mirror of the default one, and a copied lock has lost its folders.
        if index.rstrip("/") != default_index_url() and (is_remote or folder.is_dir()):
            is_flat = not is_remote and any(file.suffix in (".whl", ".gz") for file in folder.iterdir())
            frozen.uv_table.setdefault("find-links" if is_flat else "extra-index-url", []).append(index)
    if "lock-version" in lock:
        frozen.entries = [
            (_pylock_pin(frozen, each), Marker(each["marker"]) if "marker" in each else None)
            for each in packages
        ]
    else:
        frozen.select = partial(_synced, frozen, lock)


def _pylock_pin(frozen: Frozen, package: Table) -> Pin | None:
    name = canonicalize_name(package["name"])
    if vcs := package.get("vcs"):
        return git_pin(name, vcs["url"], vcs["commit-id"], vcs.get("subdirectory", ""))
    if direct := package.get("directory") or package.get("archive"):
        return frozen.located(name, direct.get("url") or direct["path"])
    return Pin(name, package["version"])


def _synced(frozen: Frozen, lock: Table, python: Python) -> Iterator[Pin | None]:
    """What `uv sync` would install: a uv.lock also lists other platforms' packages and unused extras."""
    packages: dict[str, list[Table]] = {}
    for package in lock["package"]:
        packages.setdefault(package["name"], []).append(package)
    roots = [p for p in lock["package"] if "." in map(p.get("source", {}).get, ("editable", "virtual"))]
    pending: list[Table] = [{"name": root["name"]} for root in roots]
    pending += [need for root in roots for need in root.get("dev-dependencies", {}).get("dev", [])]
    pending = (
        pending
        or list(lock.get("manifest", {}).get("requirements", []))
        or [{"name": name} for name in packages]
    )
    seen: set[tuple[str, str]] = set()
    while pending:
        need = pending.pop()
        if "marker" in need and not python.satisfies(Marker(need["marker"])):
            continue
        for package in (each for each in packages[need["name"]] if _is_meant(each, need, python)):
            for extra in ("", *need.get("extra", need.get("extras", []))):
                if (package["name"], extra) not in seen:
                    seen.add((package["name"], extra))
                    if extra:
                        pending += package.get("optional-dependencies", {}).get(extra, [])
                    else:
                        pending += package.get("dependencies", [])
                        yield _uv_pin(frozen, package)


def _is_meant(package: Table, need: Table, python: Python) -> bool:
    if "version" in need:
        return bool(package.get("version") == need["version"])
    forks = package.get("resolution-markers", [])
    return not forks or any(python.satisfies(Marker(fork)) for fork in forks)


def _uv_pin(frozen: Frozen, package: Table) -> Pin | None:
    name, source = package["name"], package.get("source", {})
    if "git" in source:
        address, _, commit = source["git"].partition("#")
        subdirectory = re.search(r"subdirectory=([^&]+)", address)
        return git_pin(name, address.partition("?")[0], commit, subdirectory[1] if subdirectory else "")
    for kind in ("url", "path", "directory", "editable"):
        if kind in source:
            return frozen.located(name, source[kind])
    return None if "virtual" in source else Pin(name, package["version"])
