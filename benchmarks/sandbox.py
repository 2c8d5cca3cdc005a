"""python -m benchmarks.sandbox: what it costs to keep runs apart, in folders of several sizes."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.overhead import COMMAND, gaps_between_runs
from benchmarks.peers.repositories import Case, Staged, pure_turns_per_second, stage

FOLDERS = {"1,000 files": (1000, 0), "100,000 files": (100_000, 0), "One file of 5 GB": (0, 5 * 10**9)}


def fill(folder: Path, files: int, large: int) -> None:
    for number in range(files):
        (path := folder / f"data/{number // 100}/{number}.txt").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(2000))
    if large:
        with (folder / "model.bin").open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, large)


def measure(staged: Staged, top: Path, folder: Path) -> str:
    stamp = top / f"{folder.name}.stamp"
    tell = f"print(time.time(), shutil.disk_usage('.').used, file=open({str(stamp)!r}, 'a'))"
    (folder / "bench.py").write_text(f"import shutil, time\n{tell}\n{staged.script.read_text()}")
    sides = ["--side", staged.commits[0], "--side", staged.commits[-1], "--repo", staged.repository]
    env = os.environ | {"PERF_BISECT_CACHE_DIR": str(top / "cache")}
    used, began = shutil.disk_usage(top).used, time.time()
    command = [COMMAND, "compare", *sides, "--max-runs", "60", "--output", top / "out", "bench.py"]
    subprocess.run(command, cwd=folder, env=env, capture_output=True, stdin=subprocess.DEVNULL)
    rows = [[float(word) for word in line.split()] for line in stamp.read_text().splitlines()]
    gaps = gaps_between_runs(json.loads((top / "out/result.json").read_text()))
    first, grown = rows[0][0] - began, (max(row[1] for row in rows) - used) / 1e6
    return f"first run after {first:.1f} s, {median(gaps) * 1000:.1f} ms between runs, {grown:.0f} MB of disk"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch)
        staged = stage(top, Case(0.65, 0.05), 77, pure_turns_per_second())
        for number, (title, sizes) in enumerate({"Empty, with the builds": (0, 0), **FOLDERS}.items()):
            (folder := top / f"folder-{number}").mkdir()
            fill(folder, *sizes)
            os.sync()
            print(f"{title}: {measure(staged, top, folder)}", flush=True)


if __name__ == "__main__":
    main()
