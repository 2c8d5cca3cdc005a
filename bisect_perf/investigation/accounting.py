"""What became of each benchmark and metric that was asked for, and what may be claimed without the others."""

from collections.abc import Sequence

from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.investigation.context import Context
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.result import BUILT_IN, Unmeasured


def unmeasured(specs: Sequence[Spec], context: Context) -> list[Unmeasured]:
    """By their first runs. With --metric, nothing else was asked for."""
    runs = [context.measurer.first_run(spec) for spec in specs]
    names = dict.fromkeys(
        name for run in runs for name in (*run.readings, *run.unrun) if name not in BUILT_IN
    )
    entries = []
    for spec, run in zip(specs, runs, strict=True):
        endings = run.endings
        for name in [] if context.settings.metric else names:
            if name in endings:
                entries.append(
                    Unmeasured(metric=name, revision=spec.id, ending=endings[name], why=run.unrun[name])
                )
            elif name not in run.readings and run.timed_out:
                entries.append(
                    Unmeasured(metric=name, revision=spec.id, ending="timed out", why="its run timed out")
                )
            elif name not in run.readings:
                why = "it was not found" if run.is_a_suites else "it was not printed"
                entries.append(Unmeasured(metric=name, revision=spec.id, ending="left out", why=why))
    return entries


def why_nothing_was_measured(run: RunRecord, context: Context) -> str:
    """A status that all revisions share may be a linter's findings, or else the workload giving up."""
    is_a_tools = context.needs.programs and Fault("", run.details, is_of_a_run=True).cause != "file"
    if run.readings.keys() - {*BUILT_IN}:
        return ""
    if run.status and not is_a_tools:
        return f"The workload exits with status {run.status} at every revision, and prints no timing."
    if run.exceptions and Fault("", run.details, is_of_a_run=True).cause == "connection":
        return "The workload finds nobody to answer it, and prints no timing."
    return ""


def check_fit_for_a_gate(run: RunRecord, context: Context) -> None:
    if why := why_nothing_was_measured(run, context):
        hint = "Mend what it complains of. If that status is normal, have it exit with 0 or print its timing."
        raise UserError(f"{why} So the gate measured nothing.", hint, run.details)
    if run.is_abridged and run.readings.keys() - {*BUILT_IN} and not context.settings.metric:
        raise UserError(
            "The workload prints over 1 MiB, so timings in the middle of that would go unread.",
            "Have it print less, or name the one that matters with --metric.",
        )
