"""Bytecode that environments share: only what runs import is compiled, and each source file only once."""

import os
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bisect_perf.system import process
from bisect_perf.system.cache import file_digest
from bisect_perf.system.installed import site_packages

_NAME = re.compile(r"(.+)(\.[a-z]+-?\d+\.pyc)")  # not what -O or an import hook such as pytest's writes
_BY_TIME, _UNCHECKED = 0, 1  # how Python tells whether it is stale
MANY_FILES = 50  # from which all cores compile


@dataclass(frozen=True)
class Bytecode:
    """`store` is for one Python. It has a folder at each source's path, with a file for each content."""

    store: Path
    environment: Path

    def supply(self) -> None:
        """For each module that a run has imported in any environment."""
        lacking = []
        for site in site_packages(self.environment):
            for top in (name for name in os.listdir(site) if (self.store / name).is_dir()):
                for folder, _, names in os.walk(self.store / top):
                    source = site / os.path.relpath(folder, self.store)
                    if names and source.is_file() and not _link(Path(folder), names, source):
                        lacking.append(source)
        if lacking:
            self._compile(lacking)
            self.collect()

    def collect(self) -> None:
        """What runs have compiled. It is marked as never stale, since copies of a source differ in time."""
        for site in site_packages(self.environment):
            for folder, _, names in os.walk(site):
                for name in names if folder.endswith("/__pycache__") else ():
                    with suppress(OSError):  # then each environment compiles its own
                        if os.stat(f"{folder}/{name}").st_nlink == 1:
                            self._keep(Path(folder, name), site)

    def _keep(self, file: Path, site: Path) -> None:
        if not (match := _NAME.fullmatch(file.name)):
            return
        source = file.parent.with_name(f"{match[1]}.py")
        content, status = file.read_bytes(), source.stat()
        if content[4:16] == struct.pack("<III", _BY_TIME, int(status.st_mtime) % 2**32, status.st_size):
            kept = self.store / source.relative_to(site) / f"{file_digest(source)}{match[2]}"
            kept.parent.mkdir(parents=True, exist_ok=True)
            (new := file.with_suffix(".new")).write_bytes(
                content[:4] + struct.pack("<I", _UNCHECKED) + content[8:]
            )
            new.replace(file)
            os.link(file, kept)

    def _compile(self, sources: list[Path]) -> None:
        """Beforehand, since a first run may not import them all. A broken one fails in the run."""
        command = [f"{self.environment}/bin/python", "-I", "-S", "-m", "compileall", "-q", "-i", "-"]
        command += ["--invalidation-mode", "timestamp"]
        workers = min(os.cpu_count() or 1, 1 + len(sources) // MANY_FILES)

        def compile_some(number: int) -> None:
            with suppress(process.CommandFailed):
                process.run(command, stdin="".join(f"{source}\n" for source in sources[number::workers]))

        with ThreadPoolExecutor(workers) as pool, process.killing_all_on_error():
            list(pool.map(compile_some, range(workers)))


def _link(folder: Path, names: list[str], source: Path) -> bool:
    """Says whether the store has that source's bytecode."""
    digest = file_digest(source)
    for name in (name for name in names if name.startswith(digest)):
        with suppress(OSError):  # it is there already
            (cached := source.with_name("__pycache__")).mkdir(exist_ok=True)
            os.link(folder / name, cached / f"{source.stem}{name.removeprefix(digest)}")
        return True
    return False
