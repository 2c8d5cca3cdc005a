"""The options as keywords, and the settings that they give. Each also takes the command's text."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, TypeVar

from packaging.requirements import InvalidRequirement, Requirement

from bisect_perf.builds.table import assignments, read_patch
from bisect_perf.errors import UsageError, UserError
from bisect_perf.quantities import parse_celsius, parse_count, parse_date, parse_fraction, parse_seconds
from bisect_perf.settings import BuildOptions, CommandLine, Settings

if TYPE_CHECKING:
    from bisect_perf.result import AsvSuite

T = TypeVar("T")
PathName = str | os.PathLike[str]
Several = PathName | Sequence[PathName] | Mapping[str, object]  # a mapping stands for its K=V pairs
Number = str | float
NOT_REPEATED = ("--output", "--json", "--verbose")  # a suggested command must not overwrite the reports
# Each option is annotated with its panel in the command's help, its metavar and its text.
COMMON, WHAT, RUNS, MEASURING = "Options", "What to search", "Workload", "Measuring"
BUILDS, COOLING, RESULTS = "Source builds", "Cooldown", "Results"


class VerifyOptions(TypedDict, total=False):
    repo: Annotated[
        Several, COMMON, "[NAME=]PATH|URL", "Its repository, or NAME's: a dependency or submodule."
    ]
    python: Annotated[PathName, RUNS, "VERSION_OR_PATH", "The Python for every revision."]
    env: Annotated[Several, RUNS, "K=V", "A variable for every run."]
    allow_write: Annotated[Several, RUNS, "PATH", "A file or folder of yours that runs may really change."]
    build_env: Annotated[Several, BUILDS, "K=V", "A variable for every build."]
    timeout: Annotated[Number, MEASURING, "TIME", "For one run. Default: 50 of the good end's, 1m or more."]
    max_time: Annotated[Number, COMMON, "TIME", "Stop after this long, such as 30m."]
    delay: Annotated[Number, COOLING, "SECONDS", "A fixed pause before each run; 0 turns cooldown off."]
    sensor: Annotated[str, COOLING, "COMMAND", "A command that prints degrees Celsius."]
    max_temp: Annotated[Number, COOLING, "CELSIUS", "Wait while the machine is hotter than this."]
    verbose: Annotated[bool, RESULTS, "", "Show every command and decision, as debug.log does."]


class CompareOptions(VerifyOptions, total=False):
    package: Annotated[str, COMMON, "NAME[EXTRAS]", "The package, where the script does not show it."]
    releases_only: Annotated[
        bool, COMMON, "", "Build nothing from git. With --repo, undos may still name the commit."
    ]
    asv: Annotated[
        Several, RUNS, "PATTERN", "In place of a script, these benchmarks of the project's asv suite."
    ]
    with_: Annotated[Several, COMMON, "REQUIREMENT", "Another package that the workload needs."]
    as_of: Annotated[str | date, RUNS, "DATE", "Resolve dependencies as of this date."]
    fresh: Annotated[bool, RUNS, "", "Start every run with none of the files that earlier runs wrote."]
    run_for: Annotated[Number, RUNS, "TIME", "For a script that never ends: end it then, and judge memory."]
    yes: Annotated[bool, RUNS, "", "Run the code of an issue or a result without asking."]
    metric: Annotated[str, MEASURING, "NAME", "A printed metric, or wall, cpu or memory."]
    metric_regex: Annotated[str, MEASURING, "REGEX", "Read metrics with this pattern."]
    min_effect: Annotated[Number, MEASURING, "PERCENT", "The smallest change that matters. Default: 3%."]
    max_runs: Annotated[Number, MEASURING, "N", "Stop after this many runs. Default: 5000."]
    config_setting: Annotated[Several, BUILDS, "K=V", "A setting for the build backend."]
    patch: Annotated[Several, BUILDS, "FILE", "A fix to apply to the commits that it fits."]
    build_command: Annotated[str, BUILDS, "COMMAND", "Builds a wheel, in place of the backend."]
    wheel_url: Annotated[str, BUILDS, "TEMPLATE", "Where per-commit wheels are published."]
    subdirectory: Annotated[str, BUILDS, "DIR", "The package's folder in its repository."]
    cluster: Annotated[str, BUILDS, "ADDRESS", "Build on the workers of this Dask scheduler."]
    output: Annotated[PathName | Literal[True], COMMON, "DIR", "For the reports. Default: a new one."]
    test: Annotated[
        str, RESULTS, "COMMAND", "Tests that patched code must pass, run in a copy of the project."
    ]
    json: Annotated[PathName, RESULTS, "FILE", "Also write result.json to this file."]


class BisectOptions(CompareOptions, total=False):
    check_latest: Annotated[
        bool, WHAT, "", "Also build the default branch, and say whether it is still slow."
    ]
    thorough: Annotated[bool, WHAT, "", "Search the rest of the gap until it is explained, however long."]
    undo: Annotated[bool, COMMON, "", "Also find the smallest patch that takes the slowdown out."]
    skip: Annotated[Several, BUILDS, "REV..REV", "Commits not to test."]
    no_profile: Annotated[bool, RESULTS, "", "Profile neither for suspects nor for the report."]


def settings_from(
    subcommand: str, keywords: Mapping[str, Any], workload: Sequence[PathName] | None = None
) -> Settings:
    """`workload` is a script with its arguments, or `--` with a command."""
    known = {"": BisectOptions, "compare": CompareOptions, "verify": VerifyOptions}[subcommand]
    for name in keywords.keys() - {
        *known.__annotations__,
        *(["side", "label", "fail_if_slower"] if subcommand else ["good", "bad"]),
    }:
        raise UsageError(f"There is no option {name!r}.", f"These exist: {', '.join(known.__annotations__)}.")
    given = CommandLine(tuple(option for pair in keywords.items() for option in _spelt(*pair)))
    many, words = given.values, tuple(map(str, workload or ()))

    def text(name: str) -> str:
        return "".join(many(name)[-1:])

    def parsed(name: str, parse: Callable[[str, str], T]) -> T | None:
        return parse(text(name), name) if text(name) else None

    if many("--label") and len(many("--label")) != len(many("--side")):
        raise UsageError("There must be one --label for each --side.", "Give them in the same order.")
    asv = _asv_suite(many("--asv"), words)
    words = () if asv else words
    script, arguments = (None, ()) if workload is None or asv else _workload(words)
    repository, named_repositories = _repositories(many("--repo"))
    if text("--metric-regex"):
        from bisect_perf.metrics import check_pattern

        check_pattern(text("--metric-regex"))
    output, repeated = keywords.get("output"), (each for each in given.options if each[0] not in NOT_REPEATED)
    return Settings(
        script=script,
        arguments=arguments,
        asv=asv,
        undo=bool(keywords.get("undo")),
        thorough=bool(keywords.get("thorough")),
        yes=bool(keywords.get("yes")),
        fresh=bool(keywords.get("fresh")),
        allow_write=tuple(map(_allowed, many("--allow-write"))),
        good=text("--good").strip(),
        bad=text("--bad").strip(),
        sides=tuple(many("--side")),
        labels=tuple(many("--label")),
        test=text("--test"),
        package=text("--package"),
        repository=repository,
        named_repositories=named_repositories,
        python=text("--python"),
        requirements=tuple(map(_requirement, many("--with"))),
        variables=assignments(many("--env"), "--env"),
        as_of=parsed("--as-of", parse_date),
        build=BuildOptions(
            variables=assignments(many("--build-env"), "--build-env"),
            config_settings=tuple(many("--config-setting")),
            patches=tuple(read_patch(Path(name)) for name in many("--patch")),
            skips=tuple(many("--skip")),
            command=text("--build-command"),
            wheel_url=text("--wheel-url"),
            subdirectory=text("--subdirectory"),
        ),
        cluster=text("--cluster"),
        metric=text("--metric"),
        metric_pattern=text("--metric-regex"),
        min_effect=parsed("--min-effect", parse_fraction) or Settings.min_effect,
        releases_only=bool(keywords.get("releases_only")),
        fail_if_slower=bool(keywords.get("fail_if_slower")),
        check_latest=bool(keywords.get("check_latest")),
        profile=not keywords.get("no_profile"),
        timeout=parsed("--timeout", parse_seconds),
        run_for=parsed("--run-for", parse_seconds),
        max_time=parsed("--max-time", parse_seconds),
        max_runs=parsed("--max-runs", parse_count) or Settings.max_runs,
        delay=parsed("--delay", lambda value, name: parse_seconds(value, name, zero_allowed=True)),
        sensor=text("--sensor") or None,
        max_temp=parsed("--max-temp", parse_celsius),
        output=True if output is True else Path(output) if output else None,
        json=Path(text("--json")) if text("--json") else None,
        verbose=bool(keywords.get("verbose")),
        command_line=CommandLine(tuple(repeated), words, subcommand),
    )


def _spelt(keyword: str, value: object) -> list[tuple[str, ...]]:
    name = "--" + keyword.rstrip("_").replace("_", "-")
    if isinstance(value, bool) or value is None or value == "":
        return [(name,)] if value else []
    if isinstance(value, Mapping):
        return [(name, f"{key}={each}") for key, each in value.items()]
    return [(name, str(each)) for each in (value if isinstance(value, list | tuple) else [value])]


def _asv_suite(patterns: list[str], words: tuple[str, ...]) -> "AsvSuite | None":
    if not patterns:
        return None
    if set(words) - {"--"}:
        raise UsageError("--asv stands in place of a script or a command.", "Leave out one of them.")
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise UsageError(
                f"--asv {pattern!r} is not a regular expression: {error}.",
                "For all benchmarks, write --asv .",
            ) from error
    from bisect_perf.result import AsvSuite

    # A name with its parameters, as reports give it, is meant as it stands.
    return AsvSuite(patterns=[f"{each}|{re.escape(each)}" if "(" in each else each for each in patterns])


def _workload(words: tuple[str, ...]) -> tuple[Path | None, tuple[str, ...]]:
    is_command = words[:1] == ("--",)
    if not words[is_command:]:
        raise UsageError("There is nothing to run.", "Name a script, put a command after --, or pass --asv.")
    first, *rest = words[is_command:]
    if (
        not rest
        and " " in first.strip()
        and not os.path.lexists(first)
        and (is_command or _starts_a_program(first))
    ):
        is_command, (first, *rest) = True, _split(first)
    # For a script with a block, uv would make an environment of its own.
    if is_command and [first, *rest[:1]] == ["uv", "run"] and "".join(rest[1:2]).endswith(".py"):
        first, *rest = rest[1:]
    if is_command and not (first.endswith(".py") and os.path.isfile(first)):
        return None, (first, *rest)
    if os.path.isfile(first) and first.endswith(".sh"):
        return None, ("bash", first, *rest)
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


def _starts_a_program(text: str) -> bool:
    """Unlike a mistyped path with a space in it."""
    first = text.split()[0]
    return first.startswith(("python", "pytest", "time")) or " -" in text or bool(shutil.which(first))


def _split(text: str) -> list[str]:
    """A command that was typed as one word."""
    try:
        words = shlex.split(text := text.strip().removeprefix("$ "))
    except ValueError as error:
        raise UsageError(f"Cannot read the command {text!r}: {error}.", "Check its quotes.") from error
    unquoted = re.sub(r"""'[^']*'|"(?:\\.|[^"\\$`])*\"""", "", text)
    return ["bash", "-c", text] if re.search(r"[|&;<>*?$`~\n]|^\w+=", unquoted) else words


def shipped_workloads() -> dict[str, Path]:
    """Each script by the name it is run with, such as "mlx-quantized-step"."""
    folder = (Path(__file__).parent / "workload/shipped").resolve()
    return {script.stem.replace("_", "-"): script for script in sorted(folder.glob("*.py"))}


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


def _allowed(text: str) -> Path:
    path = Path(text).expanduser().resolve()
    if not path.parent.is_dir():
        raise UsageError(f"--allow-write {text}: there is no folder {path.parent}.", "Check the path.")
    return path


def _requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement as error:
        raise UsageError(
            f"--with {text!r} is not a requirement.", "Write NAME, NAME==1.0 or 'NAME @ URL'."
        ) from error
    return text
