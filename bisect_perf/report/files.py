"""Writing a result's files, and reading a result that someone else wrote."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from bisect_perf.errors import UserError
from bisect_perf.report.document import Block
from bisect_perf.report.flames import speedscope
from bisect_perf.report.markdown import render_markdown, render_short
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.page import render_page
from bisect_perf.report.plots import draw
from bisect_perf.report.remedies import PREAMBLE
from bisect_perf.report.sharing import without_local_paths
from bisect_perf.report.text import one_line
from bisect_perf.result import Result

SIZE_LIMIT = 25 * 2**20  # the most that can be attached to an issue
LOG_BYTES = 1_000_000
PROFILES = "profile.speedscope.json"
_WHAT_TO_GIVE = "Give the result.json that perf-bisect wrote, unedited."
_CREDIT = re.compile(rb"Measured with perf\\?-bisect")
_RESULT = re.compile(rb'\A\s*\{\s*"schema": \d+,\s*"outcome"')
_PATCH = re.compile(rb"\A" + PREAMBLE.encode())
# What shows each file to be the tool's own.
_MARKS = {
    "result.json": _RESULT,
    "report.md": _CREDIT,
    "report.html": _CREDIT,
    "plot.png": re.compile(rb"\A\x89PNG(?!.{0,200}Software)", re.DOTALL),  # and a result beside it
    PROFILES: re.compile(rb'\A\{"exporter": "perf-bisect"'),
    "debug.log": re.compile(rb"\A *\d+\.\d\d  perf-bisect"),
}


def destinations(output: Path | Literal[True] | None, json_copy: Path | None) -> list[Path]:
    """What the tool is going to write: the folder, unless that also holds the user's own files."""
    paths = [json_copy] if json_copy else []
    if isinstance(output, Path):
        names = {*_MARKS, "logs", *(path.name for path in _patches_in(output))}
        is_shared = output.is_dir() and not names.issuperset(os.listdir(output))
        paths += [output / name for name in _MARKS] if is_shared else [output]
    return paths


