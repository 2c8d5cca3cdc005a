"""One run of the workload in one environment, turned into a record."""

import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from bisect_perf.environments.environment import Environment
from bisect_perf.errors import UserError
from bisect_perf.lab.journal import RunRecord
from bisect_perf.lab.subject import Subject
from bisect_perf.process import last_lines
from bisect_perf.settings import Settings
from bisect_perf.workload.invocation import Invocation
from bisect_perf.workload.metrics import Reading, read_metrics, rest_of_output
from bisect_perf.workload.pinned import PinnedWorkload
from bisect_perf.workload.runner import Finished, Runner
from bisect_perf.workload.witness import Loaded, read_statements, witnessed

BUILT_IN = ("wall", "cpu", "memory")


@dataclass
class Trials:
    workload: PinnedWorkload
    settings: Settings
    runner: Runner
    scratch: Path
    build_trees: Path
    began: float = field(default_factory=time.monotonic)

    def invocation(self, environment: Environment) -> Invocation:
        variables = {**self.settings.variables, **dict(environment.spec.surroundings.variables)}
        return self.workload.invocation(environment.venv.python, variables)

    def unshadow(self, environment: Environment) -> None:
        self.workload.hide({name for package in environment.under_test for name in package.top_level})

    def timed(self, subject: Subject, timeout: float | None) -> RunRecord:
        return self._record(self.runner.run(self.invocation(subject.ready), timeout))

    def cold(self, subject: Subject, timeout: float | None) -> RunRecord:
        """This run's timing is dropped, so it can afford to be watched."""
        environment = subject.ready
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            finished = self.runner.run(witnessed(self.invocation(environment), Path(folder)), timeout)
            loaded = read_statements(Path(folder))
        if loaded:
            self._check_own_code(subject, loaded)
        return self._record(finished)

    def _check_own_code(self, subject: Subject, loaded: Loaded) -> None:
        environment, path = subject.ready, subject.ready.venv.path
        if not self.workload.script and (other := loaded.foreign_python(path)):
            raise UserError(
                f"The command runs in {other}, not in the environment of {subject.spec.label}.",
                "Add --with and the package that provides the command, and name the command without a path.",
            )
        for package in environment.under_test:
            foreign = loaded.foreign_module(package, path)
            if environment.package:
                subject.imported = loaded.imports(package)
                foreign = foreign or loaded.foreign_library(package, path, self.build_trees)
            if foreign:
                raise UserError(
                    f"The workload loads {foreign}, not the installed {package.name} {package.version}.",
                    "That would time the wrong code. Remove what points there: a change to sys.path, "
                    "PYTHONPATH, LD_LIBRARY_PATH, or a script named like the package.",
                )

    def _record(self, finished: Finished) -> RunRecord:
        started = time.monotonic() - self.began - finished.wall
        record = RunRecord(
            position=0, started=max(0, started), seconds=finished.wall, timed_out=finished.timed_out
        )
        if finished.status and not finished.timed_out:
            record.failure = finished.describe_failure()
            text = last_lines(finished.stderr) or last_lines(finished.stdout)
            record.details = text.replace(f"{self.workload.folder}/", "")
            return record
        if not finished.timed_out:
            record.readings = read_metrics(finished.stdout, finished.stderr, self.settings.metric_pattern)
            record.output = rest_of_output(finished.stdout)
        record.readings |= {
            "wall": Reading(finished.wall, "s", "lower"),
            "cpu": Reading(finished.cpu, "s", "lower"),
            "memory": Reading(finished.memory, "B", "lower"),
        }
        return record
