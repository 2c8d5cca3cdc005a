"""What a run really loaded, and whether that was its own environment's code."""

import os
import shlex
import socket
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bisect_perf.sandbox.acts import Act, Decide, opening
from bisect_perf.sandbox.inside import witness
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.paths import is_within
from bisect_perf.system.installed import Installed
from bisect_perf.system.upkeep import remove_tree


@dataclass(frozen=True)
class Seen:
    events: Mapping[str, Sequence[str]]  # their texts, by kind and in order
    environment: Path

    def of(self, *kinds: str) -> set[str]:
        return set().union(*(self.events.get(kind, ()) for kind in kinds))

    @cached_property
    def modules(self) -> list[tuple[str, str]]:
        """Name and file, packages before their modules."""
        return sorted((name, file) for name, _, file in (text.partition(" ") for text in self.of("module")))

    @property
    def ran_in_environment(self) -> bool:
        texts = [*self.of("prefix", "program"), *(file for _, file in self.modules)]
        return any(map(self._is_own, texts))

    @property
    def foreign_python(self) -> str:
        """Another installation, where the workload ran in that alone; or ""."""
        return "" if self.ran_in_environment else min(self.of("prefix"), default="")

    @property
    def has_hidden_failure(self) -> bool:
        """All Pythons that loaded the package failed, or one of a shell's commands crashed at every try."""
        crashed, commands = self.of("crashed"), [text.partition(" ") for text in self.of("command")]
        surviving = {words for pid, _, words in commands if pid not in crashed}
        if any(words not in surviving for _, _, words in commands):
            return True
        return bool(self.of("failed")) and self.of("user") <= self.of("failed")

    def loads(self, package: Installed) -> bool:
        files = {os.path.realpath(package.locate(file)) for file in [*package.programs, *package.binaries]}
        own = (name for name, file in self.modules if self._is_own(file))
        return not (package.modules.isdisjoint(own) and files.isdisjoint(self.of("program", "library")))

    def foreign_module(self, package: Installed) -> str:
        """A file that stood in for one of the package's own, or ""."""
        own = (file for name, file in self.modules if name in package.modules)
        return next((file for file in own if not self._is_own(file)), "")

    def foreign_library(self, package: Installed, build_trees: Path) -> str:
        paths = [Path(library).resolve() for library in sorted(self.of("library"))]
        own = {path.name for path in paths if path.is_relative_to(self.environment)}
        # Extension modules are told apart by their dotted names: many packages have a `_json`.
        modules = {Path(file).name for _, file in self.modules}
        shipped = {Path(file).name for file in package.binaries} - own - modules
        for path in paths:
            of_another = path.is_relative_to(build_trees) or path.is_relative_to(self.environment.parent)
            if not path.is_relative_to(self.environment) and (path.name in shipped or of_another):
                return str(path)
        return ""

    def _is_own(self, file: str) -> bool:
        return Path(file).resolve().is_relative_to(self.environment)


class Witness:
    """A hook in each Python of a first run. `folder` is short, since a socket goes in it."""

    def __init__(self, folder: Path) -> None:
        self._log, self._shims, self._address = folder / "log", folder / "shims", str(folder / "s")
        self._server = socket.socket(socket.AF_UNIX)
        self._server.bind(self._address)
        self._server.listen(128)

    def close(self) -> None:
        self._server.close()

    def attending(
        self, invocation: Invocation, packages: Sequence[Installed], *, asks: bool, traced: str
    ) -> Invocation:
        """Where it `asks`, it stands in for a listener. Exceptions are seen in code under `traced`."""
        self._log.write_bytes(b"")
        remove_tree(self._shims)
        self._shims.mkdir()
        for program in (each.locate(file) for each in packages for file in each.programs):
            path, shim = shlex.quote(os.path.realpath(program)), self._shims / program.name
            tell = f"printf 'program\\0%s\\0' {path} >> {shlex.quote(str(self._log))}"
            shim.write_text(f'#!/bin/sh\n{tell}\nexec {path} "$@"\n')
            shim.chmod(0o755)
        modules = " ".join(name for each in packages for name in each.top_level)
        settings = {"LOG": str(self._log), "MODULES": modules, "TRACED": traced}
        settings["SOCKET"] = self._address if asks else ""
        variables = {f"PERF_BISECT_WITNESS_{name}": value for name, value in settings.items()}
        variables["PATH"] = os.pathsep.join([str(self._shims), invocation.env["PATH"]])
        return invocation.hooked(Path(witness.__file__).parent, variables)

    def fileno(self) -> int:
        return self._server.fileno()

    def answer(self, decide: Decide) -> None:
        with self._server.accept()[0] as line, line.makefile("rb") as question:
            words = os.fsdecode(question.read()).split("\0")
            if len(words) == 4:  # or else the run was ended in mid-question
                kind, number, path, _ = words
                act = opening(path, int(number)) if kind == "open" else Act(kind, path, bool(int(number)))
                error = decide(act)
                with suppress(ConnectionError):
                    line.sendall(bytes([error]))

    def seen(self, environment: Path, exempt: Collection[str]) -> Seen:
        """Modules under the `exempt` places are left out."""
        events, words = defaultdict(list), os.fsdecode(self._log.read_bytes()).split("\0")
        for kind, text in zip(words[::2], words[1::2], strict=False):
            if not (kind == "module" and is_within(os.path.normpath(text.partition(" ")[2]), exempt)):
                events[kind].append(text)
        return Seen(events, environment)
