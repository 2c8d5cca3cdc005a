"""Made-up results, one for each kind of answer."""

import hashlib
import random

from bisect_perf.result import (
    Advice,
    Build,
    CommitDetails,
    Comparison,
    Conditions,
    Culprit,
    Explanation,
    FunctionGrowth,
    Machine,
    Metric,
    MetricEffect,
    Point,
    Remedy,
    Result,
    Revision,
    Sample,
    Source,
    Stage,
    StoredWorkload,
    Suspect,
    Thermal,
    Totals,
)

ADDRESS = "https://github.com/example/widgets"
STEP = Metric(name="time per step", unit="s", better="lower")
WALL = Metric(name="wall", unit="s", better="lower")
MEMORY = Metric(name="memory", unit="B", better="lower")
RATE = Metric(name="tokens/s", unit="tokens/s", better="higher")
DUMP = Metric(name="io.Dump.time_dump(100)", unit="s", better="lower")
SCRIPT = "import time\nimport widgets\n\nstart = time.time()\nwidgets.step()\nprint(time.time() - start)\n"


def full_hash(position):
    return hashlib.sha1(str(position).encode()).hexdigest()


def effect(ratio, p=0.0003):
    return {"ratio": ratio, "interval": (ratio * 0.98, ratio * 1.02), "p": p}


def judged(metric, ratio, kind=MetricEffect, **more):
    verdict = "slower" if ratio > 1.03 else "faster" if ratio < 0.97 else "same"
    p = 0.4 if verdict == "same" else 0.0003
    return kind(metric=metric.name, verdict=verdict, **effect(ratio, p), **more)


class Story:
    def __init__(self, metric=STEP, package="widgets"):
        self.random = random.Random(1)
        self.levels = {}
        self.result = Result(
            outcome="inconclusive",
            metric=metric,
            metrics=list({each.name: each for each in (metric, WALL, MEMORY)}.values()),
            package=package,
            false_blame_bound=0.01,
            workload=StoredWorkload(script="repro.py", files={"repro.py": SCRIPT}, sha256="ab" * 32),
            machine=Machine(facts={"OS": "macOS 15.3", "Chip": "Apple M2", "Memory": "16 GiB"}),
            thermal=Thermal(sensors=["thermal pressure", "macmon"], max_temp=70, waited=24),
            totals=Totals(runs=84, builds=7, seconds=312, build_seconds=190, run_seconds=98),
            command="perf-bisect --good 1.0 --bad 1.9 repro.py",
            tool_version="0.1.0",
            finished="2026-03-01T12:00:00Z",
        )

    def revision(self, label, level, **fields):
        fields = {"package": self.result.package, "python": "3.12.1", "pins": {"numpy": "2.2.0"}} | fields
        self.result.revisions.append(Revision(id=f"id-{len(self.levels)}", label=label, **fields))
        self.levels[self.result.revisions[-1].id] = level
        return self.result.revisions[-1].id

    def runs(self, revisions, blocks, purpose="probe"):
        samples = self.result.samples
        for _ in range(blocks):
            block = len(samples)
            for revision in revisions:
                values = {}
                for metric in self.result.metrics:
                    cost = self.levels[revision] * self.random.lognormvariate(0, 0.02)
                    base = {"s": 0.0015, "B": 9e7}.get(metric.unit, 200)
                    values[metric.name] = base * cost if metric.better == "lower" else base / cost
                turn = len(samples) % 30
                conditions = Conditions(
                    waited=6 * (turn == 0), temperature=52 + turn * 0.6, throttled=turn == 29
                )
                started = len(samples) * 1.2 + len(samples) // 30 * 6 + 8
                run = {"block": block, "purpose": purpose, "started": started, "values": values}
                samples.append(Sample(revision=revision, conditions=conditions, **run))

    def stage(self, kind, levels, package="widgets"):
        ids = {}
        for position, level in levels.items():
            label, fields = (
                f"good + {position} upgrades",
                {"pins": {"numpy": f"2.{position}.0", "six": "1.16"}},
            )
            if kind == "releases":
                label = f"1.{position}"
                fields = {"version": label, "package": package, "pins": {"numpy": "2.2.0", package: label}}
            elif kind == "commits":
                source = Source(repository=ADDRESS, commit=full_hash(position), subject=f"Change {position}")
                label, fields = source.commit[:8], {"source": source, "package": package}
            ids[position] = self.revision(label, level, **fields)
            self.runs([ids[position]], 1, "warm-up")
        first, *middle, last = ids.values()
        self.runs([first, last], 6, "ends")
        for probe in middle:
            self.runs([first, probe, last], 2)
        curve = [Point(revision=ids[position], position=position, level=levels[position]) for position in ids]
        stage = Stage(
            kind=kind, package=package, before=first, after=last, candidates=max(levels), curve=curve
        )
        self.result.stages.append(stage)
        if not self.result.sides:
            ratio = self.levels[last] / self.levels[first]
            self.result.sides = [last, first] if ratio < 0.9 else [first, last]
            self.result.seeking = "fix" if ratio < 0.9 else "slowdown"
            self.result.ends = [judged(each, max(ratio, 1 / ratio)) for each in self.result.metrics]
        return ids

    def step(self, before, after, positions=(), **fields):
        self.runs([before, after], 6, "confirm")
        ratio = self.levels[after] / self.levels[before]
        details = [
            CommitDetails(
                hash=full, subject="Batch small operations", date="2026-02-11", url=f"{ADDRESS}/commit/{full}"
            )
            for full in map(full_hash, positions)
        ]
        fields = {"package": "widgets", "releases": ("1.3", "1.4"), "share": 0.98, **effect(ratio)} | fields
        return Culprit(
            before=before,
            after=after,
            commits=[commit.hash for commit in details],
            commit_details=details,
            metrics=[judged(each, ratio) for each in self.result.metrics],
            **fields,
        )

    def ends_as(self, outcome, **fields):
        return self.result.model_copy(update={"outcome": outcome, **fields})


