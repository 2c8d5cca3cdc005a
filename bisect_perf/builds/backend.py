"""A project's build backend, run in an environment whose path never changes.

uv's own isolated environments get a random path, and CMake recompiles everything when that moves.
"""

import re
import shutil
import tomllib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from pyproject_hooks import BackendUnavailable, BuildBackendHookCaller, HookMissing

from bisect_perf.builds.failure import StepFailed, lines_of
from bisect_perf.builds.shell import Shell
from bisect_perf.builds.workspace import Workspace
from bisect_perf.settings import BuildOptions
from bisect_perf.system.uv import Uv, check_index


@dataclass(frozen=True)
class BuildSystem:
    requires: tuple[str, ...] = ("setuptools>=40.8.0",)
    backend: str = "setuptools.build_meta:__legacy__"
    path: tuple[str, ...] = ()

    @classmethod
    def of(cls, project: Path) -> "BuildSystem":
        file = project / "pyproject.toml"
        try:
            table = tomllib.loads(file.read_text("utf-8-sig"))["build-system"] if file.is_file() else {}
            # Without a backend the list is often meant as an addition to setuptools.
            implied = () if "build-backend" in table else cls.requires
            return cls(
                tuple(map(str, (*implied, *table.get("requires", ())))),
                str(table.get("build-backend", cls.backend)),
                tuple(table.get("backend-path", ())),
            )
        except KeyError:
            return cls()
        except (ValueError, TypeError, AttributeError) as error:
            raise StepFailed(f"pyproject.toml is not valid: {error}") from error


@dataclass(frozen=True)
class Backend:
    """`pins` remembers each build tool's version, so that a new Cython is not taken for a commit's doing."""

    uv: Uv
    python: Path
    recipe: BuildOptions
    workspace: Workspace
    shell: Shell
    pins: Path
    constraints: tuple[str, ...] = ()  # on the build tools

    def build(self, project: Path, package: str, *, clean: bool) -> Path:
        system, output, state = BuildSystem.of(project), self.workspace.output, self.workspace.state
        declared = [*system.requires, *(("pip", "build") if self.recipe.command else ())]
        if [*declared, *self.constraints] != state.declared or (self.recipe.command and clean):
            self._install(declared, [])
        if self.recipe.command and (wheels := self._run_command(project)):
            return _choose(wheels, package)
        settings = self._settings(system)
        with self._hooks(project, system) as hooks:
            wanted = sorted(hooks.get_requires_for_build_wheel(settings))
            if not set(wanted) <= set(state.requested) or (clean and wanted != state.requested):
                if state.requested:  # what another commit asked for may have changed the answer
                    self._install(declared, [])
                    wanted = sorted(hooks.get_requires_for_build_wheel(settings))
                self._install(declared, wanted)
            hooks.build_wheel(str(output), settings)
        return _choose(sorted(output.glob("*.whl")), package)

    @contextmanager
    def _hooks(self, project: Path, system: BuildSystem) -> Iterator[BuildBackendHookCaller]:
        python = str(self.workspace.python)
        try:
            with warnings.catch_warnings(action="ignore"):  # the backend's own are raised again here
                yield BuildBackendHookCaller(
                    str(project), system.backend, system.path, self.shell.run, python
                )
        except BackendUnavailable as error:
            self.shell.say(error.traceback or str(error))
            raise StepFailed from error
        except (HookMissing, ValueError, FileNotFoundError) as error:  # the last: it exited with no answer
            raise StepFailed(f"its build backend does not work: {error}") from error

    def _run_command(self, project: Path) -> list[Path]:
        """The wheels that it made. A command that makes none has prepared the tree for the usual build."""
        folders = {self.workspace.output, project / "dist", self.workspace.source / "dist"}

        def wheels() -> set[tuple[Path, int]]:
            return {(path, path.stat().st_mtime_ns) for folder in folders for path in folder.glob("*.whl")}

        committed = wheels()
        self.shell.run(["/bin/sh", "-c", self.recipe.command], project)
        return sorted(path for path, _ in wheels() - committed)

    def _settings(self, system: BuildSystem) -> dict[str, str | list[str]] | None:
        grouped: dict[str, list[str]] = {}
        for key, _, value in (setting.partition("=") for setting in self.recipe.config_settings):
            grouped.setdefault(key, []).append(value)
        # These backends compile in a temporary folder unless they are given one.
        chosen = any(re.fullmatch(r"(skbuild\.)?build-?dir", key) for key in grouped)
        if system.backend.startswith(("scikit_build_core.build", "mesonpy")) and not chosen:
            grouped["build-dir"] = [str(self.workspace.objects)]
        return {key: values if values[1:] else values[0] for key, values in grouped.items()} or None

    def _install(self, declared: list[str], requested: list[str]) -> None:
        """Afterwards the environment holds these and their dependencies, and nothing else."""
        workspace, state = self.workspace, self.workspace.state
        state.declared = None
        requirements = "\n".join([*declared, *requested])
        if not requirements or not workspace.python.exists():
            shutil.rmtree(workspace.environment, ignore_errors=True)
            self._uv("venv", "--no-project", "--python", self.python, workspace.environment)
        if requirements:
            self.shell.say(f"Installing build requirements: {', '.join([*declared, *requested])}")
            wanted, resolved = workspace.scratch / "wanted.txt", workspace.scratch / "resolved.txt"
            known = self.pins.read_text().splitlines()
            wanted.write_text(requirements)
            resolved.write_text("\n".join(known))  # uv prefers the versions already in its output file
            target = ("--python", workspace.python)
            (bounds := workspace.scratch / "constraints.txt").write_text("\n".join(self.constraints))
            self._uv(
                "pip",
                "compile",
                *target,
                "-c",
                bounds,
                "--no-header",
                "--no-annotate",
                "-o",
                resolved,
                wanted,
            )
            self._uv("pip", "sync", *target, "--allow-empty-requirements", resolved)
            chosen = resolved.read_text().splitlines()
            first_seen = {line.partition("==")[0]: line for line in [*chosen, *known] if "==" in line}
            self.pins.with_suffix(".new").write_text("\n".join(first_seen.values()))
            self.pins.with_suffix(".new").replace(self.pins)
        state.declared, state.requested = [*declared, *self.constraints], requested

    def _uv(self, *arguments: str | Path) -> None:
        start = self.shell.position()
        try:
            self.shell.run([self.uv.binary, "--no-config", *arguments], self.workspace.scratch)
        except StepFailed:
            check_index("\n".join(lines_of(self.shell.log, start)).partition("\n")[2])
            raise StepFailed("its build requirements cannot be installed") from None


def _choose(wheels: Sequence[Path], package: str) -> Path:
    named = [
        path for path in wheels if canonicalize_name(path.name.split("-")[0]) == canonicalize_name(package)
    ]
    if len(candidates := named or wheels) != 1:
        raise StepFailed(f"the build left {len(candidates)} wheels, not one")
    return candidates[0]
