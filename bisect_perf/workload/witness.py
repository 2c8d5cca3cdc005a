"""What a run really loaded, and whether that was its own environment's code."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_perf.environments.installed import Installed
from bisect_perf.workload.inside import witness
from bisect_perf.workload.invocation import Invocation


@dataclass(frozen=True)
class Loaded:
    modules: frozenset[tuple[str, str]]  # name and file
    libraries: frozenset[str]

    def imports(self, package: Installed) -> bool:
        return any(name in package.modules for name, _ in self.modules)

    def foreign_code(self, package: Installed, environment: Path, build_trees: Path) -> str:
        """A file that stood in for the package's own, or ""."""
        for name, file in sorted(self.modules):
            if file and name in package.modules and not Path(file).resolve().is_relative_to(environment):
                return file
        paths = [Path(library).resolve() for library in sorted(self.libraries)]
        own = {path.name for path in paths if path.is_relative_to(environment)}
        shipped = {Path(file).name for file in package.binaries} - own
        for path in paths:
            if path.is_relative_to(environment):
                continue
            if (
                path.name in shipped
                or path.is_relative_to(build_trees)
                or path.is_relative_to(environment.parent)
            ):
                return str(path)
        return ""


def witnessed(invocation: Invocation, folder: Path) -> Invocation:
    search_path = [str(Path(witness.__file__).parent), invocation.env.get("PYTHONPATH", "")]
    extra = {"PYTHONPATH": os.pathsep.join(filter(None, search_path)), "PERF_BISECT_WITNESS": str(folder)}
    return replace(invocation, env={**invocation.env, **extra})


def read_statements(folder: Path) -> Loaded | None:
    """None where no Python process ended in the ordinary way."""
    statements = []
    for path in folder.iterdir():
        try:
            statements.append(json.loads(path.read_bytes()))
        except ValueError:
            continue  # a child that was killed while writing
    if not statements:
        return None
    return Loaded(
        frozenset(module for statement in statements for module in statement["modules"].items()),
        frozenset(library for statement in statements for library in statement["libraries"]),
    )
