"""python -m benchmarks.suite: a bisection of 200 asv benchmarks with 3 regressions, against `compare`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BENCHMARKS, COMMITS = 200, 64
SLOWDOWNS = {9: (17, 3.0), 30: (80, 2.0), 52: (161, 1.5)}  # by commit: the function, and its factor
PROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "spin"
version = "1.0"
description = "Loops"
"""
PART = "def part{}():\n    total = {}\n    for n in range({}):\n        total = (total * 31 + n) & 0xFFFF\n"
SUITE = f"""\
import spin


class Parts:
    params = list(range({BENCHMARKS}))

    def time_part(self, number):
        getattr(spin, f"part{{number}}")()
"""


def stage(repository: Path) -> list[str]:
    def git(*words: str) -> str:
        who = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
        return subprocess.check_output(["git", "-C", repository, *who, *words], text=True).strip()

    (repository / "benchmarks").mkdir(parents=True)
    git("init", "-q", "-b", "main")
    files = {"pyproject.toml": PROJECT, "benchmarks/__init__.py": "", "benchmarks/parts.py": SUITE}
    for name, text in (files | {"asv.conf.json": '{"project": "spin", "repo": "."}'}).items():
        (repository / name).write_text(text)
    parts, commits = [[number, 0, 15_000] for number in range(BENCHMARKS)], []
    for index in range(COMMITS + 1):
        edited, factor = SLOWDOWNS.get(index, (index * 3, 1))
        parts[edited][1:] = index, round(parts[edited][2] * factor)
        (repository / "spin.py").write_text("\n\n".join(PART.format(*part) for part in parts))
        git("add", "-A")
        git("commit", "-qm", f"Change {index}")
        commits.append(git("rev-parse", "HEAD"))
    return commits


def timed(repository: Path, *words: str) -> tuple[float, dict]:
    """From cold caches."""
    with tempfile.TemporaryDirectory() as folder:
        command = [
            Path(sys.executable).with_name("perf-bisect"),
            *words,
            "--asv",
            ".",
            "--output",
            f"{folder}/out",
        ]
        began = time.monotonic()
        env = os.environ | {"PERF_BISECT_CACHE_DIR": f"{folder}/cache"}
        subprocess.run(
            command, cwd=repository, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True
        )
        return time.monotonic() - began, json.loads(Path(folder, "out/result.json").read_text())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        commits = stage(repository := Path(folder, "spin"))
        bisecting, result = timed(repository, "--good", commits[0], "--bad", commits[-1])
        comparing, comparison = timed(repository, "compare", "--side", commits[0], "--side", commits[-1])
    named = sorted(commits.index(commit) for culprit in result["culprits"] for commit in culprit["commits"])
    print(f"compare: {comparing:.0f} s, {comparison['totals']['runs']} runs")
    print(
        f"bisect: {bisecting:.0f} s ({bisecting / comparing:.2f}), {result['totals']['runs']} runs,", end=" "
    )
    print(f"{result['totals']['builds']} builds; named {named} of {sorted(SLOWDOWNS)}")


if __name__ == "__main__":
    main()
