"""The workload as it was at the start: a copy of its code, with links to everything beside it."""

import hashlib
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_perf.builds.project import tree_name
from bisect_perf.errors import UserError
from bisect_perf.workload.invocation import Invocation
from bisect_perf.workload.script import ScriptBlock, imported_names, read_block, read_source

MAX_MODULES = 5000
LEVELS_ABOVE, MAX_LINKS_ABOVE = 3, 1000
# These would let code from outside an environment into it.
PATH_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "PYTHONPYCACHEPREFIX", "__PYVENV_LAUNCHER__")


class PinnedWorkload:
    def __init__(self, script: Path | None, arguments: tuple[str, ...], folder: Path) -> None:
        self.script = script.resolve() if script else None
        self.arguments = arguments
        self.origin = self.script.parent if self.script else Path.cwd()
        # Folders above it are mirrored too, for scripts that look for data at `../data`.
        above = self.origin.parents[:LEVELS_ABOVE]
        top = above[-1] if above else self.origin
        self.folder = folder / self.origin.relative_to(top)
        self._levels = [self.folder, *self.folder.parents[: len(above)]]
        self.files: dict[str, str] = {}  # the text of the code that the workload imports, by relative path
        self.imports: list[str] = []  # top-level names, those of modules beside it included
        self.local_names: set[str] = set()
        self._hidden: set[str] = set()
        self._inherited = {name: value for name, value in os.environ.items() if name not in PATH_VARIABLES}

        self.folder.mkdir(parents=True)
        entry_points = [self.script.name] if self.script else self._code_among_arguments()
        self._copy_with_imports(entry_points)
        _link_the_rest(self.origin, self.folder)
        for real, mirror in zip(above, self._levels[1:], strict=True):
            _link_beside(real, mirror)
        name = self.script.name if self.script else ""
        self.block = read_block(self.files[name], name) if name else ScriptBlock()

    @property
    def sha256(self) -> str:
        """The script's own hash, so that `sha256sum` can check it."""
        if self.script:
            return hashlib.sha256((self.folder / self.script.name).read_bytes()).hexdigest()
        return hashlib.sha256(repr((self.arguments, sorted(self.files.items()))).encode()).hexdigest()

    def hide(self, installed_names: Collection[str]) -> None:
        """Take out what would shadow the installed package, as in a checkout of it."""
        if self._hidden.issuperset(installed_names):
            return
        self._hidden.update(installed_names)
        kept = {*self._levels, *([self.folder / self.script.name] if self.script else [])}
        for entry in {entry for level in self._levels for entry in level.iterdir()} - kept:
            shadows = entry.name.partition(".")[0] in installed_names and (
                entry.suffix in (".py", ".so") or os.path.isfile(entry / "__init__.py")
            )
            if shadows or entry.suffix in (".egg-info", ".dist-info"):
                if entry.is_symlink() or entry.is_file():
                    entry.unlink()
                else:
                    shutil.rmtree(entry)
        self.files = {name: text for name, text in self.files.items() if (self.folder / name).exists()}

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        env = self._inherited | {
            "PATH": os.pathsep.join([str(python.parent), self._inherited.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(python.parent.parent),
            **variables,
        }
        if self.script:
            argv = (str(python), str(self.folder / self.script.name), *self.arguments)
            return Invocation(argv, Path.cwd(), env, python)
        # A command runs in the copy, because `python -m` and pytest import from the working directory.
        return Invocation(self.arguments, self.folder, env, python)

    def _code_among_arguments(self) -> list[str]:
        found = []
        for word in self.arguments[1:]:
            path = os.path.normpath(word.partition("::")[0])
            if not os.path.isabs(path) and not path.startswith("."):
                found += [path] if path.endswith(".py") and os.path.isfile(path) else self._module_files(path)
        return found

    def _is_helper(self, name: str) -> bool:
        """Not a clone that lies beside the script, nor the package in whose checkout it lies."""
        folder = self.origin / name
        is_clone = any(os.path.exists(folder / file) for file in (".git", "pyproject.toml", "setup.py"))
        is_module = os.path.isfile(f"{folder}.py") or (not is_clone and any(folder.glob("*.py")))
        return is_module and canonicalize_name(name) != tree_name(self.origin)

    def _module_files(self, name: str) -> list[str]:
        if os.path.isfile(self.origin / f"{name}.py"):
            return [f"{name}.py"]
        if not os.path.isdir(self.origin / name):
            return []
        modules = sorted(path for path in (self.origin / name).rglob("*.py") if path.is_file())
        # A tree this large is a library's checkout, not a workload's helper.
        return [str(path.relative_to(self.origin)) for path in modules] if len(modules) <= MAX_MODULES else []

    def _copy_with_imports(self, entry_points: list[str]) -> None:
        pending = list(entry_points)
        while pending:
            relative = pending.pop()
            if relative in self.files:
                continue
            copy = self.folder / relative
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.origin / relative, copy)
            try:
                self.files[relative] = read_source(self.origin / relative)
            except UserError:
                if self.script and relative in entry_points:
                    raise
                continue  # a package may hold files that nothing imports
            for name in imported_names(self.files[relative]):
                if name not in self.imports:
                    self.imports.append(name)
                    if self._is_helper(name):
                        self.local_names.add(name)
                        pending += self._module_files(name)


def _link_the_rest(origin: Path, copy: Path) -> None:
    for entry in origin.iterdir():
        twin = copy / entry.name
        if twin.is_dir():
            _link_the_rest(entry, twin)
        elif not twin.exists() and entry.name != "__pycache__":
            twin.symlink_to(entry)


def _link_beside(real: Path, mirror: Path) -> None:
    with suppress(PermissionError), os.scandir(real) as entries:
        for entry in islice(entries, MAX_LINKS_ABOVE):
            with suppress(FileExistsError):  # the folder that leads down to the workload
                (mirror / entry.name).symlink_to(entry.path)
