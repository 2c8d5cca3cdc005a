"""Profiles this process, however it was started, and writes down what it saw however it ends.

cProfile gives each function's time. It knows no lines or stacks, so a timer samples those. For memory,
tracemalloc takes the place of both. Next to nothing is imported beforehand, since the workload's own imports
may be what got slower.
"""

from __future__ import annotations

import _lsprof
import _signal  # type: ignore[import-not-found]
import _thread
import _tracemalloc
import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

# TICK names the function in `sys` that the workload calls as its timed part begins, if that alone counts.
FOLDER, KIND, SECONDS, TICK = (
    os.environ.get(f"PERF_BISECT_PROFILE{name}", "") for name in ("", "_KIND", "_SECONDS", "_TICK")
)
DEADLINE = time.monotonic() + float(SECONDS or 0)
SAMPLE_SECONDS, LOOK_SECONDS = 0.002, 0.05  # the second is for memory, and for the deadline alone
FRAMES_KEPT, DEEPEST = 16, 300  # of an allocation; of a sampled stack
NEW_PEAK = 1.3  # times the last, at which memory is listed again

profilers: list[_lsprof.Profiler] = []
stacks: dict[object, float] = {}  # seconds or bytes, by files and lines from the inside
opened: set[str] = set()
timed_part: list[tuple[CodeType, float, _lsprof.Profiler]] = []  # where and when it began
masks: dict[int, set[int]] = {}  # of signals, by the thread that forks
last_sample, peak, is_busy = time.perf_counter(), 0, False
is_writing = is_terminated = False


def start() -> None:
    profiler = _lsprof.Profiler()
    profilers.append(profiler)
    profiler.enable()


def tick() -> None:
    """The set-up has run at full speed, and is forgotten."""
    global last_sample
    if not timed_part and _thread.get_ident() == main_thread and os.getpid() == os.getpgrp():
        stacks.clear()
        last_sample, profiler = time.perf_counter(), _lsprof.Profiler()
        timed_part.append((sys._getframe(1).f_code, last_sample, profiler))
        profilers.append(profiler)
        profiler.enable()


def place(code: CodeType | str) -> list[object]:
    return ["", 0, code] if isinstance(code, str) else [code.co_filename, code.co_firstlineno, code.co_name]


def row_of_the_timed_part(code: CodeType, seconds: float, entries: list[Any]) -> list[object]:
    """The profiler began within this code, so it has seen no call of it, and none as coming from it."""
    unclaimed = {entry.code: [entry.callcount, entry.totaltime] for entry in entries}
    for call in (call for entry in entries for call in entry.calls or []):
        unclaimed[call.code][0] -= call.callcount
        unclaimed[call.code][1] -= call.totaltime
    callees = [[place(each), max(spent, 0)] for each, (calls, spent) in unclaimed.items() if calls > 0]
    return [place(code), max(0, seconds - sum(entry.inlinetime for entry in entries)), seconds, callees]


def start_in_new_threads() -> None:
    """Before 3.12 a profiler sees one thread only."""
    start_thread = _thread.start_new_thread

    def start_profiled_thread(function, *rest):  # type: ignore[no-untyped-def]
        def profiled(*arguments, **keywords):  # type: ignore[no-untyped-def]
            start()
            function(*arguments, **keywords)

        return start_thread(profiled, *rest)

    _thread.start_new_thread = start_profiled_thread
    if "threading" in sys.modules:  # a .pth file has imported it, and it keeps its own reference
        vars(sys.modules["threading"])["_start_new_thread"] = start_profiled_thread


def sample(interrupted: FrameType | None) -> None:
    """The timer is heard only once a native call has returned, so a sample has all since the last."""
    global last_sample
    seconds = time.perf_counter() - last_sample
    for frame in {**sys._current_frames(), _thread.get_ident(): interrupted}.values():
        stack: tuple[tuple[str, int], ...] = ()
        for _ in range(DEEPEST):
            if not frame:
                break
            stack, frame = (*stack, (frame.f_code.co_filename, frame.f_lineno or 0)), frame.f_back
        stacks[stack] = stacks.get(stack, 0) + seconds
    last_sample = time.perf_counter()


def list_memory(growth: float) -> None:
    global peak
    if (held := _tracemalloc.get_traced_memory()[0]) > growth * peak:
        peak = held
        stacks.clear()
        for _, size, stack, *_ in _tracemalloc._get_traces():
            stacks[stack] = stacks.get(stack, 0) + size


