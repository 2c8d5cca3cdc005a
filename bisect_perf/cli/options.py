"""The Python interface's keywords as the commands' options."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand, TyperGroup

from bisect_perf.options import COMMON, RESULTS, BisectOptions, Several

Workload = Annotated[list[str] | None, typer.Argument(metavar="SCRIPT ARGS", hidden=True)]
ResultFile = Annotated[Path, typer.Argument(metavar="RESULT.json", hidden=True)]
OPTIONS: Mapping[str, object] = {
    "good": Annotated[
        str, COMMON, "REV", "The fast one: a release, date, commit, lock file or venv. Default: found."
    ],
    "bad": Annotated[str, COMMON, "REV", "The slow one. Default: the installed release, else the newest."],
    "side": Annotated[
        Several,
        COMMON,
        "SIDE",
        'A revision, REV+FILE.patch, requirement or folder, then variables: "1.2 K=V".',
    ],
    "fail_if_slower": Annotated[bool, COMMON, "", "Exit with 5 as soon as a side is shown slower."],
    **BisectOptions.__annotations__,
    "label": Annotated[Several, RESULTS, "NAME", "What reports call a side. One for each, in order."],
}


def _plain(parameters: list[Any]) -> list[Any]:
    """typer shows its own flags, such as --help, as if they took a `<bool>`."""
    for each in parameters:
        if getattr(each, "is_flag", False):
            each.metavar = ""
    return parameters


class PlainFlags(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _plain(super().get_params(ctx))


class PlainGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _plain(super().get_params(ctx))


def taking(*names: str) -> Callable[[Callable[..., None]], Any]:
    """Give a command these options, in place of its **options."""

    def declare(command: Any) -> Any:
        parameters = [*signature(command).parameters.values()][:-1]
        for name in filter(names.__contains__, OPTIONS):
            kind, panel, metavar, text = get_args(OPTIONS[name])
            flag, default = "--" + name.rstrip("_").replace("_", "-"), False if kind is bool else None
            option = typer.Option(
                default, flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False
            )
            typed = list[str] if kind == Several else bool if kind is bool else str
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=typed))
        command.__signature__ = Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return declare
