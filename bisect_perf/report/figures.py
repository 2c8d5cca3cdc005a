"""The plots. Each is None where the result holds nothing for it."""

import math
from statistics import median

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bisect_perf.report import quantities
from bisect_perf.report.bars import stage_title
from bisect_perf.report.drawing import COLOURS, Drawn, bounded, dots, frame, metric_axis, spread
from bisect_perf.report.measurements import Measurements, counts
from bisect_perf.report.text import one_line
from bisect_perf.result import Point, Stage

_SIDE_COLOURS = ["plain", "worse", "better", "other", "heat"]
_MOST_ROWS = 24


def _metric(data: Measurements) -> str:
    return one_line(quantities.metric_name(data.result.metric.name), 28)


def _side_colours(data: Measurements) -> dict[str, str]:
    colours = ["plain", "better"] if data.result.seeking == "fix" and data.result.culprits else _SIDE_COLOURS
    return {side: colours[index % len(colours)] for index, side in enumerate(data.deciding_sides()[:8])}


def history(data: Measurements, stage: Stage) -> Drawn | None:
    metric, marks = data.result.metric, data.marks(stage)
    curve = data.curve(stage)
    values = {at.revision: [*map(bounded, data.values(at.revision))] for at in curve}
    relative = {
        at.revision: max(bounded(at.level), 1e-12) ** (1 if metric.better == "lower" else -1) for at in curve
    }
    scaled = [value / relative[revision] for revision, own in values.items() for value in own]
    if not scaled or len(curve) < 3:  # two revisions are shown by their distributions
        return None
    # Levels are ratios; this puts them where they fit the runs best.
    reference = median(scaled)
    levels = [bounded(reference * relative[at.revision]) for at in curve]
    figure, axes = frame(f"{_metric(data)} along {stage_title(stage)}", top=0.7 if len(marks) > 1 else 0.52)
    divisor = metric_axis(axes, "y", metric, [*levels, *(value for own in values.values() for value in own)])
    span = curve[-1].position - curve[0].position or 1
    axes.set_xlim(curve[0].position - 0.06 * span, curve[0].position + 1.06 * span)
    axes.plot(
        [at.position for at in curve],
        [level / divisor for level in levels],
        color=COLOURS["ink"],
        lw=1.1,
        drawstyle="steps-post",
    )
    found = "better" if data.result.seeking == "fix" else "worse"
    colours = {"": "plain", "culprit": found, "fix": found, "range ends": found, "offset": "other"}
    for word, colour in colours.items():
        runs = [
            (at.position + spread(index) * span / 70, value / divisor)
            for at in curve
            if marks.get(at.revision, "") == word
            for index, value in enumerate(values[at.revision])
        ]
        dots(axes, [x for x, _ in runs], [y for _, y in runs], colour)
    marked = [at for at in curve if at.revision in marks][:40]
    for number, at in enumerate(marked):
        colour, along = COLOURS[colours[marks[at.revision]]], (at.position - curve[0].position) / span
        axes.axvline(at.position, color=colour, lw=1, linestyle="--", zorder=1)
        if len(marked) <= 4:
            text = one_line(data.label(at.revision, stage), 16)
            axes.text(
                at.position,
                1.015 + 0.07 * (number % 2),
                f"{marks[at.revision]} {text}" if len(marked) < 3 or marks[at.revision] == "offset" else text,
                transform=axes.get_xaxis_transform(),
                ha="left" if along < 0.12 else "right" if along > 0.88 else "center",
                color=colour,
                size=9.5,
            )
    places = {at.revision: at.position for at in curve}
    suspects = [each for each in data.result.suspects[:10] if {each.before, each.after} <= places.keys()]
    suspects = [] if marked else suspects  # beside a culprit they would draw the eye from it
    for suspect in suspects:
        axes.axvspan(places[suspect.before], places[suspect.after], color=COLOURS["heat"], alpha=0.12, lw=0)
    # The name of an innocent neighbour must not seem to stand under a mark.
    clear = [
        at
        for at in curve[1:-1]
        if at in marked or all(abs(at.position - to.position) > span / 20 for to in marked)
    ]
    _revision_ticks(data, stage, axes, [curve[0], curve[-1], *clear], span)
    axes.set_xlabel(
        f"{len(curve):,} tested, oldest first" if stage.kind != "packages" else "more upgrades to the right"
    )
    shaded = " Shaded: where an unconfirmed step may lie." if suspects else ""
    return Drawn(figure, f"Dots are runs; the line shows levels measured side by side.{shaded}")


