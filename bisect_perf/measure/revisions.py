"""Each revision that was asked for: prepared, or why not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Pin, Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.measure.preparing import Prepared, Preparer
from bisect_perf.measure.samples.limits import Limits
from bisect_perf.observer import Observer, log
from bisect_perf.search.sampler import Untestable


@dataclass
class Revisions:
    """Its public fields are for reading. Methods that do new work raise Untestable or Stopped."""

    preparer: Preparer
    _limits: Limits
    _observer: Observer
    _after_build: Callable[[], None]
    specs: dict[str, Spec] = field(default_factory=dict)
    prepared: dict[str, Prepared] = field(default_factory=dict)  # in the order tried
    faults: dict[str, Fault] = field(default_factory=dict)  # why each untestable revision is so
    overcome: set[str] = field(default_factory=set)  # those of them that were only tries
    _lacking: set[str] = field(default_factory=set)  # those that only lacked a metric
    _forgiven: set[str] = field(default_factory=set)

    def add(self, spec: Spec) -> str:
        return self.specs.setdefault(spec.id, spec).id

    def pins(self, spec: Spec) -> dict[str, Pin]:
        """What a release would be installed with. Raises Fault."""
        with self._limits.work():
            return self.preparer.pins(spec)

    def foresee(self, specs: Sequence[Spec]) -> None:
        with self._limits.work():
            self.preparer.foresee([spec for spec in specs if spec.id not in self.prepared])

    def environment(self, spec: Spec) -> Environment:
        if self.add(spec) not in self.prepared:
            with self._limits.work():
                made = self.prepared[spec.id] = self.preparer.prepare(spec)
            self._after_build()
            fell_back = spec.compiled and made.environment and not made.environment.has_extensions
            if fault := Fault("fell back to pure Python") if fell_back else made.fault:
                self.fail(spec, fault, f"{spec.label} {fault.summary}{_cause(fault)}")
        if spec.id in self.faults and spec.id not in self._forgiven:
            raise Untestable(spec.id)
        return self.ready(spec.id)

    def in_a_search(self, revision: str) -> Environment:
        """What this machine lacks for one build, it lacks for the next too."""
        spec, is_new = self.specs[revision], revision not in self.prepared
        try:
            return self.environment(spec)
        except Untestable:
            if is_new and (fault := self.faults[revision]).missing_tool:
                hint = f"{fault.remedy} The same command then resumes.\nThe build's log: {fault.log}"
                raise UserError(
                    f"Building {spec.label} needs {fault.missing_tool}.", hint, fault.details
                ) from None
            raise

    def installed(self, spec: Spec) -> Environment | None:
        """Its environment if it has one by now, whether or not the workload runs there."""
        return self.prepared[spec.id].environment if spec.id in self.prepared else None

    def ready(self, revision: str) -> Environment:
        environment = self.prepared[revision].environment
        assert environment, "not installed"
        return environment

    def in_doubt(self, specs: Sequence[Spec]) -> list[Spec]:
        """Builds that may hold stale files, or are unlike the others: published, or made with newer tools."""
        wheels = {
            spec: each.wheel
            for spec in specs
            if spec.commit and (each := self.installed(spec)) and each.wheel
        }
        is_mixed = len({wheel.grade == "downloaded" for wheel in wheels.values()}) > 1
        doubtful = ("incremental", "downloaded") if is_mixed else ("incremental",)
        held = {tool for wheel in wheels.values() for tool in wheel.held}
        return [spec for spec, wheel in wheels.items() if wheel.grade in doubtful or {*wheel.held} < held]

    def trusted(self, specs: Sequence[Spec]) -> list[Spec]:
        """Any build may steer, but a verdict needs these: clean, and made alike."""
        twins = {
            spec: replace(spec, origin=replace(spec.commit, clean=True), copy=spec.copy + spec.commit.clean)
            for spec in self.in_doubt(specs)
            if spec.commit
        }
        if twins:
            self.foresee(list(twins.values()))
        for spec, twin in list(twins.items()):
            if self.environment(twin).fingerprint == self.ready(spec.id).fingerprint:
                del twins[spec]
        return [twins.get(spec, spec) for spec in specs]

    def fail(self, spec: Spec, fault: Fault, news: str, *, lacks_metric: bool = False) -> None:
        self.faults[spec.id] = fault
        self._forgiven.discard(spec.id)
        self._lacking = self._lacking | {spec.id} if lacks_metric else self._lacking - {spec.id}
        if spec.undone or (spec.commit and spec.commit.patched):  # an undo is only a try, and often fails
            self.overcome.add(spec.id)
            log.debug(news)
        else:
            self._observer.note(news)

    def forgive_lacking(self) -> None:
        """Revisions that only lacked a metric may be tried for another."""
        self._forgiven |= self._lacking


def _cause(fault: Fault) -> str:
    """Where the user can mend it."""
    first, _, rest = fault.details.partition("\n")
    words = [*first.split(), *rest.partition("\n")[0].split()] if first.endswith(":") else first.split()
    return f": {' '.join(words)}" if words and fault.remedy else "."
