"""Running uv with the user's indexes, and none of the settings that would change a resolution."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from uv import find_uv_bin

from bisect_perf.errors import UserError
from bisect_perf.system import process

INDEX_HINT = "Check the network and uv's index settings (UV_DEFAULT_INDEX, uv.toml), then run again."
LONGEST_SECONDS = 6 * 3600  # it may be building an sdist
_PAUSES = 5, 20, 40  # seconds, where the index limits requests; uv itself gives up within a few
_NO_WHEEL = re.compile(r"Wheels are required for `([\w.-]+)")
_INDEX_TROUBLE = re.compile(
    r"Failed to fetch|error sending request|Request failed after|operation timed out|HTTP status \w+ error"
    r"|network was disabled|Network connectivity is disabled|could not be queried"
)


class IndexUnreachable(UserError):
    def __init__(self, url: str, error: Exception) -> None:
        reason = str(error) or type(error).__name__
        super().__init__(f"The package index at {url} does not answer: {reason}", INDEX_HINT)


@dataclass(frozen=True)
class Uv:
    """`env` is the whole environment; it carries the cache folder and the index settings."""

    env: Mapping[str, str]
    binary: str = field(default_factory=find_uv_bin)
    pinned: Mapping[str, Path] = field(default_factory=dict)  # see UvSettings.projects

    def run(self, *arguments: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
        if arguments[0] == "pip":
            asked = map(canonicalize_name, re.findall(r"(?m)^([\w.-]+)(?!.* @ )", stdin))
            option = ["--requirements"] * (arguments[1] == "install")
            for name in sorted(self.pinned.keys() & asked):
                arguments += (*option, self.pinned[name])
        for pause in _PAUSES:
            try:
                return self._run(arguments, stdin, cwd)
            except process.CommandFailed as error:
                if "429 Too Many Requests" not in " ".join(error.output.split()):
                    raise
            time.sleep(process.within_deadline(pause) or 0)
        return self._run(arguments, stdin, cwd)

    def _run(self, arguments: Sequence[str | Path], stdin: str, cwd: Path | None) -> str:
        return process.run(
            [self.binary, *arguments], env=self.env, stdin=stdin, cwd=cwd, timeout=LONGEST_SECONDS
        )

    def run_on_wheels(self, *arguments: str | Path, stdin: str, on_sdist: Callable[[str], None]) -> str:
        """`pip compile` or `pip install`. A package is built only if no wheel will do, after `on_sdist`."""
        built = [name for name, url in re.findall(r"(?m)^([\w.-]+)\S* @ (\S+)", stdin) if ".whl" not in url]
        while True:
            try:
                return self.run(
                    *arguments, "--only-binary=:all:", *(f"--no-binary={n}" for n in built), stdin=stdin
                )
            except process.CommandFailed as error:
                text = " ".join(error.output.split())
                if not re.search(
                    "usable wheels|from source is disabled|--no-build|distributions.* disabled", text
                ):
                    raise
                if not (
                    more := [name for name in dict.fromkeys(_NO_WHEEL.findall(text)) if name not in built]
                ):
                    return self.run(*arguments, stdin=stdin)
                built += more[:1]
                on_sdist(more[0])


def check_index(output: str) -> None:
    """Raise if uv failed for want of the index, which is no fault of what it was to install."""
    if _INDEX_TROUBLE.search(" ".join(output.split())):
        raise UserError("The package index does not answer.", INDEX_HINT, process.last_lines(output, 25))
