"""Stand-ins for a build's compilers, which add the compiler cache and leniency towards old code."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from bisect_perf.builds.inside import lenient

_USUAL = ("cc", "c++", "gcc", "g++", "clang", "clang++")
_LENIENT = shlex.join([sys.executable, "-I", "-S", lenient.__file__])


def stand_ins(folder: Path, given: Mapping[str, str], pythons_own: str) -> dict[str, str]:
    """The variables that have a build use them, with `folder` first on its PATH."""
    search_path = given.get("PATH", os.defpath)
    ccache, sccache = (shutil.which(name, path=search_path) for name in ("ccache", "sccache"))
    cache = shlex.quote(ccache) if ccache else ""
    scripts, variables = {}, {}
    chosen = {name: shlex.split(given[name]) for name in ("CC", "CXX") if given.get(name, "").strip()}
    programs = [
        *_USUAL,
        pythons_own,
        pythons_own.replace("gcc", "g++"),
        *(words[0] for words in chosen.values()),
    ]
    for program in programs:
        if (real := shutil.which(program, path=search_path)) and "ccache" not in Path(real).name:
            run = f'{cache} {shlex.quote(real)} "$@"'
            scripts[Path(program).name] = f'case " $* " in *" -c "*) exec {_LENIENT} {run};; esac\nexec {run}'
    for name, (program, *rest) in chosen.items():
        if os.sep in program and Path(program).name in scripts:
            variables[name] = shlex.join([Path(program).name, *rest])
    # For a compiler that CMake is given by its path.
    outer = "" if ccache or not sccache else shlex.quote(sccache)
    own = f'{shlex.quote(str(folder))}/*) exec {outer} "$@"'
    scripts["launch"] = f'case "$1" in {own};; esac\nexec {_LENIENT} {cache or outer} "$@"'
    scripts["launch-rustc"] = f'exec {_LENIENT} "$@"'
    # A wrapper that looks for the compiler on PATH, as Fedora's ccache does, would come back here for ever.
    entry = shlex.quote(f"{folder}:")
    leave_the_path = f'own={entry}; case $PATH in *"$own"*) PATH=${{PATH%%"$own"*}}${{PATH#*"$own"}};; esac'
    folder.mkdir(exist_ok=True)
    for stale in {path.name for path in folder.iterdir()} - scripts.keys():
        (folder / stale).unlink()
    for name, text in scripts.items():
        _keep_current(folder / name, f"#!/bin/sh\n{leave_the_path}\n{text}\n")
    launchers = {f"CMAKE_{language}_COMPILER_LAUNCHER": str(folder / "launch") for language in ("C", "CXX")}
    launchers |= {"RUSTC_WORKSPACE_WRAPPER": str(folder / "launch-rustc")}
    launchers |= {"CMAKE_CUDA_COMPILER_LAUNCHER": found} if (found := ccache or sccache) else {}
    launchers |= {"RUSTC_WRAPPER": sccache} if sccache and not ccache else {}
    return variables | {name: value for name, value in launchers.items() if name not in given}


def _keep_current(path: Path, text: str) -> None:
    """Build tools take a newer file for a new compiler."""
    if path.is_symlink() or not path.exists() or path.read_text() != text:
        path.unlink(missing_ok=True)
        path.write_text(text)
        path.chmod(0o755)
