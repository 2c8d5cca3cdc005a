"""What an answer has to satisfy, given the truth. Each check gives a line for whatever it finds broken."""

import math

from bisect_perf.delivery.record import recorded
from bisect_perf.errors import UserError
from bisect_perf.report.markdown import render_markdown
from bisect_perf.report.measurements import Measurements
from bisect_perf.result import Machine, StoredWorkload, Thermal

REAL = 1.1  # a gap that no noise here can excuse missing


def broken_by(answer, trial):
    stop = trial.measurer.limits.stop
    if stop and isinstance(stop.error, Exception):
        if not isinstance(stop.error, UserError):
            raise stop.error
        return [f"error: {stop.reason}"]
    result = recorded(answer, StoredWorkload(), Machine(), Thermal(), trial.context)
    report = render_markdown(Measurements(result))
    checks = (_innocents, _unproven, _unmeasured, _dropped, _answer_first, _figures)
    return [line for check in checks for line in check(result, report, trial)]


def score(answer, trial):
    project = trial.project
    metrics = {each.metric for each in project.effects if project.gap(each.metric) > REAL}
    guilty = {project.hashes[commit] for metric in metrics for commit in project.guilty(metric)}
    if not guilty:
        return "right" if answer.outcome == "no-regression" else "vague"
    if not answer.culprits:
        return "vague"
    return "right" if guilty <= {commit for each in answer.culprits for commit in each.commits} else "in part"


def _innocents(result, report, trial):
    project = trial.project
    for culprit in result.culprits:
        metrics = ["step", "other"] if culprit.metric == "wall" else [culprit.metric]
        guilty = {commit for metric in metrics for commit in project.guilty(metric)}
        if culprit.commits:
            named = set(map(project.hashes.index, culprit.commits))
        else:
            older, newer = (project.tags[version] for version in culprit.releases)
            named = set(range(older + 1, newer + 1))
        if not named & guilty:
            what = "wrong suspect" if culprit.is_suspect else "innocent"
            yield f"{what}: {sorted(named)}, not {sorted(guilty)}"


def _unproven(result, report, trial):
    confirming = {sample.revision for sample in result.samples if sample.purpose == "confirm"}
    causes = [tuple(each.commits or each.releases) for each in result.culprits]
    if len(set(causes)) < len(causes):
        yield "rule 3: one culprit is named twice"
    for culprit in result.culprits:
        if not {culprit.before, culprit.after} <= confirming:
            yield "rule 3: a culprit has no runs of its own"
        if trial.context.revisions.in_doubt(
            [trial.context.revisions.specs[id] for id in (culprit.before, culprit.after)]
        ):
            yield "rule 3: a culprit was tested on an incremental build"
        if not culprit.commits and any(
            each.commits and (each.releases, each.metric) == (culprit.releases, culprit.metric)
            for each in result.culprits
        ):
            yield "rule 3: a commit and its own releases are both named"
        if culprit.is_suspect and ("false accusation" in report or "Suspect" not in report):
            yield "rule 3: a suspect is given as a culprit"


def _unmeasured(result, report, trial):
    for end in result.ends:
        for side in result.sides:
            runs = [each for each in result.samples if each.revision == side and each.purpose == "ends"]
            if not any(end.metric in each.values or each.timed_out for each in runs):
                yield f"rule 4: a ratio for {end.metric} with no runs"
    if result.outcome == "no-regression" and max(map(trial.project.gap, ("step", "other"))) > REAL:
        yield "rule 4: no regression, though there is one"
    if result.outcome == "gradual":
        yield "rule 4: gradual, though there is a step"


def _dropped(result, report, trial):
    if len(result.samples) < trial.runs:
        yield f"rule 4: {len(result.samples)} samples of {trial.runs} runs"
    for text, _ in trial.shown:
        name = text.partition(": ")[2].split()[:1]
        if (
            text.startswith(("Confirmed", "A suspect"))
            and name[0] not in report
            and "gone again" not in report
        ):
            yield f"rule 4: the report lacks what was shown: {text}"
    for end in result.ends:
        if end.verdict == "slower" and end.metric != "wall" and end.metric not in report:
            yield f"rule 4: {end.metric} got worse, and the report does not say so"
    stop, last = trial.measurer.limits.stop, result.samples[-1:]
    if stop and not result.culprits and last and last[0].purpose == "confirm" and "Most likely" not in report:
        yield "rule 4: stopped while confirming, with no likely commit"
    end = Measurements(result).ends()
    is_unclear = end and end.verdict == "unclear" and not end.at_least and end.interval[0] <= 1
    if is_unclear and result.outcome == "inconclusive" and "could still hide" not in report:
        yield "rule 4: unclear, with no word of what could hide"


def _answer_first(result, report, trial):
    """Once a culprit is shown, no revision is run for the first time until that is written out."""
    shown = [runs for text, runs in trial.shown if text.startswith(("Confirmed", "A suspect"))]
    if not (shown and result.culprits):
        return
    samples = trial.measurer.book.samples
    written = min([runs for answer, runs in trial.published if answer.culprits] or [len(samples)])
    known = {each.revision for each in samples[: shown[0]]}
    if any(each.revision not in known for each in samples[shown[0] : written]):
        yield "rule 5: the search went on before the answer was written"
    if any(
        each.commits and not each.explanation for answer, _ in trial.published for each in answer.culprits
    ):
        yield "rule 5: an answer was written without its explanation"


def _figures(result, report, trial):
    ends = {each.metric: each for each in result.ends}
    for effect in [*result.ends, *result.culprits, *result.offsets]:
        if not effect.interval[0] <= effect.ratio <= effect.interval[1]:
            yield "figures: a ratio lies outside its interval"
    for step in result.culprits:
        if not math.isclose(ends[step.metric].ratio ** step.share, step.ratio):
            yield "figures: a share is not its ratio over the gap"
        if ends[step.metric].verdict != "slower":
            yield "figures: a culprit for ends that do not differ"
        if any(row.metric == step.metric and row.ratio != step.ratio for row in step.metrics):
            yield "figures: a culprit has two ratios"
    shares = sum(
        each.share for each in [*result.culprits, *result.offsets] if each.metric == result.metric.name
    )
    if result.unexplained is not None and not math.isclose(shares + result.unexplained, 1):
        yield "figures: the shares and the rest do not add up"
    answered = {(each.before, each.after) for each in result.culprits}
    if any((each.before, each.after) in answered for each in result.suspects):
        yield "figures: a culprit is also left open"
