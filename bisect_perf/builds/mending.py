"""Old code on a new toolchain: which older build tools to try, and what to say was mended."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

from bisect_perf.builds.failure import lines_of
from bisect_perf.builds.inside.lenient import MARK

# What a build says where a tool is too new for it, with the versions to try in turn.
_TOO_NEW = {
    r"use_2to3 is invalid": ["setuptools<58"],
    r"No module named '(pkg_resources|setuptools\.[\w.]+|distutils\.[\w.]+)'|Invalid dash-separated"
    r"|cannot import name '\w+' from '(setuptools|distutils|pkg_resources)|InvalidConfigError"
    r"|unexpected keyword argument 'dry_run'": ["setuptools<70"],
    r"_?PyArray_Descr.* (has no member|no member named)|no member named .* in '(struct )?_PyArray_Descr"
    r"|numpy/(noprefix|old_defines)\.h|'(numpy|np)\.\w+' is not a type|'(int|long|float)_t' is not a type"
    r"|module 'numpy' has no attribute|NPY_\w+. (undeclared|was not declared)|undeclared identifier 'NPY_": [
        "numpy<2"
    ],
    r"Error compiling Cython file|Cython\.Compiler\.Errors|No module named 'Cython\.": [
        "cython<3.1",
        "cython<3",
    ],
}
_OLD_CMAKE = re.compile(
    r"cmake_minimum_required\s*\(\s*VERSION\s+(2\.[\d.]+|3\.[0-4](\.\d+)?)[\s)]", re.IGNORECASE
)


def older_tool(log: Path, start: int, tried: Collection[str]) -> str:
    """A constraint that may mend the failure whose output begins at that byte, or ""."""
    output = "\n".join(line for line in lines_of(log, start) if re.search("rror|is not a type", line))
    fitting = (each for sign, ladder in _TOO_NEW.items() if re.search(sign, output) for each in ladder)
    return next((each for each in fitting if each not in tried), "")


def mended(
    log: Path, start: int, source: Path, files: Iterable[str], constraints: Collection[str]
) -> list[str]:
    """Notes on a build that has succeeded."""
    flags, has_new_cmake = set(), False
    for line in lines_of(log, start):
        flags.update([line.removeprefix(MARK)] * line.startswith(MARK))
        has_new_cmake |= "Compatibility with CMake < 3.10" in line
    notes = [
        f"files that this compiler rejects for their age were compiled with `{flag}`"
        for flag in sorted(flags)
    ]
    lists = islice((source / path for path in files if path.endswith("CMakeLists.txt")), 200 * has_new_cmake)
    if any(path.is_file() and _OLD_CMAKE.search(path.read_text(errors="replace")) for path in lists):
        notes.append("CMake was given the policies of 3.5, since CMake 4 refuses older ones")
    return notes + [
        f"`{each}` was used wherever a commit allows, since one fails with newer versions"
        for each in constraints
    ]
