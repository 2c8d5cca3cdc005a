"""Starts each run on the tool's behalf: one JSON request and one reply per line.

On Linux a child inherits its parent's peak memory, so the parent has to be this small.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TURN_SECONDS = 0.002
HEAD_BYTES = 256 * 1024
TAIL_BYTES = 768 * 1024


class Capture:
    """The start and the end of a stream, kept on disk so that this process never grows."""

    def __init__(self, path: str) -> None:
        self.read_end, self.write_end = os.pipe()
        self.file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        self.size = 0

    def take(self) -> bool:
        """After the head, the file is a ring that holds the tail."""
        at = self.size if self.size < HEAD_BYTES else HEAD_BYTES + (self.size - HEAD_BYTES) % TAIL_BYTES
        data = os.read(self.read_end, min(65536, HEAD_BYTES + TAIL_BYTES - at))
        os.pwrite(self.file, data, at)
        self.size += len(data)
        return bool(data)


def unroll(kept: bytes, size: int) -> bytes:
    """What a Capture's file holds, in order and cut at line ends."""
    if size <= HEAD_BYTES + TAIL_BYTES:
        return kept
    seam = HEAD_BYTES + (size - HEAD_BYTES) % TAIL_BYTES
    head, tail = kept[:HEAD_BYTES], kept[seam:] + kept[HEAD_BYTES:seam]
    return head.rpartition(b"\n")[0] + b"\n" + tail.partition(b"\n")[2]


def signal_group(leader: int, number: int) -> None:
    try:  # noqa: SIM105 - importing contextlib would raise the floor of measured memory
        os.killpg(leader, number)
    except OSError:
        pass


def children() -> list[int]:
    """Empty where the system does not list them."""
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as file:
            return list(map(int, file.read().split()))
    except OSError:
        return []


def ask_to_end(leader: int, seconds: float) -> None:
    """Waits that long for what is left of its group."""
    signal_group(leader, signal.SIGTERM)
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        try:
            os.killpg(leader, 0)
            os.waitpid(-leader, os.WNOHANG)
        except ChildProcessError:  # orphans come to this process only on Linux
            pass
        except OSError:
            return
        time.sleep(0.01)


def end_orphans(leader: int, spared: list[int]) -> list[resource.struct_rusage]:
    """What each used that the run did not wait for, such as a server. Linux hands those to this process."""
    used = []
    while True:
        try:
            listed = [pid for pid in children() if os.getpgid(pid) not in spared]
            for pid in listed:
                os.kill(pid, signal.SIGKILL)
            used.append(os.wait4(listed[0] if listed else -leader, 0)[2])
        except (ChildProcessError, PermissionError):
            return used


