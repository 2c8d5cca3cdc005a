"""An environment that differs from another in a few files, and shares the rest with it."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from bisect_perf.environments.manifest import MANIFEST
from bisect_perf.faults import Fault
from bisect_perf.system import process
from bisect_perf.system.installed import Installed


def copy_altered(source: Path, target: Path, package: Installed, files: Mapping[str, bytes | None]) -> None:
    """`files` are the package's, with their new content, or None to leave them out."""

    def place(file: str) -> Path:
        return target / package.locate(file).relative_to(source)

    def own_notes(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if folder == str(source) and name.endswith((".json", MANIFEST))]

    try:
        shutil.copytree(source, target, symlinks=True, ignore=own_notes, copy_function=os.link)
    except shutil.Error as error:
        raise Fault("cannot be made, as the cache's file system has no hard links") from error
    for script in (target / "bin").iterdir():
        if not script.is_symlink() and (program := script.read_bytes()).startswith(b"#!"):
            mode = script.stat().st_mode
            _rewrite(script, program.replace(bytes(source), bytes(target)))
            script.chmod(mode)
    for file, content in files.items():
        if file.endswith(".py"):
            for bytecode in place(file).parent.glob(f"__pycache__/{place(file).stem}.*"):
                bytecode.unlink()
        _rewrite(place(file), content)
    written = [file for file, content in files.items() if content is not None]
    record = next(str(file) for file in package.distribution.files or () if file.match("*.dist-info/RECORD"))
    kept = [
        line for line in package.record.splitlines() if files.get(line.partition(",")[0], b"") is not None
    ]
    added = [f"{file},," for file in written if file not in package.files]
    _rewrite(place(record), "".join(f"{line}\n" for line in kept + added).encode())
    try:  # or else its runs would compile them, and be the slower for it
        compile_all = [f"{target}/bin/python", "-I", "-S", "-m", "compileall", "-q", "-i", "-"]
        process.run(
            compile_all, stdin="".join(f"{place(file)}\n" for file in written if file.endswith(".py"))
        )
    except process.CommandFailed as error:
        raise Fault("does not compile", error.details) from error


def _rewrite(path: Path, content: bytes | None) -> None:
    """Never in place: the file is the other environment's too."""
    path.unlink(missing_ok=True)
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
