"""python -m benchmarks.cluster: 256 commits whose builds wait 20 s each, here and on seven workers."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.end_to_end.dask_processes import Cluster
from tests.end_to_end.world import World

COMMITS, CULPRIT, WORKERS, BUILD_SECONDS = 256, 173, 7, 20


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch))
        repo = world.repo()
        repo.write({"steps.py": f"import time; time.sleep({BUILD_SECONDS})"})
        commits = repo.line(*(10 if index < CULPRIT else 16.5 for index in range(COMMITS + 1)))

        def bisect(name: str, *options: str) -> float:
            world.env["PERF_BISECT_CACHE_DIR"] = f"{scratch}/cache-{name}"
            began, earlier = time.monotonic(), len(world.builds())
            done = world.bisect(commits[0], commits[-1], "--repo", repo.path, *options)
            seconds, builds = time.monotonic() - began, len(world.builds()) - earlier
            rounds = done.stderr.count("A round of") or builds
            right = done.culprit["commits"] == [commits[CULPRIT]]
            print(
                f"{name}: {seconds:.0f} s, {rounds} rounds, {builds} builds, {'right' if right else 'WRONG'}"
            )
            return seconds

        with closing(Cluster(world.folder / "dask", world.env)) as cluster:
            cluster.add_workers(WORKERS)
            on_cluster = bisect("cluster", "--cluster", cluster.address)
        print(f"cluster over local: {on_cluster / bisect('local'):.2f}")


if __name__ == "__main__":
    main()
