"""A pytest command whose tests are pytest-benchmark's or pytest-codspeed's."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from packaging.requirements import Requirement

from bisect_perf.result import StoredWorkload
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.known import is_bulky
from bisect_perf.sandbox.view import View
from bisect_perf.workload.command import CommandWorkload
from bisect_perf.workload.inside.suites.perf_bisect_suite import SAMPLE_SECONDS
from bisect_perf.workload.source import ScriptBlock
from bisect_perf.workload.suites.exchange import Exchange

MOST_SEARCHED = 2000  # files of tests, for a benchmark among them
_BENCHMARK = re.compile(r"def \w+\([^)]*\b(codspeed_)?benchmark\s*[,:)]|\bmark\.(codspeed_)?benchmark\b")
_TAKES_A_VALUE = re.compile(r"-[ckmopW]|--(deselect|ignore|rootdir|junit-?xml|log-file|benchmark-json)")
# The project's own options are for its test runs: coverage, workers, or benchmarks turned off.
_OPTIONS = (
    *("-o", "addopts=", "-p", "perf_bisect_pytest", "-p", "no:codspeed", "-p", "no:cacheprovider"),
    *(
        "-o",
        "filterwarnings=ignore",
        "-o",
        "required_plugins=",
        "--continue-on-collection-errors",
        "--tb=short",
    ),
    *("--benchmark-enable", f"--benchmark-max-time={SAMPLE_SECONDS}", "--benchmark-min-rounds=2"),
    "--benchmark-min-time=0.001",  # so that reading the clock is no part of a round
)
# What shows that tests need each. Without it they would be skipped, or never awaited.
_PLUGINS = {
    "pytest-codspeed": re.compile("pytest_codspeed"),
    "pytest-asyncio": re.compile(r"mark\.asyncio|pytest_asyncio|asyncio_mode"),
    "anyio": re.compile(r"mark\.anyio"),
    "pytest-trio": re.compile(r"mark\.trio|trio_mode"),
}
_TURN_BENCHMARKS_OFF = ("PYTEST_ADDOPTS", "PYTEST_XDIST_WORKER")
_KEPT_OPTION = re.compile(r"--import-mode[= \"',]+(\w+)")


def pytest_arguments(words: Sequence[str]) -> Sequence[str] | None:
    """None for another command."""
    names = [os.path.basename(word) for word in words[:6]]
    at = next((at for at, name in enumerate(names) if name in ("pytest", "py.test")), None)
    before = [
        name for name in names[:at] if not re.fullmatch(r"python[\d.]*|-m|uv|run|poetry|env|\w+=.*", name)
    ]
    return None if at is None or before else words[at + 1 :]


def tests_named(arguments: Sequence[str]) -> list[str]:
    """As paths, each perhaps with `::` and a name."""
    return [
        word
        for previous, word in zip(["", *arguments], arguments, strict=False)
        if not (word.startswith("-") or _TAKES_A_VALUE.fullmatch(previous) or word.isdigit())
        and (re.search(r"/|::|\.py$", word) or not previous.startswith("-"))
    ]


def lacks_a_test(arguments: Sequence[str], folder: Path) -> bool:
    def is_there(path: str, *names: str) -> bool:
        text = (folder / path).read_text(errors="replace") if names and (folder / path).is_file() else ""
        return (folder / path).exists() and all(name.partition("[")[0] in text for name in names)

    return not all(is_there(*test.split("::")) for test in tests_named(arguments))


def has_benchmarks(words: Sequence[str], folder: Path) -> bool:
    if (arguments := pytest_arguments(words)) is None:
        return False
    if any(word.startswith(("--benchmark-", "--codspeed")) for word in arguments):
        return not {"--benchmark-disable", "--benchmark-skip"} & {*arguments}
    return any(map(_BENCHMARK.search, _sources(arguments, folder)))


def _sources(arguments: Sequence[str], folder: Path) -> Iterator[str]:
    places = [folder / test.partition("::")[0] for test in tests_named(arguments)] or [folder]
    files = (file for place in places for file in ([place] if place.is_file() else _tests_in(place)))
    return (file.read_text(errors="replace") for file in islice(files, MOST_SEARCHED))


def _tests_in(folder: Path) -> list[Path]:
    files = []
    for top, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name[0] != "." and not is_bulky(name)]
        files += [Path(top, name) for name in names if re.fullmatch(r".*(test|bench).*\.py", name)]
    return [file for file in files if file.is_file()]


class PytestWorkload(CommandWorkload):
    def __init__(self, words: tuple[str, ...], view: View) -> None:
        self._given, arguments = words, pytest_arguments(words) or ()
        start, folder = len(words) - len(arguments), Path(view.folders[0])
        super().__init__((*words[:start], *_OPTIONS, *_import_mode(folder), *arguments), view)
        self.suite, self.catches = Exchange(view), False
        texts = [*_sources(arguments, folder), *_configurations(folder)]
        plugins = [name for name, sign in _PLUGINS.items() if any(map(sign.search, texts))]
        names = ["pytest", "pytest-benchmark", *plugins]
        block = ScriptBlock(dependencies=tuple(map(Requirement, names)))
        self.needs = replace(self.needs, block=block)

    def invocation(self, python: Path, variables: Mapping[str, str]) -> Invocation:
        assert self.suite
        plain = super().invocation(python, variables)
        search_path = os.pathsep.join(filter(None, [plain.env.get("PYTHONPATH"), str(self.suite.folder)]))
        inherited = {name: value for name, value in plain.env.items() if name not in _TURN_BENCHMARKS_OFF}
        watcher = (sys.executable, "-I", "-S", str(self.suite.folder / "perf_bisect_suite.py"))
        return replace(plain, argv=(*watcher, *plain.argv), env={**inherited, "PYTHONPATH": search_path})

    def stored(self) -> StoredWorkload:
        return super().stored().model_copy(update={"arguments": list(self._given)})


def _configurations(folder: Path) -> list[str]:
    names = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
    return [(folder / name).read_text(errors="replace") for name in names if (folder / name).is_file()]


def _import_mode(folder: Path) -> list[str]:
    """The one of the project's options without which its tests may not load."""
    modes = [mode for text in _configurations(folder) for mode in _KEPT_OPTION.findall(text)]
    return [f"--import-mode={mode}" for mode in modes[:1]]
