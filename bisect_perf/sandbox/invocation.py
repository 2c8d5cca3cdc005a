"""One run, as it is to be started."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_perf.system.installed import HOOK_VARIABLE


@dataclass(frozen=True)
class Invocation:
    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]
    python: Path  # the environment's interpreter, which argv need not name
    owner: str = ""  # of the files that it creates
    fresh: bool = False  # it gets none of them back
    most_memory: float | None = None  # bytes, past which it is ended
    lasts: float | None = None  # seconds, after which it is ended and counts as finished
    grace: float = 0  # seconds in which the processes that it leaves, such as a server, may end by themselves

    def hooked(self, folder: Path, variables: Mapping[str, str]) -> "Invocation":
        """With the `sitecustomize` in that folder loaded by each Python that it starts."""
        search_path = os.pathsep.join(filter(None, [str(folder), self.env.get("PYTHONPATH")]))
        hook = {"PYTHONPATH": search_path, HOOK_VARIABLE: str(folder)}
        return replace(self, env={**self.env, **variables, **hook})
