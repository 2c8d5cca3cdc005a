"""python -m benchmarks.false_alarms: the gate, really timed, under a load that comes and goes.

One part compares builds that differ only by unused code. The other plants a slowdown of 4%.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from tests.end_to_end.world import World

LIBRARY = """
import dataclasses, json
{unused}
@dataclasses.dataclass
class Point:
    x: int
    y: str
def work():
    for n in range({turns}):
        json.dumps(dataclasses.asdict(Point(n, str(n))))
"""
WORKLOAD = """
import time, lib
start = time.perf_counter()
lib.work()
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
TURNS = 5000


def library(turns: int) -> dict[str, str]:
    unused = "".join(
        f"def unused{n}(a): return [a] * {n}\nkept{n} = bytearray({random.randrange(3000)})\n"
        for n in range(random.randrange(1, 40))
    )
    return {"lib/__init__.py": LIBRARY.format(unused=unused, turns=turns)}


def gates(world: World, trials: int, slowdown: float) -> str:
    repo, statuses, seconds = world.repo(), Counter(), []
    for _ in range(trials):
        base, head = (repo.commit(files=library(round(TURNS * each))) for each in (1, 1 + slowdown))
        began = time.monotonic()
        sides = ("--side", base, "--side", head, "--repo", repo.path)
        done = world.run("compare", "--fail-if-slower", *sides, "repro.py", cwd=world.cwd)
        seconds.append(time.monotonic() - began)
        statuses[done.status] += 1
        print(done.status, f"{seconds[-1]:.1f} s", done.result["totals"]["runs"], file=sys.stderr, flush=True)
    return f"{statuses[5]} of {trials} failed, {statuses[0]} passed; median {median(seconds):.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unused", type=int, default=100, help="trials with unused code alone")
    parser.add_argument("--planted", type=int, default=10, help="trials with 4%% more work")
    parser.add_argument("--no-load", action="store_true", help="where other work runs anyway")
    arguments = parser.parse_args()
    with subprocess.Popen([sys.executable, "-c", "" if arguments.no_load else LOAD]) as load:
        try:
            for trials, slowdown in ((arguments.planted, 0.04), (arguments.unused, 0)):
                with tempfile.TemporaryDirectory() as scratch:
                    world = World(Path(scratch))
                    world.write("repro.py", WORKLOAD)
                    print(f"{slowdown:.0%}: {gates(world, trials, slowdown) if trials else ''}", flush=True)
        finally:
            load.kill()


if __name__ == "__main__":
    main()
