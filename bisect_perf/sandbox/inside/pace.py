"""Loaded by each Python of a run. It tells whether the run computes or waits, and stops it where asked to.

The workload's own code calls `tick` just outside each stretch that it times.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import os
import resource
import sys
import time

WAY, TICK, KIND = "PERF_BISECT_WAY", "_perf_bisect_tick", "pace"
QUEUED, TURNS, TURNS_THROUGHOUT = "queued", "turns", "turns throughout"
CLOCKS = ("perf_counter", "monotonic", "time")
# A look takes 20 microseconds, which an outer stretch would count.
EAGER_TICKS, LOOK_SECONDS = 20, 0.005
CALL_SECONDS = 5e-7  # by which a clock is slower in turns

now, cpu_time = time.perf_counter, time.process_time
thread_time = getattr(time, "thread_time", cpu_time)  # which macOS has from Python 3.10


def queued_seconds() -> float:
    """For which the main thread has waited for a core. Only Linux tells."""
    try:
        with open("/proc/self/schedstat", "rb", buffering=0) as file:
            return int(file.read().split()[1]) / 1e9
    except (OSError, IndexError):
        return 0


class Moment:
    def __init__(self) -> None:
        self.sleeps = resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
        self.queued = queued_seconds()
        self.wall, self.own, self.cpu = now(), thread_time(), cpu_time()

    def waited_since(self, earlier: Moment) -> float:
        """For anything but a core. A host's other guests take time too, but never put a thread to sleep."""
        if sys.platform == "linux" and self.sleeps == earlier.sleeps:
            return 0
        return max(0, (self.wall - self.own - self.queued) - (earlier.wall - earlier.own - earlier.queued))

    def threads_since(self, earlier: Moment) -> float:
        """The share of the CPU time that other threads had."""
        return 1 - (self.own - earlier.own + 1e-4) / (self.cpu - earlier.cpu + 1e-4)


class OwnTime:
    """The real time until `begin`, and from then on only the process's own turns."""

    def __init__(self) -> None:
        self.began, self.cpu, self.calls = 0.0, 0.0, 0
        for name in CLOCKS:
            clock = OwnClock(self, getattr(time, name)() - now())
            setattr(time, name, clock.seconds)
            setattr(time, f"{name}_ns", clock.nanoseconds)
        os.register_at_fork(after_in_child=self.begin)

    def begin(self) -> None:
        self.began, self.cpu, self.calls = now(), cpu_time(), 0

    def read(self) -> float:
        self.calls += 1
        return self.began + (cpu_time() - self.cpu) if self.began else now()

    def share_of_the_clocks(self) -> float:
        return self.calls * CALL_SECONDS / (cpu_time() - self.cpu + 1e-3)


class OwnClock:
    """Its methods stand in for built-in functions. Unlike a plain function, they bind no other `self`."""

    def __init__(self, own: OwnTime, offset: float) -> None:
        self.read, self.offset = own.read, offset

    def seconds(self) -> float:
        return self.offset + self.read()

    def nanoseconds(self) -> int:
        return int(self.offset * 1e9) + int(self.read() * 1e9)


class Metronome:
    def __init__(self, way: str) -> None:
        self.way, self.main_thread = way, _thread.get_ident()
        self.own_time = OwnTime() if way in (TURNS, TURNS_THROUGHOUT) else None
        if self.own_time and way == TURNS_THROUGHOUT:
            self.own_time.begin()
        self.start()
        os.register_at_fork(after_in_child=self.start)
        atexit.register(self.tell)

    def start(self) -> None:
        self.started = self.first = self.last = Moment()
        self.ticks, self.worst = 0, 0.0

    def tick(self) -> None:
        if _thread.get_ident() != self.main_thread:
            self.worst = 1
            return
        self.ticks += 1
        if self.ticks == 1:
            if self.way in (QUEUED, TURNS) and os.getpid() == os.getpgrp():
                os.killpg(0, _signal.SIGSTOP)
                if self.own_time:
                    self.own_time.begin()
            self.first = self.last = Moment()
        elif not self.own_time and (self.ticks < EAGER_TICKS or now() - self.last.wall > LOOK_SECONDS):
            earlier, self.last = self.last, Moment()
            self.worst = max(self.worst, self.last.waited_since(earlier) / (self.last.wall - earlier.wall))

    def tell(self) -> None:
        """The fields of `sandbox.pace.Pace`, in their order."""
        end = Moment()
        figures = (
            int(os.getpid() == os.getpgrp()),
            int(self.ticks > 1),
            self.worst,
            self.last.threads_since(self.first),
            end.waited_since(self.started),
            end.threads_since(self.started),
            self.first.queued,
            self.first.cpu,
            self.own_time.share_of_the_clocks() if self.own_time else 0,
        )
        try:
            with open(os.environ["PERF_BISECT_CHANNEL"], "ab") as channel:
                channel.write(f"{KIND} {' '.join(map(str, figures))}\0".encode())
        except (OSError, KeyError):  # the workload has changed its user or its variables
            pass


if __name__ == "_perf_bisect_pace" and not hasattr(sys, TICK):
    setattr(sys, TICK, Metronome(os.environ.get(WAY, "")).tick)
