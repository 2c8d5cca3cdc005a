"""Preparing revisions, and knowing how long that takes."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

from bisect_perf import process
from bisect_perf.cache.store import Cache
from bisect_perf.cache.upkeep import enforce_cap
from bisect_perf.cluster.rounds import Rounds
from bisect_perf.environments.factory import SKIPPED, Environments
from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Commit, Spec
from bisect_perf.lab.journal import BuildEnded, BuildStarted, Journal
from bisect_perf.lab.subject import Subject
from bisect_perf.observer import Observer

INSTALL_SECONDS = 0.2  # of a wheel that is already built
SECONDS_BETWEEN_UPKEEP = 120
PARALLEL_INSTALLS = 4


class Workshop:
    """Its estimates come from journalled times, so a resumed search takes the same path."""

    def __init__(
        self,
        environments: Environments,
        cache: Cache,
        journal: Journal,
        observer: Observer,
        cluster: Rounds | None,
    ) -> None:
        self.cache, self.cluster = cache, cluster
        self._environments, self._journal, self._observer = environments, journal, observer
        self._seconds: dict[bool, list[float]] = defaultdict(list)  # by whether it is a source build
        self._made_early: dict[str, Subject] = {}
        self._last_upkeep = time.monotonic()

    def foresee(self, specs: Sequence[Spec]) -> None:
        """These are all about to be prepared, so downloads and cluster builds can overlap."""
        specs = [spec for spec in specs if not self._failed_earlier(spec) and spec.id not in self._made_early]
        self._outsource(specs)
        installs = [spec for spec in specs if not spec.needs_source_build]
        if len(installs) > 1:
            labels = ", ".join(spec.label for spec in installs)
            with (
                self._working(f"Installing {labels}"),
                ThreadPoolExecutor(PARALLEL_INSTALLS) as pool,
                process.killing_all_on_error(),
            ):
                self._made_early |= {each.spec.id: each for each in pool.map(self._make, installs)}

    def prepare(self, spec: Spec) -> Subject:
        earlier = self._journal.builds.get(spec.id)
        if earlier and earlier.failure:
            subject = Subject(spec, fault=CannotInstall(earlier.failure, earlier.details, earlier.log))
        else:
            subject = self._made_early.pop(spec.id) if spec.id in self._made_early else self._make_now(spec)
        if earlier:
            subject.build_seconds, subject.built = earlier.seconds, earlier.built
        elif not (subject.fault and subject.fault.missing_tool):  # which may be installed before resuming
            self._journal.add(_event(subject))
        if subject.built and not subject.fault:
            self._seconds[isinstance(spec.origin, Commit)].append(subject.build_seconds)
        return subject

    def expected_seconds(self, spec: Spec) -> float:
        cached = self._environments.is_built(spec) and spec.id not in self._journal.started
        return (
            INSTALL_SECONDS
            if cached or (self.cluster and self.cluster.has(spec))
            else self.typical_seconds(spec)
        )

    def typical_seconds(self, spec: Spec) -> float:
        return median(self._seconds[isinstance(spec.origin, Commit)] or [1.0])

    def _failed_earlier(self, spec: Spec) -> bool:
        return spec.id in self._journal.builds and bool(self._journal.builds[spec.id].failure)

    def _make_now(self, spec: Spec) -> Subject:
        if spec.id not in self._journal.started and not self._environments.is_built(spec):
            self._journal.add(BuildStarted(revision=spec.id))
        self._outsource([spec])
        with self._working(f"{'Building' if spec.needs_source_build else 'Installing'} {spec.label}"):
            return self._make(spec)

    def _outsource(self, specs: Sequence[Spec]) -> None:
        if self.cluster and self.cluster.lacks_any(specs):
            with self._working("Building on the cluster"):
                self.cluster.obtain(specs)

    @contextmanager
    def _working(self, title: str) -> Iterator[None]:
        with self._observer.busy(title), self.cache.working():
            if time.monotonic() - self._last_upkeep > SECONDS_BETWEEN_UPKEEP:
                enforce_cap(self.cache)
                self._last_upkeep = time.monotonic()
            yield

    def _make(self, spec: Spec) -> Subject:
        subject, began = Subject(spec, built=True), time.monotonic()
        try:
            environment = subject.environment = self._environments.make(spec)
            _ = environment.fingerprint  # hashing is work too, so it belongs here
            wheel = environment.wheel
            if wheel and self.cluster and self.cluster.delivered(spec):
                began -= wheel.seconds
            else:
                subject.built = not wheel.cached if wheel else environment.venv.fresh
        except CannotInstall as fault:
            subject.fault, subject.built = fault, fault.summary != SKIPPED
        subject.build_seconds = time.monotonic() - began
        return subject


def _event(subject: Subject) -> BuildEnded:
    event = BuildEnded(revision=subject.spec.id, seconds=subject.build_seconds, built=subject.built)
    if fault := subject.fault:
        event.failure, event.details, event.log = fault.summary, fault.details, fault.log
    return event
