"""Ends given as whole environments: a requirements file, a uv.lock, a pylock.toml or a venv's folder."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bisect_perf.builds.project import tree_name
from bisect_perf.environments.installed import read_installed, site_packages
from bisect_perf.environments.pythons import Python
from bisect_perf.environments.spec import Pin
from bisect_perf.environments.venvs import local_path
from bisect_perf.errors import UserError
from bisect_perf.history.addresses import pinned_url

MAX_BYTES = 50_000_000
FREEZE = "Give what `pip freeze` writes, a uv.lock, a pylock.toml or a virtual environment's folder."
INDEX_OPTIONS = {
    **dict.fromkeys(("-i", "--index-url"), "index-url"),
    **dict.fromkeys(("-f", "--find-links"), "find-links"),
    "--extra-index-url": "extra-index-url",
}
Table = Mapping[str, Any]


def is_frozen(text: str) -> bool:
    return os.path.isfile(text) or os.path.isfile(os.path.join(text, "pyvenv.cfg"))


@dataclass
class Frozen:
    path: Path
    python: str = ""  # the interpreter or version that it was made with
    requires_python: str = ""
    uv_table: dict[str, Any] = field(default_factory=dict)  # the indexes that it names
    left_out: list[str] = field(default_factory=list)  # local projects that are not on this machine
    _entries: list[tuple[Pin, Marker | None]] = field(default_factory=list)
    _lock: Table | None = None

    @classmethod
    def read(cls, path: Path) -> "Frozen":
        frozen = cls(path)
        try:
            if path.is_dir():
                frozen._read_venv()
            elif re.search(r"^(\[\[packages?\]\]|lock-version *=)", text := _text(path), re.MULTILINE):
                frozen._read_lock(tomllib.loads(text))
            else:
                frozen._read_requirements(path, (path.resolve(),))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"Cannot read {path}: {error}.", FREEZE) from error
        return frozen

    def pins(self, python: Python) -> tuple[Pin, ...]:
        entries = list(self._reachable(self._lock, python)) if self._lock else self._entries
        pins: dict[str, Pin] = {}
        for pin, marker in entries:
            if python.satisfies(marker) and pins.setdefault(pin.name, pin) != pin:
                raise UserError(f"{self.path} has both {pins[pin.name]} and {pin}.", "Keep one of them.")
        if not pins:
            raise UserError(f"{self.path} lists no packages.", FREEZE)
        return tuple(pins[name] for name in sorted(pins))

    def _read_venv(self) -> None:
        lines = _text(self.path / "pyvenv.cfg").splitlines()
        config = {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}
        own = self.path / "bin" / "python"
        version = config.get("version_info") or config.get("version", "")
        self.python = str(own.resolve()) if own.exists() else ".".join(version.split(".")[:2])
        for name, package in read_installed(site_packages(self.path)).items():
            origin = json.loads(package.distribution.read_text("direct_url.json") or "{}")
            if vcs := origin.get("vcs_info"):
                url = _git_url(origin["url"], vcs["commit_id"], origin.get("subdirectory", ""))
                self._entries.append((Pin(name, url=url), None))
            elif origin and (pin := self._located(name, origin["url"], package.version)):
                self._entries.append((pin, None))
            elif not origin:
                self._entries.append((Pin(name, package.version), None))

    def _read_requirements(self, path: Path, including: tuple[Path, ...]) -> None:
        for raw in re.sub(r"\\[ \t]*\r?\n", " ", _text(path)).splitlines():
            line = re.sub(r"(^|\s)#.*|\s--hash[=\s]+\S+", "", raw).strip()
            line = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), line)
            option = re.fullmatch(r"(--[\w-]+|-\w)[=\s]*(.*)", line)
            name, value = option.groups() if option else ("", line)
            if name in ("-r", "--requirement"):
                if (included := (path.parent / value).resolve()) not in including:
                    self._read_requirements(included, (*including, included))
            elif key := INDEX_OPTIONS.get(name):
                self.uv_table[key] = value if key == "index-url" else [*self.uv_table.get(key, []), value]
            elif value and name in ("", "-e", "--editable"):
                self._add_requirement(value, path, editable=bool(name))

    def _add_requirement(self, text: str, path: Path, *, editable: bool) -> None:
        if egg := re.fullmatch(r"(\w[\w+]*://\S+?)[#&]egg=([\w.-]+)(?:\[\S*\])?(?:&(\S+))?", text):
            text = f"{egg[2]} @ {egg[1]}{'#' + egg[3] if egg[3] else ''}"
        elif editable or re.match(r"[./]|file:", text):
            self._add_unnamed(re.sub(r"\[.*\]$", "", text), path)
            return
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise UserError(f"{path} has a line that is not a requirement: {text[:200]}", FREEZE) from error
        name = canonicalize_name(requirement.name)
        exact = [
            s.version for s in requirement.specifier if s.operator in ("==", "===") and "*" not in s.version
        ]
        if not exact and not requirement.url:
            raise UserError(f"{path} does not pin {text} to one version.", FREEZE)
        if pin := self._located(name, requirement.url) if requirement.url else Pin(name, exact[0]):
            self._entries.append((pin, requirement.marker))

    def _add_unnamed(self, location: str, path: Path) -> None:
        folder = path.parent / location.removeprefix("file://").removeprefix("file:")
        name = folder.name.partition("-")[0] if folder.suffix == ".whl" else tree_name(folder)
        if name and (pin := self._located(canonicalize_name(name), str(folder.resolve()))):
            self._entries.append((pin, None))
        elif not name:
            self.left_out.append(location)

    def _read_lock(self, lock: Table) -> None:
        self.requires_python = lock.get("requires-python", "")
        packages = lock.get("packages") or lock.get("package", [])
        indexes = (package.get("index") or package.get("source", {}).get("registry") for package in packages)
        for index in dict.fromkeys(filter(None, indexes)):
            self.uv_table.setdefault("extra-index-url" if "://" in index else "find-links", []).append(index)
        if "lock-version" not in lock:
            self._lock = lock
            return
        for package in packages:
            name, version = canonicalize_name(package["name"]), package.get("version", "")
            direct = package.get("directory") or package.get("archive")
            if vcs := package.get("vcs"):
                pin: Pin | None = Pin(
                    name, url=_git_url(vcs["url"], vcs["commit-id"], vcs.get("subdirectory", ""))
                )
            else:
                pin = (
                    self._located(name, direct.get("url") or direct["path"]) if direct else Pin(name, version)
                )
            if pin:
                self._entries.append((pin, Marker(package["marker"]) if "marker" in package else None))

    def _reachable(self, lock: Table, python: Python) -> Iterator[tuple[Pin, None]]:
        """What `uv sync` would install: a uv.lock also lists other platforms' packages and unused extras."""
        packages: dict[str, list[Table]] = {}
        for package in lock["package"]:
            packages.setdefault(package["name"], []).append(package)
        roots = [p for p in lock["package"] if "." in map(p.get("source", {}).get, ("editable", "virtual"))]
        pending = [{"name": root["name"]} for root in roots]
        pending += [need for root in roots for need in root.get("dev-dependencies", {}).get("dev", [])]
        pending = (
            pending or lock.get("manifest", {}).get("requirements") or [{"name": name} for name in packages]
        )
        seen: set[tuple[str, str]] = set()
        while pending:
            need: Table = pending.pop()
            if "marker" in need and not python.satisfies(Marker(need["marker"])):
                continue
            package = next(p for p in packages[need["name"]] if _is_meant(p, need, python))
            for extra in ("", *need.get("extra", need.get("extras", []))):
                if (package["name"], extra) not in seen:
                    seen.add((package["name"], extra))
                    optional = package.get("optional-dependencies", {})
                    pending += optional.get(extra, []) if extra else package.get("dependencies", [])
                    if not extra and (pin := self._locked(package)):
                        yield pin, None

    def _locked(self, package: Table) -> Pin | None:
        name, source = package["name"], package.get("source", {})
        if "git" in source:
            address, _, commit = source["git"].partition("#")
            subdirectory = re.search(r"subdirectory=([^&]+)", address)
            return Pin(
                name, url=_git_url(address.partition("?")[0], commit, subdirectory[1] if subdirectory else "")
            )
        for kind in ("url", "path", "directory", "editable"):
            if kind in source:
                return self._located(name, source[kind])
        return None if "virtual" in source else Pin(name, package["version"])

    def _located(self, name: str, location: str, version: str = "") -> Pin | None:
        """A URL or a path. One that is gone from this disk gives way to its version, if that is known."""
        if "://" in location and not location.startswith("file:"):
            return Pin(name, url=pinned_url(location))
        path = (local_path(location) or self.path.parent / location).resolve()
        if path.is_file() or any((path / file).exists() for file in ("pyproject.toml", "setup.py")):
            return Pin(name, url=path.as_uri())
        if version and path.suffix == ".whl":
            return Pin(name, version)
        self.left_out.append(name)
        return None


def _is_meant(package: Table, need: Table, python: Python) -> bool:
    if "version" in need:
        return bool(package.get("version") == need["version"])
    forks = package.get("resolution-markers", [])
    return not forks or any(python.satisfies(Marker(fork)) for fork in forks)


def _git_url(address: str, commit: str, subdirectory: str) -> str:
    return f"git+{address}@{commit}" + (f"#subdirectory={subdirectory}" if subdirectory else "")


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB.", FREEZE)
    content = path.read_bytes()
    # PowerShell's `>` writes UTF-16.
    return content.decode(
        "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    )
