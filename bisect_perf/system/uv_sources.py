"""A script's `[tool.uv.sources]`, as the addresses that requirements take."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from bisect_perf.errors import UserError
from bisect_perf.system.pythons import Python


def source_url(package: str, table: Mapping[str, Any], folder: Path, python: Python) -> str:
    """Empty for one that comes from an index."""
    try:
        entries = {canonicalize_name(name): own for name, own in table.get("sources", {}).items()}
        own = entries.get(canonicalize_name(package), [])
        for source in own if isinstance(own, list) else [own]:
            if python.satisfies(Marker(source["marker"]) if "marker" in source else None):
                return _url(source, folder, {index.get("name") for index in table.get("index", ())})
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        hint = "Give it a path that exists, a url, a git address, or the name of an index in the script."
        raise UserError(f"The script's source for {package} cannot be used: {error}.", hint) from error
    return ""


def _url(source: Mapping[str, Any], folder: Path, indexes: set[str]) -> str:
    inside = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    if "git" in source:
        revision = source.get("rev") or source.get("tag") or source.get("branch")
        return f"git+{source['git'].removeprefix('git+')}{f'@{revision}' if revision else ''}{inside}"
    if "url" in source:
        return f"{source['url']}{inside}"
    if "path" in source and (path := folder / Path(source["path"]).expanduser()).exists():
        return path.resolve().as_uri()
    if source.get("index") in indexes - {None}:
        return ""
    raise ValueError(", ".join(f"{key} = {value}" for key, value in source.items()))
