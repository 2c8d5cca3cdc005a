"""python -m benchmarks.peers: needs the `benchmarks` extra, hyperfine and a C compiler."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

from benchmarks.peers.repositories import COMMITS, Case, pure_turns_per_second, stage
from benchmarks.peers.tools import BIN, TOOLS, Answer

CASES = {
    "65%": Case(0.65, 0.1),
    "15%": Case(0.15, 0.1),
    "5%": Case(0.05, 0.1),
    "5%, busy": Case(0.05, 0.1, busy=True),
    "5%, objects": Case(0.05, 0.1, objects=True),
    "15%, 2 s of imports": Case(0.15, 0.1, imports=2, trials=1),
    "65%, C": Case(0.65, 0.1, native=True, trials=1),
}
Trial = tuple[Answer, str]  # with the true culprit


@contextmanager
def other_work(cores: int) -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def run_trial(name: str, number: int, pure_speed: float) -> dict[str, Trial]:
    chance = random.Random(f"{name}/{number}")
    culprit = chance.randint(1, COMMITS)
    trials = {}
    with (
        tempfile.TemporaryDirectory(prefix="peers-") as scratch,
        other_work(CASES[name].busy * (os.cpu_count() - 1)),
    ):
        staged = stage(Path(scratch), CASES[name], culprit, pure_speed)
        for tool in chance.sample(list(TOOLS), len(TOOLS)):
            answer = TOOLS[tool](staged, Path(tempfile.mkdtemp(dir=scratch)))
            trials[tool] = answer, staged.commits[culprit]
            print(f"{name} #{number}, {tool}: {verdict(trials[tool])}, {answer}", file=sys.stderr, flush=True)
    return trials


def verdict(trial: Trial) -> str:
    answer, culprit = trial
    return "right" if answer.blamed == [culprit] else "wrong" if answer.blamed else "no answer"


def rows(name: str, results: list[dict[str, Trial]]) -> list[str]:
    def per_right_answer(tool: str) -> float:
        right = sum(verdict(each[tool]) == "right" for each in results)
        return sum(each[tool][0].seconds for each in results) / right if right else float("inf")

    lines, ours = [], mean(each["perf-bisect"][0].seconds for each in results)
    for tool in TOOLS:
        answers, verdicts = [each[tool][0] for each in results], [verdict(each[tool]) for each in results]
        seconds, cost = mean(answer.seconds for answer in answers), per_right_answer(tool)
        cells = [
            name,
            tool,
            f"{verdicts.count('right')} of {len(results)}",
            str(verdicts.count("wrong")),
            f"{seconds:.0f} s ({seconds / ours:.2f})",
            f"{median(answer.builds for answer in answers):.0f}",
            f"{median(answer.runs for answer in answers):.0f}",
            f"{cost:.0f} s ({cost / per_right_answer('perf-bisect'):.2f})" if "right" in verdicts else "none",
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: {'; '.join(CASES)}".replace("%", "%%"))
    parser.add_argument("--trials", type=int, help="default: one to five, by the case")
    arguments = parser.parse_args()
    if not (shutil.which("hyperfine") and (BIN / "asv").exists()):
        parser.error("install hyperfine, and this project with its `benchmarks` extra")
    pure_speed = pure_turns_per_second()
    print("| Step | Tool | Right | Wrong | Mean wall time | Builds | Runs | Time per right answer |")
    print("|---" * 8 + "|")
    for name in arguments.cases or CASES:
        count = arguments.trials or CASES[name].trials
        results = [run_trial(name, number, pure_speed) for number in range(count)]
        print("\n".join(rows(name, results)), flush=True)


if __name__ == "__main__":
    main()
