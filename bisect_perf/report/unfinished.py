"""The words for what was measured, though not enough for a verdict."""

from statistics import median

from bisect_perf.report import quantities
from bisect_perf.report.document import Code, Line, Strong
from bisect_perf.report.measurements import Measurements
from bisect_perf.result import Sample, Suspect


def first_figure(data: Measurements) -> Line:
    """The wall time of the first two sides, from whatever runs they had."""
    runs = [_timed(data, side) for side in data.result.sides[:2]]
    if not (runs and runs[0]):
        return []
    labels = [Code(data.marked_label(side)) for side in data.result.sides[:2]]
    first = median(run.values["wall"] for run in runs[0])
    line: Line = ["a run took ", quantities.quantity(first, "s"), " at ", labels[0]]
    if len(runs) < 2 or not runs[1] or first <= 0:
        return line
    second = median(run.values["wall"] for run in runs[1])
    if not any(run.timed_out for run in runs[1]):
        return [*line, " and ", quantities.quantity(second, "s"), " at ", labels[1]]
    line = [*line, "; at ", labels[1], " it had not ended after ", quantities.quantity(second, "s")]
    if second < 2 * first:
        return line
    return [*line, ": ", Strong(f"at least {int(min(second / first, 1e9)):,} times slower")]


def open_stretch(data: Measurements, suspect: Suspect) -> Line:
    before, after = (Code(data.marked_label(side)) for side in (suspect.before, suspect.after))
    size = f", about {quantities.factor(suspect.ratio)}×" if suspect.ratio else ""
    if suspect.candidates != 1:
        return [
            "after ",
            before,
            " and up to ",
            after,
            f", {quantities.count(suspect.candidates, 'candidate')}{size}",
        ]
    source = data.revision(suspect.after).source
    subject: Line = [" “", Code(source.subject), "”"] if source and source.subject else []
    return [after, *subject, ", against ", before, size]


def _timed(data: Measurements, side: str) -> list[Sample]:
    return [
        run for run in data.result.samples if run.revision == side and "wall" in run.values and not run.cut
    ]
