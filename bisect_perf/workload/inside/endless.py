"""Ends a loop that would never end, after the same number of rounds at every revision."""

from __future__ import annotations

import atexit
import itertools
import os
import resource
import sys
import threading
import time
from collections.abc import Generator, Iterator
from typing import TypeVar

T = TypeVar("T")

ROUNDS, SECONDS = "PERF_BISECT_ROUNDS", "PERF_BISECT_ROUNDS_SECONDS"  # the one, or else the other
KIND = "rounds"  # of its event
FEWEST_ROUNDS, PATIENCE = 20, 10  # for which it goes on for up to that many times as long
MOST_GROWTH = 256 * 2**20


def rounds(items: Iterator[T]) -> Iterator[T]:
    if not (is_the_run_itself() and os.environ.keys() & {ROUNDS, SECONDS}):
        yield from items
        return
    count = int(os.environ.get(ROUNDS, 0))
    if count:
        yield from itertools.islice(items, count)
    else:
        count = yield from counted(items, float(os.environ[SECONDS]))
    with open(os.environ["PERF_BISECT_CHANNEL"], "a", encoding="utf-8") as channel:
        channel.write(f"{KIND} {count}\0")
    if workers := sys.modules.get("multiprocessing.util"):  # it would wait for them
        atexit.unregister(workers._exit_function)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(0)  # its other threads may be endless too


def is_the_run_itself() -> bool:
    """A worker, a server or a thread that watches is ended by whatever started it."""
    leads_a_group = os.getpgid(0) == os.getpid() != os.getsid(0)
    return leads_a_group and threading.current_thread() is threading.main_thread()


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def counted(items: Iterator[T], seconds: float) -> Generator[T, None, int]:
    began, held, count = time.monotonic(), 0, 0
    while True:
        yield next(items)
        count, held = count + 1, held or peak()
        is_time = time.monotonic() - began > seconds * (1 if count >= FEWEST_ROUNDS else PATIENCE)
        if is_time or peak() - held > MOST_GROWTH:
            return count
