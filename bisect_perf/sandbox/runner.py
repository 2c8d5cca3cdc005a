"""Running the workload once."""

import errno
import json
import os
import re
import selectors
import shlex
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE
from typing import Any, Protocol

import psutil

from bisect_perf.errors import UserError
from bisect_perf.observer import log
from bisect_perf.sandbox.acts import Act, Decide
from bisect_perf.sandbox.inside import launcher, pace
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.syscalls import Listener
from bisect_perf.sandbox.watch import Watch
from bisect_perf.system import process
from bisect_perf.system.installed import PACE_VARIABLE

# Inherited by all that a run starts, so that children who left its process group can be found.
MARK = "PERF_BISECT_RUN"
# Names a file for what a run tells the tool apart from its output: a kind, a space, a text and a null byte.
CHANNEL = "PERF_BISECT_CHANNEL"
MOST_TOLD_BYTES = 64 * 2**20
MOST_LAUNCHERS = 3
STREAMS = ("stdout", "stderr")
LOOK_SECONDS = 0.2
ADOPTS_ORPHANS = sys.platform == "linux"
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
    out_of_memory: bool = False  # it was ended for that, and has no status
    is_abridged: bool = False  # the middle of its output was not kept
    events: Sequence[str] = ()
    setting_up: float = 0  # the part of `wall` before it was held

    def told(self, kind: str) -> list[str]:
        return [each.partition(" ")[2] for each in self.events if each.startswith(f"{kind} ")]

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


@dataclass(frozen=True)
class Confinement:
    command: tuple[str, ...] = ()  # which confines itself, and then becomes the launcher
    listens: bool = False  # it sends the descriptor of a listener


class Questions(Protocol):
    """A source of them besides the kernel."""

    def fileno(self) -> int: ...

    def answer(self, decide: Decide) -> None: ...


def _let_pass(_: Act) -> int:
    return 0


@dataclass(frozen=True)
class Attention:
    """What the tool does while a run goes on. What any of it raises ends the run."""

    decide: Decide = _let_pass
    hook: Questions | None = None
    on_progress: Callable[[float], None] | None = None  # is told the seconds so far, now and then


class Launcher:
    """The small process that starts runs. They inherit its confinement, which so costs them no time."""

    def __init__(self, confinement: Confinement) -> None:
        with ExitStack() as stack:
            self._line, theirs = socket.socketpair()
            stack.enter_context(self._line)
            command = [*confinement.command, sys.executable, "-I", "-S", launcher.__file__]
            with theirs:
                self._child = stack.enter_context(
                    process.started(command, stdin=theirs.fileno(), stdout=PIPE)
                )
            descriptors = socket.recv_fds(self._line, 1, 1)[1] if confinement.listens else []
            self._listeners = [stack.enter_context(closing(Listener(each))) for each in descriptors]
            self._reply(Attention())
            self.close, self.pid = stack.pop_all().close, self._child.pid

    def ask(self, request: Sequence[object], attention: Attention) -> dict[str, Any]:
        with suppress(BrokenPipeError):
            self._line.sendall(f"{json.dumps(request)}\n".encode())
        reply: dict[str, Any] = json.loads(self._reply(attention))
        return reply

    def _reply(self, attention: Attention) -> bytes:
        """Until it comes, the run's questions are answered."""
        output, hook, began = self._child.stdout, attention.hook, time.monotonic()
        assert output
        next_look = LOOK_SECONDS
        with selectors.DefaultSelector() as selector:
            for source in filter(None, [output, hook, *self._listeners]):
                selector.register(source, selectors.EVENT_READ)
            while output not in (ready := [key.fileobj for key, _ in selector.select(LOOK_SECONDS)]):
                if hook and hook in ready:
                    hook.answer(attention.decide)
                elif ready:
                    self._listeners[0].answer(attention.decide, trusted=self._child.pid)
                if attention.on_progress and (seconds := time.monotonic() - began) >= next_look:
                    attention.on_progress(seconds)
                    next_look = seconds + LOOK_SECONDS
        if not (line := output.readline()):
            raise UserError("The process that starts the runs was killed.", "Run the same command to resume.")
        return line