def check_destination(
    output: Path | Literal[True] | None, json_copy: Path | None, *, has_patches: bool = False
) -> None:
    """Found out now, not after an hour of runs."""
    if json_copy and json_copy.is_dir():
        raise UserError(f"--json {json_copy} is a folder.", "Name a file.")
    copy_folder = json_copy.parent if json_copy and not json_copy.exists() else None
    for wanted in filter(None, [Path() if output is True else output, copy_folder]):
        nearest = next(path for path in (wanted.absolute(), *wanted.absolute().parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            hint = "Choose another place with --output or --json."
            raise UserError(f"Cannot write the reports in {nearest}.", hint)
    wanted_files = (
        [(output / name, mark) for name, mark in _MARKS.items()] if isinstance(output, Path) else []
    )
    wanted_files += (
        [(path, _PATCH) for path in _patches_in(output)] if isinstance(output, Path) and has_patches else []
    )
    for path, mark in [*wanted_files, *([(json_copy, _RESULT)] if json_copy else [])]:
        if not _is_replaceable(path, mark):
            option = "--json" if path is json_copy else "--output"
            raise UserError(
                f"{option} would replace {path}, which perf-bisect did not write.", "Choose another place."
            )


def _is_replaceable(path: Path, mark: re.Pattern[bytes]) -> bool:
    if not path.is_file() or not path.stat().st_size or path.is_relative_to("/dev"):
        return not path.is_dir()
    if mark is _MARKS["plot.png"] and not path.with_name("result.json").exists():
        return False
    with path.open("rb") as file:
        return bool(mark.search(file.read(4 * SIZE_LIMIT)))


def folder_for(output: Path | Literal[True] | None) -> Path | None:
    name, number = f"perf-bisect-{datetime.now():%Y%m%d-%H%M%S}", 1
    while output is True:
        with suppress(FileExistsError):
            (folder := Path(name if number == 1 else f"{name}-{number}")).mkdir()
            return folder
        number += 1
    return output


def write_reports(result: Result, folder: Path | None, json_copy: Path | None = None) -> None:
    """The data goes first, since `perf-bisect report` can make all the rest from it."""
    stored = (result.model_dump_json(indent=1) + "\n").encode()
    try:
        if folder:
            _write(folder / "result.json", stored)
            _write_formats(result, folder)
    finally:
        if json_copy:
            _write(json_copy, stored)


def write_patches(patches: Mapping[str, str], folder: Path) -> None:
    """An earlier run's would seem to belong to this report."""
    for stale in _patches_in(folder):
        if _is_replaceable(stale, _PATCH):
            stale.unlink()
    for name, text in patches.items():
        _write(folder / name, text.encode())


def _patches_in(folder: Path) -> list[Path]:
    return [*folder.glob("undo.patch"), *folder.glob("undo-[0-9].patch")]


def write_verification(title: str, blocks: Sequence[Block]) -> Path:
    folder = folder_for(True)
    assert folder
    _write(folder / "verification.md", render_short(title, blocks).encode())
    return folder / "verification.md"


def write_log(path: Path, source: Path | None, fallback: str, scrubbed: Callable[[str], str]) -> None:
    """The end of a build's log or, where there is none, the fallback."""
    text = fallback
    if source and source.exists():
        with source.open("rb") as log:
            log.seek(max(0, source.stat().st_size - LOG_BYTES))
            text = log.read().decode(errors="replace")
    _write(path, scrubbed(text).encode())


def _write_formats(result: Result, folder: Path) -> None:
    data = Measurements(without_local_paths(result))
    explanation, profiles = data.main_explanation(), folder / PROFILES
    if explanation and explanation.frames:
        _write(profiles, speedscope(explanation, [*map(data.label, data.deciding_sides()[:2])]).encode())
    elif _is_replaceable(profiles, _MARKS[PROFILES]):  # an earlier run's would seem to belong to this report
        profiles.unlink(missing_ok=True)
    _write(folder / "report.md", render_markdown(data).encode())
    plots = draw(data)
    _write(folder / "report.html", render_page(data, plots.figures).encode())
    _write(folder / "plot.png", plots.png)


def add_to_step_summary(folder: Path | None) -> None:
    if folder and (step_summary := os.environ.get("GITHUB_STEP_SUMMARY")):
        try:
            with open(step_summary, "a", encoding="utf-8") as file:
                file.write("\n" + (folder / "report.md").read_text(encoding="utf-8"))
        except OSError as error:
            hint = f"Unset GITHUB_STEP_SUMMARY or make that file writable. The reports are in {folder}."
            raise UserError(f"Cannot add to the step summary: {error.strerror}.", hint) from error


def _write(path: Path, content: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            path.write_bytes(content)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}.", "Make room, or choose another place."
        ) from error


def load_result(path: Path) -> Result:
    try:
        with path.open("rb") as file:
            content = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.", _WHAT_TO_GIVE) from error
    if len(content) > SIZE_LIMIT:
        raise UserError(f"{path} is over {SIZE_LIMIT >> 20} MiB, the limit for a result.", _WHAT_TO_GIVE)
    try:
        stored = json.loads(content)
        clean = json.dumps(stored, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {one_line(str(error), 200)}.", _WHAT_TO_GIVE) from error
    if not isinstance(stored, dict) or "schema" not in stored:
        raise UserError(f"{path} is not a result of perf-bisect: it has no `schema`.", _WHAT_TO_GIVE)
    if isinstance(stored["schema"], int) and stored["schema"] > 1:
        raise UserError(f"{path} was written by a newer perf-bisect.", "Upgrade perf-bisect to read it.")
    try:
        return Result.model_validate_json(clean)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False)[:8]
        lines = [one_line(f"{'.'.join(map(str, each['loc']))}: {each['msg']}", 160) for each in problems]
        raise UserError(
            f"{path} does not match the result schema.", _WHAT_TO_GIVE, "\n".join(lines)
        ) from error
