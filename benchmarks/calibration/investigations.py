"""Whole investigations of random projects, held against the rules.

python -m benchmarks.calibration.investigations [--trials N] [--first-seed N]
"""

import argparse
import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.calibration import machines, rules
from benchmarks.calibration.fakes import Fakes
from benchmarks.calibration.projects import Held, random_project
from bisect_perf.explain.calls import Place
from bisect_perf.explain.growth import Growth
from bisect_perf.explain.profile import Difference
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.metrics import Reading


class Trial(Fakes):
    """One project on one machine, with all that can go wrong around it. It is its own profiler."""

    def __init__(self, folder, seed):
        super().__init__(folder, seed)
        rng = self.rng = random.Random(f"investigation/{seed}")
        project = self.project = random_project(rng)
        project.write(folder / "repo")
        self.noise = rng.choice([machines.quiet, machines.calm, machines.calm, machines.busy])(rng)
        self.versions["lib"] = list(project.tags)
        self.lag = rng.choice([0, 0, 0, 1, 2])  # commits by which an incremental build is stale
        self.stale_cost = bool(self.lag)
        self.can_undo, self.interrupt_at, self.runs = rng.random() < 0.7, None, 0
        breakage = rng.choice([0, 0, 0.2])
        self.broken = {each for each in project.hashes[1:-1] if rng.random() < breakage}
        true = [change for each in project.effects for change in each.needs]
        self.grown = rng.choice([[], true, true, rng.sample(range(len(project.held)), 2)])
        ends = rng.choice([list(project.tags), list(project.tags), project.hashes])
        self.ends, self.options = (ends[0], ends[-1]), {"repository": str(folder / "repo")}
        self.options["releases_only"] = "." in ends[0] and rng.random() < 0.2

    def attempt(self, **limits):
        self.runs = 0
        return self.bisect(*self.ends, self, **self.options, **limits)

    def held(self, version, lag=0):
        project = self.project
        if version.startswith("0+"):
            return Held(map(int, version.split(".")[1:]))
        commit = project.tags[version] if version in project.tags else project.hashes.index(version)
        for _ in range(lag if commit != project.trunk[-1] else 0):
            commit = next(iter(project.parents[commit]), commit)
        return project.held[commit]

    def undone(self, older, newer, base):
        old, new, whole = map(self.held, (older, newer, base))
        held = (whole - (new - old)) | (old - new)
        return ".".join(["0+undone", *map(str, sorted(held))]) if self.can_undo and held != whole else None

    def growth(self, lead):
        return Growth({Place(f"lib/m{change}.py", "f"): 1 / len(self.grown) for change in self.grown})

    def difference(self, lead, change):
        return Difference("")

    def run_block(self, plan):
        self.plans.append(plan)
        for position, each in enumerate(plan.environments):
            if self.runs == self.interrupt_at:
                raise KeyboardInterrupt
            self.runs += 1
            is_stale = each.wheel and each.wheel.grade == "incremental"
            held = self.held(each.venv.pins["lib"].version, self.lag if is_stale else 0)
            metrics = sorted({effect.metric for effect in self.project.effects})
            costs = {name: 0.2 * self.project.cost(held, name) * next(self.noise) for name in metrics}
            seconds = 0.1 + sum(costs.values())
            if timed_out := bool(plan.timeout and seconds > plan.timeout):
                seconds, costs = plan.timeout, {}
            readings = {
                name: Reading(cost, "s", "lower") for name, cost in (costs | {"wall": seconds}).items()
            }
            readings["memory"] = Reading(2**25, "B", "lower")
            record = RunRecord(
                position=position, started=0, seconds=seconds, readings=readings, timed_out=timed_out
            )
            plan.made.append(plan.checked(record))
        return list(plan.made)


def investigate(seed: int) -> tuple[str, list[str]]:
    """How it ended, and what any of its answers breaks. Half are stopped somewhere, and then resumed."""
    with tempfile.TemporaryDirectory() as folder:
        trial, broken = Trial(Path(folder), seed), []
        stop, at = trial.rng.choice(["", "", "limit", "interrupt"]), trial.rng.randint(1, 90)
        if stop:
            trial.interrupt_at = at if stop == "interrupt" else None
            broken += rules.broken_by(trial.attempt(max_runs=at if stop == "limit" else 5000), trial)
            trial.interrupt_at = None
        answer = trial.attempt()
        return rules.score(answer, trial), broken + rules.broken_by(answer, trial)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds, tally = range(options.first_seed, options.first_seed + options.trials), Counter()
    with ProcessPoolExecutor() as pool:
        for seed, (score, broken) in zip(seeds, pool.map(investigate, seeds, chunksize=5), strict=True):
            tally.update([score, *{each.partition(":")[0] for each in broken}])
            if broken:
                print(f"Seed {seed}: {'; '.join(dict.fromkeys(broken))}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main()
