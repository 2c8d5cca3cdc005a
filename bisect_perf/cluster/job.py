"""One build on a worker, through the same Builder as at home.

It is a process of its own, because a Dask task cannot be stopped. It stops when its standard input
closes: the build was cancelled, or the worker died.
"""

import hashlib
import os
import pickle
import signal
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

from bisect_perf.builds.builder import Builder, BuildFailed
from bisect_perf.cache.store import Cache
from bisect_perf.cache.upkeep import enforce_cap
from bisect_perf.cluster.orders import Order, Parcel, Setup
from bisect_perf.environments.pythons import find_python
from bisect_perf.environments.uv import Uv
from bisect_perf.environments.uv_settings import read_uv_settings
from bisect_perf.errors import UserError


def builder_for(setup: Setup, folder: Path, cache: Cache, order: Order | None = None) -> Builder:
    """The worker's own uv settings apply, so no credentials travel."""
    settings = read_uv_settings(({}, folder), [])
    uv = Uv(settings.environment(folder / "uv.toml", cache.entry("downloads", setup.key)))
    version = setup.toolchain.python.split()[0]
    python = find_python(uv, setup.python if os.path.exists(setup.python) else version)
    return Builder(
        cache,
        uv,
        git_dir=folder / (order.repository if order else ""),
        origin=order.origin if order else "",
        package=setup.package,
        python=python.path,
        recipe=setup.recipe,
        submodule_clones={path: str(folder / name) for path, name in order.submodules.items()}
        if order
        else {},
        on_line=lambda line: None,
    )


def build(order: Order, folder: Path) -> Parcel:
    with closing(Cache(folder / "cache")) as cache:
        builder = builder_for(order.setup, folder, cache, order)
        if order.tool_pins:
            builder.tool_pins.write_text(order.tool_pins)
        try:
            wheel = builder.build(order.commit, clean=order.clean, submodule_at=order.submodule_at)
        except BuildFailed as failure:
            return Parcel(failure.log.read_bytes(), "", failure)
        finally:
            enforce_cap(cache)
        content = wheel.path.read_bytes()
        return Parcel(
            log=wheel.log.read_bytes(),
            tool_pins=builder.tool_pins.read_text() if builder.tool_pins.exists() else "",
            name=wheel.path.name,
            wheel=content,
            sha256=hashlib.sha256(content).hexdigest(),
            grade=wheel.grade,
            seconds=wheel.seconds,
            notes=wheel.notes,
            missing=wheel.missing,
        )


def _interrupt_at_end_of_input() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main(exchange: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_interrupt_at_end_of_input, daemon=True).start()
    with suppress(KeyboardInterrupt):
        try:
            exchange.write_bytes(pickle.dumps(build(pickle.loads(exchange.read_bytes()), exchange.parent)))
        except UserError as error:
            sys.exit(error.message)
        return
    sys.exit("The build was cancelled.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
