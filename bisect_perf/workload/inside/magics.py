"""The head of a script that was made from IPython's cells."""

import contextlib as _contextlib
import gc as _gc
import time as _time
import types as _types
import typing as _typing

display = print
_print, _range, _max, _round = print, range, max, round  # a paste may use these names for its own things
_labels: "list[str]" = []


def _show(label: str, seconds: float) -> None:
    _labels.append(label)
    copy = f" #{_labels.count(label)}" if _labels.count(label) > 1 else ""
    _print(f"{label}{copy}: {seconds:.6g} s")


@_contextlib.contextmanager
def _stopwatch(label: str) -> _typing.Iterator[None]:
    began = _time.perf_counter()
    yield
    _show(label, _time.perf_counter() - began)


def _timeit(label: str, timed: "_typing.Callable[[range], float]", loops: int = 0) -> object:
    """One repeat of about 0.1 s, after a call that is not counted. As in IPython, without the collector."""
    was_collecting = _gc.isenabled()
    _gc.disable()
    try:
        if not loops:
            loops = 1
            while (seconds := timed(_range(loops))) < 0.01:
                loops *= 4
            loops = _max(1, _round(0.1 * loops / seconds))
        each = timed(_range(loops)) / loops
    finally:
        if was_collecting:
            _gc.enable()
    _show(label, each)
    return _types.SimpleNamespace(average=each, best=each, worst=each, stdev=0.0, timings=[each], loops=loops)
