"""The options, each declared once."""

from pathlib import Path
from typing import Annotated, Any

import typer

WHAT, WORKLOAD, MEASURING, BUILDING, COOLING, RESULTS = (
    "What to search",
    "Workload",
    "Measuring",
    "Source builds",
    "Cooldown",
    "Results",
)


def _option(name: str, metavar: str, panel: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


Words = list[str] | None
Workload = Annotated[Words, typer.Argument(metavar="SCRIPT ARGS", hidden=True)]
Good = Annotated[
    str,
    _option("--good", "REV", WHAT, "The fast one: a release, tag, branch or commit, or a lock file or venv."),
]
Bad = Annotated[
    str, _option("--bad", "REV", WHAT, "The slow one. If it is the older one, the search is for the fix.")
]
Sides = Annotated[
    Words,
    _option(
        "--side", "SIDE", WHAT, 'A revision, requirement or folder, then variables: "1.2 K=V". Two or more.'
    ),
]
Package = Annotated[
    str, _option("--package", "NAME[EXTRAS]", WHAT, "The package, where the script does not show it.")
]
Repositories = Annotated[
    Words,
    _option(
        "--repo", "[NAME=]PATH_OR_URL", WHAT, "Its repository; with NAME, a dependency's or a submodule's."
    ),
]
ReleasesOnly = Annotated[bool, _option("--releases-only", "", WHAT, "Stop at the pair of releases.")]
CheckLatest = Annotated[
    bool, _option("--check-latest", "", WHAT, "Also say whether the newest code is still slow.")
]

Python = Annotated[str, _option("--python", "VERSION_OR_PATH", WORKLOAD, "The Python for every revision.")]
With = Annotated[
    Words, _option("--with", "REQUIREMENT", WORKLOAD, "Another package that the workload needs.")
]
Env = Annotated[Words, _option("--env", "K=V", WORKLOAD, "A variable for every run.")]
AsOf = Annotated[str, _option("--as-of", "DATE", WORKLOAD, "Resolve dependencies as of this date.")]

Metric = Annotated[str, _option("--metric", "NAME", MEASURING, "A printed metric, or wall, cpu or memory.")]
MetricRegex = Annotated[
    str, _option("--metric-regex", "REGEX", MEASURING, "Read metrics from the output with this pattern.")
]
MinEffect = Annotated[
    str, _option("--min-effect", "PERCENT", MEASURING, "The smallest change that matters. Default: 3%.")
]
Timeout = Annotated[
    str, _option("--timeout", "TIME", MEASURING, "For one run. Default: 50 times the good end's, 1m or more.")
]
MaxTime = Annotated[str, _option("--max-time", "TIME", MEASURING, "Stop after this long, such as 30m.")]
MaxRuns = Annotated[str, _option("--max-runs", "N", MEASURING, "Stop after this many runs. Default: 5000.")]

BuildEnv = Annotated[Words, _option("--build-env", "K=V", BUILDING, "A variable for every build.")]
ConfigSetting = Annotated[
    Words, _option("--config-setting", "K=V", BUILDING, "A setting for the build backend.")
]
Patch = Annotated[Words, _option("--patch", "FILE", BUILDING, "A fix to apply to the commits that it fits.")]
Skip = Annotated[Words, _option("--skip", "REV..REV", BUILDING, "Commits not to test.")]
BuildCommand = Annotated[
    str, _option("--build-command", "COMMAND", BUILDING, "Builds a wheel, in place of the project's backend.")
]
WheelUrl = Annotated[
    str, _option("--wheel-url", "TEMPLATE", BUILDING, "Where per-commit wheels are published.")
]
Subdirectory = Annotated[
    str, _option("--subdirectory", "DIR", BUILDING, "The package's folder in its repository.")
]
Cluster = Annotated[
    str, _option("--cluster", "ADDRESS", BUILDING, "Build on the workers of this Dask scheduler.")
]

Delay = Annotated[
    str, _option("--delay", "SECONDS", COOLING, "A fixed pause before each run; 0 turns cooldown off.")
]
Sensor = Annotated[str, _option("--sensor", "COMMAND", COOLING, "A command that prints degrees Celsius.")]
MaxTemp = Annotated[
    str, _option("--max-temp", "CELSIUS", COOLING, "Wait while the machine is hotter than this.")
]

Output = Annotated[
    Path | None, _option("--output", "DIR", RESULTS, "The reports' folder. Default: a new one here.")
]
Json = Annotated[Path | None, _option("--json", "FILE", RESULTS, "Also write result.json to this file.")]
NoProfile = Annotated[bool, _option("--no-profile", "", RESULTS, "Do not profile the culprit.")]
FailIfSlower = Annotated[
    bool, _option("--fail-if-slower", "", RESULTS, "Exit with 5 if a side is slower than the first.")
]
Yes = Annotated[bool, _option("--yes", "", WHAT, "Run what the file holds without asking.")]
ResultFile = Annotated[Path, typer.Argument(metavar="RESULT.json", hidden=True)]

FLAGS = ("--releases-only", "--check-latest", "--no-profile", "--fail-if-slower", "--yes")
