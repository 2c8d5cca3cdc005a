"""Each tool, used as its documentation suggests, from cold caches to its answer."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers.repositories import WORK, Staged

BIN = Path(sys.executable).parent
TIME_LIMIT = "4m"  # so that the whole benchmark takes under an hour


@dataclass(frozen=True)
class Answer:
    blamed: list[str]
    seconds: float
    builds: int
    runs: int
    own_seconds: float | None = None  # perf-bisect's, outside builds, runs and cooldown


def _environment(folder: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return inherited | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "UV_CACHE_DIR": str(folder / "uv-cache"),
        "PERF_BISECT_CACHE_DIR": str(folder / "cache"),
        "PYTHONUNBUFFERED": "1",
    }


def _run(folder: Path, *command: str | Path, **variables: str) -> str:
    env = _environment(folder) | variables
    done = subprocess.run(
        command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def perf_bisect(staged: Staged, folder: Path) -> Answer:
    ends = ["--good", staged.commits[0], "--bad", staged.commits[-1], "--repo", staged.repository]
    command = [
        BIN / "perf-bisect",
        *ends,
        "--max-time",
        TIME_LIMIT,
        "--output",
        "out",
        staged.script,
    ]
    began = time.monotonic()
    with subprocess.Popen(
        command, cwd=folder, env=_environment(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        child.stdout.readline()  # the verdict; the reports are written after it
        seconds = time.monotonic() - began
        child.communicate()
    if child.returncode not in (0, 3, 4):
        raise RuntimeError(f"perf-bisect failed:\n{(folder / 'out' / 'debug.log').read_text()[-3000:]}")
    result = json.loads((folder / "out" / "result.json").read_text())
    totals = result["totals"]
    own = seconds - totals["build_seconds"] - totals["run_seconds"] - result["thermal"]["waited"]
    blamed = [commit for culprit in result["culprits"] for commit in culprit["commits"]]
    return Answer(blamed, seconds, totals["builds"], totals["runs"], own)


def asv_find(staged: Staged, folder: Path) -> Answer:
    """Its own timing defaults, with uv for the environment, builds and installs."""
    calls, uv = folder / "calls", shlex.quote(str(BIN / "uv"))
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks" / "__init__.py").write_text(
        f"import spin\n\ndef time_work():\n    {WORK}\n"
        f"    with open({str(calls)!r}, 'a') as f: f.write('.')\n"
    )
    configuration = {
        "version": 1,
        "project": "spin",
        "repo": str(staged.repository),
        "branches": ["main"],
        "environment_type": "uv",
        "pythons": [f"{sys.version_info.major}.{sys.version_info.minor}"],
        "build_command": [uv + " build --wheel --python {env_dir} -o {build_cache_dir} {build_dir}"],
        "install_command": [uv + " pip install --python {env_dir} --reinstall --no-cache {wheel_file}"],
        "uninstall_command": [uv + " pip uninstall --python {env_dir} spin"],
    }
    (folder / "asv.conf.json").write_text(json.dumps(configuration))
    home = {"HOME": str(folder)}  # for its machine file
    _run(folder, BIN / "asv", "machine", "--yes", **home)
    began = time.monotonic()
    # Its range leaves out the start, and this history's first commit has no parent: give it all.
    log = _run(folder, BIN / "asv", "find", "--skip-save", "main", "time_work", **home)
    seconds = time.monotonic() - began
    blamed = re.search(r"Greatest regression found: (\w+)", log)[1]
    builds = len(set(re.findall(r"For spin commit (\w+)", log)))
    return Answer([c for c in staged.commits if c.startswith(blamed)], seconds, builds, calls.stat().st_size)


MEASURE = """\
set -e
git clean -xfdq
uv pip install --quiet --python ../venv --reinstall --compile-bytecode .
hyperfine -N --warmup 1 --style none --export-json ../timing.json "../venv/bin/python $SCRIPT" 2>/dev/null
cat ../timing.json | tr -d '\\n' >> ../timings.jsonl; echo >> ../timings.jsonl
"""
JUDGE = """\
sh ../measure.sh || exit 125
mean=$(sed -n 's/.*"mean": *\\([0-9.e-]*\\).*/\\1/p' ../timing.json)
awk "BEGIN { exit ($mean > $CUT_OFF) }"
"""


def git_bisect(staged: Staged, folder: Path) -> Answer:
    """hyperfine's default number of runs after one warm-up; the mean against a halfway cut-off."""
    (folder / "measure.sh").write_text(MEASURE)
    (folder / "judge.sh").write_text(JUDGE)
    checkout, ends = folder / "checkout", (staged.commits[0], staged.commits[-1])

    def in_checkout(script: str, **variables: str) -> str:
        return _run(folder, "sh", "-c", f"cd checkout && {script}", SCRIPT=str(staged.script), **variables)

    def timings() -> list[dict]:
        return [
            json.loads(line)["results"][0] for line in (folder / "timings.jsonl").read_text().splitlines()
        ]

    began = time.monotonic()
    _run(folder, "git", "clone", "-q", staged.repository, checkout)
    _run(folder, "uv", "venv", "--python", sys.executable, "venv")
    for end in ends:
        in_checkout(f"git checkout -q {end} && sh ../measure.sh")
    cut_off = sum(timing["mean"] for timing in timings()) / 2
    log = in_checkout(
        f"git bisect start {ends[1]} {ends[0]} && git bisect run sh ../judge.sh", CUT_OFF=str(cut_off)
    )
    seconds = time.monotonic() - began
    runs = sum(len(timing["times"]) + 1 for timing in timings())
    return Answer(re.findall(r"(\w{40}) is the first bad commit", log), seconds, len(timings()), runs)


TOOLS = {"perf-bisect": perf_bisect, "asv find": asv_find, "git bisect + hyperfine": git_bisect}
