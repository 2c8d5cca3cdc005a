"""A command, for which the environment's `bin` comes first on PATH."""

import hashlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bisect_perf.result import StoredWorkload
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.view import View
from bisect_perf.workload.code import module_files, read_code
from bisect_perf.workload.probes import Probes
from bisect_perf.workload.protocol import Needs, Workload
from bisect_perf.workload.words import started_by


class CommandWorkload(Workload):
    def __init__(self, words: tuple[str, ...], view: View) -> None:
        self._view, self._words, self._folder = view, words, Path(view.folders[0])
        started, self.probes = started_by(words, self._folder), Probes(view.exchange)
        self._scripts = started.scripts
        modules = [f"import {name}" for name in started.modules if name.isidentifier()]
        entry_points = list(_code_among(started.arguments, self._folder))
        self._code = code = read_code(self._folder, entry_points, [*started.code, *modules])
        # The shell's own `time` is no program.
        timed = words[1 + (words[1:2] == ("-p",)) :] if words[0] == "time" else ()
        argv = timed if timed and timed[0][:1] != "-" else words
        argv = tuple(self.probes.placed(word) if word in started.code else word for word in argv)
        self._argv = view.arguments(argv, code.files.values())
        for name in [] if started.programs or started.modules else entry_points:  # a linter's are input
            if name in code.files and name in map(os.path.normpath, started.arguments):
                view.script(self._folder / name, code.files[name], self.probes.placed(code.files[name]))
        own = [name for name in started.modules if name not in sys.stdlib_module_names | code.local_names]
        self.needs = Needs(
            self._folder,
            code.imports,
            code.local_names,
            programs=(*started.programs, *own),
            sure_imports=code.sure_imports,
        )
        self.catches = code.catches or any("except" in text for text in started.code)

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        cwd = self._view.place(self._folder)
        return Invocation(self._argv, cwd, self._view.variables(python, variables), python)

    def stored(self) -> StoredWorkload:
        files = self._scripts | self._code.without(self._folder, self._view.hidden)
        sha256 = hashlib.sha256(repr((self._words, sorted(files.items()))).encode()).hexdigest()
        return StoredWorkload(arguments=list(self._words), files=files, sha256=sha256)


def _code_among(arguments: Sequence[str], cwd: Path) -> Iterator[str]:
    for word in arguments:
        path = os.path.normpath(word.partition("::")[0])
        if not os.path.isabs(path) and not path.startswith("."):
            yield from (
                [path] if path.endswith(".py") and os.path.isfile(cwd / path) else module_files(cwd, path)
            )
