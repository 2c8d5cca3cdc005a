"""Preparing revisions, and knowing how long that takes."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from statistics import median

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.factory import SKIPPED, Environments
from bisect_perf.environments.rounds import Rounds
from bisect_perf.environments.spec import Pin, Spec
from bisect_perf.faults import Fault
from bisect_perf.measure.samples.journal import BuildEnded, BuildStarted, Journal
from bisect_perf.observer import Observer
from bisect_perf.system import process
from bisect_perf.system.cache import Cache
from bisect_perf.system.upkeep import enforce_cap

INSTALL_SECONDS = 0.2  # of a wheel that is already built
SECONDS_BETWEEN_UPKEEP = 120
PARALLEL_INSTALLS = 4
MANY_FILES, LONG_BUILD = 20, 30  # of native source, from which a build is announced; seconds


@dataclass(frozen=True)
class Prepared:
    environment: Environment | None = None
    fault: Fault | None = None  # why there is none
    seconds: float = 0
    built: bool = False  # not taken from the cache


@dataclass
class Preparer:
    """Its estimates come from journalled times, so a resumed search takes the same path."""

    _environments: Environments
    _cache: Cache
    _journal: Journal
    _observer: Observer
    _cluster: Rounds | None = None

    def __post_init__(self) -> None:
        self._seconds: dict[bool, list[float]] = defaultdict(list)  # by whether it is a source build
        self._made_early: dict[str, Prepared] = {}
        self._last_upkeep = time.monotonic()
        self._has_announced, self._builds_ahead = False, 0

    def foresee(self, specs: Sequence[Spec]) -> None:
        """These are all about to be prepared, so downloads and cluster builds can overlap."""
        specs = [spec for spec in specs if not self._failed_earlier(spec) and spec.id not in self._made_early]
        self._announce([spec for spec in specs if spec.commit])
        self._outsource(specs)
        installs = [spec for spec in specs if not spec.needs_source_build]
        if len(installs) > 1:
            began, labels = time.monotonic(), ", ".join(spec.label for spec in installs)
            with (
                self._working(f"Installing {labels}"),
                ThreadPoolExecutor(PARALLEL_INSTALLS) as pool,
                process.killing_all_on_error(),
            ):
                made = {spec.id: pool.submit(copy_context().run, self._make, spec) for spec in installs}
                done = {id: future.result() for id, future in made.items()}
            # They overlap, and their times are to add up to what it took.
            share = min(1, (time.monotonic() - began) / sum(each.seconds for each in done.values()))
            self._made_early |= {id: replace(each, seconds=each.seconds * share) for id, each in done.items()}

    def prepare(self, spec: Spec) -> Prepared:
        earlier = self._journal.builds.get(spec.build_id)
        if earlier and earlier.failure:
            made = Prepared(fault=Fault(earlier.failure, earlier.details, earlier.log))
        else:
            made = self._made_early.pop(spec.id) if spec.id in self._made_early else self._make_now(spec)
        if earlier:
            made = replace(made, seconds=earlier.seconds, built=earlier.built)
        elif not (made.fault and made.fault.remedy):  # which may be applied before resuming
            event = BuildEnded(revision=spec.build_id, seconds=made.seconds, built=made.built)
            if fault := made.fault:
                event.failure, event.details, event.log = fault.summary, fault.details, fault.log
            self._journal.add(event)
        if made.built and not made.fault:
            self._seconds[bool(spec.commit)].append(made.seconds)
            if spec.commit and self._builds_ahead and made.seconds >= LONG_BUILD and not earlier:
                ahead, self._builds_ahead = self._builds_ahead, 0
                self._observer.note(
                    f"That took {made.seconds / 60:.1f} min. Expect up to {ahead} more builds: at most "
                    f"{ahead * made.seconds / 60:.0f} min, and less where they reuse this one's files."
                )
        return made

    def pins(self, spec: Spec) -> dict[str, Pin]:
        with self._working(f"Resolving {spec.label}"):
            return self._environments.pins(spec)

    def narrowed(self, before: Spec, after: Spec) -> None:
        if self._cluster:
            self._cluster.narrowed(before, after)

    def expected_seconds(self, spec: Spec) -> float:
        cached = spec.undone or (
            self._environments.is_built(spec) and spec.build_id not in self._journal.started
        )
        if cached or (self._cluster and self._cluster.has(spec)):
            return INSTALL_SECONDS
        return self.typical_seconds(spec)

    def typical_seconds(self, spec: Spec) -> float:
        return median(self._seconds[bool(spec.commit)] or [1.0])

    def _announce(self, specs: Sequence[Spec]) -> None:
        unbuilt = [spec for spec in specs if not self._environments.is_built(spec)]
        if not unbuilt or self._has_announced:
            return
        (files, commits), self._has_announced = self._environments.build_outlook(specs), True
        # The halvings, and the clean pair at the end.
        self._builds_ahead = len(unbuilt) - 1 + (math.ceil(math.log2(commits)) + 2 if commits > 1 else 0)
        if files >= MANY_FILES:
            what = f"{specs[0].package} at {' and '.join(spec.label for spec in unbuilt)}"
            self._observer.note(
                f"About to compile {what}. With {files:,} native source files, that may take long."
            )

    def _failed_earlier(self, spec: Spec) -> bool:
        return bool((earlier := self._journal.builds.get(spec.build_id)) and earlier.failure)

    def _make_now(self, spec: Spec) -> Prepared:
        if spec.build_id not in self._journal.started and not self._environments.is_built(spec):
            self._journal.add(BuildStarted(revision=spec.build_id))
        self._outsource([spec])
        verb = "Preparing" if spec.undone else "Building" if spec.needs_source_build else "Installing"
        with self._working(f"{verb} {spec.label}"):
            return self._make(spec)

    def _outsource(self, specs: Sequence[Spec]) -> None:
        if self._cluster and self._cluster.lacks_any(specs):
            with self._working("Building on the cluster"):
                self._cluster.obtain(specs)

    @contextmanager
    def _working(self, title: str) -> Iterator[None]:
        with self._observer.busy(title), self._cache.working():
            if time.monotonic() - self._last_upkeep > SECONDS_BETWEEN_UPKEEP:
                enforce_cap(self._cache)
                self._last_upkeep = time.monotonic()
            yield

    def _make(self, spec: Spec) -> Prepared:
        began = time.monotonic()
        try:
            environment = self._environments.make(spec)
        except Fault as fault:
            return Prepared(
                None, fault, time.monotonic() - began, built=fault.summary != SKIPPED and not spec.undone
            )
        _ = environment.fingerprint  # hashing is work too, so it belongs here
        wheel, seconds = environment.wheel, time.monotonic() - began
        if wheel and self._cluster and self._cluster.delivered(spec):
            return Prepared(environment, None, seconds + wheel.seconds, built=True)
        return Prepared(environment, None, seconds, not wheel.cached if wheel else environment.venv.fresh)