def explanation(sign=1):
    rows = [
        ("Scheduler.flush", 0.02, 0.71, True),
        ("encode", 0.3, 0.42, False),
        ("Queue.push", 0.09, 0.05, True),
    ]
    return Explanation(
        files=["widgets/scheduler.py", "widgets/queue.py", "CHANGES.md"],
        pull_request=f"{ADDRESS}/pull/1864",
        new_variables=["WIDGETS_MAX_OPS"],
        compare_command='perf-bisect compare --side 1.4 --side "1.4 WIDGETS_MAX_OPS=VALUE" repro.py',
        profile=[
            FunctionGrowth(
                function=name,
                file="widgets/scheduler.py",
                before_seconds=times[::sign][0],
                after_seconds=times[::sign][1],
                touched=touched,
            )
            for name, *times, touched in rows
        ],
        profile_note="Own time under cProfile.",
    )


def found(metric=STEP, ratio=1.78, **fields):
    story = Story(metric)
    story.stage("releases", {0: 1, 2: 1.01, 3: 1, 4: ratio, 9: ratio * 1.01})
    ids = story.stage(
        "commits", {0: 1, 16: 1.01, 20: 0.99, 21: 1, 22: ratio, 24: ratio, 32: ratio, 64: ratio}
    )
    fields = {"explanation": explanation(1 if ratio > 1 else -1)} | fields
    return story.ends_as("found", culprits=[story.step(ids[21], ids[22], [22], **fields)])


def timed_out():
    result = found(ratio=50, at_least=True, explanation=Explanation(profile_note="It took too long."))
    for sample in result.samples:
        sample.timed_out = sample.values[STEP.name] > 0.01
    return result


def several():
    story = Story()
    ids = story.stage("commits", {0: 1, 9: 1, 10: 1.6, 30: 1.6, 31: 2, 50: 2, 51: 1.7, 64: 1.8})
    culprits = [
        story.step(ids[9], ids[10], [10], share=0.8, explanation=explanation()),
        story.step(
            ids[30], ids[31], [31], share=0.38, output_difference="@@ -1 +1 @@\n-checksum 41\n+checksum 0"
        ),
    ]
    offsets = [story.step(ids[50], ids[51], [51], share=-0.28)]
    advice = [
        Advice(text="The newest release is still slow.", command="perf-bisect --good main --bad 1.9 repro.py")
    ]
    notes = ["gadgets requires widgets>=1.5; that floor was overridden (see `--with`)."]
    totals = Totals(runs=200, failed_runs=6, builds=12, seconds=900)
    fields = {"offsets": offsets, "unexplained": 0.1, "advice": advice, "notes": notes, "totals": totals}
    return story.ends_as("found", culprits=culprits, **fields)


