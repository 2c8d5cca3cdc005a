"""What the user asked for."""

import os
import shlex
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from bisect_perf.result import AsvSuite

DISTRIBUTION = "bisect-perf"  # on the public index, perf-bisect is someone else's tool
Changes = Mapping[str, str | list[str] | Literal[True] | None]  # to a command's options


@dataclass(frozen=True)
class BuildOptions:
    """From the command line or a `[tool.perf-bisect]` table."""

    variables: Mapping[str, str] = field(default_factory=dict)
    config_settings: tuple[str, ...] = ()
    patches: tuple[str, ...] = ()  # their text
    skips: tuple[str, ...] = ()
    command: str = ""
    wheel_url: str = ""
    subdirectory: str = ""  # where empty, it is looked for at each commit

    def over(self, weaker: "BuildOptions") -> "BuildOptions":
        return BuildOptions(
            variables={**weaker.variables, **self.variables},
            config_settings=self.config_settings or weaker.config_settings,
            patches=tuple(dict.fromkeys(weaker.patches + self.patches)),
            skips=weaker.skips + self.skips,
            command=self.command or weaker.command,
            wheel_url=self.wheel_url or weaker.wheel_url,
            subdirectory=self.subdirectory or weaker.subdirectory,
        )


@dataclass(frozen=True)
class CommandLine:
    """The options as the command takes them, from which reports suggest the next command."""

    options: tuple[tuple[str, ...], ...] = ()  # each a name and its value, if it has one
    workload: tuple[str, ...] = ()
    subcommand: str = ""

    def values(self, name: str) -> list[str]:
        return [value for option in self.options if option[0] == name for value in option[1:]]

    def changed(self, changes: Changes, subcommand: str | None = None) -> str:
        """The command with these options set, or left out where the value is None. True stands for a flag."""
        words = ["perf-bisect", *(self.subcommand if subcommand is None else subcommand).split()]
        for name, values in changes.items():
            if values is True:
                words.append(name)
            for value in [values] if isinstance(values, str) else values if isinstance(values, list) else []:
                words += [name, value]
        words += [word for option in self.options if option[0] not in changes for word in option]
        return shlex.join([*words, *self.workload])


@dataclass(frozen=True)
class Settings:
    script: Path | None = None
    arguments: tuple[str, ...] = ()  # the script's, or the whole command where there is no script
    asv: "AsvSuite | None" = None  # in place of either
    directory: Path = field(default_factory=Path.cwd)  # where the workload runs
    stdin: int | None = None  # a descriptor, whose content each run gets
    fresh: bool = False
    allow_write: tuple[Path, ...] = ()  # the user's files and folders that runs may really change
    yes: bool = False  # consent to a stranger's code
    good: str = ""
    bad: str = ""
    sides: tuple[str, ...] = ()

    labels: tuple[str, ...] = ()  # what reports call the sides
    package: str = ""
    repository: str = ""
    public_repository: str = ""  # what results give as its address, where git cannot tell
    named_repositories: Mapping[str, str] = field(default_factory=dict)
    python: str = ""
    requirements: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    as_of: datetime | None = None
    build: BuildOptions = BuildOptions()
    build_is_complete: bool = False  # it already holds what the script's table says
    cluster: str = ""

    metric: str = ""
    metric_pattern: str = ""
    min_effect: float = 0.03
    releases_only: bool = False
    check_latest: bool = False
    undo: bool = False
    test: str = ""  # a shell command that patched code must pass
    thorough: bool = False
    fail_if_slower: bool = False  # the only question of a comparison
    profile: bool = True
    timeout: float | None = None
    run_for: float | None = None  # seconds, after which each run is ended
    max_time: float | None = None
    max_runs: int = 5000

    delay: float | None = None
    sensor: str | None = None
    max_temp: float | None = None

    output: Path | Literal[True] | None = None  # the reports' folder; True for a new one
    json: Path | None = None
    verbose: bool = False
    command_line: CommandLine = CommandLine()

    @property
    def has_input(self) -> bool:
        return self.stdin is not None and not stat.S_ISCHR(os.fstat(self.stdin).st_mode)
