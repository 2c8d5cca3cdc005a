"""python -m benchmarks.overhead: what the tool itself costs, in start-up, per run and through its display."""

import json
import os
import pty
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median

from scipy.stats import mannwhitneyu

from benchmarks.peers.repositories import Case, Staged, pure_turns_per_second, stage

COMMAND = Path(sys.executable).with_name("perf-bisect")
DISPLAY_PAIRS = 4


def seconds_for(*words: str) -> float:
    times = []
    for _ in range(9):
        began = time.monotonic()
        subprocess.run([COMMAND, *words], capture_output=True)
        times.append(time.monotonic() - began)
    return median(times)


def bisect(staged: Staged, folder: Path, *, terminal: bool = False) -> dict:
    """The result, and under `first_run` the seconds from the command's start to the workload's."""
    stamp, script = folder / "stamp", folder / "stamped.py"
    stamp.unlink(missing_ok=True)
    script.write_text(
        f"import time\nprint(time.time(), file=open({str(stamp)!r}, 'a'))\n{staged.script.read_text()}"
    )
    ends = ["--good", staged.commits[0], "--bad", staged.commits[-1], "--repo", staged.repository]
    screen, stderr = pty.openpty() if terminal else os.pipe()

    def drain() -> None:
        with suppress(OSError):
            while os.read(screen, 65536):
                pass

    threading.Thread(target=drain, daemon=True).start()
    env = os.environ | {"PERF_BISECT_CACHE_DIR": str(folder / "cache"), "TERM": "xterm"}
    began = time.time()
    command = [COMMAND, *ends, "--no-profile", "--output", folder / "out", script]
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, stderr=stderr)
    os.close(stderr)
    result = json.loads((folder / "out" / "result.json").read_text())
    return result | {"first_run": float(stamp.read_text().split()[0]) - began}


def gaps_between_runs(result: dict) -> list[float]:
    """Within and between blocks, search included, wherever no build came between."""
    return [
        later["started"] - earlier["started"] - earlier["values"]["wall"] - later["conditions"]["waited"]
        for earlier, later in pairwise(result["samples"])
        if "warm-up" not in (earlier["purpose"], later["purpose"])
    ]


def good_end_times(result: dict) -> list[float]:
    timed = (sample for sample in result["samples"] if sample["purpose"] != "warm-up")
    return [sample["values"]["work"] for sample in timed if sample["revision"] == result["sides"][0]]


def main() -> None:
    print(f"--help: {seconds_for('--help'):.2f} s")
    print(f"Usage errors: {seconds_for('--good', '1', 'x.py'):.2f} s and {seconds_for('--wrong'):.2f} s")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        staged = stage(folder, Case(0.65, 0.05), 77, pure_turns_per_second())
        bisect(staged, folder)
        results = {False: [], True: []}
        for pair in range(DISPLAY_PAIRS):
            for terminal in (False, True)[:: 1 if pair % 2 else -1]:
                results[terminal].append(bisect(staged, folder, terminal=terminal))
    everything = results[False] + results[True]
    print(f"First run, builds cached: {median(result['first_run'] for result in everything):.2f} s")
    gaps = sorted(gap for result in everything for gap in gaps_between_runs(result))
    usual = gaps[: -len(everything)]  # each run loads scipy once
    print(f"Between runs: median {median(gaps) * 1000:.1f} ms, mean {sum(usual) / len(usual) * 1000:.1f} ms")
    plain, live = (
        [t for result in results[terminal] for t in good_end_times(result)] for terminal in (False, True)
    )
    p = mannwhitneyu(live, plain).pvalue
    print(
        f"Live display over plain: {median(live) / median(plain):.3f} "
        f"({len(live)} and {len(plain)} runs, p = {p:.2f})"
    )


if __name__ == "__main__":
    main()