@dataclass
class Line:
    """To a launcher, for the runs that are alive together. Each has files of its own in `folder`."""

    _launcher: Launcher
    _folder: str
    _stdin: str
    _attention: Attention
    _watch: Watch

    def run(self, invocation: Invocation, timeout: float | None) -> Finished:
        name = invocation.argv[0]
        if not _resolved(invocation):
            return Finished(127, stderr=f"{name}: command not found in this environment")
        allowed = invocation.lasts or timeout
        limit = process.within_deadline(allowed)
        try:
            reply = self._ask("run", self._request(invocation, 0), limit)
        except OSError as error:
            if error.errno == errno.ENOEXEC:
                raise UserError(f"{name} cannot be executed.", "Put `python` before it.") from error
            raise
        if reply["timed_out"] and limit != allowed:
            raise process.Overdue
        if reply["timed_out"] and invocation.lasts:
            reply |= {"status": 0, "timed_out": False}
        return self._finished(reply, 0)

    def hold(self, runs: Mapping[int, Invocation], timeout: float | None, *, at_once: bool) -> bool:
        requests = {number: self._request(invocation, number) for number, invocation in runs.items()}
        are_held = self._ask("hold", requests, process.within_deadline(timeout), at_once)
        process.within_deadline()
        return bool(are_held)

    def finish(self, numbers: Sequence[int], timeout: float | None, *, in_turns: bool) -> list[Finished]:
        replies = self._ask("finish", numbers, process.within_deadline(timeout), in_turns)
        process.within_deadline()
        return [self._finished(reply, number) for reply, number in zip(replies, numbers, strict=True)]

    def drop(self) -> None:
        self._ask("drop")

    def _ask(self, *request: object) -> Any:
        reply = self._launcher.ask(request, self._attention)
        if "errno" in reply:
            raise OSError(reply["errno"], os.strerror(reply["errno"]), reply["filename"])
        return reply["answer"]

    def _file(self, name: str, number: int) -> Path:
        return Path(self._folder, f"{name}{number or ''}")

    def _request(self, invocation: Invocation, number: int) -> dict[str, object]:
        argv, channel = _resolved(invocation), self._file("channel", number)
        log.debug(f"$ {shlex.join(argv)}")
        channel.write_bytes(b"")
        env = {**invocation.env, MARK: self._folder, CHANNEL: str(channel), PACE_VARIABLE: pace.__file__}
        files = {stream: str(self._file(stream, number)) for stream in STREAMS}
        files["stdin"] = self._stdin
        return {"argv": argv, "cwd": str(invocation.cwd), "env": env, "grace": invocation.grace, **files}

    def _finished(self, reply: Mapping[str, float], number: int) -> Finished:
        stdout, stderr = (
            launcher.unroll(self._file(each, number).read_bytes(), int(reply[each])).decode(errors="replace")
            for each in STREAMS
        )
        with self._file("channel", number).open("rb") as file:
            events = file.read(MOST_TOLD_BYTES).decode(errors="replace").split("\0")[:-1]
        watch = self._watch
        return Finished(
            status=0 if watch.has_ended_it else int(reply["status"]),
            timed_out=bool(reply["timed_out"]),
            wall=reply["wall"],
            cpu=max(reply["cpu"], watch.cpu),
            memory=max(reply["memory"], watch.memory),
            stdout=stdout,
            stderr=stderr,
            read_input=bool(reply["read_input"]),
            out_of_memory=watch.has_ended_it,
            is_abridged=any(reply[each] > launcher.HEAD_BYTES + launcher.TAIL_BYTES for each in STREAMS),
            events=events,
            setting_up=reply["setting_up"],
        )


class Runner:
    """Runs write their output into `folder`, and any process that they leave in it is theirs."""

    def __init__(self, folder: str) -> None:
        self._folder, self.channel = folder, Path(folder, "channel")
        self._has_families = False  # some run had several processes
        self._launchers: dict[Confinement, Launcher] = {}  # the last one used comes last

    def run(
        self,
        invocation: Invocation,
        timeout: float | None,
        stdin: str = os.devnull,
        confinement: Confinement = Confinement(),
        attention: Attention = Attention(),
    ) -> Finished:
        counts = not ADOPTS_ORPHANS and (self._has_families or bool(attention.on_progress))
        with self.line(stdin, confinement, attention, invocation.most_memory, counts=counts) as line:
            return line.run(invocation, timeout)

    def close(self) -> None:
        while self._launchers:
            self._launchers.popitem()[1].close()

    @contextmanager
    def line(
        self,
        stdin: str,
        confinement: Confinement,
        attention: Attention,
        most_memory: float | None = None,
        *,
        counts: bool = False,
    ) -> Iterator[Line]:
        """Nothing that is started through it outlives it."""
        own = self._launchers.pop(confinement, None) or Launcher(confinement)
        self._launchers[confinement] = own
        if len(self._launchers) > MOST_LAUNCHERS:
            self._launchers.pop(next(iter(self._launchers))).close()
        earlier, watch = set(psutil.pids()), Watch(own.pid, most_memory, counts=counts)

        def look(seconds: float) -> None:
            watch.look()
            if attention.on_progress:
                attention.on_progress(seconds)

        def kill_strays() -> None:
            process.kill_marked(MARK, self._folder, parent=own.pid, folder=self._folder, spared=earlier)

        try:
            yield Line(own, self._folder, stdin, replace(attention, on_progress=look), watch)
        except BaseException:
            kill_strays()  # while their launcher lives to tell them by
            self.close()
            raise
        finally:
            self._has_families |= watch.processes > 1
            kill_strays()


def _resolved(invocation: Invocation) -> list[str]:
    """Empty where there is no such program."""
    name, *arguments = invocation.argv
    program = shutil.which(invocation.cwd / name if os.sep in name else name, path=invocation.env["PATH"])
    return [str(program), *arguments] if program else []
