"""python -m benchmarks.false_alarms: a commit against a rebuild that differs by a comment, really timed,
while another process loads the machine on and off."""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median

from tests.end_to_end.world import World

TRIALS = 20
WORKLOAD = """
import time, lib
start = time.perf_counter()
sum(n * n for n in range(lib.COST))
print(f"took {(time.perf_counter() - start) * 1000:.3f} ms")
"""
LOAD = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.2, 3)
    while time.monotonic() < until:
        pass
    time.sleep(random.uniform(0.2, 3))
"""


def main() -> None:
    outcomes, runs = Counter(), []
    with tempfile.TemporaryDirectory() as scratch, subprocess.Popen([sys.executable, "-c", LOAD]) as load:
        try:
            world = World(Path(scratch))
            world.write("repro.py", WORKLOAD)
            repo = world.repo()
            commits = repo.line(100_000, 100_000)
            for _ in range(TRIALS):
                result = world.bisect(*random.sample(commits, 2), "--repo", repo.path).result
                outcomes[result["outcome"]] += 1
                runs.append(result["totals"]["runs"])
                print(result["outcome"], runs[-1], file=sys.stderr, flush=True)
        finally:
            load.kill()
    print(f"{dict(outcomes)}; median runs {median(runs):.0f}")


if __name__ == "__main__":
    main()
