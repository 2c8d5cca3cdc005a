"""Reading a failed build's log: what went wrong, and whether the commit is to blame."""

import re
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from bisect_perf.errors import DiskFull, UserError
from bisect_perf.excerpts import head_of
from bisect_perf.faults import Fault
from bisect_perf.system import apple
from bisect_perf.system.apple import Lack
from bisect_perf.system.process import check_disk

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COMPILER_ERROR = re.compile(
    r":\d+(:\d+)?: (fatal )?(error|ERROR):|\(\d+\): error|^\s*error\[E\d+\]|^\s*CMake Error"
    r"|^\S+\.p(yx|xd|xi):\d+:\d+: "
    r"|undefined reference to|^Undefined symbols|\bld: (cannot find|library .*not found)"
)
_ANY_ERROR = re.compile(r"^\s*([\w.]*(Error|Exception)|error|ERROR|fatal)\b.*:|^\s*×")
_ONLY_PASSED_ON = re.compile(r"returned non-zero|failed with exit (code|status)")
_MISSING_TOOLS = {
    "cmake": r"{cmake}|CMake must be installed|Problem with the CMake installation|CMakeNotFoundError",
    "a C++ compiler": r"{c\+\+|g\+\+|clang\+\+}|No CMAKE_CXX_COMPILER could be found|variable CXX:"
    r"|cannot execute .cc1plus",
    "a C compiler": r"{cc|gcc|clang}|No CMAKE_C_COMPILER could be found|variable CC:|linker `cc` not found"
    r"|Unknown compiler\(s\): \[\['cc'",
    "a Fortran compiler": r"{gfortran}|No CMAKE_Fortran_COMPILER|Unknown compiler\(s\): \[\['gfortran'",
    "Rust": r"{cargo|rustc}|can't find Rust compiler|Cargo, the Rust package manager, is not installed"
    r"|Do you have cargo in your PATH|rustup could not choose a version",
    "the CUDA toolkit": r"{nvcc}|No CMAKE_CUDA_COMPILER|CUDA_HOME environment variable is not set",
    "ninja": r'{ninja}|build program corresponding to "Ninja"',
    "make": r'{make}|build program corresponding to "Unix Makefiles"',
    "Python's header files": r"Python\.h'?(: No such file| file not found)",
    "BLAS and LAPACK": r"Could NOT find (BLAS|LAPACK)|Must have (BLAS|LAPACK) installed",
}
_NOT_FOUND = (
    r"(No such file or directory: '(\S*[/-])?(NAME)'|(^|[\s/-])(NAME): (command )?not found"
    r"|'(\S*[/-])?(NAME)'( failed)?: No such file)"
)
_MISSING = {
    tool: re.compile(re.sub(r"\{(.*?)\}", lambda names: _NOT_FOUND.replace("NAME", names[1]), pattern))
    for tool, pattern in _MISSING_TOOLS.items()
}
_NO_HEADER = re.compile(r"fatal error: '?([\w./+-]+\.h\w*)(: No such file|' file not found)")
_PROMOTED_WARNING = re.compile(r"error: .*\[-Werror")
_NETWORK = re.compile(
    r"Could(n't| not) resolve (host|proxy)|Temporary failure in name resolution|Name or service not known"
    r"|nodename nor servname|Network is unreachable|Connection (timed out|refused|reset)|Failed to connect to"
    r"|status_code: (5|6|7|18|28|35|52|56)\b|(HTTP Error|returned error:) (429|5\d\d)"
    r"|network error|urlopen error"
)
_OUT_OF_MEMORY = re.compile(
    r"Killed signal terminated program|unable to execute command: Killed|died due to signal 9\b"
    r"|signal: 9, SIGKILL|virtual memory exhausted|out of memory allocating|terminated with signal 9\b"
)
_LONGEST_LINE = 2000
_NEAR, _LONGEST_TRACEBACK = 6, 80  # lines
MEGABYTE = 10**6


