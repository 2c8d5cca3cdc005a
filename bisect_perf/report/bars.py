"""The main plot as lines of text, for the terminal and for an issue, where no image can be put."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from bisect_perf.report import quantities
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.text import one_line
from bisect_perf.result import Point, Stage

_EIGHTHS = " ▏▎▍▌▋▊▉"


@dataclass(frozen=True)
class Bar:
    label: str
    level: float
    mark: str = ""


@dataclass(frozen=True)
class Chart:
    caption: str
    lines: list[tuple[str, bool]]  # with whether each is marked


def stage_title(stage: Stage) -> str:
    kind = "sets of pins" if stage.kind == "packages" else stage.kind
    return one_line(f"{stage.package} {kind}".strip(), 48)


def shown_stages(data: Measurements) -> list[Stage]:
    """Those with a curve; of many, the first and the ones that hold a step."""
    stages = [stage for stage in data.result.stages[:50] if len(stage.curve) > 1]
    if len(stages) > 4:
        stages = [stages[0], *(stage for stage in stages[1:] if data.marks(stage))]
    return stages[:4]


def main_stage(data: Measurements) -> Stage | None:
    """The innermost search that holds the first culprit."""
    stages = shown_stages(data)
    deciding = [step.after for step in data.result.culprits[:1]]
    holding = [stage for stage in stages if any(point.revision in deciding for point in stage.curve)]
    return (holding or stages)[-1] if stages else None


def charts(data: Measurements, stages: Sequence[Stage], *, width: int, rows: int) -> list[Chart]:
    """Of the stages, or of the sides where there is none."""
    drawn = []
    for stage in stages:
        marks = data.marks(stage)
        curve = data.curve(stage)
        points = _telling_points(curve, marks, rows)
        bars = [
            Bar(data.marked_label(at.revision, stage), at.level, marks.get(at.revision, "")) for at in points
        ]
        shown = f" ({len(points)} of {len(curve)} tested)" if len(points) < len(curve) else ""
        by = f" by {_metric(data)}" if data.printed_regressions - {data.result.metric.name} else ""
        drawn.append(_chart(f"Approximate cost{by} along {stage_title(stage)}{shown}", bars, width))
    if not drawn and len(bars := _sides(data)[:rows]) > 1:
        drawn.append(_chart(f"Cost by {_metric(data)}", bars, width))
    return drawn


def _metric(data: Measurements) -> str:
    return one_line(quantities.metric_name(data.result.metric.name), 40)


def _sides(data: Measurements) -> list[Bar]:
    result = data.result
    ratios = {row.side: row.ratio for row in result.comparisons if row.metric == result.metric.name}
    if not ratios and (end := data.ends()):
        ratios = {1: end.ratio}
    ratios[0] = 1
    return [Bar(data.marked_label(side), ratios[at]) for at, side in enumerate(result.sides) if at in ratios]


def _telling_points(curve: Sequence[Point], marks: dict[str, str], rows: int) -> list[Point]:
    """The ends and both sides of each step, then others spread evenly."""
    last = len(curve) - 1
    marked = [index for index, point in enumerate(curve) if point.revision in marks]
    keep = {0, last, *marked, *(index - 1 for index in marked if index)}
    others = [index for index in range(last) if index not in keep]
    room = min(rows - len(keep), len(others))
    keep |= {others[int((slot + 0.5) * len(others) / room)] for slot in range(room)}
    return [curve[index] for index in sorted(keep)]


def _chart(caption: str, bars: Sequence[Bar], width: int) -> Chart:
    labels = [one_line(bar.label, max(12, width * 2 // 5)) for bar in bars]
    label_width = max(map(cell_len, labels))
    length = max(6, min(30, width - label_width - 24))
    levels = [min(max(bar.level, 0), 1e12) for bar in bars]
    lines = []
    for bar, label, level in zip(bars, labels, levels, strict=True):
        full, part = divmod(round(8 * length * level / (max(levels) or 1)), 8)
        drawn = ("█" * full + _EIGHTHS[part]).rstrip() or "▏"
        figure = f"{quantities.factor(bar.level):>5}×{f'  ◀ {bar.mark}' if bar.mark else ''}"
        lines.append((f"{set_cell_size(label, label_width)}  {drawn:<{length}} {figure}", bool(bar.mark)))
    return Chart(caption, lines)
