"""The words for one confirmed step, be it a culprit, a fix or an offset, and for an effect's size."""

import math
from statistics import median

from bisect_perf.report import quantities
from bisect_perf.report.document import Code, Link, Span, Strong, joined, plain
from bisect_perf.report.measurements import Measurements
from bisect_perf.result import (
    CommitDetails,
    Culprit,
    Effect,
    Explanation,
    FunctionGrowth,
    Metric,
    MetricEffect,
)

TOO_FEW = "too few runs for an interval"
GLANCE_P = 0.04  # three runs a side give 0.05 at best, and an interval needs 0.025


def commits(step: Culprit) -> list[CommitDetails]:
    known = {commit.hash: commit for commit in step.commit_details}
    return [known.get(full) or CommitDetails(hash=full, subject="") for full in step.commits]


def commit_line(commit: CommitDetails) -> list[Span]:
    name = Link(commit.hash[:8], commit.url) if commit.url else Code(commit.hash[:12])
    return [name, " “", Code(commit.subject), "”"] if commit.subject else [name]


def pull_request(step: Culprit) -> list[Span]:
    address = step.explanation.pull_request if step.explanation else ""
    if address.startswith("https://"):
        return [Link(f"pull request {address.rpartition('/')[2]}", address)]
    return ["pull request ", Code(address)] if address else []


def packages(step: Culprit) -> str:
    return (
        f"{step.package} together with {plain(joined(step.together_with))}"
        if step.together_with
        else step.package
    )


def sides(data: Measurements, step: Culprit) -> tuple[str, str]:
    """What the step lies between, in the terms that its reader knows best."""
    before, after = data.revision(step.before), data.revision(step.after)
    if step.kind == "interpreter" and before.python and after.python:
        return before.python, after.python
    return step.releases or (before.label, after.label)


def _releases(data: Measurements, step: Culprit) -> str:
    yanked = {
        revision.version
        for revision in data.result.revisions
        if revision.yanked and revision.package.partition("[")[0] in ("", step.package)
    }
    return " and ".join(f"{name} (yanked)" if name in yanked else name for name in sides(data, step))


def identity(data: Measurements, step: Culprit) -> list[Span]:
    """What and where the step is, as one sentence without its full stop."""
    before, after = sides(data, step)
    between = f"between {_releases(data, step)}"
    if step.kind == "interpreter":
        return [f"the Python interpreter, {before} to {after}, not a package"]
    if step.kind == "packaging":
        return [f"how {packages(step)} was built or packaged, {between}, not its source code"]
    line: list[Span]
    if not step.commits:
        line = [f"{packages(step)}, {between}"]
    else:
        found = commits(step)
        line = commit_line(found[0])
        if len(found) > 1:
            names = joined([commit_line(commit)[0] for commit in found])
            line = [f"one of {len(found)} commits that could not be tested apart (", *names, ")"]
        line = ["the lack of ", *line] if step.missing else line
        line += [" in submodule ", Code(step.submodule), " of "] if step.submodule else [" in "]
        line += [packages(step), f", {between}" if step.releases else ""]
        if len(found) == 1 and (request := pull_request(step)):
            line += [", from ", *request]
    return [*line, ", brought in by ", Code(step.brought_in_by)] if step.brought_in_by else line


def _is_a_glance(effect: Effect) -> bool:
    """So few runs have only a range, which may leave out 1 although their test shows nothing."""
    low, high = effect.interval
    is_settled = isinstance(effect, MetricEffect) and effect.verdict == "same"
    return not is_settled and effect.p > GLANCE_P and (low == high or not low <= 1 <= high)


def certainty(data: Measurements, effect: Effect, *, as_change: bool = True) -> str:
    if _is_a_glance(effect):
        return TOO_FEW
    bounds = quantities.interval(effect, as_change=as_change)
    return f"{data.result.confidence:.0%} interval {bounds}, {quantities.p_value(effect.p)}"


def size(data: Measurements, effect: Effect, metric: Metric) -> list[Span]:
    return [Strong(quantities.change(effect, metric)), f" ({certainty(data, effect)})"]


def movement(data: Measurements, before: str, after: str, effect: Effect, metric: Metric) -> list[Span]:
    """The metric with its two medians, where the runs are there to give them."""
    name: Span = "the rate" if metric.name == metric.unit else Code(quantities.metric_name(metric.name))
    first, second = data.side_by_side(before, after, metric.name, as_ends=not isinstance(effect, Culprit))
    if effect.at_least and any(
        run.timed_out or metric.name in run.unmeasured for side in (before, after) for run in data.runs(side)
    ):
        return [name, "; the slow side ran into the timeout"]
    if not (first and second) or not _agree(median(first), median(second), effect, metric):
        return [name]
    old, new = (quantities.quantity(median(values), metric.unit) for values in (first, second))
    return [name, f" went from {old} to {new}"]


