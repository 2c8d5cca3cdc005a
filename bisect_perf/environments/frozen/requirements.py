"""Requirements files, as `pip freeze`, pip-compile and `uv export` write them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bisect_perf.builds.project import tree_name
from bisect_perf.environments.frozen.listing import WHAT_TO_GIVE, Frozen, read_text
from bisect_perf.environments.spec import Pin
from bisect_perf.errors import UserError
from bisect_perf.excerpts import head_of
from bisect_perf.history.releases import as_version
from bisect_perf.system.addresses import local_path

INDEX_OPTIONS = {
    **dict.fromkeys(("-i", "--index-url"), "index-url"),
    **dict.fromkeys(("-f", "--find-links"), "find-links"),
    "--extra-index-url": "extra-index-url",
}


def lines_in(path: Path, seen: set[Path]) -> Iterator[tuple[Path, str, str]]:
    """Each one's file, option and value, those of included files too. A requirement has no option."""
    seen.add(path.resolve())
    for raw in re.sub(r"\\[ \t]*\r?\n", " ", read_text(path)).splitlines():
        line = re.sub(r"(^|\s)#.*|\s--hash[=\s]+\S+", "", raw).strip()
        line = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), line)
        option = re.fullmatch(r"(--[\w-]+|-\w)[=\s]*(.*)", line)
        name, value = option.groups() if option else ("", line)
        if name not in ("-r", "--requirement"):
            yield path, name, value
        elif (included := (path.parent / value).resolve()) not in seen:
            yield from lines_in(included, seen)


def read_requirements(frozen: Frozen, path: Path) -> None:
    for file, name, value in lines_in(path, set()):
        if name == "--no-index":
            frozen.uv_table["no-index"] = True
        elif key := INDEX_OPTIONS.get(name):
            frozen.uv_table[key] = value if key == "index-url" else [*frozen.uv_table.get(key, []), value]
        elif value and name in ("", "-e", "--editable"):
            frozen.entries.append(_entry(frozen, value, file, editable=bool(name)))


def _entry(frozen: Frozen, text: str, path: Path, *, editable: bool) -> tuple[Pin | None, Marker | None]:
    if egg := re.fullmatch(r"(\w[\w+]*://\S+?)[#&]egg=([\w.-]+)(?:\[\S*\])?(?:&(\S+))?", text):
        text = f"{egg[2]} @ {egg[1]}{'#' + egg[3] if egg[3] else ''}"
    elif (editable and " @ " not in text) or re.match(r"[./]|file:", text):
        return _unnamed(frozen, re.sub(r"\[[^\[]*\]$", "", text), path), None
    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise UserError(
            f"{path} has a line that is not a requirement: {head_of(text, 200)}", WHAT_TO_GIVE
        ) from error
    name = canonicalize_name(requirement.name)
    if requirement.url:
        return frozen.located(name, requirement.url), requirement.marker
    for specifier in requirement.specifier:
        if specifier.operator in ("==", "===") and "*" not in specifier.version:
            version = str(as_version(specifier.version) or specifier.version)
            return Pin(name, version), requirement.marker
    raise UserError(f"{path} does not pin {text} to one version.", WHAT_TO_GIVE)


def _unnamed(frozen: Frozen, location: str, path: Path) -> Pin | None:
    place = local_path(location) or path.parent / location
    if name := place.name.partition("-")[0] if place.suffix == ".whl" else tree_name(place):
        return frozen.located(canonicalize_name(name), str(place.resolve()))
    frozen.left_out.append(location)
    return None
