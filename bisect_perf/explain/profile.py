"""Profiling both sides of a step, apart from the timed runs, to find the functions whose cost changed."""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from bisect_perf.explain import native
from bisect_perf.explain.calls import Place, Times, Written, least_times, read_processes, times_of
from bisect_perf.explain.change import Change
from bisect_perf.explain.growth import Growth, growth_between
from bisect_perf.explain.inside import profiler
from bisect_perf.explain.ranking import LEAST_SECONDS, Aim, likeliest_first, ranked, row_of
from bisect_perf.explain.stacks import Stacks, amounts_of, busiest_line, flame, growth_by_code, stacks_of
from bisect_perf.observer import log
from bisect_perf.result import Frame, FunctionGrowth
from bisect_perf.sandbox.inside.pace import TICK
from bisect_perf.sandbox.invocation import Invocation

SHORTEST_LIMIT, LONGEST_LIMIT = 20, 300  # seconds for the quick side
SLOW_SIDES_TIMES, SLOW_SIDES_LEAST = 2.5, 2  # the quick side's time, after which what grew is plain; seconds
_REPEAT_WITHIN = 3  # seconds: quick workloads are profiled up to three times, until the profile is plain
_PLAIN_SHARE = 0.15  # of the quick side's time, by which one function grew as it doubled
_LEAST_BYTES = 2**17
_ROWS = 10
_WRITING_SECONDS = 5  # for a server's profile, once the script that started it has ended

# One run within a limit. Gives 0 where it went well, another status where not, None where it was killed.
RunOnce = Callable[[Invocation, float], int | None]
ProfileKind = Literal["functions", "lines", "memory"]


class _NoProfile(Exception):
    pass


class _Failed(_NoProfile):
    """A few programs do not bear the sampling of lines."""


@dataclass(frozen=True)
class Pair:
    before: Invocation
    after: Invocation
    run: RunOnce
    run_seconds: float  # of the quicker side, with no profiler
    aim: Aim
    folder: Path  # in which runs may write
    own_files: Mapping[str, str] = field(default_factory=dict)  # the workload's text
    skips_set_up: bool = False  # the script has a timed part, and the metric is a speed that it prints
    added: float = 0  # the slow side's time over the quick side's, less 1
    kept: dict[str, "tuple[list[_Trace], list[_Trace]]"] = field(default_factory=dict)  # by kind

    @property
    def limit(self) -> int:
        return math.ceil(min(max(SHORTEST_LIMIT, 15 * self.run_seconds), LONGEST_LIMIT))


@dataclass(frozen=True)
class Difference:
    note: str  # on the method, or on why there is no profile
    rows: Sequence[FunctionGrowth] = ()  # the likeliest first
    frames: Sequence[Frame] = ()
    opened: frozenset[str] = frozenset()  # by either side
    hot: Mapping[str, float] = field(default_factory=dict)  # the growth at each line, by its code


@dataclass(frozen=True)
class _Trace:
    processes: list[Written]
    times: Times
    limit: int
    seconds: float


def profile_difference(pair: Pair, change: Change | None, *, of_memory: bool = False) -> Difference:
    """Where no memory is seen to grow, as in native code, time is the next best."""
    kinds: list[ProfileKind] = ["memory", "lines", "functions"] if of_memory else ["lines", "functions"]
    for kind in kinds:
        try:
            difference = _of_memory(pair, change) if kind == "memory" else _of_time(pair, change, kind)
        except _NoProfile as reason:
            difference = Difference(f"There is no profile: {reason}.")
            if isinstance(reason, _Failed):
                continue
        except Exception as error:  # the answer is in hand by now, and must not be lost for an extra
            return Difference(f"There is no profile: profiling failed with {type(error).__name__}: {error}")
        if difference.rows or kind != "memory":
            break
    return difference


def profile_growth(pair: Pair, *, is_compiled: bool) -> Growth:
    """Empty where there is no profile."""
    try:
        try:
            traces = _traced(pair, "lines")
        except _Failed:
            traces = _traced(pair, "functions")
        old, new = ([each.times for each in side] for side in traces)
        growth = growth_between(old, new, pair.aim)
        rows = _native_rows(pair, None) if is_compiled else []
    except Exception as reason:  # the search needs none
        log.debug(f"There is no profile to steer by: {reason!r}.")
        return Growth()
    sampled = {Place(row.file, row.function): pair.aim.direction * row.growth for row in rows}
    whole = sum(map(abs, sampled.values()))
    return replace(
        growth, shares={**growth.shares, **{at: own / whole for at, own in sampled.items() if own > 0}}
    )


def _both(pair: Pair, kind: ProfileKind) -> tuple[_Trace, _Trace]:
    """Memory that is cut short would be missed, so only time is."""
    direction = pair.aim.direction
    quick_side, slow_side = (pair.before, pair.after)[::direction]
    quick = _trace(quick_side, pair, kind, pair.limit)
    if not quick.times.finished and kind != "memory":
        raise _NoProfile(f"neither side finished within {pair.limit} s under the profiler")
    limit = math.ceil(max(SLOW_SIDES_LEAST, SLOW_SIDES_TIMES * quick.seconds))
    slow = _trace(slow_side, pair, kind, max(limit, pair.limit) if kind == "memory" else limit)
    return (quick, slow) if direction > 0 else (slow, quick)


