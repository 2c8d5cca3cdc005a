"""The one way to start a program: logged, in a group of its own, and never outliving the tool."""

import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, TypeAlias

import psutil

from bisect_perf.errors import DiskFull, UserError
from bisect_perf.excerpts import head_of
from bisect_perf.observer import log

Child: TypeAlias = "subprocess.Popen[bytes]"
Command = Sequence[str | Path]

GRACE_SECONDS = 1  # between TERM, which ninja and the launcher pass on, and KILL
# Each line lists the groups that are alive. Standard input closes when the tool dies, even of SIGKILL.
_GUARD = f"""
while read -r line; do groups=$line; done
[ -z "$groups" ] || {{ kill -s TERM -- $groups; sleep {GRACE_SECONDS}; kill -s KILL -- $groups; }}
"""


class CommandFailed(UserError):
    def __init__(self, command: Command, output: str, status: int | None = None) -> None:
        super().__init__(f"This command failed: {shlex.join(map(str, command))}", details=last_lines(output))
        self.output, self.status = output, status


class Overdue(Exception):
    """The deadline has ended a program, which says nothing about what it was given."""


_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


@contextmanager
def deadline(moment: float | None) -> Iterator[None]:
    """On the monotonic clock, for all that is waited for within the block."""
    token = _deadline.set(moment)
    try:
        yield
    finally:
        _deadline.reset(token)


def within_deadline(seconds: float | None = None) -> float | None:
    """That long, or as long as is left. Raises Overdue once nothing is."""
    if (moment := _deadline.get()) is None:
        return seconds
    if (left := moment - time.monotonic()) <= 0:
        raise Overdue
    return min(left, seconds or left)


class _Guard:
    """Keeps a shell that ends our process groups if we die, for as long as there are any."""

    def __init__(self) -> None:
        self.groups: frozenset[int] = frozenset()
        self._shell: Child | None = None
        self._lock = threading.Lock()

    def toggle(self, group: int) -> None:
        with self._lock:
            self.groups ^= {group}
            shell = self._shell = self._shell or _spawn(["/bin/sh", "-c", _GUARD], stdin=PIPE)
            assert shell.stdin
            with suppress(BrokenPipeError):
                os.write(shell.stdin.fileno(), " ".join(f"-{each}" for each in self.groups).encode() + b"\n")
            if not self.groups:
                self._shell = None
                shell.communicate()


_guard = _Guard()


def _spawn(
    command: Command,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    **streams: int | IO[bytes],
) -> Child:
    stdin, stdout, stderr = (streams.get(name, DEVNULL) for name in ("stdin", "stdout", "stderr"))
    try:
        return subprocess.Popen(
            command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
    except (FileNotFoundError, PermissionError) as error:
        raise CommandFailed(command, str(error)) from error


@contextmanager
def supervised(child: Child, command: Command) -> Iterator[Child]:
    """`child` leads a process group, all of which ends with the block."""
    _guard.toggle(child.pid)
    with child:
        try:
            log.debug(f"$ {shlex.join(map(str, command))}")
            yield child
        finally:
            if child.poll() is None:
                _signal_group(child.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
                    child.wait(GRACE_SECONDS)
            _signal_group(child.pid, signal.SIGKILL)
            _guard.toggle(child.pid)


@contextmanager
def started(
    command: Command,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    **streams: int | IO[bytes],
) -> Iterator[Child]:
    """`streams` are stdin, stdout and stderr; those left out lead nowhere."""
    with supervised(_spawn(command, cwd, env, **streams), command) as child:
        yield child


@contextmanager
def afterwards(command: Command, holding: IO[bytes]) -> Iterator[None]:
    """Runs the command if the tool dies within the block, even of SIGKILL. That file stays open till then."""
    script = 'read -r _ || exec "$@"'
    with _spawn(["/bin/sh", "-c", script, "sh", *command], Path("/"), stdin=PIPE, stdout=holding) as shell:
        try:
            yield
        finally:
            shell.communicate(b"\n")


def output_of(child: Child, command: Command, stdin: bytes = b"", timeout: float | None = None) -> bytes:
    try:
        stdout, stderr = child.communicate(stdin, within_deadline(timeout))
    except subprocess.TimeoutExpired:
        within_deadline()
        raise CommandFailed(command, f"no answer within {timeout:g} s") from None
    if child.returncode:
        said = (stdout + stderr).decode(errors="replace")
        log.debug(f"Status {child.returncode}. {last_lines(said)}")
        check_disk(said)
        raise CommandFailed(command, said, child.returncode)
    return stdout


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    timeout: float | None = None,
) -> str:
    """Return the command's stdout. Quiet on success, with its output on failure."""
    with started(command, cwd, env, stdin=PIPE, stdout=PIPE, stderr=PIPE) as child:
        return output_of(child, command, stdin.encode(errors="replace"), timeout).decode(errors="replace")


def answer_of(command: Command, env: Mapping[str, str] | None = None, timeout: float = 5) -> str:
    """Empty where there is none."""
    try:
        return run(command, env=env, timeout=timeout)
    except CommandFailed:
        return ""


def check_disk(output: str) -> None:
    """A program that failed for lack of space says nothing about what it was given."""
    if re.search(r"No space left on device|Dis[kc] quota exceeded", output):
        raise DiskFull


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(head_of(line, 400) for line in text.strip().splitlines()[-count:])


@contextmanager
def killing_all_on_error() -> Iterator[None]:
    """For commands run by other threads, which Ctrl-C does not reach."""
    earlier = _guard.groups
    try:
        yield
    except BaseException:
        for group in _guard.groups - earlier:
            _signal_group(group, signal.SIGKILL)
        raise


def kill_marked(
    variable: str,
    value: str,
    *,
    session: int | None = None,
    parent: int | None = None,
    folder: str | None = None,
    spared: Collection[int] = (),
) -> None:
    """End the processes that left their group: known by an inherited variable, their session or parent.

    macOS hides the variables of its own programs, so one that works within `folder` counts too.
    """

    def is_stray(each: psutil.Process) -> bool:
        if os.getsid(each.pid) == session or each.ppid() == parent:
            return True
        return (
            bool(folder and f"{each.cwd()}/".startswith(f"{folder}/"))
            or each.environ().get(variable) == value
        )

    def kill_if_stray(pid: int) -> bool:
        with suppress(psutil.Error, OSError, SystemError):  # the last, from psutil on macOS
            each = psutil.Process(pid)
            if each.status() == psutil.STATUS_ZOMBIE or each.uids().real != os.getuid():
                return False
            if is_stray(each):
                each.kill()
                return True
        return False

    while sum(kill_if_stray(pid) for pid in psutil.pids() if pid not in spared):
        time.sleep(0.001)


def _signal_group(leader: int, number: int) -> None:
    # macOS answers "not permitted" for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
