"""Random projects whose truth is known, as real git histories for the fakes.

A revision is the set of changes that it holds, and each change is a file of its own.
"""

import math
import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

Held = frozenset[int]


@dataclass(frozen=True)
class Effect:
    metric: str
    needs: Held  # more than one where a later change switches dormant code on
    ratio: float


@dataclass
class Project:
    parents: list[list[int]] = field(default_factory=lambda: [[]])
    held: list[Held] = field(default_factory=lambda: [Held()])
    trunk: list[int] = field(default_factory=lambda: [0])
    effects: list[Effect] = field(default_factory=list)
    tags: dict[str, int] = field(default_factory=dict)
    hashes: list[str] = field(default_factory=list)

    def cost(self, held: Held, metric: str) -> float:
        return math.prod(each.ratio for each in self.effects if each.metric == metric and each.needs <= held)

    def gap(self, metric: str) -> float:
        return self.cost(self.held[-1], metric)

    def guilty(self, metric: str) -> set[int]:
        """The commits after which a slowdown stays until the end."""
        slowdowns = [each for each in self.effects if each.metric == metric and each.ratio > 1]
        return {
            max(commit for commit in range(1, len(self.held)) if self._switches_on(commit, each))
            for each in slowdowns
            if each.needs <= self.held[-1]
        }

    def add(self, parents: list[int], held: Held) -> int:
        self.parents.append(parents)
        self.held.append(held)
        return len(self.held) - 1

    def _switches_on(self, commit: int, effect: Effect) -> bool:
        return effect.needs <= self.held[commit] and not any(
            effect.needs <= self.held[each] for each in self.parents[commit]
        )

    def write(self, folder: Path) -> None:
        lines = []
        for commit, (parents, held) in enumerate(zip(self.parents, self.held, strict=True)):
            lines += [
                "commit refs/heads/main",
                f"mark :{commit + 1}",
                f"committer A <a@example.org> {10**9 + commit} +0000",
            ]
            lines += ["data <<END", f"Change {commit}", "END"]
            lines += [
                f"{word} :{parent + 1}" for word, parent in zip(("from", "merge"), parents, strict=False)
            ]
            before = self.held[parents[0]] if parents else Held()
            for change in range(len(self.held)) if not parents else before ^ held:
                lines += [
                    f"M 100644 inline lib/m{change}.py",
                    "data <<END",
                    "def f():",
                    f"    return {change in held}",
                    "END",
                ]
        for version, commit in self.tags.items():
            lines += [f"reset refs/tags/v{version}", f"from :{commit + 1}"]
        subprocess.run(["git", "init", "-q", "--bare", "--template=", "-b", "main", folder], check=True)
        marks = folder / "marks"
        command = ["git", "-C", folder, "fast-import", "--quiet", f"--export-marks={marks}"]
        subprocess.run(command, input="\n".join(lines) + "\n", text=True, check=True)
        self.hashes = marks.read_text().split()[1::2]


def random_project(rng: random.Random) -> Project:
    project, length = Project(), rng.randint(8, 20)
    story = rng.choice(
        ["plain", "plain", "two", "relanded", "reverted", "dormant", "offset", "none", "hangs"]
    )
    lands, leaves, returns = sorted(rng.sample(range(1, length + 1), 3))
    own: dict[int, int] = {}  # the change that each place on the trunk adds
    for place in range(1, length + 1):
        tip = project.trunk[-1]
        held, parents = project.held[tip], [tip]
        if place == leaves and story in ("relanded", "reverted"):
            held -= {own[lands]}
        elif place == returns and story == "relanded":
            held |= {own[lands]}
        elif place not in (lands, leaves, returns) and rng.random() < 0.15:
            branch = fork = rng.choice(project.trunk[-3:])
            for _ in range(rng.randint(1, 3)):
                branch = project.add([branch], project.held[branch] | {len(project.held)})
            held, parents = held | (project.held[branch] - project.held[fork]), [tip, branch]
        else:
            own[place] = len(project.held)
            held |= {own[place]}
        project.trunk.append(project.add(parents, held))
    first, others = own[lands], sorted(project.held[-1] - {own[lands]})
    size, one, another = rng.choice([1.25, 1.6, 3, 8]), *rng.sample(others, 2)
    effects = {
        "plain": [({one}, size)],
        "two": [({one}, size), ({another}, rng.choice([1.2, 2]))],
        "relanded": [({first}, size)],
        "reverted": [({first}, size), ({one}, rng.choice([size, 1.5]))],
        "dormant": [({first, own.get(returns)}, size)],
        "offset": [({one}, 2 * size), ({another}, 0.7)],
        "none": [({one}, rng.choice([1, 1.015, 0.7]))],
        "hangs": [({one}, 500)],
    }[story]
    project.effects = [Effect("step", Held(needs), ratio) for needs, ratio in effects]
    if rng.random() < 0.4:
        project.effects.append(Effect("other", Held({rng.choice(others)}), rng.choice([1, 0.5, 1.5, 4])))
    inner = sorted(rng.sample(project.trunk[1:-1], rng.randint(0, 2)))
    project.tags = {f"{number}.0": commit for number, commit in enumerate([0, *inner, project.trunk[-1]], 1)}
    return project
