"""The folded sections: everything that a maintainer might ask for next."""

import os
import shlex
from collections.abc import Mapping, Sequence
from statistics import median

from bisect_perf.report import quantities
from bisect_perf.report.document import (
    Block,
    Bullets,
    Code,
    Line,
    Listing,
    Paragraph,
    Section,
    Strong,
    Table,
    joined,
    prose,
)
from bisect_perf.report.findings import MOST_SIDES, every_metric, named_steps
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.quantities import count, duration, quantity
from bisect_perf.result import FunctionGrowth, Result, Revision


def details(data: Measurements) -> list[Section]:
    result = data.result
    skipped = sum(bool(revision.skipped) for revision in result.revisions)
    sections = [
        Section("Measurements", _measurements(data)),
        Section("Profile", _profiles(data)),
        Section("Pins", _pins(data)),
        Section("Machine and thermal state", _machine(result)),
        Section(f"Skipped revisions ({skipped:,})", _skipped(data)),
        Section("Script" if result.workload.script else "Workload", _workload(result)),
        Section("Build settings", _build(result)),
        Section("Command", _command(result)),
    ]
    return [section for section in sections if section.blocks]


def totals(result: Result) -> str:
    spent = result.totals
    parts = f" (building {duration(spent.build_seconds)}, running {duration(spent.run_seconds)})"
    work = f"{count(spent.runs, 'run')} and {count(spent.builds, 'build')} in {duration(spent.seconds)}"
    return work + (parts if spent.build_seconds or spent.run_seconds else "")


def credit(result: Result) -> str:
    when = f" on {result.finished[:10]}" if result.finished else ""
    return f"Measured with {f'perf-bisect {result.tool_version}'.strip()}{when}: {totals(result)}."


def _measurements(data: Measurements) -> list[Block]:
    result, metric = data.result, data.result.metric
    in_stages = [
        point.revision for stage in result.stages for point in sorted(stage.curve, key=lambda at: at.position)
    ]
    rows, pair = [], data.deciding_sides()
    deciding = dict(zip(pair, data.side_by_side(*pair), strict=True)) if result.culprits else {}
    for identity in dict.fromkeys([*in_stages, *result.sides, *(each.id for each in result.revisions)]):
        revision, runs, values = data.revision(identity), data.runs(identity), data.values(identity)
        if not runs:
            continue
        timeouts = sum(run.timed_out for run in runs)
        values = deciding.get(identity) or values
        middle = median(values) if values else None
        subject = revision.source.subject if revision.source else ""
        cells: list[Line] = [
            [Code(data.marked_label(identity)), " ", Code(subject)],
            [f"{len(runs):,}", f" ({timeouts:,} timed out)" if timeouts else ""],
            ["" if middle is None else quantity(middle, metric.unit)],
            [" to ".join(quantity(end(values), metric.unit) for end in (min, max)) if values[1:] else ""],
            [duration(revision.build_seconds) if revision.build_seconds else ""],
        ]
        rows.append(cells)
    blocks: list[Block] = []
    if rows:
        method = (
            f" ({metric.better} is better). Each run is one process; warm-up runs are left out. Ratios come"
            " only from runs made side by side, so they can differ from the ratios of these medians."
            " A culprit and what it is compared with have the medians of their test."
            f" Changes under {quantities.percent(result.min_effect)} count as none."
        )
        ways = {sample.way for sample in result.samples}
        if ways & {"turns", "turns throughout"}:
            method += " Runs in turns were swapped every 2 ms, and their clocks counted only their own turns."
        if ways & {"turns", "queued"}:
            method += " Set-ups ran at the same time, and their wait for a core is left out of wall time."
        blocks += [
            Paragraph(["The metric is ", Code(quantities.metric_name(metric.name)), method]),
            Table(["Revision", "Runs", "Median", "Range", "Build"], rows),
        ]
    columns = [
        ("Bad end over good", result.ends),
        *((name, step.metrics) for name, step in named_steps(data)),
    ]
    shown = columns if result.culprits else []  # otherwise they stand in plain view
    return blocks + every_metric(data, [(name, effects) for name, effects in shown if effects])


