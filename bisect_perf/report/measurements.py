"""Looking things up in a result. It may be partial or a stranger's, so no reference is taken on trust."""

import math
from collections import defaultdict
from statistics import median

from bisect_perf.result import (
    BUILT_IN,
    Culprit,
    Effect,
    Explanation,
    Metric,
    MetricEffect,
    Point,
    Result,
    Revision,
    Sample,
    Stage,
)


def counts(sample: Sample) -> bool:
    return not (sample.purpose in ("warm-up", "together") or sample.failed or sample.conditions.dropped)


class Measurements:
    def __init__(self, result: Result) -> None:
        self.result = result
        self._revisions = {revision.id: revision for revision in result.revisions}
        self._metrics = {metric.name: metric for metric in [*result.metrics, result.metric]}
        self.printed_regressions = set(result.regressions) - set(BUILT_IN)
        self._runs: dict[str, list[Sample]] = defaultdict(list)
        self._values: dict[tuple[str, str], list[float]] = defaultdict(list)
        for sample in filter(counts, result.samples):
            self._runs[sample.revision].append(sample)
            for name, value in sample.values.items():
                self._values[sample.revision, name].append(value)

    def revision(self, identity: str) -> Revision:
        return self._revisions.get(identity) or Revision(id=identity, label=identity)

    def metric(self, name: str) -> Metric:
        return self._metrics.get(name) or Metric(name=name, unit="", better="lower")

    def metric_of(self, step: Culprit) -> Metric:
        return self.metric(step.metric) if step.metric else self.result.metric

    def explained_by(self, step: Culprit) -> list[MetricEffect]:
        """Its own metric, then the other printed regressions that it moved the same way."""
        own, verdict = self.metric_of(step).name, "slower" if step.ratio > 1 else "faster"
        others = self.printed_regressions - {own}
        rows = [row for row in step.metrics if row.metric in others and row.verdict == verdict]
        figures = step.model_dump(include={*Effect.model_fields})
        rows.sort(key=lambda row: row.ratio, reverse=step.ratio > 1)
        return [MetricEffect.model_validate(figures | {"metric": own, "verdict": verdict}), *rows]

    def label(self, identity: str, stage: Stage | None = None) -> str:
        """Among a package's releases, a mixture of pins goes by that package's version."""
        revision = self.revision(identity)
        if stage and stage.kind == "releases" and stage.package in revision.pins:
            return revision.pins[stage.package]
        settings = (f"{name}={value}" for name, value in revision.variables.items())
        return " ".join([revision.label, *(word for word in settings if word not in revision.label)])

    def marked_label(self, identity: str, stage: Stage | None = None) -> str:
        revision = self.revision(identity)
        label = self.label(identity, stage)
        if revision.source and revision.source.uncommitted_changes:
            place, space, variables = label.partition(" ")
            name = revision.source.branch if revision.source.branch and place in (".", "./") else place
            return f"{name}{space}{variables} (working tree)"
        return label + " (yanked)" * revision.yanked

    def runs(self, identity: str) -> list[Sample]:
        return self._runs.get(identity, [])

    def values(self, identity: str, metric: str = "") -> list[float]:
        return self._values.get((identity, metric or self.result.metric.name), [])

    def median(self, identity: str, metric: str = "") -> float | None:
        values = self.values(identity, metric)
        return median(values) if values else None

    def side_by_side(
        self, before: str, after: str, metric: str = "", *, as_ends: bool = False
    ) -> tuple[list[float], list[float]]:
        """The values of two revisions from the blocks that gave their ratio."""
        name = metric or self.result.metric.name
        first, second = self.runs_side_by_side(before, after, name, as_ends=as_ends)
        return [run.values[name] for run in first if name in run.values], [
            run.values[name] for run in second if name in run.values
        ]

    def runs_side_by_side(
        self, before: str, after: str, metric: str = "", *, as_ends: bool = False
    ) -> tuple[list[Sample], list[Sample]]:
        """Those that were cut short included."""
        name = metric or self.result.metric.name
        first, second = (
            [run for run in self.runs(side) if name in run.values or run.cut] for side in (before, after)
        )
        shared = {run.block for run in first} & {run.block for run in second}
        purposes = ["ends"] if as_ends else ["confirm", "ends"]
        own = (shared & {run.block for run in first if run.purpose == purpose} for purpose in purposes)
        blocks = next(filter(None, own), shared)
        return [run for run in first if run.block in blocks], [run for run in second if run.block in blocks]

    def ends(self) -> MetricEffect | None:
        return next((end for end in self.result.ends if end.metric == self.result.metric.name), None)

    def deciding_sides(self) -> list[str]:
        """The revisions whose comparison the outcome rests on."""
        culprits = self.result.culprits
        return [culprits[0].before, culprits[0].after] if culprits else self.result.sides

    def main_explanation(self) -> Explanation | None:
        return self.result.culprits[0].explanation if self.result.culprits else self.result.explanation

    def curve(self, stage: Stage) -> list[Point]:
        """Oldest first. A step has the ratio of its test, and the first one starts from 1."""
        points = sorted({point.revision: point for point in stage.curve}.values(), key=lambda at: at.position)
        levels, start = [min(max(point.level, 1e-100), 1e100) for point in points], None
        own = [step for step in self.result.culprits[:20] if self.metric_of(step) == self.result.metric]
        for at, point in enumerate(points[1:], 1):
            arriving = [step for step in own if self._arrives(step, stage, self.revision(point.revision))]
            if len(arriving) != 1 or not 1e-9 < (ratio := arriving[0].ratio) < 1e9:
                continue
            # Further off, the two points hold more than that step.
            if abs(math.log(off := ratio * levels[at - 1] / levels[at])) < abs(math.log(ratio)) / 3:
                levels[at:] = [level * off for level in levels[at:]]
                start = start or levels[at - 1]
        return [
            point.model_copy(update={"level": level / (start or 1)})
            for point, level in zip(points, levels, strict=True)
        ]

    def marks(self, stage: Stage) -> dict[str, str]:
        """What to write beside the revisions of a stage at which a confirmed step arrives."""
        found = "fix" if self.result.seeking == "fix" else "culprit"
        marks = {}
        for steps, word in ((self.result.offsets, "offset"), (self.result.culprits, found)):
            for step in (each for each in steps[:20] if self.metric_of(each) == self.result.metric):
                for point in stage.curve:
                    if self._arrives(step, stage, self.revision(point.revision)):
                        # The last of several commits is no more guilty than the others.
                        in_range = stage.kind == "commits" and len(step.commits) > 1
                        marks[point.revision] = "range ends" if in_range and word == found else word
        return marks

    def _arrives(self, step: Culprit, stage: Stage, revision: Revision) -> bool:
        if revision.id == step.after:
            return True
        if stage.kind == "packages":  # the first set of pins in which its package has moved
            mixtures = [self.revision(at.revision) for at in sorted(stage.curve, key=lambda at: at.position)]
            moved = (
                each for each in mixtures if each.pins.get(step.package) != mixtures[0].pins.get(step.package)
            )
            return next(moved, None) is revision
        same_releases = stage.kind == "releases" and stage.package in ("", step.package)
        return same_releases and step.releases is not None and step.releases[1] == revision.version
