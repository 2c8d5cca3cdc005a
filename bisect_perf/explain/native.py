"""Time in compiled code, by function, as py-spy samples it."""

import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from bisect_perf.explain.calls import Place

RATE = 100  # samples a second
_FRAME = re.compile(r"(?P<function>.*) \((?P<file>[^()]*?)(?::\d+)?\)")
_RUNTIME = re.compile(
    r"/(?:Modules|Objects|Python|Parser|Include|lib-dynload|include|sysdeps|nptl|malloc|rustc)/"
    r"|(?:^|/)(?:python[\d.]*$|libpython|ld-linux|lib(?:c|m|pthread|stdc\+\+)[.-])"
)


def find_py_spy() -> str | None:
    """On macOS it needs root, and has no native frames to give."""
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return shutil.which("py-spy", path=folders) if sys.platform == "linux" else None


def sampling_command(py_spy: str, argv: tuple[str, ...], output: Path) -> tuple[str, ...]:
    options = ["--native", "--subprocesses", "--full-filenames", "--format=raw", f"--rate={RATE}"]
    return (py_spy, "record", *options, f"--output={output}", "--", *argv)


def count_samples(stacks: str) -> Counter[Place]:
    """Each goes to the innermost named frame that is neither Python's nor the C library's."""
    samples: Counter[Place] = Counter()
    for line in stacks.splitlines():
        stack, _, count = line.rpartition(" ")
        for frame in filter(None, map(_FRAME.fullmatch, reversed(stack.split(";")))):
            function, file = frame.group("function", "file")
            if file.endswith(".py") or file.startswith("<"):
                break
            if not function.startswith("0x") and not _RUNTIME.search(file):
                samples[Place(Path(file).name, function)] += int(count)
                break
    return samples
