"""The Python interface's keywords as the commands' options."""

from collections.abc import Callable, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from bisect_perf.options import RESULTS, WHAT, BisectOptions, Several

Workload = Annotated[list[str] | None, typer.Argument(metavar="SCRIPT ARGS", hidden=True)]
ResultFile = Annotated[Path, typer.Argument(metavar="RESULT.json", hidden=True)]
OPTIONS: Mapping[str, object] = {
    "good": Annotated[
        str, WHAT, "REV", "The fast one: a release, date, commit, lock file or venv. Default: found."
    ],
    "bad": Annotated[str, WHAT, "REV", "The slow one. Default: the installed release, else the newest."],
    "side": Annotated[
        Several, WHAT, "SIDE", 'A revision, REV+FILE.patch, requirement or folder, then variables: "1.2 K=V".'
    ],
    **BisectOptions.__annotations__,
    "fail_if_slower": Annotated[bool, RESULTS, "", "Exit with 5 as soon as a side is shown slower."],
}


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
