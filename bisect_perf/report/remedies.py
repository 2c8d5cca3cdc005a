"""The words for what `--undo` found, and its files."""

from bisect_perf.report import steps
from bisect_perf.report.document import Block, Bullets, Code, Heading, Line, Listing, Span, joined, prose
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.quantities import count
from bisect_perf.result import Culprit, Remedy, Result, Tested

PREAMBLE = "Made by perf-bisect"  # git ignores what comes before the first diff
UNTESTED = "The patch is evidence. It has not been through the project's tests."


def patch_files(result: Result) -> dict[str, str]:
    remedies = {_file_name(result, step): step.remedy for step in _patched(result) if step.remedy}
    return {
        name: f"{PREAMBLE}, for {each.commit}.\n{_caution(each)}\n\n{each.patch}"
        for name, each in remedies.items()
    }


def _patched(result: Result) -> list[Culprit]:
    return [step for step in result.culprits if step.remedy and step.remedy.patch]


def _file_name(result: Result, step: Culprit) -> str:
    number = _patched(result).index(step) + 1
    return "undo.patch" if number == 1 else f"undo-{number}.patch"


def in_short(data: Measurements, step: Culprit) -> Line:
    remedy = step.remedy
    if not remedy or not remedy.effect:
        return ["no patch was confirmed"] if remedy else []
    size, target = steps.size(data, remedy.effect, data.metric(remedy.effect.metric)), _target(remedy)
    if remedy.patch:
        name = Code(_file_name(data.result, step))
        return [
            "with ",
            name,
            f" ({count(remedy.hunks[0], 'hunk')} of {remedy.hunks[1]:,}), ",
            *target,
            " is ",
            *size,
        ]
    if not remedy.mended_by:
        return [*target, " needs none: against the culprit it is already ", *size]
    first, *rest = remedy.mended_by
    by = (
        ["one of ", *joined([steps.commit_line(each)[0] for each in remedy.mended_by])]
        if rest
        else steps.commit_line(first)
    )
    return [*target, " is fast already: ", *by, " made it ", *size]


def in_full(data: Measurements, name: str, step: Culprit) -> list[Block]:
    if not (remedy := step.remedy):
        return []
    facts: list[Line] = [in_short(data, step)] if data.result.culprits[1:] else []
    facts += [prose(remedy.note)] if remedy.note else []
    if remedy.patch:
        changed = (
            "changes the workload's output, as shown below"
            if remedy.output_difference
            else "leaves the workload's output as it is"
        )
        facts += [[f"It {changed}."], [_caution(remedy)]]
    listings = [Listing(text, "diff") for text in (remedy.patch, remedy.output_difference) if text]
    listings += [Listing(remedy.tests.output)] if remedy.tests and not remedy.tests.passed else []
    title = "Undoing the culprit" if name == "Culprit" else f"Undoing {name.lower()}"
    return [Heading([title]), Bullets(facts), *listings] if facts else []


def tested(tests: Tested) -> Line:
    if tests.passed:
        return [
            Code(tests.command),
            " passes with the patch",
            f" ({tests.output.strip('= ')})" if tests.output else "",
        ]
    return [
        Code(tests.command),
        " fails with the patch",
        ", and without it too" if tests.fails_unpatched else "",
    ]


def _caution(remedy: Remedy) -> str:
    if not remedy.tests:
        return UNTESTED
    return f"The patch {'passes' if remedy.tests.passed else 'does not pass'} the tests that were given."


def _target(remedy: Remedy) -> list[Span]:
    return [remedy.target, " (", Code(remedy.commit[:8]), ")"]