class Launched:
    """It leads a process group, and so can be stopped and ended whole."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.out, self.err = Capture(request["stdout"]), Capture(request["stderr"])
        self.source = os.open(request["stdin"], os.O_RDONLY)
        self.used: list[resource.struct_rusage] = []
        self.status: int | None = None
        self.is_going, self.timed_out = True, False
        self.wall = self.setting_up = 0.0
        os.chdir(request["cwd"])
        self.since = time.perf_counter()
        self.pid = os.posix_spawn(
            request["argv"][0],
            request["argv"],
            request["env"],
            file_actions=[
                (os.POSIX_SPAWN_DUP2, self.source, 0),
                (os.POSIX_SPAWN_DUP2, self.out.write_end, 1),
                (os.POSIX_SPAWN_DUP2, self.err.write_end, 2),
            ],
            setpgroup=0,
            setsigdef=[signal.SIGPIPE],
        )
        os.chdir("/")  # a process that stays in the sandbox is taken for a run's

    def go_on(self) -> None:
        self.is_going, self.since = True, time.perf_counter()
        signal_group(self.pid, signal.SIGCONT)

    def has_halted(self, status: int) -> None:
        if self.is_going:
            self.is_going, self.wall = False, self.wall + time.perf_counter() - self.since
        if not os.WIFSTOPPED(status):
            self.status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def report(self) -> dict[str, float]:
        assert self.status is not None
        for capture in (self.out, self.err):
            os.close(capture.write_end)
            for _ in range(64):  # a child that left the group may write for ever
                if not (select.select([capture.read_end], [], [], 0)[0] and capture.take()):
                    break
            os.close(capture.read_end)
            os.close(capture.file)
        read_input = os.lseek(self.source, 0, os.SEEK_CUR) > 0
        os.close(self.source)
        return {
            "read_input": read_input,
            "status": self.status,
            "timed_out": self.timed_out,
            "wall": self.wall,
            "setting_up": self.setting_up,
            "cpu": sum(each.ru_utime + each.ru_stime for each in self.used),
            "memory": max(each.ru_maxrss for each in self.used) * (1 if sys.platform == "darwin" else 1024),
            "stdout": self.out.size,
            "stderr": self.err.size,
        }


class Referee:
    """Its methods `run`, `hold`, `finish` and `drop` are what the tool can ask for."""

    def __init__(self, child_changed: int) -> None:
        self.child_changed = child_changed
        self.alive: dict[int, Launched] = {}  # by the tool's number for each

    def run(self, request: dict[str, Any], timeout: float | None) -> dict[str, float]:
        run = self.alive[0] = Launched(request)
        if not self.wait([run], timeout, stops=False):
            self.kill([run])
        elif request["grace"]:
            ask_to_end(run.pid, request["grace"])
        return self.report(0)

    def hold(self, requests: dict[str, dict[str, Any]], timeout: float | None, at_once: bool) -> bool:
        """Whether all have stopped: by themselves, or `at_once`."""
        runs = []
        for number, request in requests.items():
            run = self.alive[int(number)] = Launched(request)
            runs.append(run)
            if at_once:
                signal_group(run.pid, signal.SIGSTOP)
        self.wait(runs, timeout)
        for run in runs:
            run.setting_up = run.wall
        return all(run.status is None and not run.is_going for run in runs)

    def finish(self, numbers: list[int], timeout: float | None, in_turns: bool) -> list[dict[str, float]]:
        left = [self.alive[number] for number in numbers]
        deadline = time.perf_counter() + (timeout or float("inf"))
        if in_turns:
            share_a_core(left)
        while (left := [run for run in left if run.status is None]) and time.perf_counter() < deadline:
            for run in left:
                run.go_on()
                if in_turns and left[1:] and not self.wait([run], TURN_SECONDS):
                    signal_group(run.pid, signal.SIGSTOP)
                self.wait([run], timeout and deadline - time.perf_counter())
        self.kill(left)
        return [self.report(number) for number in numbers]

    def drop(self) -> None:
        self.kill(list(self.alive.values()))
        for number in list(self.alive):
            self.report(number)

    def kill(self, runs: list[Launched]) -> None:
        for run in runs:
            run.timed_out = run.is_going = run.status is None
            signal_group(run.pid, signal.SIGKILL)
        self.wait(runs, None, stops=False)

    def report(self, number: int) -> dict[str, float]:
        run = self.alive.pop(number)
        signal_group(run.pid, signal.SIGKILL)
        run.used += end_orphans(run.pid, [each.pid for each in self.alive.values()])
        return run.report()

    def wait(self, runs: list[Launched], seconds: float | None, stops: bool = True) -> bool:
        """Until all have ended, or with `stops` have stopped. Says whether they did in time."""
        began = time.perf_counter()
        streams = {each.read_end: each for run in runs for each in (run.out, run.err)}
        while any(run.is_going for run in runs):
            left = None if seconds is None else began + seconds - time.perf_counter()
            if left is not None and left <= 0:
                return False
            ready = select.select([self.child_changed, *streams], [], [], left)[0]
            if self.child_changed in ready:
                os.read(self.child_changed, 512)
                self.reap(runs[0], os.WUNTRACED if stops else 0)
            for stream in streams.keys() & ready:
                streams[stream].take()
        return True

    def reap(self, current: Launched, options: int) -> None:
        """Orphans come here too, and count for the current run."""
        by_pid = {run.pid: run for run in self.alive.values()}
        while any(run.status is None for run in by_pid.values()):
            pid, status, usage = os.wait4(-1, os.WNOHANG | options)
            if not pid:
                return
            if pid in by_pid:
                by_pid[pid].has_halted(status)
            if not os.WIFSTOPPED(status):
                by_pid.get(pid, current).used.append(usage)


def share_a_core(runs: list[Launched]) -> None:
    """Cores differ in speed from moment to moment. The kernel has given the first run one that was free."""
    if sys.platform == "linux":
        with open(f"/proc/{runs[0].pid}/stat", "rb") as file:
            core = int(file.read().rpartition(b")")[2].split()[36])
        for run in runs:
            os.sched_setaffinity(run.pid, {core})


def serve() -> None:
    child_changed, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.set_wakeup_fd(wakeup)
    referee = Referee(child_changed)
    print("ready", flush=True)
    try:
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            try:
                reply = {"answer": getattr(referee, method)(*arguments)}
            except OSError as error:
                reply = {"errno": error.errno, "filename": error.filename}
            print(json.dumps(reply), flush=True)
    finally:
        for run in referee.alive.values():
            signal_group(run.pid, signal.SIGKILL)


if __name__ == "__main__":
    serve()
