"""The title and the few lines that give the verdict, for each outcome."""

from packaging.utils import canonicalize_name

from bisect_perf.report import regressions, remedies, steps
from bisect_perf.report.compared import compared
from bisect_perf.report.document import Code, Line, Span, Summary, joined, plain, prose
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.quantities import count, percent
from bisect_perf.report.unfinished import first_figure, open_stretch
from bisect_perf.result import Culprit

Lines = list[tuple[str, Line]]
_LISTED = 6


def summarise(data: Measurements) -> Summary:
    result, table = data.result, regressions.table(data)
    if result.outcome == "compared" or result.comparisons:
        title, lines = compared(data)
        has_shown = any(row.verdict in ("slower", "faster") for row in result.comparisons)
        title = f"Inconclusive: {title}" if result.outcome == "inconclusive" and not has_shown else title
    elif result.outcome == "found" and result.culprits:
        title, lines = _one_culprit(data) if len(result.culprits) == 1 else _several_culprits(data)
        if table and result.culprits[1:]:
            title, lines = _several_metrics(data), lines[-1:]
    elif result.outcome == "gradual":
        title, lines = _gradual(data)
    elif result.outcome == "no-regression":
        title, lines = _no_regression(data)
    else:
        title, lines = _inconclusive(data)
    if result.fixed_in:
        title += f"; already fixed {'on' if ' ' in result.fixed_in else 'in'} {result.fixed_in}"
    lines = [
        (label, line)
        for label, line in [*lines, ("For now", _for_now(data)), *_changed_output(data)]
        if plain(line)
    ]
    return Summary(title, lines, table)


def _subject(data: Measurements) -> str:
    return data.result.package.partition("[")[0] or "The workload"


def _range(data: Measurements) -> str:
    """The user's two ends, older first."""
    labels = [data.label(side) for side in data.result.sides[:2]]
    if len(labels) < 2:
        return ""
    older, newer = reversed(labels) if data.result.seeking == "fix" else labels
    return f" from {older} to {newer}"


def _short_name(data: Measurements, step: Culprit) -> str:
    if len(step.commits) == 1:
        return f"commit {step.commits[0][:8]}"
    if step.commits:
        return f"one of {len(step.commits)} commits"
    return f"{'Python' if step.kind == 'interpreter' else step.package} {steps.sides(data, step)[1]}"


def _role(data: Measurements, step: Culprit) -> str:
    if step.is_suspect:
        return "Suspect"
    return "Fix" if data.result.seeking == "fix" else "Culprit"


def _one_culprit(data: Measurements) -> tuple[str, Lines]:
    result, step = data.result, data.result.culprits[0]
    claim = steps.claim(step, result.metric)
    before, after = steps.sides(data, step)
    in_dependency = bool(result.package) and canonicalize_name(step.package) != canonicalize_name(
        _subject(data)
    )
    if step.kind == "interpreter":
        title = f"{_subject(data)} {claim} on Python {after} than on {before}"
    elif step.kind == "packaging":
        title = f"{steps.packages(step)} {claim} from {before} to {after} because of its packaging"
    elif step.commits:
        releases = f" ({before} → {after})" if step.releases else ""
        where = f" of {step.submodule}" if step.submodule else f" of {step.package}" if in_dependency else ""
        since = "without" if step.missing else "with" if step.is_suspect else "since"
        subject = _subject(data) if in_dependency else steps.packages(step)
        title = f"{subject} {claim} {since} {_short_name(data, step)}{where}{releases}"
        title = f"Suspect: {title}" if step.is_suspect else title
    elif in_dependency:
        title = f"{_subject(data)} {claim} with {step.package} {after} than with {before}"
    else:
        title = f"{steps.packages(step)} {claim} in {after} than in {before}"
    effect = [
        *steps.size(data, step, result.metric),
        ": ",
        *steps.movement(data, step.before, step.after, step, result.metric),
    ]
    return title, [
        (_role(data, step), steps.identity(data, step)),
        ("Effect", effect),
        ("Evidence", [_evidence(data, step), _false_blame(data) if step.evidence == "parent" else ""]),
        ("Overall", _overall(data, step)),
        (
            "Bundled",
            ["the wheels hold different libraries: ", *joined([*map(Code, step.bundled)], 4)]
            if step.bundled
            else [],
        ),
        ("Look at", steps.where_to_look(step.explanation, step.ratio - 1)),
        ("Undo", remedies.in_short(data, step)),
        ("Tests", remedies.tested(step.remedy.tests) if step.remedy and step.remedy.tests else []),
    ]


def _several_culprits(data: Measurements) -> tuple[str, Lines]:
    result = data.result
    names = plain(joined([_short_name(data, step) for step in result.culprits], 3))
    title = f"{_overall_claim(data)} in {len(result.culprits)} steps: {names}"
    lines: Lines = [
        (
            f"{_role(data, step)} {number}",
            [
                *steps.identity(data, step),
                ": ",
                *steps.size(data, step, result.metric),
                f", {steps.share(data, step)}",
            ],
        )
        for number, step in enumerate(result.culprits[:_LISTED], 1)
    ]
    if rest := result.culprits[_LISTED:]:
        lines.append(("Also", [f"{count(len(rest), 'smaller step')}, listed below"]))
    evidence = "each step confirmed on fresh runs, side by side"
    undone = [step.commits[0][:8] for step in result.culprits if step.evidence == "undo" and step.commits]
    rest_of_it = (
        f"; {plain(joined(undone))} by an undo on a copy of the wheel, not against a parent"
        if undone
        else _false_blame(data)
    )
    lines.append(
        ("Look at", steps.where_to_look(result.culprits[0].explanation, result.culprits[0].ratio - 1))
    )
    return title, [*lines, ("Overall", steps.ends(data)), ("Evidence", [evidence, rest_of_it])]


