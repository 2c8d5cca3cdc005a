"""What every kind of workload tells and does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packaging.specifiers import SpecifierSet

from bisect_perf.result import StoredWorkload
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.workload.probes import Probes
from bisect_perf.workload.source import ScriptBlock
from bisect_perf.workload.suites.exchange import Exchange


@dataclass(frozen=True)
class Needs:
    """What a workload shows of the environment that it wants."""

    folder: Path  # from which the paths in its block count
    imports: tuple[str, ...] = ()  # top-level names, those of modules beside it included
    local_names: frozenset[str] = frozenset()
    block: ScriptBlock = field(default_factory=ScriptBlock)
    programs: tuple[str, ...] = ()  # that a command starts, by name or with -m
    syntax: SpecifierSet = field(default_factory=SpecifierSet)  # the Pythons that can read it
    timed_imports: frozenset[str] = frozenset()  # those that its timed code names
    sure_imports: tuple[str, ...] = ()  # those that every run makes, unlike one under `try` or `if`


class Workload(Protocol):
    needs: Needs
    probes: Probes
    catches: bool  # its own code may swallow exceptions
    suite: Exchange | None = None  # where a run can be asked for some of its metrics alone

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        """How to run it once, in the sandbox."""

    def stored(self) -> StoredWorkload:
        """All that `verify` needs to run it elsewhere."""
