"""`--test`: the project's own tests on patched code, in a copy of its files."""

import shutil
import tempfile
import tomllib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.frozen.requirements import lines_in
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.measure.revisions import Revisions
from bisect_perf.measure.samples.limits import Limits
from bisect_perf.observer import Observer
from bisect_perf.result import Tested
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.runner import Finished
from bisect_perf.sandbox.runs import Sandbox
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.installed import parse_requirements
from bisect_perf.system.known_packages import known_provider
from bisect_perf.system.process import last_lines
from bisect_perf.workload.words import started_by

FOR_TESTS = ("test", "tests", "testing")  # as the name of an extra, a group or a file of requirements


@dataclass(frozen=True)
class LocalTester:
    sandbox: Sandbox
    sources: Sources
    revisions: Revisions
    limits: Limits
    observer: Observer

    def tested(self, patched: Spec, commits: tuple[str, str], unpatched: Spec) -> Tested:
        self.observer.stage(f"Testing {patched.label}")
        finished = self._run(patched, commits[0])
        return Tested(
            command=self.sources.settings.test,
            label=patched.label,
            passed=not finished.status,
            output=last_lines(finished.stdout + finished.stderr, 30 if finished.status else 1),
            fails_unpatched=bool(finished.status and self._run(unpatched, commits[1]).status),
        )

    def _run(self, spec: Spec, commit: str) -> Finished:
        assert spec.package
        view, settings = self.sandbox.view, self.sources.settings
        with tempfile.TemporaryDirectory(dir=view.exchange) as folder, self.limits.work():
            self.sources.repository(spec.package.name).git.write_files(commit, Path(folder))
            environment = self._for_tests(spec, Path(folder))
            python = environment.venv.python
            _add_built_files(environment, Path(folder))
            variables = {**view.variables(python, settings.variables), "PWD": folder}
            invocation = Invocation(
                ("bash", "-c", settings.test), Path(folder), variables, python, fresh=True
            )
            finished = self.sandbox.second_run(invocation, None)
        stdout, stderr = (
            text.replace(f"{folder}/", "").replace(folder, ".") for text in (finished.stdout, finished.stderr)
        )
        return replace(finished, stdout=stdout, stderr=stderr)

    def _for_tests(self, spec: Spec, checkout: Path) -> Environment:
        """With the command's programs, and what the project declares for its tests if that installs."""
        timed = self.revisions.environment(spec)
        assert spec.package and timed.package
        started = started_by(["bash", "-c", self.sources.settings.test], Path("/"))
        programs = [
            str(known) for name in [*started.programs, *started.modules] if (known := known_provider(name))
        ]
        pins = timed.pins_besides(spec.package.name)
        names = [str(pin) if pin.url else name for name, pin in pins.items()]
        surroundings = replace(
            spec.surroundings, mode="resolve", requirements=(*names, *programs), pins=tuple(pins.values())
        )
        declared = timed.package.distribution.metadata.get_all("Provides-Extra") or []
        own = (
            tuple(name for name in FOR_TESTS if name in declared),
            requirements_for_tests(checkout, spec.package.name),
        )
        for extras, more in dict.fromkeys([own, ((), ())]):
            package = replace(spec.package, extras=tuple(sorted({*spec.package.extras, *extras})))
            wider = replace(surroundings, requirements=(*surroundings.requirements, *more))
            fuller = replace(spec, surroundings=wider, package=package, name=f"{spec.label} for tests")
            self.revisions.overcome.add(fuller.id)
            with suppress(Untestable):
                return self.revisions.environment(fuller)
        return timed


def requirements_for_tests(checkout: Path, package: str) -> tuple[str, ...]:
    """Those on the index, from its dependency groups and its files of requirements."""
    lines: list[str] = []
    with suppress(OSError, ValueError, ExceptionGroup):
        groups = tomllib.loads((checkout / "pyproject.toml").read_text("utf-8-sig")).get(
            "dependency-groups", {}
        )
        lines += resolve_dependency_groups(groups, *(name for name in FOR_TESTS if name in groups))
    for name in FOR_TESTS:
        for pattern in (
            f"{name}[-_]requirements.txt",
            f"requirements[-_]{name}.txt",
            f"requirements/{name}.txt",
        ):
            for file in checkout.glob(pattern):
                with suppress(OSError, ValueError, UserError):
                    lines += (value for _, option, value in lines_in(file, set()) if not option)
    wanted = parse_requirements(lines)
    return tuple(str(each) for each in wanted if not each.url and canonicalize_name(each.name) != package)


def _add_built_files(environment: Environment, checkout: Path) -> None:
    """Tests that start in a checkout import the package from there, which lacks its extensions."""
    assert environment.package
    for file in environment.package.files:
        place = checkout / file
        if not file.startswith("..") and place.parent.is_dir() and not place.exists():
            with suppress(OSError):
                shutil.copy(environment.package.locate(file), place)
