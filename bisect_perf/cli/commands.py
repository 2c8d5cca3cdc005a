"""The commands. Each imports its work late, so that help and usage errors are quick."""

import typer

from bisect_perf.cli import cache
from bisect_perf.cli import options as o
from bisect_perf.errors import UsageError

OTHER_COMMANDS = """\
Other commands, each with its own --help:

compare (sides by metrics), verify (repeat a result's deciding comparison), report (render a result again),
demo, doctor (is this machine fit for measuring?), cache."""
BEFORE_THE_SCRIPT = {"allow_interspersed_args": False}


def _app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")


main_command, other_commands = _app(), _app()
other_commands.add_typer(cache.app, name="cache")


def dispatch(words: list[str]) -> None:
    if words[:1] == ["--version"]:
        from importlib.metadata import version

        typer.echo(f"perf-bisect {version('perf-bisect')}")
        return
    is_other = words[:1] and words[0] in ("compare", "verify", "report", "demo", "doctor", "cache")
    (other_commands if is_other else main_command)(words or ["--help"], prog_name="perf-bisect", obj=words)


@main_command.command(context_settings=BEFORE_THE_SCRIPT, epilog=OTHER_COMMANDS)
def bisect(
    context: typer.Context,
    workload: o.Workload = None,
    good: o.Good = "",
    bad: o.Bad = "",
    package: o.Package = "",
    repo: o.Repositories = None,
    releases_only: o.ReleasesOnly = False,
    check_latest: o.CheckLatest = False,
    python: o.Python = "",
    requirements: o.With = None,
    env: o.Env = None,
    as_of: o.AsOf = "",
    metric: o.Metric = "",
    metric_regex: o.MetricRegex = "",
    min_effect: o.MinEffect = "",
    timeout: o.Timeout = "",
    max_time: o.MaxTime = "",
    max_runs: o.MaxRuns = "",
    build_env: o.BuildEnv = None,
    config_setting: o.ConfigSetting = None,
    patch: o.Patch = None,
    skip: o.Skip = None,
    build_command: o.BuildCommand = "",
    wheel_url: o.WheelUrl = "",
    subdirectory: o.Subdirectory = "",
    cluster: o.Cluster = "",
    delay: o.Delay = "",
    sensor: o.Sensor = "",
    max_temp: o.MaxTemp = "",
    output: o.Output = None,
    json: o.Json = None,
    no_profile: o.NoProfile = False,
) -> None:
    """Find the commit that made a Python package slower.

    `perf-bisect --good 0.22.1 --bad 0.23.1 repro.py`

    Options go before the script. In its place, give a shipped workload's name, or `--` and a command.
    """
    if not (good and bad):
        late = any(word.startswith(("--good", "--bad")) for word in workload or [])
        hint = "Options go before the script; what follows it is the script's own." if late else ""
        raise UsageError(
            "Both --good and --bad are needed.",
            hint or "For example: perf-bisect --good 1.0 --bad 2.0 repro.py",
        )
    from bisect_perf.cli.parsing import settings_from

    settings = settings_from(context.params, context.obj)
    from bisect_perf.cli.running import Destination, run_bisection

    raise typer.Exit(run_bisection(settings, Destination.checked(output, json)))


@other_commands.command(context_settings=BEFORE_THE_SCRIPT)
def compare(
    context: typer.Context,
    workload: o.Workload = None,
    side: o.Sides = None,
    package: o.Package = "",
    repo: o.Repositories = None,
    releases_only: o.ReleasesOnly = False,
    python: o.Python = "",
    requirements: o.With = None,
    env: o.Env = None,
    as_of: o.AsOf = "",
    metric: o.Metric = "",
    metric_regex: o.MetricRegex = "",
    min_effect: o.MinEffect = "",
    timeout: o.Timeout = "",
    max_time: o.MaxTime = "",
    max_runs: o.MaxRuns = "",
    build_env: o.BuildEnv = None,
    config_setting: o.ConfigSetting = None,
    patch: o.Patch = None,
    build_command: o.BuildCommand = "",
    wheel_url: o.WheelUrl = "",
    subdirectory: o.Subdirectory = "",
    cluster: o.Cluster = "",
    delay: o.Delay = "",
    sensor: o.Sensor = "",
    max_temp: o.MaxTemp = "",
    output: o.Output = None,
    json: o.Json = None,
    fail_if_slower: o.FailIfSlower = False,
) -> None:
    """Compare versions, libraries or variables: each side against the first, on every metric."""
    if len(side or []) < 2:
        raise UsageError(
            "compare needs two or more --side options, before the script.",
            "For example: perf-bisect compare --side 1.0 --side 2.0 repro.py",
        )
    from bisect_perf.cli.parsing import settings_from

    settings = settings_from(context.params, context.obj)
    from bisect_perf.cli.running import Destination, run_comparison

    raise typer.Exit(
        run_comparison(settings, Destination.checked(output, json), fail_if_slower=fail_if_slower)
    )


@other_commands.command()
def verify(
    context: typer.Context,
    result: o.ResultFile,
    yes: o.Yes = False,
    repo: o.Repositories = None,
    python: o.Python = "",
    env: o.Env = None,
    build_env: o.BuildEnv = None,
    timeout: o.Timeout = "",
    max_time: o.MaxTime = "",
    delay: o.Delay = "",
    sensor: o.Sensor = "",
    max_temp: o.MaxTemp = "",
) -> None:
    """Repeat a result's deciding comparison on this machine. Shows what it would run, and asks first."""
    from bisect_perf.cli.parsing import settings_from
    from bisect_perf.cli.verify import run_verification

    raise typer.Exit(run_verification(result, settings_from(context.params, context.obj), agreed=yes))


@other_commands.command()
def report(result: o.ResultFile, output: o.Output = None) -> None:
    """Render a result's reports again."""
    from bisect_perf.cli.running import Destination, publish
    from bisect_perf.report.files import load_result
    from bisect_perf.report.privacy import scrub

    publish(scrub(load_result(result)), Destination.checked(output, None))


@other_commands.command()
def demo(output: o.Output = None, json: o.Json = None) -> None:
    """Bisect a small generated repository, with real builds and timing. Needs no network."""
    from bisect_perf.cli.running import Destination, run_bisection
    from bisect_perf.demo.staging import demo_settings

    destination = Destination.checked(output, json)
    with demo_settings() as settings:
        raise typer.Exit(run_bisection(settings, destination))


@other_commands.command()
def doctor(sensor: o.Sensor = "") -> None:
    """Show this machine's description, sensors and noise, and what to change."""
    from rich.console import Console

    from bisect_perf.cli.doctor import show_doctor

    show_doctor(Console(), sensor or None)
