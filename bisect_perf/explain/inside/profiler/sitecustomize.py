"""Profiles this process, however it was started, and writes the call graph down at its end.

It imports next to nothing beforehand, since the workload's own imports may be what got slower.
"""

from __future__ import annotations

import _lsprof
import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

profilers: list[_lsprof.Profiler] = []


def start() -> None:
    profiler = _lsprof.Profiler()
    profilers.append(profiler)
    profiler.enable()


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


def main_file(entries: list[_lsprof.profiler_entry]) -> str:
    """Python has taken `__file__` from `__main__` by now."""
    started = os.path.realpath(sys.argv[0])
    files = {entry.code.co_filename for entry in entries if not isinstance(entry.code, str)}
    return next((file for file in files if file == sys.argv[0] or os.path.realpath(file) == started), "")


def write(folder: str, finished: bool = True) -> None:
    for profiler in profilers:
        profiler.disable()
    entries = [entry for profiler in profilers for entry in profiler.getstats()]

    def place(code: CodeType | str) -> list[object]:
        return (
            ["", 0, code] if isinstance(code, str) else [code.co_filename, code.co_firstlineno, code.co_name]
        )

    rows = [
        [
            place(entry.code),
            entry.inlinetime,
            entry.totaltime,
            [[place(call.code), call.totaltime] for call in entry.calls or []],
        ]
        for entry in entries
    ]
    threaded = any(isinstance(entry.code, str) and "_thread.start_" in entry.code for entry in entries)
    state = {
        "main": main_file(entries),
        "finished": finished,
        "tangled": threaded and sys.version_info >= (3, 12),
    }
    import json

    path = os.path.join(folder, str(os.getpid()))
    with open(path, "w") as file:
        json.dump({"library": os.path.dirname(os.__file__), "rows": rows, **state}, file)
    os.rename(path, path + ".json")


def give_up(folder: str) -> None:
    write(folder, finished=False)
    os._exit(0)


def forget_parent() -> None:
    for profiler in profilers:
        profiler.disable()
    profilers.clear()
    start()


if "PERF_BISECT_PROFILE" in os.environ:
    atexit.register(write, os.environ["PERF_BISECT_PROFILE"])
    _signal.signal(_signal.SIGALRM, lambda *_: give_up(os.environ["PERF_BISECT_PROFILE"]))
    _signal.alarm(int(os.environ["PERF_BISECT_PROFILE_SECONDS"]))
    os.register_at_fork(after_in_child=forget_parent)
    if sys.version_info < (3, 12):
        start_in_new_threads()
    start()
