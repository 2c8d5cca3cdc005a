"""The `[tool.perf-bisect]` table of a script or a project."""

import difflib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bisect_perf.errors import UsageError, UserError
from bisect_perf.settings import BuildOptions

KEYS = ("build-env", "config-setting", "patch", "skip", "build-command", "wheel-url", "subdirectory")


def assignments(words: list[str], where: str) -> dict[str, str]:
    for word in words:
        if not word.partition("=")[0] or "=" not in word:
            raise UsageError(f"{where} takes NAME=VALUE, not {word!r}.")
    return dict(word.split("=", 1) for word in words)


def read_build_table(
    document: Mapping[str, Any], where: str, read_patch: Callable[[str], str], *, has_options: bool = False
) -> BuildOptions:
    """A project's table `has_options` too, so only a misspelling of these keys is refused there."""
    table = document.get("tool", {}).get("perf-bisect", {})
    where = f"[tool.perf-bisect] of {where}"
    for key in table.keys() - set(KEYS):
        nearest = difflib.get_close_matches(key, KEYS, n=1, cutoff=0.8 if has_options else 0.6)
        if has_options and not nearest:
            continue
        hint = f"Did you mean {nearest[0]}?" if nearest else f"It takes {', '.join(KEYS)}."
        raise UsageError(f"{where} has an unknown key, {key!r}.", hint)

    def words(key: str) -> list[str]:
        value = table.get(key, [])
        if isinstance(value, dict) and key in ("build-env", "config-setting"):
            return [f"{name}={setting}" for name, setting in value.items()]
        values = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in values):
            raise UsageError(f"{key} in {where} must be a string or a list of strings.")
        return values

    def text(key: str) -> str:
        if not isinstance(value := table.get(key, ""), str):
            raise UsageError(f"{key} in {where} must be a string.")
        return value

    return BuildOptions(
        variables=assignments(words("build-env"), f"build-env in {where}"),
        config_settings=tuple(words("config-setting")),
        patches=tuple(map(read_patch, words("patch"))),
        skips=tuple(words("skip")),
        command=text("build-command"),
        wheel_url=text("wheel-url"),
        subdirectory=text("subdirectory"),
    )


def read_patch(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeError) as error:
        hint = "Give a UTF-8 file as `git diff --output=FILE` writes it."
        raise UserError(
            f"Cannot read the patch {path}: {getattr(error, 'strerror', error)}.", hint
        ) from error
