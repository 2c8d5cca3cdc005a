"""`perf-bisect cache`: what is kept between runs, and making room."""

from datetime import datetime
from typing import Annotated

import typer
from rich.filesize import decimal

from bisect_perf.cli.options import PlainFlags, PlainGroup
from bisect_perf.system import upkeep
from bisect_perf.system.cache import Cache

app = typer.Typer(cls=PlainGroup, help="List, prune or clear what is kept between runs.")

_DAY = 24 * 3600


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_cache()


@app.command("list", cls=PlainFlags)
def list_cache() -> None:
    """Show where the cache is and what takes its space."""
    cache, cap = Cache(), upkeep.size_cap()
    entries = upkeep.list_entries(cache)
    typer.echo(f"{cache.root}: {decimal(upkeep.total_bytes(entries))} of at most {decimal(cap)}")
    if entries:
        typer.echo(f"\n{'Kind':<14}{'Entries':>7}{'Size':>12}  Last used")
    for kind in sorted({entry.kind for entry in entries}):
        group = [entry for entry in entries if entry.kind == kind]
        size, used = decimal(upkeep.total_bytes(group)), datetime.fromtimestamp(group[-1].last_used)
        typer.echo(f"{kind:<14}{len(group):>7}{size:>12}  {used:%Y-%m-%d %H:%M}")


@app.command(cls=PlainFlags)
def prune(
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Shrink to this, such as 5GB.", show_default="the cap")
    ] = None,
    days: Annotated[int, typer.Option(min=0, help="Remove what has been unused for this many days.")] = 30,
) -> None:
    """Remove old entries, then the least recently used until the rest fits."""
    cap = upkeep.size_cap() if max_size is None else upkeep.parse_size(max_size)
    _tell(upkeep.prune(Cache(), cap, days * _DAY))


@app.command(cls=PlainFlags)
def clear(
    journals: Annotated[
        bool, typer.Option("--journals", help="Also remove the journals that interrupted runs resume from.")
    ] = False,
) -> None:
    """Remove every clone, build and environment that no run is using."""
    _tell(upkeep.clear(Cache(), journals=journals))


def _tell(removal: upkeep.Removal) -> None:
    noun = "entry" if removal.entries == 1 else "entries"
    kept = f" Kept {removal.in_use} in use by a run." if removal.in_use else ""
    typer.echo(f"Removed {removal.entries} {noun}, {decimal(removal.freed_bytes)}.{kept}")
