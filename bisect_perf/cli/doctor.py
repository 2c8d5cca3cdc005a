"""The `doctor` command: is this machine fit for measuring?"""

import sys
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from bisect_perf.machine.checkup import check_up
from bisect_perf.machine.description import describe_machine
from bisect_perf.machine.noise import Noise

NOISE_SECONDS = 4.0
FEW_PAIRS, MANY_PAIRS = 10, 100
LABEL_WIDTH = 17


def show_doctor(console: Console, sensor_command: str | None) -> None:
    machine = describe_machine(Path(sys.executable))
    _section(console, "Machine", [(label, Text(text)) for label, text in machine.facts.items()])
    with console.status("Reading the sensors and measuring the noise"):
        checkup = check_up(sensor_command, NOISE_SECONDS)
    sensors = [(name, Text(text, "" if works else "yellow")) for name, text, works in checkup.sensor_rows()]
    _section(console, "Sensors", sensors)
    _section(console, "Noise now", [(label, Text(text)) for label, text in _noise_rows(checkup.noise)])
    advice = checkup.advice(machine) or ["Nothing: this machine is ready."]
    _section(console, "What to change", [("-", Text(text)) for text in advice], label_width=1)


def _noise_rows(noise: Noise) -> list[tuple[str, str]]:
    few, many = noise.smallest_slowdown(FEW_PAIRS), noise.smallest_slowdown(MANY_PAIRS)
    return [
        ("Test", f"{noise.runs} runs of {noise.typical_seconds * 1000:.0f} ms of Python on one core"),
        ("Run to run", f"±{noise.scatter:.1%}; the middle 80% of runs span {noise.spread:.1%}"),
        ("Smallest slowdown", f"about {few:.1%} with {FEW_PAIRS} runs a side, {many:.1%} with {MANY_PAIRS}"),
    ]


def _section(
    console: Console, title: str, rows: Iterable[tuple[str, Text]], label_width: int = LABEL_WIDTH
) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", min_width=label_width, no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(Text(label), text)
    console.print(Text(title, "bold"))
    console.print(Padding(table, (0, 0, 1, 2), expand=False))