def _several_metrics(data: Measurements) -> str:
    result = data.result
    metrics = {row.metric for step in result.culprits for row in data.explained_by(step)}
    names = plain(joined([_short_name(data, step) for step in result.culprits], 3))
    moved = "got better" if result.seeking == "fix" else "got worse"
    return f"{_subject(data)} {moved} in {count(len(metrics), 'metric')}{_range(data)}: {names}"


def _overall_claim(data: Measurements) -> str:
    end = data.ends()
    if end is None:
        return f"{_subject(data)} changed{_range(data)}"
    if data.result.seeking == "fix" and min(end.ratio, *end.interval) > 0:
        end = end.model_copy(update={"ratio": 1 / end.ratio})
    return f"{_subject(data)} {steps.claim(end, data.result.metric)}{_range(data)}"


def _evidence(data: Measurements, step: Culprit) -> str:
    before, after = data.runs_side_by_side(step.before, step.after)
    runs = f"{len(before)} against {len(after)} " if before else ""
    if step.evidence == "undo":
        doubt = "; a later commit may be what switched its code on" if step.is_suspect else ""
        unbuilt = "not built, so not timed against its parent"
        return f"undone on a copy of the wheel, in {runs}fresh runs; {unbuilt}{doubt}"
    if any(run.way.startswith("turns") for run in before):
        return f"confirmed on {runs}fresh runs, timed in turns and checked in real time"
    if any(run.cut for run in [*before, *after]) and data.metric_of(step).name != "wall":
        return f"confirmed by the wall time of {runs}fresh runs, side by side"
    return f"confirmed on {runs}fresh runs, side by side"


def _false_blame(data: Measurements) -> str:
    bound = data.result.false_blame_bound
    return f"; chance of a false accusation at most {percent(bound)}" if bound else ""


def _overall(data: Measurements, step: Culprit) -> list[Span]:
    """The ends get a ratio of their own only where it is another."""
    if not (data.result.offsets or steps.differs_from_gap(data, step)):
        is_at_the_ends = {*steps.sides(data, step)} == {*map(data.label, data.result.sides[:2])}
        return [] if is_at_the_ends or not data.ends() else [f"that accounts for the gap{_range(data)}"]
    if data.result.offsets or step.share > 1:
        return [*steps.ends(data), "; other changes in the range make up for part of the step"]
    return [*steps.ends(data), f"; the step holds {steps.share(data, step)}"]


def _gradual(data: Measurements) -> tuple[str, Lines]:
    return f"{_overall_claim(data)}, gradually", [
        ("Verdict", ["no single change is to blame: the gap builds up in steps too small to name"]),
        ("Effect", steps.ends(data)),
        ("Why", prose(data.result.reason)),
    ]


def _no_regression(data: Measurements) -> tuple[str, Lines]:
    result = data.result
    package = f" in {_subject(data)}" if result.package else ""
    sought = "speed-up" if result.seeking == "fix" else "regression"
    verdict = f"no {sought} of {percent(result.min_effect)} or more with this workload on this machine"
    return f"No {sought}{package}{_range(data)}", [
        ("Verdict", [verdict]),
        ("Measured", steps.ends(data)),
        ("Why", prose(result.reason)),
    ]


def _inconclusive(data: Measurements) -> tuple[str, Lines]:
    result, end = data.result, data.ends()
    measured = steps.ends(data) or first_figure(data)
    if end and end.verdict == "slower":
        title = f"Inconclusive: {_overall_claim(data)}, cause not confirmed"
        verdict = "the ends differ, but no change was confirmed as the cause"
    else:
        title = f"Inconclusive: no verdict on {result.package or 'the workload'}{_range(data)}"
        verdict = "a difference between the ends was neither shown nor ruled out"
        if not end:
            verdict = "there were too few runs for a test"
        elif not end.interval[0] <= 1 <= end.interval[1]:
            verdict = f"the ends seem to differ; it is open whether by {percent(result.min_effect)} or more"
        if end and end.interval[0] > 1 + result.min_effect:
            title = f"Inconclusive: {_overall_claim(data)} in the runs so far, cause not confirmed"
            verdict = "the ends seem to differ, but there were too few runs for a test"
    lines: Lines = []
    for suspect in result.suspects[:1]:
        lines.append(("Most likely", [*open_stretch(data, suspect), ", unconfirmed"]))
        if suspect.candidates == 1:
            title = title.replace("cause not confirmed", f"likely since {data.label(suspect.after)}")
    return title, [*lines, ("Verdict", [verdict]), ("Why", prose(result.reason)), ("Measured", measured)]


def _for_now(data: Measurements) -> Line:
    result = data.result
    if not result.requirement:
        return prose(result.newest)
    verb = "pin " if "<" in result.requirement else "upgrade to "
    return [verb, Code(result.requirement), ". " if result.newest else "", *prose(result.newest)]


def _changed_output(data: Measurements) -> Lines:
    result = data.result
    sides = {row.side for row in result.comparisons if row.output_differs} | set(result.output_differences)
    if not sides and not any(step.output_difference for step in result.culprits):
        return []
    labels = [Code(data.label(side)) for index, side in enumerate(result.sides) if index in sides]
    where = [" with ", *joined(labels)] if labels else []
    return [
        ("Output differs", ["the workload prints other results", *where, ", so the work may not be the same"])
    ]
