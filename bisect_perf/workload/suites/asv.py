"""A project's asv suite."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from bisect_perf.errors import UserError
from bisect_perf.result import AsvSuite, StoredWorkload
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.view import View
from bisect_perf.workload.code import module_files, read_code
from bisect_perf.workload.durations.prints import BareDurations
from bisect_perf.workload.protocol import Needs, Workload
from bisect_perf.workload.suites.exchange import Exchange

_CONFIGURATION = re.compile(r"(^|/)asv\.conf\.jsonc?$")


@dataclass(frozen=True)
class Configuration:
    """What matters here of an `asv.conf.json`. Its environments and builds are the tool's business."""

    project: str
    repository: str
    folder: Path
    timeout: float
    variables: Mapping[str, str]


def configuration_among(paths: Iterable[str]) -> str:
    """The one nearest to the top, or ""."""
    return min(filter(_CONFIGURATION.search, paths), key=lambda path: (path.count("/"), path), default="")


def read_configuration(path: Path) -> Configuration:
    import json5

    try:
        document: Any = json5.loads(path.read_text(encoding="utf-8-sig"))
        matrix = document.get("matrix") or {}
        choices = {
            name: own for kind in ("env", "env_nobuild") for name, own in (matrix.get(kind) or {}).items()
        }
        firsts = {name: own[0] if isinstance(own, list) and own else own for name, own in choices.items()}
        configuration = Configuration(
            str(document.get("project", "")),
            str(document.get("repo", "")),
            Path(os.path.normpath(path.parent / document.get("benchmark_dir", "benchmarks"))),
            float(document.get("default_benchmark_timeout") or AsvSuite.model_fields["timeout"].default),
            {name: value for name, value in firsts.items() if isinstance(value, str)},
        )
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(
            f"Cannot read {path.name}: {error}", "Correct it; `asv check` reads it too."
        ) from error
    if not configuration.folder.is_dir():
        raise UserError(f"{path.name} names no folder of benchmarks that exists.", "Check its benchmark_dir.")
    return configuration


class AsvWorkload(Workload):
    catches = False

    def __init__(self, suite: AsvSuite, view: View) -> None:
        import asv_runner

        self._suite, self._view, self._top = suite, view, Path(view.folders[0])
        self.suite, self.durations = Exchange(view, suite.model_dump()), BareDurations()
        # The tool's own copy, so that every revision has the same, whatever the date of its dependencies.
        shutil.copytree(asv_runner.__path__[0], self.suite.folder / "asv_runner")
        modules = module_files(self._top, suite.folder)
        self._files = {
            name: text for name, text in read_code(self._top, modules).files.items() if name in modules
        }
        view.arguments([suite.folder], ())
        own = frozenset([PurePosixPath(suite.folder).name])
        self.needs = Needs(self._top, local_names=own)

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        assert self.suite
        argv = str(python), str(self.suite.folder / "perf_bisect_asv.py")
        return Invocation(argv, self._view.place(self._top), self._view.variables(python, variables), python)

    def stored(self) -> StoredWorkload:
        sha256 = hashlib.sha256(repr(sorted(self._files.items())).encode()).hexdigest()
        return StoredWorkload(asv=self._suite, files=self._files, sha256=sha256)
