"""A project's asv suite."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import Requirement

from bisect_perf.errors import UserError
from bisect_perf.result import AsvSuite, StoredWorkload
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.view import View
from bisect_perf.workload.code import module_files, read_code
from bisect_perf.workload.probes import Probes
from bisect_perf.workload.protocol import Needs, Workload
from bisect_perf.workload.source import ScriptBlock
from bisect_perf.workload.suites.exchange import Exchange, Request
from bisect_perf.workload.suites.outline import Outline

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


class AsvExchange(Exchange):
    def __init__(self, view: View, suite: AsvSuite, files: Mapping[str, str]) -> None:
        import asv_runner

        super().__init__(view)
        # The tool's own copy, so that every revision has the same, whatever the date of its dependencies.
        shutil.copytree(asv_runner.__path__[0], self.folder / "asv_runner")
        paths = {PurePosixPath(name).relative_to(suite.folder): text for name, text in files.items()}
        texts = {
            ".".join(part for part in path.with_suffix("").parts if part != "__init__"): text
            for path, text in sorted(paths.items())
            if all(folder / "__init__.py" in paths for folder in path.parents[:-1])
        }
        self._suite, self._outline = suite, Outline(texts)
        self._chosen = self._outline.matching(suite.patterns)
        self.has_sizes = any(
            re.search(r"(^|\.)(mem_|Mem[A-Z_])\w+$", name)
            for module in self._chosen
            for name in self._outline.names[module]
        )

    def variables(self, request: Request) -> dict[str, str]:
        return {"ASV_COMMIT": request.revision, **super().variables(request)}

    def _more(self, request: Request) -> Mapping[str, object]:
        modules = self._outline.holding(request.wanted) if request.wanted else self._chosen
        return {**self._suite.model_dump(), "modules": modules}

    def _meant_by(self, event: Mapping[str, Any]) -> Sequence[str]:
        """Of a module that cannot be imported, those that its text shows."""
        if "module" not in event:
            return super()._meant_by(event)
        names = self._outline.names[event["module"]]
        chosen = [name for name in names if any(re.search(each, name) for each in self._suite.patterns)]
        return chosen or [f"{event['module']}.py"]


class AsvWorkload(Workload):
    catches = False

    def __init__(self, suite: AsvSuite, view: View) -> None:
        self._suite, self._view, self._top = suite, view, Path(view.folders[0])
        modules = module_files(self._top, suite.folder)
        self._files = {
            name: text for name, text in read_code(self._top, modules).files.items() if name in modules
        }
        exchange = AsvExchange(view, suite, self._files)
        self.suite, self.probes = exchange, Probes(view.exchange)
        view.arguments([suite.folder], ())
        # Without pympler, asv's runner does not know `mem_` benchmarks at all.
        block = ScriptBlock(dependencies=(Requirement("pympler"),) if exchange.has_sizes else ())
        self.needs = Needs(self._top, local_names=frozenset([PurePosixPath(suite.folder).name]), block=block)

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        assert self.suite
        argv = str(python), str(self.suite.folder / "perf_bisect_asv.py")
        top, environment = self._view.place(self._top), python.parent.parent
        as_in_asv = {
            "ASV": "true",
            "ASV_PROJECT": self._suite.project,
            "ASV_CONF_DIR": str(top / self._suite.configuration_folder),
            "ASV_BUILD_DIR": str(top),
            "ASV_ENV_DIR": str(environment),
            "ASV_ENV_NAME": "perf-bisect",
            "ASV_ENV_TYPE": "uv",
        }
        return Invocation(argv, top, as_in_asv | self._view.variables(python, variables), python)

    def stored(self) -> StoredWorkload:
        sha256 = hashlib.sha256(repr(sorted(self._files.items())).encode()).hexdigest()
        return StoredWorkload(asv=self._suite, files=self._files, sha256=sha256)
