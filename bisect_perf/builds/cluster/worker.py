"""The functions that a Dask worker is asked to call. Each gets a folder of that worker's own."""

import pickle
import socket
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from bisect_perf.builds.cluster import job
from bisect_perf.builds.cluster.messages import BuildReply, BuildRequest, Setup
from bisect_perf.errors import UserError
from bisect_perf.settings import DISTRIBUTION
from bisect_perf.system import process
from bisect_perf.system.cache import Cache
from bisect_perf.system.git import Git

CANCEL_CHECK_SECONDS = 0.2


def machine_name() -> str:
    """Containers on one machine have their own host names, but share the kernel's boot."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return boot.read_text() if boot.exists() else socket.gethostname()


def vetting(setup: Setup, folder: Path) -> tuple[str, str]:
    return machine_name(), _objection(setup, folder)


def _objection(setup: Setup, folder: Path) -> str:
    """Why this worker's wheels would differ from those built at home; "" if they would not."""
    if (own := version(DISTRIBUTION)) != setup.tool_version:
        return f"it has perf-bisect {own}"
    folder.mkdir(parents=True, exist_ok=True)
    with closing(Cache(folder / "cache")) as cache:
        try:
            builder = job.builder_for(setup, folder, cache)
            wanted = asdict(setup.toolchain)
            for part, found in asdict(builder.toolchain).items():
                if found != wanted[part]:
                    return f"it differs in {part.replace('_', ' ')}: {found}, not {wanted[part]}"
        except UserError as error:
            return error.message
        return "" if builder.key == setup.key else "it differs in build variables, such as CFLAGS"


def receive(folder: Path, name: str, chunk: bytes, offset: int) -> None:
    with (folder / f"{name}.bundle").open("ab" if offset else "wb") as bundle:
        bundle.write(chunk)


def unpack(folder: Path, name: str) -> None:
    bundle = folder / f"{name}.bundle"
    if not (folder / name).exists():
        Git(folder).run("clone", "--quiet", "--mirror", "--template=", bundle, name)
    bundle.unlink()


def build(request: BuildRequest, folder: Path, token: str) -> BuildReply:
    exchange = folder / f"{token}.exchange"
    exchange.write_bytes(pickle.dumps(request))
    with (folder / f"{token}.errors").open("w+b") as errors:
        command = [sys.executable, "-m", job.__name__, str(exchange)]
        with process.started(command, stderr=errors) as child:
            while child.poll() is None and not (folder / f"{token}.cancel").exists():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(CANCEL_CHECK_SECONDS)
        try:
            if child.returncode:
                errors.seek(0)
                raise RuntimeError(process.last_lines(errors.read().decode(errors="replace"), 1))
            reply: BuildReply = pickle.loads(exchange.read_bytes())
            return reply
        finally:
            for file in folder.glob(f"{token}.*"):
                file.unlink()


def cancel(folder: Path, token: str) -> None:
    (folder / f"{token}.cancel").touch()
