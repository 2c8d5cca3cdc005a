"""Profiling both sides of a step, apart from the timed runs, to find the functions whose time changed."""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_perf.explain import native
from bisect_perf.explain.calls import Place, Times, read_times
from bisect_perf.explain.change import Change
from bisect_perf.explain.growth import Growth, growth_between
from bisect_perf.explain.inside import profiler
from bisect_perf.explain.ranking import LEAST_SECONDS, Aim, likeliest_first, ranked, row_of
from bisect_perf.observer import log
from bisect_perf.result import FunctionGrowth
from bisect_perf.sandbox.invocation import Invocation

SHORTEST_LIMIT, LONGEST_LIMIT = 20, 300  # seconds for one profiled run
_REPEAT_WITHIN = 3  # seconds: quick workloads are profiled up to three times, unless the first is plain
_PLAIN_SHARE = 0.15  # of the quick side's time, by which one function grew as it doubled
_ROWS = 10
# One run within a limit. Gives 0 where it went well, another status where not, None where it was killed.
RunOnce = Callable[[Invocation, float], int | None]


class _NoProfile(Exception):
    pass


@dataclass(frozen=True)
class Pair:
    before: Invocation
    after: Invocation
    run: RunOnce
    run_seconds: float  # of the slower side, with no profiler
    aim: Aim
    folder: Path  # in which runs may write

    @property
    def limit(self) -> int:
        return math.ceil(min(max(SHORTEST_LIMIT, 10 * self.run_seconds), LONGEST_LIMIT))


def profile_difference(pair: Pair, change: Change | None) -> tuple[list[FunctionGrowth], str]:
    """The rows, likeliest first, with a note on the method or on why there are none."""
    try:
        return _profile(pair, change)
    except _NoProfile as reason:
        return [], f"There is no profile: {reason}."
    except Exception as error:  # the answer is in hand by now, and must not be lost for an extra
        return [], f"There is no profile: profiling failed with {type(error).__name__}: {error}"


def profile_growth(pair: Pair, *, is_compiled: bool) -> Growth:
    """Empty where there is no profile."""
    try:
        growth = growth_between(*_traced(pair), pair.aim)
        rows = _native_rows(pair, None) if is_compiled else []
    except Exception as reason:  # the search needs none
        log.debug(f"There is no profile to steer by: {reason!r}.")
        return Growth()
    sampled = {
        Place(row.file, row.function): pair.aim.direction * (row.after_seconds - row.before_seconds)
        for row in rows
    }
    whole = sum(map(abs, sampled.values()))
    return replace(
        growth, shares={**growth.shares, **{at: own / whole for at, own in sampled.items() if own > 0}}
    )


def _traced(pair: Pair) -> tuple[list[Times], list[Times]]:
    started = time.monotonic()
    old, new = [_trace(pair.before, pair)], [_trace(pair.after, pair)]
    if not old[0].finished and not new[0].finished:
        raise _NoProfile(f"neither side finished within {pair.limit} s under the profiler")
    quick, slow = (old[0].total, new[0].total)[:: pair.aim.direction]
    growths = [
        (seconds, quick[place]) for place, seconds in (slow - quick).items() if seconds > LEAST_SECONDS
    ]
    whole = max(quick.values(), default=0)
    if growths and not any(seconds > max(_PLAIN_SHARE * whole, before) for seconds, before in growths):
        while len(old) < 3 and time.monotonic() - started < _REPEAT_WITHIN:
            old.append(_trace(pair.before, pair))
            new.append(_trace(pair.after, pair))
    return old, new


def _profile(pair: Pair, change: Change | None) -> tuple[list[FunctionGrowth], str]:
    (old, new), aim = _traced(pair), pair.aim
    rows = ranked(old, new, change, aim)
    note = (
        "Time in each function with all that it calls, under cProfile, which inflates small calls."
        " Python's own functions count for their callers. Callers that only pass it on are left out."
    )
    tangled = old[0].tangled or new[0].tangled
    if tangled:
        note += " The workload starts threads, whose times this Python's profiler can mix up."
    if not old[0].finished or not new[0].finished:
        note += f" The slow side was stopped after {pair.limit} s, so its times are lower bounds."
    elif not (rows and rows[0].touched) and (sampled := _native_rows(pair, change)):
        known = {row.function.rpartition(".")[2] for row in sampled}
        rows = [
            *sampled,
            *(row for row in rows if not (row.native and row.function.rpartition(".")[2] in known)),
        ]
        rows = likeliest_first(
            [row for row in rows if aim.direction * (row.after_seconds - row.before_seconds) > 0]
        )
        note += " Native functions with a file were sampled by py-spy."
    if not rows:
        raise _NoProfile(
            "the profiler cannot tell threads apart"
            if tangled
            else "no function's time moved that way by more than the noise"
        )
    return rows[:_ROWS], note


def _trace(invocation: Invocation, pair: Pair) -> Times:
    limit = pair.limit
    with tempfile.TemporaryDirectory(dir=pair.folder) as folder:
        settings = {"PERF_BISECT_PROFILE": folder, "PERF_BISECT_PROFILE_SECONDS": str(limit)}
        status = pair.run(invocation.hooked(Path(profiler.__file__).parent, settings), limit * 1.25 + 2)
        times = read_times(Path(folder))
    if status is None and (times is None or times.finished):
        raise _NoProfile(f"the workload did not finish within {limit} s under the profiler")
    if status and (times is None or times.finished):
        raise _NoProfile(f"the workload failed under the profiler, with exit status {status}")
    if times is None:
        raise _NoProfile("the workload ran no Python that could be profiled, or left through `os._exit`")
    return times


def _native_rows(pair: Pair, change: Change | None) -> list[FunctionGrowth]:
    py_spy = native.find_py_spy()
    if py_spy is None or (change is not None and all(path.endswith(".py") for path in change.files)):
        return []
    counts: list[Counter[Place]] = []
    for invocation in (pair.before, pair.after):
        with tempfile.TemporaryDirectory(dir=pair.folder) as folder:
            output = Path(folder, "stacks")
            pair.run(
                replace(invocation, argv=native.sampling_command(py_spy, invocation.argv, output)), pair.limit
            )
            if not output.exists():  # it may not trace here, or does not know this Python
                return []
            counts.append(native.count_samples(output.read_text(encoding="utf-8", errors="replace")))
    old, new = counts
    rows = []
    for place in old + new:
        if abs(new[place] - old[place]) > 3 * math.sqrt(old[place] + new[place]):  # beyond sampling noise
            seconds = old[place] / native.RATE, new[place] / native.RATE
            touched = change is not None and change.touches_native(place.function)
            rows.append(row_of(place, *seconds, touched, is_native=True))
    return rows
