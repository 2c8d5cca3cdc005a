"""A script or a command that hands its benchmarks to pyperf."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from bisect_perf.result import StoredWorkload
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.view import View
from bisect_perf.workload.protocol import Workload
from bisect_perf.workload.suites.exchange import Exchange

# With these, pyperf measures something else, or the user has chosen how.
_OWN_WAYS = ("--track-memory", "--tracemalloc", "--worker", "--compare-to", "--debug-single-value")


def uses_pyperf(workload: Workload) -> bool:
    stored = workload.stored()
    if any(word.startswith(_OWN_WAYS) for word in stored.arguments):
        return False
    words = [stored.script] if stored.script else _after_python(stored.arguments)
    if words[:2] == ["-m", "pyperf"]:
        return words[2:3] in (["timeit"], ["command"])
    makes_a_runner = any(re.search(r"\bRunner\(", text) for text in stored.files.values())
    return bool(words) and makes_a_runner and "pyperf" in workload.needs.imports


def _after_python(words: Sequence[str]) -> list[str]:
    """A script or `-m` and a module, with its arguments. Empty for any other command."""
    program = os.path.basename(words[0])
    if program == "pyperf":
        return ["-m", *words]
    is_plain = words[1:] and (words[1] == "-m" or not words[1].startswith("-"))
    return list(words[1:]) if is_plain and re.fullmatch(r"python[\d.]*", program) else []


class PyperfWorkload(Workload):
    catches = False

    def __init__(self, plain: Workload, view: View) -> None:
        self._plain, self.suite, self.probes = plain, Exchange(view), plain.probes
        block = plain.needs.block
        if all(each.name != "pyperf" for each in block.dependencies):
            block = replace(block, dependencies=(*block.dependencies, Requirement("pyperf")))
        self.needs = replace(plain.needs, block=block)

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        assert self.suite
        plain, driver = self._plain.invocation(python, variables), self.suite.folder / "perf_bisect_pyperf.py"
        return replace(plain, argv=(str(python), str(driver), *_after_python(plain.argv)))

    def stored(self) -> StoredWorkload:
        return self._plain.stored()
