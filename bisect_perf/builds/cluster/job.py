"""One build on a worker, through the same Builder as at home.

It is a process of its own, because a Dask task cannot be stopped.
"""

import hashlib
import os
import pickle
import signal
import sys
from contextlib import closing, suppress
from pathlib import Path

from bisect_perf.builds.builder import Builder
from bisect_perf.builds.cluster.messages import BuildReply, BuildRequest, Setup
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.system.cache import Cache
from bisect_perf.system.pythons import find_python
from bisect_perf.system.upkeep import enforce_cap
from bisect_perf.system.uv import Uv
from bisect_perf.system.uv_settings import read_uv_settings


def builder_for(setup: Setup, folder: Path, cache: Cache, request: BuildRequest | None = None) -> Builder:
    """The worker's own uv settings apply, so no credentials travel."""
    settings = read_uv_settings(({}, folder), [])
    uv = Uv(settings.environment(folder / "uv.toml", cache.entry("downloads", setup.key)))
    version = setup.toolchain.python.split()[0]
    python = find_python(uv, setup.python if os.path.exists(setup.python) else version)
    git_dir, origin = (folder / request.repository, request.origin) if request else (folder, "")
    clones = {path: str(folder / name) for path, name in request.submodules.items()} if request else {}
    return Builder(
        cache, uv, git_dir, origin, setup.package, python.path, setup.recipe, clones, lambda _: None
    )


def build(request: BuildRequest, folder: Path) -> BuildReply:
    with closing(Cache(folder / "cache")) as cache:
        builder = builder_for(request.setup, folder, cache, request)
        if request.tool_pins:
            builder.tool_pins.write_text(request.tool_pins)
        try:
            wheel = builder.build(request.commit)
        except Fault as fault:
            return BuildReply(fault.log.read_bytes() if fault.log else b"", fault)
        finally:
            enforce_cap(cache)
        content, pins = wheel.path.read_bytes(), builder.tool_pins.read_text()
        return BuildReply(wheel.log.read_bytes(), wheel, pins, content, hashlib.sha256(content).hexdigest())


def main(exchange: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        try:
            exchange.write_bytes(pickle.dumps(build(pickle.loads(exchange.read_bytes()), exchange.parent)))
        except UserError as error:
            sys.exit(error.message)
        return
    sys.exit("The build was cancelled.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
