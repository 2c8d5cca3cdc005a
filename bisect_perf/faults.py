"""Why a revision is untestable. This is the one place that reads the cause from what a failure printed."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from bisect_perf.excerpts import head_of

Cause = Literal[
    "machine",  # it lacks something, and `remedy` says what
    "file",  # one that the workload or the build needs is missing
    "compiler",  # it rejects code that has nothing to do with Python's version
    "build",
    "library",  # a native one that an import needs is missing
    "connection",  # nothing answers where the workload calls, or its port is taken
    "mistake",  # of the workload's own code, which would make it with any dependencies
    "inside",  # installed packages, or their resolution
    "script",  # the workload's own code, which may use something that today's dependencies lack
]
OUT_OF_MEMORY, NO_GPU = "was about to take all memory", "cannot use the GPU"

_IMPORT_ERROR = re.compile(r"^(ModuleNotFound|Import)Error: ", re.MULTILINE)
_NO_MODULE = re.compile(r"No module named '?(\w+)(?![\w.])|([\w.-]+): command not found", re.MULTILINE)
_NO_FILE = re.compile(r"No such file or directory|file not found")
_NO_LIBRARY = re.compile(r"(\S+): cannot open shared object file|Library not loaded: (\S+)")
_NO_ANSWER = re.compile(
    r"Connection ?[Rr]efused|Address already in use|Name or service not known|nodename nor servname"
    r"|Temporary failure in name resolution|Network is unreachable|Failed to connect to|Connect call failed"
    r"|All connection attempts failed|Cannot connect to host|\b\w*ConnectError\b"
)
_MISTAKE = re.compile(
    r"^(Name|UnboundLocal|ZeroDivision|Index|Key|Assertion|EOF|Permission|IsADirectory|Recursion)Error\b",
    re.MULTILINE,
)
_TRACEBACK = "Traceback (most recent call last)"
_COMPILER_SAYS = re.compile(r":\d+: (fatal )?error: |CMake Error|error\[E\d+\]")
_OF_PYTHON = re.compile(
    r"\b_*Py[A-Z_a-z]|__pyx|\btp_\w|\bob_\w|\b_frame\b|\b_ts\b|[Pp]ython ?3|longintrepr|pyo3"
)
_NO_NAME = re.compile(r"^NameError: name ('\w+')", re.MULTILINE)
_ERROR = re.compile(r"^[\w.]*(Error|Exception)\b.*|.*\berror\b.*|^ *(?:[×╰]|cause: ).*", re.MULTILINE)
_NEVER_BY_CHANCE = re.compile(
    r"^(ModuleNotFound|Import|Name|Syntax)Error: |: command not found$|^    (from \S+ )?import ", re.MULTILINE
)  # the last is in the traceback of whatever an import raises


@dataclass(eq=False)
class Fault(Exception):
    """Why a revision cannot be built, installed or run: its own doing, unlike a full disk."""

    summary: str
    details: str = ""
    log: Path | None = None
    missing_tool: str = ""  # where the log names one
    remedy: str = ""  # where something can be done about it on this machine
    is_of_a_run: bool = False

    @cached_property
    def cause(self) -> Cause:
        details = self.details
        if self.remedy or self.summary in (OUT_OF_MEMORY, NO_GPU):
            return "machine"
        if self.is_of_a_run and self.missing_library:
            return "library"
        if self.is_of_a_run and _NO_ANSWER.search(self.error_lines[-1] if self.error_lines else details):
            return "connection"
        if _NO_FILE.search(self.last_error if self.is_of_a_run else details):
            return "file"
        if not self.is_of_a_run:
            if _COMPILER_SAYS.search(details) and not _OF_PYTHON.search(details):
                return "compiler"
            return "build" if "build" in self.summary else "inside"
        if "site-packages" in details or "signal" in self.summary or self.missing_modules:
            return "inside"
        if _MISTAKE.search(details):
            return "mistake"
        return "inside" if "/lib/python" in details else "script"

    @property
    def last_error(self) -> str:
        lines = self.error_lines or self.details.splitlines()
        return f"{self.summary}: {head_of(lines[-1].strip(), 200)}" if lines else self.summary

    @property
    def error_lines(self) -> list[str]:
        return [match[0] for match in _ERROR.finditer(self.details)]

    @property
    def missing_modules(self) -> list[str]:
        """Commands too."""
        return ["".join(names) for names in _NO_MODULE.findall(self.details)]

    @property
    def missing_library(self) -> str:
        return next(("".join(names) for names in _NO_LIBRARY.findall(self.details)), "")

    @property
    def undefined_name(self) -> str:
        return next(iter(_NO_NAME.findall(self.details)), "")

    @property
    def is_of_an_import(self) -> bool:
        return bool(_IMPORT_ERROR.search(self.details))

    @property
    def asks_for_a_package(self) -> bool:
        return self.is_of_an_import or bool(re.search(r"\binstall(ed)?\b", self.last_error))

    @property
    def may_be_chance(self) -> bool:
        return self.summary not in (OUT_OF_MEMORY, NO_GPU) and not _NEVER_BY_CHANCE.search(
            self.details.rpartition(_TRACEBACK)[2]
        )

    def is_like(self, other: "Fault") -> bool:
        """Then the cause lies in neither revision, nor in what comes between."""
        mine, theirs = (each.remedy or re.sub(r"\S*[/\d]\S*", "", each.last_error) for each in (self, other))
        return mine == theirs


def up_to_the_cause(stderr: str) -> str:
    """Where a client found nobody listening, the server's own error comes before the client's."""
    if not (refusal := _NO_ANSWER.search(stderr)):
        return stderr
    earlier = stderr[: stderr.rfind("\n", 0, refusal.start()) + 1]
    before, mark, frames = earlier.rpartition(_TRACEBACK)
    earlier = before if mark and not re.search(r"\n\S", frames) else earlier
    return earlier if _TRACEBACK in earlier or _NO_MODULE.search(earlier) else stderr
