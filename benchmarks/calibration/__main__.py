"""Print the calibration table: python -m benchmarks.calibration [--trials N] [--thorough] [SCENARIO...]"""

import argparse
import time
from collections import Counter
from statistics import median

from benchmarks.calibration.scenarios import SCENARIOS
from bisect_perf.search.stats.proving import FALSE_BLAME_BOUND


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--thorough", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")

    print(
        "| Scenario | Right | Vague | Wrong | Runs | Runs, 9 in 10 | Builds |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    started, everything = time.process_time(), []
    for name in options.scenarios or SCENARIOS:
        trials = [
            SCENARIOS[name].trial(options.first_seed + seed, thorough=options.thorough)
            for seed in range(options.trials)
        ]
        everything += trials
        scores, runs = Counter(trial.score for trial in trials), sorted(trial.runs for trial in trials)
        costs = (median(runs), runs[len(runs) * 9 // 10], median(trial.builds for trial in trials))
        cells = (name, scores["right"], scores["vague"], scores["wrong"], *map(round, costs))
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    blamed = sum(trial.blamed_innocent for trial in everything)
    per_run = (time.process_time() - started) / sum(trial.runs for trial in everything)
    print(
        f"\nInnocent commits blamed in {blamed} of {len(everything)} trials (bound: {FALSE_BLAME_BOUND:.0%})."
    )
    print(f"CPU time per simulated run: {per_run * 1e3:.2f} ms.")


if __name__ == "__main__":
    main()
