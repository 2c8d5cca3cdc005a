"""Running the workload once."""

import errno
import json
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE

import psutil

from bisect_perf.errors import UserError
from bisect_perf.observer import log
from bisect_perf.system import process
from bisect_perf.workload.inside import launcher, together
from bisect_perf.workload.protocol import Invocation

# Inherited by all that a run starts, so that children who left its process group can be found.
MARK = "PERF_BISECT_RUN"
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?:\s.*\n)++([\w.]+)", re.MULTILINE)
# Python's and rich's tracebacks, a wrong command line, and pytest's failures.
_CRASH = re.compile(
    r'Traceback \(most recent call last\)|^  File ".*", line \d+|^[Uu]sage: |^E   |^ERROR: |no tests ran'
    r"|python[\d.]*: (No module named|can't open file|Error while finding)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Finished:
    status: int
    timed_out: bool = False
    wall: float = 0
    cpu: float = 0
    memory: float = 0
    stdout: str = ""
    stderr: str = ""
    read_input: bool = False

    @property
    def crashed(self) -> bool:
        """Any other status may be a linter's way to say that it found something."""
        if self.timed_out or not self.status:
            return False
        return not 0 < self.status < 126 or bool(_CRASH.search(f"{self.stdout}\n{self.stderr}"))

    @property
    def printed_exceptions(self) -> list[str]:
        return [f"{name}, as a traceback shows" for name in _TRACEBACK.findall(self.stderr + self.stdout)]

    def describe_failure(self) -> str:
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Runner:
    def __init__(self, scratch: Path) -> None:
        self._streams = {name: scratch / name for name in ("stdout", "stderr")}
        self._mark = str(scratch)
        self._launcher: process.Child | None = None
        self._cleanup = ExitStack()

    def run(self, invocation: Invocation, timeout: float | None, stdin: str = os.devnull) -> Finished:
        name = invocation.argv[0]
        if not (argv := _resolved(invocation)):
            return Finished(127, stderr=f"{name}: command not found in this environment")
        log.debug(f"$ {shlex.join(argv)}")
        env = {**invocation.env, MARK: self._mark}
        limit = process.within_deadline(timeout)
        request = {"argv": argv, "cwd": str(invocation.cwd), "env": env, "timeout": limit, "stdin": stdin}
        reply = self._ask(request)
        if "errno" in reply:
            error = OSError(int(reply["errno"]), os.strerror(int(reply["errno"])), reply["filename"])
            if error.errno == errno.ENOEXEC:
                raise UserError(f"{name} cannot be executed.", "Put `python` before it.")
            raise error
        if reply["timed_out"] and limit != timeout:
            raise process.Overdue
        stdout, stderr = (
            launcher.unroll(path.read_bytes(), int(reply[stream])).decode(errors="replace")
            for stream, path in self._streams.items()
        )
        status, timed_out = int(reply["status"]), bool(reply["timed_out"])
        usage = reply["wall"], reply["cpu"], reply["memory"]
        return Finished(status, timed_out, *usage, stdout, stderr, bool(reply["read_input"]))

    def run_together(
        self, invocations: Sequence[Invocation], timeout: float | None, stdin: str
    ) -> tuple[Finished, list[tuple[int, float]]]:
        """At once on one core. Gives the whole, and the status and CPU time of each; none if it timed out."""
        common = dict(set.intersection(*(set(each.env.items()) for each in invocations)))
        runs = [(_resolved(each), dict(each.env.items() - common.items())) for each in invocations]
        env = {"PATH": os.defpath, **common, together.VARIABLE: json.dumps({"runs": runs, "stdin": stdin})}
        whole = self.run(
            replace(invocations[0], argv=(sys.executable, "-I", "-S", together.__file__), env=env), timeout
        )
        return whole, [] if whole.status else list(zip(*json.loads(whole.stdout), strict=True))

    def close(self) -> None:
        self._launcher = None
        self._cleanup.close()

    def _ask(self, request: Mapping[str, object]) -> dict[str, float]:
        if self._launcher is None:
            self._cleanup.callback(process.kill_marked, MARK, self._mark)
            command = [sys.executable, "-I", "-S", launcher.__file__]
            self._launcher = self._cleanup.enter_context(process.started(command, stdin=PIPE, stdout=PIPE))
        assert self._launcher.stdin and self._launcher.stdout
        earlier = set(psutil.pids())
        try:
            paths = {stream: str(path) for stream, path in self._streams.items()}
            self._launcher.stdin.write(f"{json.dumps({**request, **paths})}\n".encode())
            self._launcher.stdin.flush()
            line = self._launcher.stdout.readline()
            if not line:
                raise UserError(
                    "The process that starts the runs was killed.", "Run the same command to resume."
                )
        except BaseException:
            self.close()
            raise
        process.kill_marked(MARK, self._mark, parent=self._launcher.pid, spared=earlier)
        reply: dict[str, float] = json.loads(line)
        return reply


def _resolved(invocation: Invocation) -> list[str]:
    """Empty where there is no such program."""
    name, *arguments = invocation.argv
    program = shutil.which(invocation.cwd / name if os.sep in name else name, path=invocation.env["PATH"])
    return [str(program), *arguments] if program else []
