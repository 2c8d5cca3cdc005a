"""Finding interpreters."""

import ast
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.markers import Environment as Markers
from packaging.markers import Marker, default_environment
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from bisect_perf.errors import UserError
from bisect_perf.system import process
from bisect_perf.system.apple import is_apples_python
from bisect_perf.system.uv import Uv

OLDEST_MINOR = 8
NEWEST_MINOR = max(15, sys.version_info.minor)
_PARSE = "import ast, sys; ast.parse(sys.stdin.buffer.read())"
_DESCRIBE = (
    "import json, sys; print(json.dumps("
    "[getattr(sys, '_base_executable', sys.executable), sys.version_info[:3], sys.version]))"
)


class Abi(NamedTuple):
    """What decides which wheels a Python takes."""

    version: Version
    is_free_threaded: bool = False


@dataclass(frozen=True)
class Python:
    path: Path
    version: Version
    build: str

    @property
    def abi(self) -> Abi:
        return Abi(self.version, "free-threading" in self.build)

    @property
    def markers(self) -> Markers:
        here = default_environment()
        here["python_full_version"] = here["implementation_version"] = str(self.version)
        here["python_version"] = f"3.{self.version.minor}"
        return here

    def satisfies(self, marker: Marker | None, extra: str = "") -> bool:
        values = {name: str(value) for name, value in self.markers.items()}
        return marker is None or marker.evaluate({**values, "extra": extra})


@cache
def _inspect(path: str) -> Python:
    base, version, build = json.loads(
        process.run([path, "-S", "-E", "-c", _DESCRIBE], cwd=Path("/"), timeout=60)
    )
    return Python(Path(base).resolve(), Version(".".join(map(str, version))), build)


def running_python() -> Python:
    return _inspect(sys.executable)


def find_python(uv: Uv, request: str, *, download: bool = True) -> Python:
    """`request` is a path, or anything that uv takes, such as 3.11."""
    try:
        python = _inspect(_locate(uv, request, download))
    except (process.CommandFailed, ValueError) as error:
        raise UserError(
            f"Python {request} is not available.",
            "Install it, or pass --python with another version or an interpreter's path.",
            getattr(error, "details", ""),
        ) from error
    if python.version < Version(f"3.{OLDEST_MINOR}"):
        raise UserError(f"Python {python.version} is too old.", f"Pass --python 3.{OLDEST_MINOR} or newer.")
    return python


def python_candidates(
    uv: Uv, allowed: SpecifierSet, minors: list[int], fits: Callable[[int], bool] = lambda minor: True
) -> Iterator[Python]:
    """Of those minor versions, in their order: installed ones, those that uv downloads, and Apple's own."""
    running, left, last = running_python(), list(minors), list[Python]()
    for download in (False, True) if uv.env.get("UV_PYTHON_DOWNLOADS") != "never" else (False,):
        for minor in [each for each in left if not download or fits(each)]:
            request = str(allowed & SpecifierSet(f"==3.{minor}.*"))
            try:
                is_running = minor == running.version.minor and running.version in allowed
                python = running if is_running else find_python(uv, request, download=download)
            except UserError:
                continue
            if sys.platform == "darwin" and is_apples_python(python.path):
                last.append(python)
                continue
            left.remove(minor)
            if fits(minor):
                yield python
    yield from (python for python in last[:1] if fits(python.version.minor))


def oldest_that_parses(source: str) -> int | None:
    """Its minor version. Those after the tool's own count only where they are installed."""
    for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1):
        with suppress(SyntaxError, UserError), warnings.catch_warnings(action="ignore"):
            if minor <= sys.version_info.minor:
                ast.parse(source, feature_version=(3, minor))
            else:
                python = find_python(Uv(os.environ), f"3.{minor}", download=False)
                process.run([python.path, "-I", "-c", _PARSE], stdin=source)
            return minor
    return None


def allows_minor(allowed: SpecifierSet, minor: int) -> bool:
    return any(Version(f"3.{minor}.{patch}") in allowed for patch in range(30))


def _locate(uv: Uv, request: str, download: bool) -> str:
    if os.sep in request:
        path = Path(request).expanduser().absolute()
        return str(path / "bin" / "python" if path.is_dir() else path)
    with suppress(InvalidSpecifier):
        if running_python().version in SpecifierSet(f"=={request}.*"):
            return sys.executable
    # pyenv's shims fail for every version but the selected one, so look behind them.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [
        folder for folder in uv.env.get("PATH", "").split(os.pathsep) if not folder.startswith(str(pyenv))
    ]
    folders += sorted(map(str, pyenv.glob("versions/3.*/bin")))
    finder = replace(uv, env={**uv.env, "PATH": os.pathsep.join(folders)})
    try:
        return finder.run("python", "find", "--system", "--no-project", "--", request).strip()
    except process.CommandFailed:
        if not download or uv.env.get("UV_PYTHON_DOWNLOADS") == "never":
            raise
    finder.run("python", "install", "--no-bin", "--", request)
    return _locate(uv, request, download=False)