def _traced(pair: Pair, kind: ProfileKind) -> tuple[list[_Trace], list[_Trace]]:
    if kind in pair.kept:
        return pair.kept[kind]
    started, rounds = time.monotonic(), [_both(pair, kind)]
    while len(rounds) < 3 and time.monotonic() - started < _REPEAT_WITHIN and not _is_plain(rounds, pair):
        rounds.append(_both(pair, kind))
    return pair.kept.setdefault(kind, ([old for old, _ in rounds], [new for _, new in rounds]))


def _is_plain(rounds: Sequence[tuple[_Trace, _Trace]], pair: Pair) -> bool:
    """Whether what has doubled is too large to be noise, or is as large as the gap."""
    sides = [least_times([each.times for each in side]) for side in zip(*rounds, strict=True)]
    quick, slow = sides[:: pair.aim.direction]
    if not (whole := max(quick.total.values(), default=0)):
        return True

    def doubled(before: Counter[Place], after: Counter[Place]) -> list[float]:
        grown = (after - before).items()
        return [seconds / whole for place, seconds in grown if seconds > max(LEAST_SECONDS, before[place])]

    is_large = max(doubled(quick.total, slow.total), default=0) > _PLAIN_SHARE
    return is_large or abs(sum(doubled(quick.own, slow.own)) - pair.added) < pair.added / 2


def _of_memory(pair: Pair, change: Change | None) -> Difference:
    traces = _both(pair, "memory")
    before, after = (stacks_of(each.processes, pair.own_files, of_time=False) for each in traces)
    aim = replace(pair.aim, without_imports=False, least=_LEAST_BYTES)
    rows = [
        row.model_copy(
            update={
                "before_seconds": 0,
                "after_seconds": 0,
                "kept": (int(row.before_seconds), int(row.after_seconds)),
            }
        )
        for row in ranked([amounts_of(before)], [amounts_of(after)], change, aim)
    ]
    note = (
        "Memory held near its peak, by the function that allocated it or called for that, under tracemalloc."
    )
    return _with_lines(rows, note, traces, (before, after), pair)


def _of_time(pair: Pair, change: Change | None, kind: ProfileKind) -> Difference:
    (old, new), aim = _traced(pair, kind), pair.aim
    rows = ranked([each.times for each in old], [each.times for each in new], change, aim)
    note = (
        "Time in each function with all that it calls, under cProfile, which inflates small calls."
        " Python's own functions count for their callers. Callers that only pass it on are left out."
    )
    if pair.skips_set_up:
        note += " It begins where the script starts its clock."
    if tangled := old[0].times.tangled or new[0].times.tangled:
        note += " The workload starts threads, whose times this Python's profiler can mix up."
    if stopped := [each.limit for each in (old[0], new[0]) if not each.times.finished]:
        note += f" The slow side was stopped after {stopped[0]} s, so its times are lower bounds."
    elif not (rows and rows[0].touched) and (sampled := _native_rows(pair, change)):
        known = {row.function.rpartition(".")[2] for row in sampled}
        rows = [
            *sampled,
            *(row for row in rows if not (row.native and row.function.rpartition(".")[2] in known)),
        ]
        rows = likeliest_first([row for row in rows if aim.direction * row.growth > 0])
        note += " Native functions with a file were sampled by py-spy."
    if not rows:
        why = (
            "the profiler cannot tell threads apart"
            if tangled
            else "no function's time moved that way by more than the noise"
        )
        note = f"There is no profile: {why}."
    traces = min(old, key=lambda each: each.seconds), min(new, key=lambda each: each.seconds)
    before, after = (stacks_of(each.processes, pair.own_files, of_time=True) for each in traces)
    return _with_lines(rows, note, traces, (before, after), pair)


def _with_lines(
    rows: Sequence[FunctionGrowth],
    note: str,
    traces: Sequence[_Trace],
    stacks: tuple[Stacks, Stacks],
    pair: Pair,
) -> Difference:
    (quick, slow), lined = stacks[:: pair.aim.direction], []
    for row in rows[:_ROWS]:
        spot = busiest_line(Place(row.file, row.function), quick, slow)
        where = {"line": f"{spot.place.file}:{spot.line}", "code": spot.code[:200]} if spot else {}
        lined.append(row.model_copy(update=where))
    opened = frozenset(path for trace in traces for process in trace.processes for path in process.opened)
    return Difference(note, lined, flame(*stacks) if rows else [], opened, growth_by_code(quick, slow))


def _trace(invocation: Invocation, pair: Pair, kind: ProfileKind, limit: int) -> _Trace:
    with tempfile.TemporaryDirectory(dir=pair.folder) as folder:
        settings = {
            "": folder,
            "_KIND": kind,
            "_SECONDS": str(limit),
            "_TICK": TICK if pair.skips_set_up else "",
        }
        variables = {f"PERF_BISECT_PROFILE{name}": value for name, value in settings.items()}
        began = time.monotonic()
        hooked = invocation.hooked(Path(profiler.__file__).parent, variables)
        status = pair.run(replace(hooked, grace=_WRITING_SECONDS), limit * 1.25 + 10)
        seconds, processes = time.monotonic() - began, read_processes(Path(folder))
    was_stopped = not all(each.finished for each in processes)
    if status is None and not was_stopped:
        raise _NoProfile(f"the workload did not finish within {limit} s under the profiler")
    if status and not was_stopped:
        raise _Failed(f"the workload failed under the profiler, with exit status {status}")
    if not processes:
        raise _NoProfile("the workload ran no Python that could be profiled")
    return _Trace(processes, times_of(processes), limit, seconds)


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
