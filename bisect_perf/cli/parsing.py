"""From options as typed to settings."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from bisect_perf.build_table import assignments, read_patch
from bisect_perf.cli.options import FLAGS
from bisect_perf.errors import UsageError, UserError
from bisect_perf.quantities import parse_celsius, parse_count, parse_date, parse_fraction, parse_seconds
from bisect_perf.settings import BuildOptions, CommandLine, Settings
from bisect_perf.workload.catalog import shipped_workloads

NOT_REPEATED = ("--output", "--json")  # a suggested command must not overwrite this run's reports


def settings_from(given: Mapping[str, Any], words: list[str]) -> Settings:
    """`given` holds the options that the command has; `words` are all that followed `perf-bisect`."""

    def text(name: str) -> str:
        return str(given.get(name) or "")

    def many(name: str) -> list[str]:
        return list(given.get(name) or [])

    command_line = _command_line(words, many("workload"))
    script, arguments = _workload(command_line.workload) if "workload" in given else (None, ())
    repository, named_repositories = _repositories(many("repo"))
    if text("metric_regex"):
        from bisect_perf.workload.metrics import check_pattern

        check_pattern(text("metric_regex"))
    return Settings(
        script=script,
        arguments=arguments,
        good=text("good").strip(),
        bad=text("bad").strip(),
        sides=tuple(many("side")),
        package=text("package"),
        repository=repository,
        named_repositories=named_repositories,
        python=text("python"),
        requirements=tuple(map(_requirement, many("requirements"))),
        variables=assignments(many("env"), "--env"),
        as_of=parse_date(text("as_of"), "--as-of") if text("as_of") else None,
        build=BuildOptions(
            variables=assignments(many("build_env"), "--build-env"),
            config_settings=tuple(many("config_setting")),
            patches=tuple(read_patch(Path(name)) for name in many("patch")),
            skips=tuple(many("skip")),
            command=text("build_command"),
            wheel_url=text("wheel_url"),
            subdirectory=text("subdirectory"),
        ),
        cluster=text("cluster"),
        metric=text("metric"),
        metric_pattern=text("metric_regex"),
        min_effect=parse_fraction(text("min_effect"), "--min-effect")
        if text("min_effect")
        else Settings.min_effect,
        releases_only=bool(given.get("releases_only")),
        check_latest=bool(given.get("check_latest")),
        profile=not given.get("no_profile"),
        timeout=parse_seconds(text("timeout"), "--timeout") if text("timeout") else None,
        max_time=parse_seconds(text("max_time"), "--max-time") if text("max_time") else None,
        max_runs=parse_count(text("max_runs"), "--max-runs") if text("max_runs") else Settings.max_runs,
        delay=parse_seconds(text("delay"), "--delay", zero_allowed=True) if text("delay") else None,
        sensor=text("sensor") or None,
        max_temp=parse_celsius(text("max_temp"), "--max-temp") if text("max_temp") else None,
        command_line=command_line,
    )


def _command_line(words: list[str], workload: list[str]) -> CommandLine:
    subcommand = "" if words[0].startswith("-") else words[0]
    before = words[bool(subcommand) : len(words) - len(workload)]
    separator = ("--",) if before[-1:] == ["--"] else ()
    pending = iter(before[: len(before) - len(separator)])
    options = [
        (word,)
        if word in FLAGS or not word.startswith("--")
        else tuple(word.split("=", 1))
        if "=" in word
        else (word, next(pending, ""))
        for word in pending
    ]
    kept = tuple(option for option in options if option[0] not in NOT_REPEATED)
    return CommandLine(kept, (*separator, *workload), subcommand)


def _workload(words: tuple[str, ...]) -> tuple[Path | None, tuple[str, ...]]:
    is_command = words[:1] == ("--",)
    if not words[is_command:]:
        raise UsageError("There is nothing to run.", "Name a script, or put a command after --.")
    first, *rest = words[is_command:]
    if is_command and not (first.endswith(".py") and os.path.isfile(first)):
        return None, (first, *rest)
    if os.path.isfile(first):
        return Path(first), tuple(rest)
    if script := shipped_workloads().get(first):
        return script, tuple(rest)
    if os.path.isdir(first):
        raise UserError(f"{first} is a folder, not a script.", "Name the script, or put a command after --.")
    if shutil.which(first) or first in ("python", "pytest"):
        raise UsageError(
            f"There is no script {first}.", f"To run a command, put -- before it: -- {first} ..."
        )
    raise UserError(
        f"There is no script {first}.",
        f"Check the path. Shipped workloads: {', '.join(shipped_workloads())}.",
    )


def _repositories(values: list[str]) -> tuple[str, dict[str, str]]:
    named, bare = {}, []
    for value in values:
        match = re.fullmatch(r"(\w[\w./-]*)=(.+)", value)
        if match and not os.path.exists(value):
            named[match[1]] = os.path.expanduser(match[2])
        else:
            bare.append(value)
    if len(bare) > 1:
        raise UsageError("Only one --repo may be without a name.", "Write the others as --repo NAME=PATH.")
    return "".join(bare), named


def _requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement as error:
        raise UsageError(
            f"--with {text!r} is not a requirement.", "Write NAME, NAME==1.0 or 'NAME @ URL'."
        ) from error
    return text