def on_timer(_: int, frame: FrameType | None) -> None:
    global is_busy
    if is_busy:
        return
    is_busy = True
    if time.monotonic() > DEADLINE:
        write(finished=False)
        leave(0)
    if KIND == "memory":
        list_memory(NEW_PEAK)
    elif KIND == "lines":
        sample(frame)
    is_busy = False


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str):
        opened.add(arguments[0])
    elif event == "os.exec":  # the timer would outlive this program, and kill the next
        _signal.setitimer(_signal.ITIMER_REAL, 0)


def imported_files() -> list[str]:
    """Any other file's top level was run as a program."""
    files = []
    for name, module in list(sys.modules.items()):
        try:  # not getattr: lazy modules answer that by importing
            files.append(
                name.strip("_") != "main" and object.__getattribute__(module, "__dict__").get("__file__")
            )
        except AttributeError:
            continue
    return [file for file in files if isinstance(file, str)]


def write(finished: bool = True) -> None:
    """To the end, although a pool ends its workers by a signal just as they leave by themselves."""
    global is_writing, is_busy
    is_writing = is_busy = True
    try:
        dump(finished)
    finally:
        is_writing = False
        if is_terminated:
            _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
            os.kill(os.getpid(), _signal.SIGTERM)


def dump(finished: bool) -> None:
    _signal.setitimer(_signal.ITIMER_REAL, 0)
    ended = time.perf_counter()
    for profiler in profilers:
        profiler.disable()
    if KIND == "memory":
        list_memory(1)
        _tracemalloc.stop()
    entries = [entry for profiler in profilers for entry in profiler.getstats()]
    rows = [
        [
            place(entry.code),
            entry.inlinetime,
            entry.totaltime,
            [[place(call.code), call.totaltime] for call in entry.calls or []],
        ]
        for entry in entries
    ]
    rows += [row_of_the_timed_part(code, ended - began, own.getstats()) for code, began, own in timed_part]
    threaded = any(isinstance(entry.code, str) and "_thread.start_" in entry.code for entry in entries)
    written = {
        "library": os.path.dirname(os.__file__),
        "rows": rows,
        "stacks": list(stacks.items()),
        "opened": sorted(opened),
        "imported": imported_files(),
        "parent": parent,
        "finished": finished,
        "tangled": threaded and sys.version_info >= (3, 12),
    }
    import json

    path = os.path.join(FOLDER, str(os.getpid()))
    with open(path, "w") as file:
        json.dump(written, file)
    os.rename(path, path + ".json")


def write_and_leave(status: int) -> None:
    """In place of `os._exit`, through which forked workers leave, and mypy."""
    try:
        write()
    finally:
        leave(status)


def on_termination(*_: object) -> None:
    global is_terminated
    is_terminated = True
    if not is_writing:
        write()


def defer_termination() -> None:
    """Python forgets a signal that reaches a forked child before that has begun to run."""
    masks[_thread.get_ident()] = _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGTERM])


def allow_termination() -> None:
    _signal.pthread_sigmask(_signal.SIG_SETMASK, masks.pop(_thread.get_ident()))


def begin() -> None:
    """A forked child begins again, with nothing of its parent's."""
    global last_sample, parent, peak, is_busy
    for profiler in profilers:
        profiler.disable()
    profilers.clear()
    timed_part.clear()
    stacks.clear()
    last_sample, parent, peak, is_busy = time.perf_counter(), os.getppid(), 0, False
    _signal.signal(_signal.SIGALRM, on_timer)
    interval = SAMPLE_SECONDS if KIND == "lines" else LOOK_SECONDS
    first = max(DEADLINE - time.monotonic(), 0) + LOOK_SECONDS if KIND == "functions" else interval
    _signal.setitimer(_signal.ITIMER_REAL, first, interval)
    if KIND == "memory":
        _tracemalloc.clear_traces()
        _tracemalloc.start(FRAMES_KEPT)
    elif TICK and os.getpid() == os.getpgrp():
        setattr(sys, TICK, tick)
    else:
        start()


parent, leave, main_thread = 0, os._exit, _thread.get_ident()
if FOLDER:
    atexit.register(write)
    os._exit = write_and_leave  # type: ignore[assignment]
    _signal.signal(_signal.SIGTERM, on_termination)
    os.register_at_fork(after_in_child=begin)
    os.register_at_fork(
        before=defer_termination, after_in_parent=allow_termination, after_in_child=allow_termination
    )
    if KIND != "functions":
        sys.addaudithook(audit)
    if sys.version_info < (3, 12) and KIND != "memory":
        start_in_new_threads()
    begin()
