"""`[tool.perf-bisect]` in the nearest pyproject.toml: a project's own workload, and defaults for options."""

import difflib
import os
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from bisect_perf.builds.table import KEYS as BUILD_KEYS
from bisect_perf.cli.options import OPTIONS
from bisect_perf.errors import UsageError

_KEYWORDS = {name.rstrip("_").replace("_", "-"): name for name in OPTIONS}
# These lift a guard, which a file that came with a clone must not do.
_TYPED_ONLY = ("yes", "allow-write", "cluster")
_PATHS = ("repo", "output", "json")


def with_defaults(
    options: Mapping[str, Any], workload: Sequence[str], folder: Path
) -> tuple[dict[str, Any], list[str]]:
    """What was typed wins. Keys for builds are left to the package's own repository, which may be another."""
    file, table = _nearest_table(folder)
    completed, has_workload = dict(options), bool(set(workload) - {"--"} or options["asv"])
    for key, value in table.items():
        _check(key, value, file)
        keyword = _KEYWORDS.get(key, "")
        is_open = keyword in options and not options[keyword] and not (key == "asv" and has_workload)
        if is_open and key not in BUILD_KEYS:
            completed[keyword] = _from_here(value, file, folder) if key in _PATHS else value
    if has_workload or "workload" not in table:
        return completed, list(workload)
    return completed, _workload(table["workload"], file, folder)


def _nearest_table(folder: Path) -> tuple[Path, dict[str, Any]]:
    """Not from beyond the top of a repository."""
    for each in (folder, *folder.parents):
        if (file := each / "pyproject.toml").is_file():
            text = file.read_text(encoding="utf-8-sig", errors="replace")
            try:
                return file, dict(tomllib.loads(text)["tool"]["perf-bisect"]) if "perf-bisect" in text else {}
            except (KeyError, TypeError):
                return file, {}
            except ValueError as error:
                raise UsageError(f"Cannot read {file}: {error}.", "Correct that line.") from error
        if (each / ".git").exists():
            break
    return folder, {}


def _check(key: str, value: object, file: Path) -> None:
    where, known = f"[tool.perf-bisect] of {file}", ["workload", *_KEYWORDS]
    if key in _TYPED_ONLY:
        raise UsageError(f"{where} cannot set {key}.", f"Take it out, and type --{key} where you mean it.")
    if key not in known:
        nearest = difflib.get_close_matches(key, known, n=1)
        hint = f"Did you mean {nearest[0]}?" if nearest else "Its keys are workload and the options' names."
        raise UsageError(f"{where} has an unknown key, {key!r}.", hint)
    is_a_flag = key != "workload" and get_args(OPTIONS[_KEYWORDS[key]])[0] is bool
    if is_a_flag != isinstance(value, bool):
        raise UsageError(f"{key} in {where} must be {'true or false' if is_a_flag else 'text, as typed'}.")


def _workload(value: str | list[str], file: Path, folder: Path) -> list[str]:
    """A script with its arguments, or else a command."""
    try:
        words = list(map(str, value)) if isinstance(value, list) else shlex.split(str(value))
    except ValueError as error:
        raise UsageError(f"Cannot read workload in {file}: {error}.", "Check its quotes.") from error
    if words and (file.parent / words[0]).is_file():
        return [_from_here(words[0], file, folder), *words[1:]]
    if not words[1:] or words[0] == "--" or words[0].endswith(".py"):
        return words
    return ["--", *words] if isinstance(value, list) else ["--", value]


def _from_here(value: Any, file: Path, folder: Path) -> Any:
    if not isinstance(value, str) or value.startswith(("/", "~")) or {":", "="} & {*value}:
        return value
    return os.path.relpath(file.parent / value, folder)
