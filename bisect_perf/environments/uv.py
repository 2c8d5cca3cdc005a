"""Running uv with the user's indexes, and none of the settings that would change a resolution."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from uv import find_uv_bin

from bisect_perf import process


@dataclass(frozen=True)
class Uv:
    """`env` is the whole environment; it carries the cache folder and the index settings."""

    env: Mapping[str, str]
    binary: str = field(default_factory=find_uv_bin)

    def run(self, *arguments: str | Path, stdin: str = "", cwd: Path | None = None) -> str:
        return process.run([self.binary, *arguments], env=self.env, stdin=stdin, cwd=cwd)