class StepFailed(Exception):
    """A step of a build failed. The reason is empty if the log has it."""

    def __init__(self, reason: str = "", remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


def plain(line: str) -> str:
    return head_of(_ESCAPES.sub("", line).rstrip(), 400)


def lines_of(log: Path, start: int) -> Iterator[str]:
    with log.open(encoding="utf-8", errors="replace") as file:
        file.seek(start)
        while line := file.readline(_LONGEST_LINE):
            if line.strip():
                yield plain(line)


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise DiskFull(f"Only {free // MEGABYTE} MB are free in {folder}, too little for a build.")


def check_machine(log: Path, start: int) -> None:
    """Raise if the machine is why the build failed: skipping the commit would then be wrong."""
    require_space(log.parent, 20 * MEGABYTE)
    network, has_other_error = "", False
    for line in lines_of(log, start):
        check_disk(line)
        network = network or line * bool(_NETWORK.search(line))
        has_other_error |= bool(_COMPILER_ERROR.search(line)) and not re.search("CMake Error|meson", line)
        if _OUT_OF_MEMORY.search(line):
            raise UserError(
                "The compiler was killed, most likely for lack of memory.",
                "Run fewer jobs at once: --build-env CMAKE_BUILD_PARALLEL_LEVEL=2. The same builds are kept.",
                line,
            )
    if network and not has_other_error:
        raise UserError(
            "A build could not download what it needs.",
            "Check the network, and run the same command to resume. If that address is gone for good, "
            f"leave those commits out with --skip.\nThe build's log: {log}",
            network,
        )


def _lack_in(line: str, *, has_built: bool) -> Lack | None:
    if tool := next((name for name, pattern in _MISSING.items() if pattern.search(line)), ""):
        return apple.lack_in(line) or Lack(tool, f"Install {tool}.")
    if not has_built and (header := _NO_HEADER.search(line)):  # else it is the commit's own, and forgotten
        return Lack(header[1], f"Install what provides {header[1]}, such as a -dev or -devel package.")
    return apple.lack_in(line)


def diagnose(
    log: Path, start: int, error: StepFailed, notes: Sequence[str], *, has_built: bool = False
) -> Fault:
    """Explain the attempt whose output begins at that byte of the log. Another commit `has_built` here."""
    lacks: dict[int, Lack] = {}  # by line
    first_error, number = None, 0
    tail: deque[str] = deque(maxlen=12)
    for number, line in enumerate(lines_of(log, start)):
        tail.append(line)
        if first_error is None and _COMPILER_ERROR.search(line):
            first_error = number
        # What comes long after the first error is a consequence.
        is_early = first_error is None or number < first_error + _NEAR
        if is_early and not line.startswith("[") and (found := _lack_in(line, has_built=has_built)):
            lacks[number] = found
    # What comes long before it, or before the end, was a probe for something optional.
    earliest = first_error - _NEAR if first_error is not None else number - _LONGEST_TRACEBACK * has_built
    at = next((at for at in lacks if at >= earliest or (first_error is None and not has_built)), None)
    lack, first_error = None if at is None else lacks[at], at if first_error is None else first_error
    if first_error is not None:
        excerpt = list(islice(lines_of(log, start), first_error, first_error + 8))
        summary = " ".join(excerpt[:2]) if excerpt[0].endswith(":") else excerpt[0]
    else:
        excerpt = list(tail)
        errors = [line for line in excerpt if _ANY_ERROR.search(line)]
        causes = [line for line in errors if not _ONLY_PASSED_ON.search(line)]
        summary = (causes or errors or excerpt or ["it printed nothing"])[-1]
    remedy = lack.remedy if lack else error.remedy
    if not remedy and _PROMOTED_WARNING.search(summary):
        remedy = (
            "It treats warnings as errors, with a compiler that is not named by CC, CXX or PATH. For CMake, "
            "add `--build-env CMAKE_ARGS=--compile-no-warning-as-error`."
        )
    summary = "; ".join([str(error) or " ".join(summary.split()), *notes])
    details = "\n".join([f"error: {error}", *excerpt] if str(error) else excerpt)
    return Fault(summary, details, log, lack.what if lack else "", remedy)
