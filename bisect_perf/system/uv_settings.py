"""The user's uv configuration, cut down to where packages come from and how to reach them.

The rest (overrides, cut-off dates, link modes) would silently change what is timed.
"""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w
from packaging.markers import Marker
from packaging.utils import canonicalize_name

from bisect_perf.errors import UserError
from bisect_perf.system.git import outside_any_repository

KEPT_SETTINGS = (
    *("allow-insecure-host", "keyring-provider", "native-tls", "offline", "system-certs"),
    *("index-strategy", "no-index", "torch-backend", "python-downloads", "python-install-mirror"),
    *("http-proxy", "https-proxy", "no-proxy"),
)
KEPT_VARIABLES = (
    *("UV_INSECURE_HOST", "UV_KEYRING_PROVIDER", "UV_NATIVE_TLS", "UV_OFFLINE", "UV_SYSTEM_CERTS"),
    *("UV_CONCURRENT_", "UV_CREDENTIALS_DIR", "UV_HTTP_"),
    *("UV_INDEX_", "UV_TORCH_BACKEND", "UV_PYTHON_DOWNLOADS", "UV_PYTHON_INSTALL_"),
)
DROPPED_VARIABLES = (
    *("UV_INDEX_URL", "VIRTUAL_ENV", "CONDA_PREFIX"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX"),
)
Table = Mapping[str, Any]


@dataclass(frozen=True)
class IndexAddress:
    url: str
    name: str = ""
    settings: Table = field(default_factory=dict, repr=False, compare=False)  # how to take its answers

    @property
    def table(self) -> dict[str, Any]:
        return {"url": self.url, **({"name": self.name} if self.name else {}), **self.settings}


@dataclass(frozen=True)
class UvSettings:
    indexes: tuple[IndexAddress, ...]  # highest priority first
    default_index: IndexAddress | None  # None for uv's own default
    find_links: tuple[str, ...]
    other: Table
    pinned: Mapping[str, IndexAddress] = field(default_factory=dict)  # the only index for these packages

    def projects(self, folder: Path) -> dict[str, Path]:
        """For each pinned package, a file that asks for it: only so does `uv pip` keep to one index."""
        files = {name: folder / f"pinned-{name}" / "pyproject.toml" for name in self.pinned}
        for name, index in self.pinned.items():
            tool = {"sources": {name: {"index": index.name}}, "index": [index.table | {"explicit": True}]}
            project = {"name": f"pinned-{name}", "version": "0", "dependencies": [name]}
            files[name].parent.mkdir(exist_ok=True)
            files[name].write_text(tomli_w.dumps({"project": project, "tool": {"uv": tool}}))
        return files

    def environment(self, config_file: Path, cache_dir: Path) -> dict[str, str]:
        """The variables under which uv sees exactly these settings, which go to `config_file`."""
        tables = [
            index.table | {"default": index is self.default_index}
            for index in filter(None, [*self.indexes, self.default_index])
        ]
        config_file.write_text(tomli_w.dumps({**self.other, "index": tables, "find-links": self.find_links}))
        env = {
            name: value
            for name, value in outside_any_repository(os.environ).items()
            if name not in DROPPED_VARIABLES
            and (not name.startswith("UV_") or name.startswith(KEPT_VARIABLES))
        }
        return env | {"UV_CONFIG_FILE": str(config_file), "UV_CACHE_DIR": str(cache_dir), "NO_COLOR": "1"}


def read_uv_settings(script: tuple[Table, Path], frozen: Sequence[tuple[Table, Path]]) -> UvSettings:
    """Each table comes with its folder. A frozen environment knows best where its pins came from."""
    indexes: list[IndexAddress] = []
    defaults: list[IndexAddress] = []
    find_links: list[str] = []
    other: dict[str, Any] = {}
    pinned: dict[str, IndexAddress] = {}
    for whole, folder in [*frozen, (_from_variables(), Path.cwd()), script, *_config_files()]:
        table = {**whole, **whole.get("pip", {})}
        other = {key: table[key] for key in KEPT_SETTINGS if key in table} | other
        for entry in table.get("index", []):
            own = {
                key: entry[key] for key in ("authenticate", "format", "ignore-error-codes") if key in entry
            }
            address = IndexAddress(_located(entry["url"], folder), entry.get("name", ""), own)
            served = dict.fromkeys(_sourced_from(address.name, table), address)
            pinned = served | pinned
            if entry.get("format") == "flat":
                find_links.append(address.url)
            elif entry.get("explicit"):
                # A project's page lists its files, so it can stand for an index that serves it alone.
                find_links += [f"{address.url.rstrip('/')}/{name}/" for name in served]
            else:
                (defaults if entry.get("default") else indexes).append(address)
        indexes += [IndexAddress(_located(url, folder)) for url in table.get("extra-index-url", [])]
        defaults += [IndexAddress(_located(table["index-url"], folder))] if "index-url" in table else []
        find_links += [_located(link, folder) for link in table.get("find-links", [])]
    named = {_located(table["index-url"], folder): None for table, folder in frozen if "index-url" in table}
    if len(named) > 1:  # each pin then comes from the first that has its version
        indexes += map(IndexAddress, list(named)[1:])
        other["index-strategy"] = "unsafe-first-match"
    return UvSettings(
        tuple(dict.fromkeys(indexes)),
        next(iter(defaults), None),
        tuple(dict.fromkeys(find_links)),
        other,
        pinned,
    )


def default_index_url() -> str:
    from unearth import PackageFinder

    return PackageFinder().sources[0]["url"].rstrip("/")


def _located(address: str, folder: Path) -> str:
    return address if "://" in address else (folder / Path(address).expanduser()).resolve().as_uri()


def _sourced_from(index_name: str, table: Table) -> Iterator[str]:
    for package, sources in table.get("sources", {}).items():
        for source in sources if isinstance(sources, list) else [sources]:
            applies = "marker" not in source or Marker(source["marker"]).evaluate()
            if source.get("index") == index_name and applies:
                yield canonicalize_name(package)


def _from_variables() -> Table:
    def entry(word: str) -> dict[str, Any]:
        name, equals, url = word.partition("=")
        return {"name": name, "url": url} if equals and "/" not in name else {"url": word}

    variable = os.environ.get
    default = variable("UV_DEFAULT_INDEX") or variable("UV_INDEX_URL")
    return {
        "index": [
            *map(entry, variable("UV_INDEX", "").split()),
            *([entry(default) | {"default": True}] if default else []),
        ],
        "extra-index-url": variable("UV_EXTRA_INDEX_URL", "").split(),
        "find-links": [link for link in variable("UV_FIND_LINKS", "").split(",") if link],
    }


def _config_files() -> Iterator[tuple[Table, Path]]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield _read(Path(chosen)) or {}, Path(chosen).parent
        return
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    for candidates in (
        [
            folder / name
            for folder in (Path.cwd(), *Path.cwd().parents)
            for name in ("uv.toml", "pyproject.toml")
        ],
        [user / "uv" / "uv.toml"],
        [Path(folder, "uv", "uv.toml") for folder in system],
    ):
        for path in candidates:
            if os.path.isfile(path) and (table := _read(path)) is not None:
                yield table, path.parent
                break


def _read(path: Path) -> Table | None:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(
            f"{path}, which may configure uv, is not valid TOML: {error}.", "Correct it."
        ) from error
    table: Table | None = document.get("tool", {}).get("uv") if path.name == "pyproject.toml" else document
    return table
