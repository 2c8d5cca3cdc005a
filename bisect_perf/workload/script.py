"""A Python script, or a paste that has been made into one."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from bisect_perf.errors import UserError
from bisect_perf.result import StoredWorkload
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.view import View
from bisect_perf.system.cache import file_digest
from bisect_perf.system.pythons import oldest_that_parses, running_python
from bisect_perf.workload.code import read_code
from bisect_perf.workload.durations.stretches import timed_imports
from bisect_perf.workload.pasted import Paste
from bisect_perf.workload.probes import Probes
from bisect_perf.workload.protocol import Needs, Workload
from bisect_perf.workload.source import (
    ScriptBlock,
    imported_names,
    parsed,
    read_block,
    read_source,
    syntax_error,
)


class ScriptWorkload(Workload):
    def __init__(self, script: Path, paste: Paste, arguments: tuple[str, ...], view: View) -> None:
        self._script, self._arguments, self._view = script.resolve(), arguments, view
        folder, original = self._script.parent, read_source(self._script)
        self._sha256 = file_digest(self._script)  # as `sha256sum` gives it
        if paste.code != original and script.suffix != ".py":
            self._script, original = self._script.with_name(f"{self._script.name}.py"), ""
        name, self.probes = self._script.name, Probes(view.exchange)
        block = read_block(paste.code, name)
        block = replace(block, dependencies=(*block.dependencies, *paste.requirements))
        self._code = code = read_code(folder, [name], given={name: paste.code})
        place = view.script(self._script, original, self.probes.placed(paste.code))
        self._argv = (str(place), *view.arguments(arguments, code.files.values()))
        syntax = _pythons_that_parse(paste.code, block, script)
        timed = frozenset(() if syntax_error(paste.code) else timed_imports(parsed(paste.code)))
        self.needs, self.catches = (
            Needs(
                folder,
                code.imports,
                code.local_names,
                block,
                syntax=syntax,
                timed_imports=timed,
                sure_imports=code.sure_imports,
            ),
            code.catches,
        )

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        cwd = self._view.place(self._view.folders[0])
        return Invocation((str(python), *self._argv), cwd, self._view.variables(python, variables), python)

    def stored(self) -> StoredWorkload:
        files = self._code.without(self._script.parent, self._view.hidden)
        return StoredWorkload(
            script=self._script.name, arguments=list(self._arguments), files=files, sha256=self._sha256
        )


def _pythons_that_parse(code: str, block: ScriptBlock, script: Path) -> SpecifierSet:
    error = syntax_error(code)
    if error and running_python().version not in block.requires_python:
        return SpecifierSet()  # it says that it is for another Python
    if (minor := oldest_that_parses(code) if not error or imported_names(code) else None) and code.strip():
        return SpecifierSet(f">=3.{minor}")
    raise UserError(
        f"{script.name} is not Python, a transcript, a notebook or an issue's Markdown."
        if error
        else f"{script.name} holds no code.",
        "Correct it, or put a command after --. For a newer Python's syntax, install that Python.",
        error,
    )
