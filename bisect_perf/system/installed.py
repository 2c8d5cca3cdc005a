"""The packages in an environment, read from its files without running any of them."""

import csv
import re
import sys
import tarfile
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes
from email.message import Message
from email.parser import HeaderParser
from functools import cached_property
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

BINARY = re.compile(r"\.(so(\.\d+)*|dylib)$")
_OPEN_WILDCARD = re.compile(r"([<>~]=? *[\d.]*\d)\.\*")  # as in >=7.*, which pip once took
# Packages install these by accident; a workload's folder of the same name is its own.
STRAY_FOLDERS = ("tests", "test", "benchmarks", "examples", "docs", "scripts")
# Backports lose to the standard library, and the tool brings a sitecustomize of its own.
NEVER_ITS_OWN = frozenset([*STRAY_FOLDERS, *sys.stdlib_module_names, "sitecustomize", "__main__", "__init__"])
# Names a folder with a sitecustomize. Unlike PYTHONPATH, it outlasts `python -I` and a Makefile's own.
HOOK_VARIABLE = "PERF_BISECT_HOOK"
PACE_VARIABLE = "PERF_BISECT_PACE"  # names a module that each Python of an environment loads


def parse_requirements(lines: Iterable[str]) -> list[Requirement]:
    requirements = []
    for line in lines:
        with suppress(InvalidRequirement):  # old metadata has forms that only uv still reads
            requirements.append(Requirement(_OPEN_WILDCARD.sub(r"\1", line)))
    return requirements


@dataclass(frozen=True)
class Installed:
    distribution: Distribution

    @cached_property
    def metadata(self) -> Message:
        text = self.distribution.read_text("METADATA") or self.distribution.read_text("PKG-INFO")
        return HeaderParser().parsestr(text or "")

    @property
    def name(self) -> str:
        return canonicalize_name(self.metadata.get("Name", ""))

    @property
    def version(self) -> str:
        return self.metadata.get("Version", "")

    @cached_property
    def requires(self) -> list[Requirement]:
        return parse_requirements(self.metadata.get_all("Requires-Dist", []))

    @property
    def record(self) -> str:
        return self.distribution.read_text("RECORD") or ""

    @cached_property
    def files(self) -> list[str]:
        """Relative to site-packages, without metadata and bytecode."""
        rows = csv.reader(self.record.splitlines())
        return [row[0] for row in rows if row and not re.search(r"^[^/]+\.dist-info/|\.pyc$", row[0])]

    def locate(self, file: str) -> Path:
        return Path(str(self.distribution.locate_file(file)))

    @cached_property
    def modules(self) -> frozenset[str]:
        code = (path for path in self.files if path.endswith((".py", ".so")) and not path.startswith(".."))
        names = (path.partition(".")[0].removesuffix("/__init__").replace("/", ".") for path in code)
        return frozenset(name for name in names if name.partition(".")[0] not in NEVER_ITS_OWN)

    @cached_property
    def top_level(self) -> frozenset[str]:
        declared = [] if self.files else (self.distribution.read_text("top_level.txt") or "").split()
        return frozenset([*declared, *(module.partition(".")[0] for module in self.modules)])

    @property
    def folders(self) -> set[str]:
        return {file.partition("/")[0] for file in self.files} - {"..", *STRAY_FOLDERS}

    @property
    def programs(self) -> list[str]:
        """Those that are no entry point may do the package's work without importing it."""
        entry_points = self.distribution.entry_points.names
        in_bin = (file for file in self.files if "/bin/" in file and file.startswith(".."))
        return [file for file in in_bin if Path(file).name not in entry_points]

    @property
    def binaries(self) -> list[str]:
        return [path for path in self.files if BINARY.search(path)]


def metadata_in(archive: Path) -> Message:
    """Of a wheel or an sdist."""
    wanted = re.compile(r"[^/]+(\.dist-info/METADATA|/PKG-INFO)").fullmatch
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as files:
            return message_from_bytes(next(map(files.read, filter(wanted, files.namelist())), b""))
    with tarfile.open(archive) as members:
        found = next((members.extractfile(member) for member in members if wanted(member.name)), None)
        return message_from_bytes(found.read() if found else b"")


def names_in(wheel: Path) -> set[str]:
    """Its top-level modules and its commands."""
    with zipfile.ZipFile(wheel) as archive:
        paths = archive.namelist()
        points = "".join(
            archive.read(p).decode(errors="replace") for p in paths if p.endswith("/entry_points.txt")
        )
    inner = (re.sub(r"^[^/]+\.data/\w+/", "", path) for path in paths)
    return {re.split(r"[/.]", path)[0] for path in inner} | set(re.findall(r"(?m)^ *(\S+?) *=", points))


def read_installed(search_path: Iterable[Path]) -> dict[str, Installed]:
    found = map(Installed, distributions(path=[str(folder) for folder in search_path]))
    # Reversed, so that the first on the path wins, as on import.
    return {package.name: package for package in reversed(list(found)) if package.name}


def site_packages(environment: Path) -> list[Path]:
    return sorted(environment.glob("lib/*/site-packages")) + sorted(environment.glob("Lib/site-packages"))
