"""Running a build's programs: output to a log, the latest line to the display, no child left behind."""

import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from bisect_perf import process
from bisect_perf.builds.failure import StepFailed, plain
from bisect_perf.errors import UserError

# Every process of a build inherits this variable, whatever group it moves to. Its value is the workspace.
MARK = "PERF_BISECT_WORKSPACE"

# Standard input closes when the tool dies, even of SIGKILL. TERM comes first, for ninja to pass on.
_WATCHDOG = """\
exec 3<&0 </dev/null
(trap '' TERM; read _ <&3; kill -s TERM 0; sleep 1; kill -s KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-
"""
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGHUP)


@dataclass(frozen=True)
class Shell:
    env: Mapping[str, str]
    log: Path
    on_line: Callable[[str], None]

    def say(self, line: str) -> None:
        with self.log.open("a", encoding="utf-8") as log:
            print(line, file=log)
        self.on_line(plain(line.strip().rpartition("\n")[2]))

    def position(self) -> int:
        return self.log.stat().st_size

    def run(self, command: Sequence[str | Path], cwd: Path) -> None:
        words = [str(word) for word in command]
        with self.log.open("ab", buffering=0) as log:
            log.write(os.fsencode(f"$ {shlex.join(words)}\n"))
            child = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "sh", *words],
                cwd=cwd,
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        with child:
            try:
                self._follow(child)
            finally:
                process.kill_group(child.pid)
                if child.returncode != 0:
                    kill_strays(self.env[MARK], session=child.pid)
        if -child.returncode in _STOP_SIGNALS:
            raise UserError("The build was stopped from outside.", "Run the same command to resume.")
        if child.returncode:
            raise StepFailed

    def _follow(self, child: "subprocess.Popen[bytes]") -> None:
        shown = self.position()
        # Popen.wait with a timeout polls, which would add to every short build.
        waiter = threading.Thread(target=child.wait, daemon=True)
        waiter.start()
        with self.log.open("rb") as log:
            while waiter.is_alive():
                waiter.join(0.2)
                if (size := self.position()) > shown:
                    log.seek(max(shown, size - 4096))
                    lines = log.read(4096).decode(errors="replace").strip().splitlines()
                    shown = size
                    if lines:
                        self.on_line(plain(lines[-1]).strip())


def kill_strays(workspace: str, session: int | None = None) -> None:
    """End what is left of a build in this workspace, whose lock the caller holds."""
    while strays := [found for found in psutil.process_iter() if _belongs(found, workspace, session)]:
        for stray in strays:
            with suppress(psutil.NoSuchProcess):
                stray.kill()


def _belongs(candidate: psutil.Process, workspace: str, session: int | None) -> bool:
    with suppress(psutil.Error, OSError):
        if candidate.status() != psutil.STATUS_ZOMBIE and candidate.uids().real == os.getuid():
            return os.getsid(candidate.pid) == session or candidate.environ().get(MARK) == workspace
    return False