def _agree(old: float, new: float, effect: Effect, metric: Metric) -> bool:
    """Drift can move medians that a ratio of neighbouring runs is safe from."""
    costs = (old, new) if metric.better == "lower" else (new, old)
    low, high = effect.interval
    return effect.at_least or low * 0.99 * costs[0] <= costs[1] <= high * 1.01 * costs[0]


def added_share(data: Measurements, step: Culprit) -> float:
    """Results of earlier releases have only its logarithm's."""
    if step.added_share is not None:
        return step.added_share
    if step.ratio <= 0 or not step.share or abs(gap := math.log(step.ratio) / step.share) > 700 or not gap:
        return step.share
    points = (point for stage in data.result.stages for point in stage.curve if point.revision == step.before)
    return next((point.level for point in points), 1) * (step.ratio - 1) / math.expm1(gap)


def share(data: Measurements, step: Culprit) -> str:
    own, metric = abs(added_share(data, step)), data.metric_of(step)
    what = (
        f"{'memory' if metric.unit == 'B' else 'time'} {'saved' if data.result.seeking == 'fix' else 'added'}"
    )
    return f"{quantities.percent(own)} of the {what}" if own <= 1 else f"all the {what}, or more"


def function(row: FunctionGrowth) -> list[Span]:
    return (
        ["the top level of ", Code(row.file)]
        if row.function == "<module>"
        else [Code(row.function), " in " if row.file else "", Code(row.file)]
    )


def where_to_look(explanation: Explanation | None, direction: float) -> list[Span]:
    """`direction` is positive for what got worse."""
    rows = [
        row for row in (explanation.profile if explanation else []) if (row.growth > 0) == (direction > 0)
    ]
    if not rows:
        return []
    top, touched = rows[0], [Code(row.function) for row in rows if row.touched and row.function != "<module>"]
    old, new = (quantities.quantity(value, top.unit) for value in top.amounts)
    line = [
        *function(top),
        ", touched by this change" if top.touched else "",
        f": {old} → {new} in the profile",
    ]
    if top.code:
        file, _, number = top.line.rpartition(":")
        where: list[Span] = [f"line {number}"] if file == top.file else [Code(top.line)]
        # A sample is taken at the next call or jump, so a loop's head stands for its body.
        most = (
            ", most in the loop at "
            if top.code.startswith(("for ", "while ")) and not top.kept
            else ", most at "
        )
        line += [most if file == top.file else ", called at ", *where, ": ", Code(top.code)]
    return [*line, "; this change touched ", *joined(touched, 3)] if touched and not top.touched else line


def ends(data: Measurements) -> list[Span]:
    result, end = data.result, data.ends()
    if end is None or len(result.sides) < 2:
        return []
    good, bad = result.sides[:2]
    first, second = (Code(data.marked_label(side)) for side in (good, bad))
    line: list[Span]
    if end.verdict in ("slower", "faster"):
        amount, sure = size(data, end, result.metric)
        line = [second, f" {claim(end, result.metric).split()[0]} ", amount, " than ", first, sure]
    else:
        sure = f" ({certainty(data, end, as_change=False)})"
        line = [second, " costs ", Strong(f"{quantities.factor(end.ratio)}×"), " as much as ", first, sure]
    return [*line, ": ", *movement(data, good, bad, end, result.metric)]


def claim(effect: Effect, metric: Metric) -> str:
    words = quantities.change(effect, metric)
    return f"uses {words}" if words.endswith("memory") else f"is {words}"


def differs_from_gap(data: Measurements, step: Culprit) -> bool:
    """By more than noise: otherwise a second ratio only raises a question."""
    end = data.ends()
    if end is None or 0.85 < step.share < 1.15 or min(step.interval) <= 0:
        return False
    low, high = sorted(1 / bound if step.ratio < 1 else bound for bound in step.interval)
    return high < end.interval[0] or low > end.interval[1]


def judged(effect: MetricEffect, metric: Metric) -> list[Span]:
    """A table cell: the verdict with its ratio and interval."""
    has_moved = effect.verdict in ("slower", "faster")
    bounds = TOO_FEW if _is_a_glance(effect) else quantities.interval(effect, as_change=has_moved)
    if has_moved:
        return [Strong(quantities.change(effect, metric)), f" ({bounds})"]
    return [f"{effect.verdict}: {quantities.factor(effect.ratio)}× ({bounds})"]
