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


def kill_group(leader: int) -> None:
    try:  # noqa: SIM105 - importing contextlib would raise the floor of measured memory
        os.killpg(leader, signal.SIGKILL)
    except OSError:
        pass


def children() -> list[int]:
    """Empty where the system does not list them."""
    try:
        with open(f"/proc/self/task/{os.getpid()}/children") as file:
            return list(map(int, file.read().split()))
    except OSError:
        return []


def end_orphans(leader: int) -> list[resource.struct_rusage]:
    """What each used that the run did not wait for, such as a server. Linux hands those to this process."""
    used = []
    while True:
        listed = children()
        try:
            for pid in listed:
                os.kill(pid, signal.SIGKILL)
            used.append(os.wait4(-1 if listed else -leader, 0)[2])
        except (ChildProcessError, PermissionError):
            return used


def run_once(line: str, child_ended: int) -> dict[str, float]:
    request = json.loads(line)
    out, err = Capture(request["stdout"]), Capture(request["stderr"])
    source = os.open(request["stdin"], os.O_RDONLY)
    os.chdir(request["cwd"])
    start = time.perf_counter()
    pid = os.posix_spawn(
        request["argv"][0],
        request["argv"],
        request["env"],
        file_actions=[
            (os.POSIX_SPAWN_DUP2, source, 0),
            (os.POSIX_SPAWN_DUP2, out.write_end, 1),
            (os.POSIX_SPAWN_DUP2, err.write_end, 2),
        ],
        setpgroup=0,
        setsigdef=[signal.SIGPIPE],
    )
    os.chdir("/")  # a process that stays in the sandbox is taken for a run's
    streams = {out.read_end: out, err.read_end: err}
    limit, timed_out, used = request["timeout"], False, []
    try:
        while True:
            left = None if timed_out or limit is None else start + limit - time.perf_counter()
            if left is not None and left <= 0:
                timed_out, left = True, None
                kill_group(pid)
            ready = select.select([child_ended, *streams], [], [], left)[0]
            if child_ended in ready:
                os.read(child_ended, 512)
                ended = -1
                while ended not in (0, pid):  # orphans come here too
                    ended, status, usage = os.wait4(-1, os.WNOHANG)
                    if ended:
                        used.append(usage)
                if ended:
                    wall = time.perf_counter() - start
                    break
            for stream in streams.keys() & ready:
                streams[stream].take()
    finally:
        kill_group(pid)
    used += end_orphans(pid)
    for capture in (out, err):
        os.close(capture.write_end)
        for _ in range(64):  # a child that left the group may write for ever
            if not (select.select([capture.read_end], [], [], 0)[0] and capture.take()):
                break
        os.close(capture.read_end)
        os.close(capture.file)
    read_input = os.lseek(source, 0, os.SEEK_CUR) > 0
    os.close(source)
    return {
        "read_input": read_input,
        "status": -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status),
        "timed_out": timed_out,
        "wall": wall,
        "cpu": sum(each.ru_utime + each.ru_stime for each in used),
        "memory": max(each.ru_maxrss for each in used) * (1 if sys.platform == "darwin" else 1024),
        "stdout": out.size,
        "stderr": err.size,
    }


def serve() -> None:
    child_ended, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # which kills the run on its way out
    signal.set_wakeup_fd(wakeup)
    print("ready", flush=True)
    for line in sys.stdin:
        try:
            reply = json.dumps(run_once(line, child_ended))
        except OSError as error:
            reply = json.dumps({"errno": error.errno, "filename": error.filename})
        print(reply, flush=True)


if __name__ == "__main__":
    serve()