def profile_table(profile: Sequence[FunctionGrowth]) -> Table:
    rows = []
    for row in profile:
        cells: list[Line] = [
            [
                "(top level)" if row.function == "<module>" else Code(row.function),
                " (native)" if row.native else "",
                " ",
                Strong("(touched)") if row.touched else "",
            ],
            [Code(row.line if row.file and row.line.startswith(row.file) else row.file)],
            *([quantity(amount, row.unit)] for amount in row.amounts),
            [f"{'+' if row.growth > 0 else ''}{quantity(row.growth, row.unit)}"],
        ]
        rows.append(cells)
    return Table(["Function", "File", "Before", "After", "Change"], rows)


def _profiles(data: Measurements) -> list[Block]:
    blocks: list[Block] = []
    named = [(name, step.explanation) for name, step in named_steps(data)] or [("", data.result.explanation)]
    for name, explanation in named:
        if explanation and (explanation.profile or explanation.profile_note):
            heading: Line = [Strong(f"{name}:"), " "] if len(named) > 1 else []
            touched = any(row.touched for row in explanation.profile)
            legend = " “Touched” marks functions that the change added, edited or removed." if touched else ""
            blocks.append(Paragraph([*heading, *prose(explanation.profile_note), legend]))
            blocks += [profile_table(explanation.profile)] if explanation.profile else []
    return blocks


def _installed(revision: Revision) -> dict[str, str]:
    pins = {"Python": revision.python, **revision.pins}
    if revision.source and revision.package:  # many commits share one version number
        pins[revision.package.partition("[")[0]] = f"@ {revision.source.commit[:12] or 'working tree'}"
    return pins


def _pins(data: Measurements) -> list[Block]:
    blocks: list[Block] = []
    shared: dict[str, str] = {}
    for sides in dict.fromkeys(
        [tuple(data.result.sides[:MOST_SIDES]), tuple(data.deciding_sides()[:MOST_SIDES])]
    ):
        pins = [_installed(revision) for revision in map(data.revision, sides) if revision.pins]
        if not pins or len(pins) < len(sides):
            continue
        shared = {name: pin for name, pin in pins[0].items() if all(each.get(name) == pin for each in pins)}
        rows: list[list[Line]] = [
            [[name], *([Code(each[name])] if each.get(name) else ["absent"] for each in pins)]
            for name in sorted({name for each in pins for name in each} - set(shared))
        ]
        labels = [Code(data.label(side)) for side in sides]
        blocks += [Table(["Pins that differ", *labels], rows)] if rows else []
    if lines := [
        f"{name}{' ' if pin.startswith('@') else '=='}{pin}"
        for name, pin in shared.items()
        if name != "Python"
    ]:
        blocks += [
            Paragraph(["The same on every side of the deciding comparison:"]),
            Listing("\n".join(lines)),
        ]
    if shared.get("Python"):
        blocks.append(Paragraph(["Python ", Code(shared["Python"]), " on every side."]))
    return blocks


def _machine(result: Result) -> list[Block]:
    thermal = result.thermal
    conditions = [sample.conditions for sample in result.samples]
    rows = list(result.machine.facts.items())
    if conditions:
        rows.append(("Sensors", ", ".join(thermal.sensors) or "none"))
        if degrees := [each.temperature for each in conditions if each.temperature is not None]:
            limit = "" if thermal.max_temp is None else f", limit {thermal.max_temp:.0f} °C"
            rows.append(("Temperature before runs", f"{min(degrees):.0f} to {max(degrees):.0f} °C{limit}"))
        else:
            rows.append(("Temperature", "not observed"))
        if known := [each.throttled for each in conditions if each.throttled is not None]:
            rows.append(("Throttled runs", f"{sum(known):,} of {len(known):,}"))
        regular = f", {duration(thermal.pause)} before each run" if thermal.pause else ""
        rows.append(("Pauses", f"{duration(thermal.waited)} in all{regular}" if thermal.waited else "none"))
        for label, shares in (
            ("Time that some task waited for a core", [each.cpu_pressure for each in conditions]),
            ("Time taken by the hypervisor", [each.steal for each in conditions]),
        ):
            if read := [share for share in shares if share is not None]:
                rows.append((label, f"median {median(read):.0%} of a run, at most {max(read):.0%}"))
        if clocks := [each.gpu_mhz for each in conditions if each.gpu_mhz is not None]:
            rows.append(("GPU clock during runs", f"{min(clocks):.0f} to {max(clocks):.0f} MHz"))
        if dropped := [each.dropped for each in conditions if each.dropped]:
            rows.append(("Dropped runs", f"{len(dropped):,}: {'; '.join(dict.fromkeys(dropped))}"))
    return [Bullets([[Strong(f"{label}:"), " ", value] for label, value in rows])] if rows else []


