"""What all suites' runs share: the request, the account of each benchmark, and watching over a process.

As a program, it runs its arguments again and again, until no benchmark has brought the command down.
"""

from __future__ import annotations

import atexit
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

REQUEST = "PERF_BISECT_SUITE"  # names the file
KIND = "benchmark"  # of its events
MOST_BENCHMARKS = 3000
SAMPLE_SECONDS = 0.03  # after which a benchmark gets no further call
LEAVING_SECONDS = 5  # for exit handlers, which may wait for a worker that never ends
ENDINGS = frozenset(["value", "failed", "skipped", "timed_out"])
NEVER_AWAITED = "it is a coroutine function, which its harness never awaits"


tick = getattr(sys, "_perf_bisect_tick", int)  # around each timed stretch
# The whole process group is then stopped and goes on as one, and the tool keeps the time.
TAKES_TURNS = "PERF_BISECT_WAY" in os.environ


def request() -> dict[str, Any]:
    with open(os.environ[REQUEST], encoding="utf-8") as file:
        return dict(json.load(file))


def tell(name: str, **facts: object) -> None:
    """One of the ENDINGS closes a benchmark's account. With no name, it is of the code around them."""
    if "value" in facts:
        tick()
    with open(os.environ["PERF_BISECT_CHANNEL"], "a", encoding="utf-8") as channel:
        channel.write(f"{KIND} {json.dumps({'name': name, **facts})}\0")


def begin(name: str, calls: int, unit: str = "seconds", timeout: float | None = None) -> None:
    """`calls` are the fewest that it gets, so that a timeout bounds the time of one."""
    tell(name, began=time.time(), calls=calls, unit=unit, timeout=timeout)
    tick()


def failure() -> dict[str, str]:
    """Of the exception that is being handled."""
    summary = "".join(traceback.format_exception_only(*sys.exc_info()[:2])).strip().splitlines()[-1]
    return {"failed": summary, "details": traceback.format_exc(-10)}


def events(start: int = 0) -> list[dict[str, Any]]:
    with open(os.environ["PERF_BISECT_CHANNEL"], "rb") as channel:
        channel.seek(start)
        told = [each.partition(b" ") for each in channel.read().split(b"\0")[:-1]]
    return [json.loads(text) for kind, _, text in told if kind == KIND.encode()]


def settled(told: list[dict[str, Any]]) -> set[str]:
    return {event["name"] for event in told if ENDINGS & event.keys()}


class Supervised:
    """One process, which is killed once a benchmark passes its timeout, or nothing is heard for `limit` s."""

    def __init__(self, name: str, limit: float | None) -> None:
        self._name, self._limit = name, limit
        self._start = self._size = os.path.getsize(os.environ["PERF_BISECT_CHANNEL"])
        self._heard = time.time()
        self._current: dict[str, Any] = {"name": name}
        self._overran = 0.0
        self.status = 0
        self.was_cut_short = False  # in the midst of a benchmark

    @property
    def told(self) -> list[dict[str, Any]]:
        return events(self._start)

    def run(self, work: Callable[..., object], *arguments: object) -> Supervised:
        if not (pid := os.fork()):
            _as_a_child(self._name, work, arguments)
        signal.signal(signal.SIGALRM, lambda *_: self._check(pid))
        signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
        status = os.waitpid(pid, 0)[1]
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        with suppress(OSError):  # what it left running would disturb the next
            os.killpg(pid, signal.SIGKILL)
        self.status = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        self._listen()
        self.was_cut_short = "began" in self._current
        name, facts = self._current["name"], {key: self._current.get(key) for key in ("calls", "unit")}
        if name in settled(self.told):
            return self
        if self._overran:
            tell(name, timed_out=self._overran, **facts)
        elif self.was_cut_short or self.status > 128:
            tell(name, failed=f"its process ended with status {self.status}")
        return self

    def _listen(self) -> None:
        if (size := os.path.getsize(os.environ["PERF_BISECT_CHANNEL"])) > self._size:
            for event in events(self._size):
                self._current = event if "began" in event else {"name": self._name}
            self._size, self._heard = size, time.time()

    def _check(self, pid: int) -> None:
        self._listen()
        limit = self._current.get("timeout") or self._limit
        if limit and not TAKES_TURNS and time.time() > self._current.get("began", self._heard) + limit:
            self._overran = limit
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)


def _as_a_child(name: str, work: Callable[..., object], arguments: tuple[object, ...]) -> None:
    try:
        if not TAKES_TURNS:
            os.setpgid(0, 0)
        work(*arguments)
    except BaseException:
        tell(name, **failure())
    finally:
        with suppress(Exception):
            sys.stdout.flush()
            signal.alarm(LEAVING_SECONDS)
            atexit._run_exitfuncs()
        os._exit(0)  # threads that a benchmark left must not hold it up


def apart(name: str, limit: float | None, work: Callable[..., None], *arguments: object) -> Supervised:
    """In a process that has loaded nothing of the suite's. `work` is a function of the main module."""
    step = Supervised(name, limit)
    if sys.platform != "darwin":
        return step.run(work, *arguments)
    # Apple's libraries do not survive a fork.
    os.environ["PERF_BISECT_STEP"] = json.dumps([name, work.__name__, arguments])
    return step.run(os.execv, sys.executable, [sys.executable, *sys.argv])


def serve(main: Callable[[], None]) -> None:
    """For a main module that uses `apart`."""
    if step := os.environ.pop("PERF_BISECT_STEP", ""):
        name, work, arguments = json.loads(step)
        _as_a_child(name, getattr(sys.modules["__main__"], work), arguments)
    tell("", is_a_suite=True)
    main()


if __name__ == "__main__":
    while (
        step := Supervised("", request()["limit"]).run(os.execvp, sys.argv[1], sys.argv[1:])
    ).was_cut_short:
        pass
    sys.exit(0 if settled(events()) else step.status)
