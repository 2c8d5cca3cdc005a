"""The workload's own Python files: what they import, and their text for the result."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_perf.builds.project import tree_name
from bisect_perf.errors import UserError
from bisect_perf.sandbox.paths import is_within
from bisect_perf.workload.source import imported_names, read_source

MAX_MODULES = 5000


@dataclass(frozen=True)
class OwnCode:
    files: dict[str, str]  # their text, by relative path
    imports: tuple[str, ...]  # top-level names, those of modules beside it included
    local_names: frozenset[str]
    sure_imports: tuple[str, ...]

    @property
    def catches(self) -> bool:
        return any(re.search(r"\b(except|suppress)\b", text) for text in self.files.values())

    def without(self, folder: Path, hidden: Collection[str]) -> dict[str, str]:
        return {name: text for name, text in self.files.items() if not is_within(str(folder / name), hidden)}


def read_code(
    folder: Path,
    entry_points: list[str],
    snippets: Sequence[str] = (),
    given: Mapping[str, str] | None = None,
) -> OwnCode:
    """The entry points, and what they and the snippets import from `folder`. `given` replaces files."""
    files: dict[str, str] = {}
    imports: list[str] = []
    local_names, pending = set(), list(entry_points)

    def follow(source: str) -> None:
        for name in imported_names(source):
            if name not in imports:
                imports.append(name)
                if _is_helper(folder, name):
                    local_names.add(name)
                    pending.extend(module_files(folder, name))

    for snippet in snippets:
        follow(snippet)
    while pending:
        if (relative := pending.pop()) not in files:
            with suppress(UserError):  # a package may hold files that nothing imports
                files[relative] = (
                    given[relative] if given and relative in given else read_source(folder / relative)
                )
                follow(files[relative])
    sure: list[str] = []
    sources = [*snippets, *(files.get(name, "") for name in entry_points)]
    while sources:
        for name in imported_names(sources.pop(), surely=True):
            if name not in sure:
                sure.append(name)
                sources += [files.get(f"{name}.py", ""), files.get(f"{name}/__init__.py", "")]
    return OwnCode(files, tuple(imports), frozenset(local_names), tuple(sure))


def module_files(folder: Path, name: str) -> list[str]:
    if os.path.isfile(folder / f"{name}.py"):
        return [f"{name}.py"]
    if not os.path.isdir(folder / name):
        return []
    modules = sorted(path for path in (folder / name).rglob("*.py") if path.is_file())
    # A tree this large is a library's checkout, not a workload's helper.
    return [str(path.relative_to(folder)) for path in modules] if len(modules) <= MAX_MODULES else []


def _is_helper(folder: Path, name: str) -> bool:
    """Not a clone that lies beside the script, nor the package in whose checkout it lies."""
    path = folder / name
    is_clone = any(os.path.exists(path / file) for file in (".git", "pyproject.toml", "setup.py"))
    is_module = os.path.isfile(f"{path}.py") or (not is_clone and any(path.glob("*.py")))
    return is_module and canonicalize_name(name) != tree_name(folder)
