"""Virtual environments in the cache, one for each set of pins."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_perf.environments.bytecode import Bytecode
from bisect_perf.environments.copying import copy_altered
from bisect_perf.environments.manifest import health_of, unlike_their_records, write_manifest
from bisect_perf.environments.resolver import failure_of
from bisect_perf.environments.spec import Pin
from bisect_perf.observer import log
from bisect_perf.system.addresses import local_path
from bisect_perf.system.cache import Cache, digest, file_digest
from bisect_perf.system.installed import (
    HOOK_VARIABLE,
    PACE_VARIABLE,
    Installed,
    read_installed,
    site_packages,
)
from bisect_perf.system.process import CommandFailed
from bisect_perf.system.pythons import Python
from bisect_perf.system.uv import Uv
from bisect_perf.system.uv_settings import UvSettings

_HOOK = (
    f"import os, sys; sys.path[:0] = filter(None, [os.environ.get({HOOK_VARIABLE!r})]); "
    f"pace = os.environ.get({PACE_VARIABLE!r}); "
    "pace and sys.modules['_frozen_importlib']._load("
    "sys.modules['_frozen_importlib_external'].spec_from_file_location('_perf_bisect_pace', pace))\n"
)


@dataclass(frozen=True)
class Venv:
    path: Path
    pins: Mapping[str, Pin]
    stamps: Mapping[str, object]  # tell apart local files that share a name and a version
    fresh: bool  # installed just now
    bytecode: Bytecode

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    @cached_property
    def installed(self) -> dict[str, Installed]:
        return read_installed(site_packages(self.path))

    def file_hashes(self, package: str) -> dict[str, str]:
        """Of the package's files as they are on disk: a wheel's own record may be empty or wrong."""
        kept = self.path / f"{package}.hashes.json"
        installed = self.installed[package]
        with suppress(OSError, ValueError, TypeError):
            hashes: dict[str, str] = dict(json.loads(kept.read_bytes()))
            if hashes.keys() == set(installed.files):
                return hashes
        hashes = {file: self._hash(installed.locate(file)) for file in installed.files}
        kept.write_text(json.dumps(hashes))
        return hashes

    @property
    def has_other_packages(self) -> bool:
        """Than when they were first asked for."""
        then = {(each.name, each.version) for each in self.installed.values()}
        return then != {
            (each.name, each.version) for each in read_installed(site_packages(self.path)).values()
        }

    def _hash(self, file: Path) -> str:
        if not file.is_file():
            return ""
        if file.resolve().parent == self.python.parent:  # scripts name their environment
            return hashlib.sha256(file.read_bytes().replace(bytes(self.path), b"")).hexdigest()
        return file_digest(file)


@dataclass(frozen=True)
class Venvs:
    cache: Cache
    uv: Uv
    uv_settings: UvSettings
    build_arguments: tuple[str, ...]  # for sdists
    build_key: str
    on_sdist: Callable[[str], None]

    def make(self, python: Python, pins: Mapping[str, Pin]) -> Venv:
        lines = sorted(map(str, pins.values()))
        stamps = {name: stamp for name, pin in pins.items() if (stamp := self._local_stamp(pin))}
        sources = (
            self.uv_settings.indexes,
            self.uv_settings.default_index,
            self.uv_settings.find_links,
            self.uv_settings.pinned,
        )
        path = self.cache.entry(
            "environments", digest(repr(python), lines, stamps, sources, self.build_key, _HOOK)
        )
        with self.cache.writing(path):
            if (health := health_of(path)) != "whole":
                damaged = list(pins) if health == "damaged" else []
                self._install(path, python, lines, list(stamps), damaged)
                if not damaged and (
                    damaged := unlike_their_records(read_installed(site_packages(path)).values())
                ):
                    self._install(path, python, lines, list(stamps), damaged)
                for folder in site_packages(path):
                    (folder / "perf-bisect.pth").write_text(_HOOK)
                write_manifest(path)
        store = self.cache.entry("downloads", f"bytecode-{digest(repr(python))}")
        return Venv(path, pins, stamps, health != "whole", Bytecode(store, path))

    def altered(self, base: Venv, package: Installed, files: Mapping[str, bytes | None]) -> Venv:
        """A copy with other content in those files of the package, or without them."""
        if not files:
            return replace(base, fresh=False)
        hashes = {
            file: None if new is None else hashlib.sha256(new).hexdigest() for file, new in files.items()
        }
        stamp = digest(base.path.name, hashes)
        path = self.cache.entry("environments", stamp)
        with self.cache.writing(path):
            if health_of(path) != "whole":
                shutil.rmtree(path, ignore_errors=True)
                copy_altered(base.path, path, package, files)
                write_manifest(path)
        stamps, bytecode = {**base.stamps, package.name: stamp}, replace(base.bytecode, environment=path)
        return Venv(path, base.pins, stamps, False, bytecode)

    def _install(
        self, path: Path, python: Python, lines: list[str], refreshed: list[str], damaged: list[str]
    ) -> None:
        shutil.rmtree(path, ignore_errors=True)
        try:
            if damaged:
                log.debug(f"Damaged in the cache: {', '.join(damaged)}")
                self.uv.run("cache", "clean", "--quiet", *damaged)
            self.uv.run("venv", "--quiet", "--no-project", "--python", python.path, path)
            if lines:
                self.uv.run_on_wheels(
                    *("pip", "install", "--no-deps", "--requirements", "-"),
                    *("--python", f"{path}/bin/python", *self.build_arguments),
                    *(f"--refresh-package={name}" for name in refreshed),
                    stdin="\n".join(lines),
                    on_sdist=self.on_sdist,
                )
        except CommandFailed as error:
            shutil.rmtree(path, ignore_errors=True)
            summary = "does not build" if "Failed to build" in error.output else "cannot be installed"
            raise failure_of(error, summary) from error

    def _local_stamp(self, pin: Pin) -> list[tuple[int, int]]:
        """Files on this disk can be replaced under the same name, and caches would not notice."""
        if wheel := local_path(pin.url):
            files = [wheel] if wheel.is_file() else []
        else:
            files = [] if pin.url else self._local_files.get(pin.name, [])
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]

    @cached_property
    def _local_files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for folder in filter(None, map(local_path, self.uv_settings.find_links)):
            for file in sorted([*folder.glob("*.whl"), *folder.glob("*.tar.gz")]):
                files.setdefault(canonicalize_name(file.name.partition("-")[0]), []).append(file)
        return files
