"""From requirements to exact pins, with uv."""

import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bisect_perf.environments.spec import Pin, Surroundings
from bisect_perf.faults import Fault
from bisect_perf.system.process import CommandFailed, last_lines
from bisect_perf.system.pythons import Python
from bisect_perf.system.uv import Uv, check_index


def failure_of(error: CommandFailed, summary: str) -> Fault:
    check_index(error.output)
    return Fault(summary, last_lines(error.output, 25))


def to_pin(line: str) -> Pin:
    requirement = Requirement(line)
    version = next((specifier.version for specifier in requirement.specifier), "")
    return Pin(canonicalize_name(requirement.name), version, requirement.url or "")


def wheels_suffice(
    uv: Uv, requirements: list[str], python: Python | int, as_of: datetime | None, undated: str
) -> bool:
    """A Python that is given by its minor version need not be installed."""
    target = (
        [str(python.path)]
        if isinstance(python, Python)
        else [sys.executable, f"--python-version=3.{python}.99"]
    )
    try:
        uv.run(
            "pip",
            "compile",
            "-",
            "--quiet",
            *("--only-binary=:all:", "--python", *target),
            *_date_options(as_of, [undated]),
            stdin="\n".join(requirements),
        )
    except CommandFailed as error:
        check_index(error.output)
        return False
    return True


def _date_options(as_of: datetime | None, undated: Iterable[str]) -> list[str]:
    exempt = (f"--exclude-newer-package={name}=false" for name in undated)
    return ["--exclude-newer", as_of.isoformat(timespec="seconds"), *exempt] if as_of else []


@dataclass(frozen=True)
class Resolver:
    uv: Uv
    build_arguments: tuple[str, ...]  # for sdists
    scratch: Path
    on_sdist: Callable[[str], None]

    def resolve(
        self,
        requirements: Iterable[str],
        overrides: Iterable[str],
        surroundings: Surroundings,
        undated: Iterable[str],
        *,
        wheels_only: bool = False,
    ) -> dict[str, Pin]:
        """`undated` packages are exempt from the surroundings' date."""
        python = ["--python", str(surroundings.python.path), *self.build_arguments]
        exempt = list(undated)
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            output, overrides_file = Path(name, "pins.txt"), Path(name, "overrides.txt")
            # uv keeps the versions that it finds in its output file, wherever it can.
            output.write_text("".join(f"{pin}\n" for pin in surroundings.pins if not pin.url))
            overrides_file.write_text("\n".join(overrides))
            command = ["pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *python]
            wanted = "\n".join(requirements)
            rebuilt: set[str] = set()
            while True:
                dates = _date_options(surroundings.as_of, exempt)
                files = [*dates, "-o", str(output), "--overrides", str(overrides_file)]
                try:
                    if wheels_only:
                        self.uv.run(*command, *files, "--only-binary=:all:", stdin=wanted)
                    else:
                        self.uv.run_on_wheels(*command, *files, stdin=wanted, on_sdist=self.on_sdist)
                    return {pin.name: pin for pin in map(to_pin, output.read_text().splitlines())}
                except CommandFailed as error:
                    # Its files of that time are gone, or were uploaded again later.
                    absent = re.search(r"there are no versions of ([\w.-]+)", " ".join(error.output.split()))
                    if dates and absent and absent[1] not in exempt:
                        exempt.append(absent[1])
                        continue
                    sdist = re.search(r"Failed to (?:download and )?build `(\S+==\S+)`", error.output)
                    if not dates or not sdist or sdist[1] in rebuilt:
                        summary = "does not build" if sdist else "has requirements that cannot be met"
                        raise failure_of(error, summary) from error
                # The date reaches build tools too, and old ones break on new Pythons. So let uv
                # read that sdist with today's tools; it remembers the answer.
                rebuilt.add(sdist[1])
                try:
                    self.uv.run(*command, "--no-deps", stdin=sdist[1])
                except CommandFailed as error:
                    raise failure_of(error, "does not build") from error
