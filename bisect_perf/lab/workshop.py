"""Preparing revisions, and knowing how long that takes."""

import time
from collections import defaultdict
from statistics import median

from bisect_perf.cache.store import Cache
from bisect_perf.cache.upkeep import enforce_cap
from bisect_perf.environments.factory import Environments
from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Commit, Spec
from bisect_perf.lab.journal import BuildEnded, BuildStarted, Journal
from bisect_perf.lab.subject import Subject
from bisect_perf.observer import Observer

INSTALL_SECONDS = 0.2  # of a wheel that is already built
SECONDS_BETWEEN_UPKEEP = 120


class Workshop:
    """Its estimates come from journalled times, so a resumed search takes the same path."""

    def __init__(
        self, environments: Environments, cache: Cache, journal: Journal, observer: Observer
    ) -> None:
        self.cache = cache
        self._environments, self._journal, self._observer = environments, journal, observer
        self._seconds: dict[bool, list[float]] = defaultdict(list)  # by whether it is a source build
        self._last_upkeep = time.monotonic()

    def prepare(self, spec: Spec) -> Subject:
        subject = Subject(spec)
        earlier = self._journal.builds.get(spec.id)
        if earlier and earlier.failure:
            subject.fault = CannotInstall(earlier.failure, earlier.details, earlier.log)
            ended = earlier
        else:
            if not earlier and not self._environments.is_built(spec):
                self._journal.add(BuildStarted(revision=spec.id))
            ended = self._make(subject)
            # The user may install a missing tool before resuming.
            if not earlier and not (subject.fault and subject.fault.missing_tool):
                self._journal.add(ended)
            ended = earlier if earlier and not ended.failure else ended
        subject.build_seconds, subject.built = ended.seconds, ended.built
        if ended.built and not ended.failure:
            self._seconds[isinstance(spec.origin, Commit)].append(ended.seconds)
        return subject

    def expected_seconds(self, spec: Spec) -> float:
        if self._environments.is_built(spec) and not (
            self._journal.started and spec.id in self._journal.started
        ):
            return INSTALL_SECONDS
        return self.typical_seconds(spec)

    def typical_seconds(self, spec: Spec) -> float:
        return median(self._seconds[isinstance(spec.origin, Commit)] or [1.0])

    def _make(self, subject: Subject) -> BuildEnded:
        spec, began = subject.spec, time.monotonic()
        if began - self._last_upkeep > SECONDS_BETWEEN_UPKEEP:
            enforce_cap(self.cache)
            self._last_upkeep = began
        verb = "Building" if isinstance(spec.origin, Commit) else "Installing"
        with self._observer.busy(f"{verb} {spec.label}"), self.cache.working():
            began = time.monotonic()
            try:
                environment = subject.environment = self._environments.make(spec)
            except CannotInstall as fault:
                subject.fault = fault
                return BuildEnded(
                    revision=spec.id,
                    seconds=time.monotonic() - began,
                    built=True,
                    failure=fault.summary,
                    details=fault.details,
                    log=fault.log,
                )
            _ = environment.fingerprint  # hashing is work too, so it belongs under the lock
        built = not environment.wheel.cached if environment.wheel else environment.venv.fresh
        return BuildEnded(revision=spec.id, seconds=time.monotonic() - began, built=built)
