"""The `doctor` command: is this machine fit for measuring?"""

from rich.console import Console

from bisect_perf.machine.description import describe_machine


def show_doctor(console: Console, sensor_command: str | None) -> None:
    for label, value in describe_machine().facts.items():
        console.print(f"{label}: {value}", markup=False)