def _revision_ticks(data: Measurements, stage: Stage, axes: Axes, points: list[Point], span: int) -> None:
    """As many labels as fit, in this order."""
    ticks: dict[int, str] = {}
    for at in points:
        label = one_line(data.label(at.revision, stage).removesuffix(" from source"), 20)
        if all(
            abs(at.position - x) / span > (len(label) + len(other) + 4) / 94 for x, other in ticks.items()
        ):
            ticks[at.position] = label
    axes.set_xticks(list(ticks), list(ticks.values()))
    if len(ticks) > 1 and len(list(ticks.values())[1]) > 9:
        axes.get_xticklabels()[1].set_horizontalalignment("right")


def distributions(data: Measurements) -> Drawn | None:
    colours = _side_colours(data)
    sides = list(colours)
    paired = data.side_by_side(*sides) if len(sides) == 2 else ([], [])
    groups = paired if paired[0] else [data.values(side) for side in sides]
    rows = [(side, [*map(bounded, values)]) for side, values in zip(sides, groups, strict=True) if values]
    if not rows:
        return None
    metric = data.result.metric
    title = "before and after" if data.result.culprits else "on each side"
    figure, axes = frame(
        f"{_metric(data)} {title}", height=max(3.3, 1.1 + 0.6 * len(rows)), left=0.2, right=0.2
    )
    divisor = metric_axis(axes, "x", metric, [value for _, values in rows for value in values])
    for row, (side, values) in enumerate(rows):
        middle = median(values)
        heights = [row + 0.4 * spread(index) for index in range(len(values))]
        dots(axes, [value / divisor for value in values], heights, colours[side])
        axes.plot([middle / divisor] * 2, [row - 0.25, row + 0.25], color=COLOURS["ink"], lw=1.5)
        figures = f"{quantities.quantity(middle, metric.unit)}, {quantities.count(len(values), 'run')}"
        label = f"{one_line(data.marked_label(side), 36)}: {figures}"
        axes.text(0, row - 0.33, label, transform=axes.get_yaxis_transform(), color=COLOURS[colours[side]])
    axes.set(ylim=(len(rows) - 0.55, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    return Drawn(figure, "The runs behind the verdict, with their medians.")


def timeline(data: Measurements) -> Drawn | None:
    result, name = data.result, data.result.metric.name
    runs = sorted((run for run in result.samples if name in run.values), key=lambda run: run.started)
    if not runs:
        return None
    heated = [run for run in runs if run.conditions.temperature is not None]
    figure, axes = frame("Runs in time order", right=0.6 if heated else 0.15)
    divisor = metric_axis(axes, "y", result.metric, [bounded(run.values[name]) for run in runs])
    tick, unit = (60, "minutes") if runs[-1].started > 300 else (1, "seconds")
    colours = _side_colours(data)
    groups: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for run in runs:
        look = (colours.get(run.revision, "faint"), "o" if counts(run) else "x")
        groups.setdefault(look, []).append((bounded(run.started) / tick, bounded(run.values[name]) / divisor))
    for (colour, marker), points in groups.items():
        dots(axes, [x for x, _ in points], [y for _, y in points], colour, marker=marker)
    caption = "Colours are those of the distributions"
    caption += "; other revisions are grey." if any(colour == "faint" for colour, _ in groups) else "."
    if any(marker == "x" for _, marker in groups):
        caption += " Crosses are warm-up or dropped runs."
    edges = [
        bounded(edge) / tick
        for run in runs
        if run.conditions.waited > 0
        for edge in (run.started - run.conditions.waited,) * 2 + (run.started,) * 2
    ]
    if edges:
        heights = [0, 1, 1, 0] * (len(edges) // 4)
        axes.fill(
            edges, heights, transform=axes.get_xaxis_transform(), color=COLOURS["plain"], alpha=0.13, lw=0
        )
        caption += " Shaded bands are pauses."
    if throttled := [bounded(run.started) / tick for run in runs if run.conditions.throttled]:
        along_top = axes.get_xaxis_transform()
        axes.plot(
            throttled,
            [1] * len(throttled),
            "v",
            transform=along_top,
            color=COLOURS["heat"],
            ms=4,
            clip_on=False,
        )
        caption += " Triangles mark throttling."
    if heated:
        heat = axes.twinx()
        degrees = [bounded(run.conditions.temperature or 0) for run in heated]
        heat.plot(
            [bounded(run.started) / tick for run in heated], degrees, color=COLOURS["heat"], lw=0.9, alpha=0.8
        )
        heat.set_ylabel("°C before the run", color=COLOURS["heat"])
        heat.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        caption += " The line is the temperature."
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.set_xlabel(f"{unit} into the investigation")
    return Drawn(figure, caption)


def profile(data: Measurements) -> Drawn | None:
    explanation = data.main_explanation()
    rows = explanation.profile[:6] if explanation else []
    if not rows:
        return None
    figure, axes = frame(
        f"Change in {'memory' if rows[0].kept else 'time'} by function",
        height=max(2.2, 1.1 + 0.37 * len(rows)),
        left=0.2,
        right=0.2,
    )
    growths = [bounded(row.growth) for row in rows]
    divisor, unit = quantities.scale(max(map(abs, growths)), rows[0].unit)
    colours = [COLOURS["worse" if growth > 0 else "better"] for growth in growths]
    axes.barh(range(len(rows)), [growth / divisor for growth in growths], height=0.3, color=colours)
    for index, row in enumerate(rows):
        name = f"top level of {row.file}" if row.function == "<module>" else row.function
        label = one_line(name, 42) + " (native)" * row.native + " (touched)" * row.touched
        weight = "bold" if row.touched else "normal"
        axes.text(0, index - 0.27, label, transform=axes.get_yaxis_transform(), size=9.5, weight=weight)
    axes.set(ylim=(len(rows) - 0.6, -0.7), yticks=[], xlabel=f"{unit}, after minus before")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.grid(True)
    axes.spines["left"].set_visible(False)
    return Drawn(figure, "From profiled runs, made apart from the timed ones.")


def ratios(data: Measurements) -> Drawn | None:
    result = data.result
    rows = [row for row in result.comparisons if 0 < row.side < len(result.sides)]
    if not rows:
        return None
    caption = f"Ratios with {result.confidence:.0%} intervals; grey ones are the same or unclear."
    if len(rows) > _MOST_ROWS:
        caption += f" These are the {_MOST_ROWS} furthest from 1."
        rows = sorted(rows, key=lambda row: -abs(math.log(max(row.ratio, 1e-9))))[:_MOST_ROWS]
    title = f"Cost over that of {one_line(data.label(result.sides[0]), 36)}"
    figure, axes = frame(title, height=max(3.3, 1.1 + 0.36 * len(rows)), left=0.2, right=0.2)
    logs = []
    for index, row in enumerate(rows):
        low, ratio, high = (
            math.log2(min(max(value, 1e-6), 1e6)) for value in (row.interval[0], row.ratio, row.interval[1])
        )
        logs += [low, ratio, high]
        colour = COLOURS[{"slower": "worse", "faster": "better"}.get(row.verdict, "faint")]
        axes.plot([0, ratio], [index] * 2, color=colour, lw=6, alpha=0.2, solid_capstyle="butt")
        axes.plot([low, ratio, high], [index] * 3, "o-", color=colour, markevery=[1], lw=2, markersize=5)
        side = f"{one_line(data.label(result.sides[row.side]), 32)}: " if len(result.sides) > 2 else ""
        label = side + one_line(quantities.metric_name(row.metric), 58 - len(side))
        axes.text(0, index - 0.24, label, transform=axes.get_yaxis_transform(), size=9.5)
    axes.axvline(0, color=COLOURS["rule"], lw=1.6, zorder=1)
    _ratio_ticks(axes, min(-0.1, *logs), max(0.1, *logs))
    axes.set(ylim=(len(rows) - 0.6, -0.7), yticks=[], xlabel="cost ratio, lower is better")
    axes.spines["left"].set_visible(False)
    return Drawn(figure, caption)


def _ratio_ticks(axes: Axes, low: float, high: float) -> None:
    """Round ratios on an axis that holds their binary logarithms."""
    if high - low > 2:
        marks = [2.0**power for power in MaxNLocator(6, integer=True).tick_values(low, high)]
    else:
        marks = [
            mark for mark in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(2**low, 2**high) if mark > 0
        ]
    axes.set_xticks([math.log2(mark) for mark in marks], [f"{mark:.4g}×" for mark in marks])
    axes.set_xlim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    axes.xaxis.grid(True)
