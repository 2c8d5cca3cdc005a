"""The commands. Each imports its work late, so that help and usage errors are quick."""

import os
import sys
from pathlib import Path
from typing import Any

import typer
from rich.console import Console

from bisect_perf import api
from bisect_perf.cli import cache
from bisect_perf.cli.answering import Terminal
from bisect_perf.cli.defaults import with_defaults
from bisect_perf.cli.display import terminal
from bisect_perf.cli.options import PlainFlags, ResultFile, Workload, taking
from bisect_perf.options import BisectOptions, CompareOptions, VerifyOptions, settings_from
from bisect_perf.settings import DISTRIBUTION, Settings

OTHER_COMMANDS = """\
Other commands, each with its own --help:

compare (sides by metrics), verify (repeat a result's deciding comparison), report (render a result again),
demo, doctor (is this machine fit for measuring?), cache."""
EXIT_STATUS = {"found": 0, "gradual": 0, "compared": 0, "no-regression": 3, "inconclusive": 4}
SLOWER_STATUS = 5
HELP = {"help_option_names": ["-h", "--help"]}
BEFORE_THE_SCRIPT = {"allow_interspersed_args": False, **HELP}


def _app() -> typer.Typer:
    return typer.Typer(
        context_settings=HELP,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )


main_command, other_commands = _app(), _app()
other_commands.add_typer(cache.app, name="cache")


def dispatch(words: list[str]) -> None:
    if words[:1] == ["--version"]:
        from importlib.metadata import version

        typer.echo(f"perf-bisect {version(DISTRIBUTION)}")
        return
    typed = words
    if "_PERF_BISECT_COMPLETE" in os.environ:  # a shell asks, and gives the words in a variable
        typed = (os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")).split()[1:]
    is_other = typed[:1] and typed[0] in ("compare", "verify", "report", "demo", "doctor", "cache")
    (other_commands if is_other else main_command)(words or ["--help"], prog_name="perf-bisect", obj=words)


def _with_output(options: dict[str, Any]) -> Settings:
    return settings_from("", options | {"output": options["output"] or True})


def _script_and_arguments(context: typer.Context, workload: list[str] | None) -> list[str]:
    """With the `--` that typer drops, which marks a command."""
    words = workload or []
    before = context.obj[: len(context.obj) - len(words)]
    return ["--", *words] if not words or before[-1:] == ["--"] else words


@main_command.command(cls=PlainFlags, context_settings=BEFORE_THE_SCRIPT, epilog=OTHER_COMMANDS)
@taking("good", "bad", *BisectOptions.__annotations__)
def bisect(context: typer.Context, workload: Workload = None, **options: Any) -> None:
    """Find the commit that made a Python package slower.

    `perf-bisect --good 0.22.1 --bad 0.23.1 repro.py`

    Options go before the script. In its place, give a shipped workload, `--asv`, or `--` and a command.
    """
    options, words = with_defaults(options, _script_and_arguments(context, workload), Path.cwd())
    options["output"] = options["output"] or True
    with terminal(options["verbose"]) as observer:
        result = api.bisect(*words, stdin=sys.stdin, observer=observer, **options)
    raise typer.Exit(EXIT_STATUS[result.outcome])


@other_commands.command(cls=PlainFlags, context_settings=BEFORE_THE_SCRIPT)
@taking("side", "label", "fail_if_slower", *CompareOptions.__annotations__)
def compare(context: typer.Context, workload: Workload = None, **options: Any) -> None:
    """Compare versions, libraries or variables: each side against the first, on every metric."""
    options, words = with_defaults(options, _script_and_arguments(context, workload), Path.cwd())
    options |= {"output": options["output"] or True, "side": options["side"] or []}
    with terminal(options["verbose"]) as observer:
        result = api.compare(*words, stdin=sys.stdin, observer=observer, **options)
    raise typer.Exit(SLOWER_STATUS if result.gate == "failed" else EXIT_STATUS[result.outcome])


@other_commands.command(cls=PlainFlags)
@taking("yes", *VerifyOptions.__annotations__)
def verify(result: ResultFile, **options: Any) -> None:
    """Repeat a result's deciding comparison on this machine. Shows what it would run, and asks first."""
    from bisect_perf.cli.verify import show_verification

    reported = api.load_result(result)
    with terminal(options["verbose"]) as observer:
        here = api.verify(reported, stdin=sys.stdin, observer=observer, **options)
    raise typer.Exit(show_verification(reported, here))


@other_commands.command(cls=PlainFlags)
@taking("output")
def report(result: ResultFile, **options: Any) -> None:
    """Render a result's reports again."""
    from bisect_perf.report.files import add_to_step_summary, check_destination, folder_for, write_reports
    from bisect_perf.report.privacy import scrub

    stored, output = scrub(api.load_result(result)), _with_output(options).output
    check_destination(output, None)
    with Terminal().reporting(stored, folder := folder_for(output)):
        write_reports(stored, folder)
        add_to_step_summary(folder)


@other_commands.command(cls=PlainFlags)
@taking("output", "json", "verbose")
def demo(**options: Any) -> None:
    """Bisect a small generated repository, with real builds and timing. Needs no network."""
    from bisect_perf.demo.staging import demo_settings
    from bisect_perf.wiring import investigate

    given = _with_output(options)
    with demo_settings(given) as settings, terminal(given.verbose) as observer:
        result = investigate(settings, observer)
    raise typer.Exit(EXIT_STATUS[result.outcome])


@other_commands.command(cls=PlainFlags)
@taking("sensor")
def doctor(**options: Any) -> None:
    """Show this machine's description, sensors and noise, and what to change."""
    from bisect_perf.cli.doctor import show_doctor

    show_doctor(Console(), options["sensor"])