def commit_range():
    story = Story(RATE)
    releases = story.stage("releases", {0: 1, 3: 1, 4: 1.06, 9: 1.06})
    next(each for each in story.result.revisions if each.id == releases[4]).yanked = True
    ids = story.stage("commits", {0: 1, 19: 1, 22: 1.06, 64: 1.06})
    for position in (20, 21):
        failure = {"skipped": "the build failed", "log_excerpt": "ops.cpp:3: error: no", "log": "logs/a.log"}
        story.revision(full_hash(position)[:8], 1, **failure)
    build = Build(variables={"CMAKE_ARGS": "-DFAST=ON"}, patches=["--- a/x\n+++ b/x\n-old\n+new\n"])
    return story.ends_as("found", culprits=[story.step(ids[19], ids[22], [20, 21, 22])], build=build)


def dependency():
    story = Story(package="")
    story.stage("packages", {0: 1, 18: 1, 19: 3, 37: 3}, package="")
    story.stage("releases", {0: 1, 3: 1, 4: 3, 9: 3}, package="specs")
    ids = story.stage("commits", {0: 1, 21: 1, 22: 3, 40: 3}, package="specs")
    step = story.step(ids[21], ids[22], [22], package="specs", brought_in_by="widgets 4.20.0")
    return story.ends_as("found", culprits=[step])


def without_commits(kind, **fields):
    story = Story()
    ids = story.stage("releases", {0: 1, 3: 1, 4: 2.5, 9: 2.5})
    if kind == "interpreter":
        story.result.revisions[2].python = "3.13.0"
    return story.ends_as("found", culprits=[story.step(ids[3], ids[4], kind=kind, **fields)])


def unconfirmed(outcome, levels, reason):
    story = Story()
    ids = story.stage("commits", levels)
    suspects = [Suspect(before=ids[16], after=ids[32], candidates=16)] if outcome == "inconclusive" else []
    return story.ends_as(outcome, reason=reason, suspects=suspects)


def compared():
    story = Story()
    shapes = [Metric(name=f"(bfloat16, b=2048, v={size})", unit="s", better="lower") for size in (512, 8192)]
    story.result.metrics += shapes
    sides = [story.revision("1.3", 1), story.revision("1.4", 1.78)]
    sides.append(story.revision("1.4", 1.01, variables={"WIDGETS_MAX_OPS": "8"}))
    story.runs(sides, 10, "compare")
    rows = [
        judged(metric, story.levels[sides[side]], Comparison, side=side, output_differs=side == 2)
        for side in (1, 2)
        for metric in story.result.metrics
    ]
    differences = {2: "@@ -1 +1 @@\n-checksum 41\n+checksum 0"}
    return story.ends_as("compared", sides=sides, comparisons=rows, output_differences=differences)


def triage():
    story = Story()
    story.result.metrics += [RATE, DUMP]
    ids = story.stage("commits", {0: 1, 11: 1, 12: 2, 40: 2, 41: 3, 64: 3})
    target = {"target": "the default branch", "commit": full_hash(64), "effect": judged(STEP, 0.5)}
    patch = "--- a/widgets/queue.py\n+++ b/widgets/queue.py\n@@ -1 +1 @@\n-SIZE = 1\n+SIZE = 64\n"
    first = story.step(ids[11], ids[12], [12], metric=STEP.name, explanation=explanation())
    first.remedy = Remedy(**target, patch=patch, hunks=(1, 9), output_difference="-41\n+0", note="A note.")
    second = story.step(ids[40], ids[41], [41], metric=RATE.name)
    second.remedy = Remedy(**target, is_mended=True, mended_by=first.commit_details)
    first.metrics, second.metrics = [judged(STEP, 2), judged(RATE, 2)], [judged(RATE, 1.5)]
    return story.ends_as("found", culprits=[first, second], regressions=[STEP.name, RATE.name, DUMP.name])


EXAMPLES = {
    "triage": triage,
    "found": found,
    "fix": lambda: found(ratio=0.25),
    "memory": lambda: found(MEMORY, 3.2, explanation=None),
    "timeout": timed_out,
    "several": several,
    "range": commit_range,
    "dependency": dependency,
    "release": lambda: without_commits("code", together_with=["gadgets"], note="No repository was found."),
    "packaging": lambda: without_commits("packaging", note="1.4 has no compiled extension."),
    "interpreter": lambda: without_commits("interpreter", package="python", releases=None),
    "gradual": lambda: unconfirmed(
        "gradual", {at: 1 + at / 200 for at in range(0, 65, 4)}, "No step holds a tenth."
    ),
    "no-regression": lambda: unconfirmed("no-regression", {0: 1, 64: 1.004}, ""),
    "inconclusive": lambda: unconfirmed("inconclusive", {0: 1, 16: 1, 32: 1.05, 64: 1.05}, "Time ran out."),
    "interrupted": lambda: Result(outcome="inconclusive", metric=WALL, reason="Interrupted."),
    "compared": compared,
}