def _skipped(data: Measurements) -> list[Block]:
    skipped = [revision for revision in data.result.revisions if revision.skipped]
    rows: list[list[Line]] = [
        [
            [Code(data.marked_label(each.id)), " ", Code(each.source.subject if each.source else "")],
            prose(each.skipped),
            [Code(each.log)],
        ]
        for each in skipped
    ]
    blocks: list[Block] = [Table(["Revision", "Why", "Log"], rows)] if rows else []
    # A broken stretch repeats one error, so a few different ones say it all.
    excerpts = {each.log_excerpt: each.label for each in skipped if each.log_excerpt}
    for excerpt, label in list(excerpts.items())[:3]:
        blocks += [Paragraph(["From the log of ", Code(label), ":"]), Listing(excerpt)]
    return blocks


def _settings(variables: Mapping[str, str]) -> str:
    return "\n".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())


def _captioned(*listings: tuple[str, str, str]) -> list[Block]:
    blocks: list[Block] = []
    for caption, text, language in listings:
        blocks += [Paragraph([caption]), Listing(text, language)] if text else []
    return blocks


def _workload(result: Result) -> list[Block]:
    workload = result.workload
    blocks = _captioned(
        ("Arguments:" if workload.script else "Command:", shlex.join(workload.arguments), "sh"),
        ("asv benchmarks that match:", "\n".join(workload.asv.patterns if workload.asv else ()), "text"),
        ("Variables:", _settings(workload.variables), "sh"),
        ("The metric was read with this pattern:", workload.metric_pattern, "text"),
    )
    named = {
        workload.script or os.path.normpath(word.partition("::")[0]) for word in ["", *workload.arguments]
    }
    for name in (each for each in workload.files if each in named):
        checksum: Line = [", SHA-256 ", Code(workload.sha256)] if workload.script and workload.sha256 else []
        blocks += [
            Paragraph([Code(name), *checksum]),
            Listing(workload.files[name], "sh" if name.endswith(".sh") else "python"),
        ]
    if helpers := [Code(name) for name in workload.files if name not in named]:
        blocks.append(
            Paragraph(
                [
                    "It loads " if workload.asv else "It also loads ",
                    *joined(helpers, 10),
                    ", whose text is in result.json.",
                ]
            )
        )
    if data := [Code(name) for name in workload.data_files]:
        blocks.append(Paragraph(["It reads ", *joined(data, 10), ", which the reports do not hold."]))
    return blocks


def _build(result: Result) -> list[Block]:
    build, sides = result.build, [each for each in result.revisions if each.id in result.sides]
    return _captioned(
        ("Variables:", _settings(build.variables), "sh"),
        ("Config settings:", "\n".join(build.config_settings), "text"),
        ("Build command:", build.command, "sh"),
        ("Ready-made wheels from:", build.wheel_url, "text"),
        *(("Patch:", patch, "diff") for patch in build.patches),
        *((f"Patch of {side.label}:", side.source.patch, "diff") for side in sides if side.source),
    )


def _command(result: Result) -> list[Block]:
    verify = "perf-bisect verify result.json" if result.culprits else ""
    return _captioned(
        ("To repeat it all:", result.command, "sh"),
        ("To repeat only the deciding comparison, from the result file alone:", verify, "sh"),
    )
