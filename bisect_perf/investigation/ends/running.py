"""Getting the first revisions to run: shared pins, the script's other imports, and clear failures."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bisect_perf.environments.spec import Package, Pin, Spec, Surroundings
from bisect_perf.faults import Fault
from bisect_perf.investigation.cold import afresh
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.additions import Addition, adding, additions
from bisect_perf.investigation.ends.devices import check_devices
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.samples.journal import RunRecord
from bisect_perf.quantities import parse_date
from bisect_perf.search.sampler import Untestable
from bisect_perf.settings import Settings
from bisect_perf.system.addresses import pinned_url
from bisect_perf.system.pythons import Python
from bisect_perf.system.uv_sources import source_url
from bisect_perf.workload.protocol import Needs
from bisect_perf.workload.suites.exchange import SKIPPED

MOST_LISTED = 12


def other_requirements(python: Python, needs: Needs, settings: Settings) -> list[Requirement]:
    """The script's block, with --with in place of any entry of the same name."""
    given = [Requirement(text) for text in settings.requirements]
    names = {canonicalize_name(requirement.name) for requirement in given}
    declared = [
        Requirement(str(r)) for r in needs.block.dependencies if canonicalize_name(r.name) not in names
    ]
    for requirement in declared:
        requirement.url = (
            source_url(requirement.name, needs.block.uv_table, needs.folder, python) or requirement.url
        )
    for requirement in (everything := declared + given):
        requirement.url = requirement.url and pinned_url(requirement.url)
    return [requirement for requirement in everything if python.satisfies(requirement.marker)]


def base_spec(package: Package, python: Python, needs: Needs, settings: Settings) -> Spec:
    """The package with all else that the workload needs. The revision replaces any requirement on it."""
    requirements = other_requirements(python, needs, settings)
    own = [r for r in requirements if canonicalize_name(r.name) == package.name]
    extras = {*package.extras, *(extra for requirement in own for extra in requirement.extras)}
    others = tuple(str(requirement) for requirement in requirements if requirement not in own)
    as_of, written = settings.as_of, needs.block.uv_table.get("exclude-newer")
    if written and not as_of:
        as_of = parse_date(str(written), "exclude-newer in the script's block")
    return Spec(
        Surroundings(python, others, as_of=as_of, fresh=settings.fresh),
        Package(package.name, tuple(sorted(extras))),
    )


def running(specs: Sequence[Spec], context: Context, *, share_pins: bool = True) -> list[Spec]:
    """Install each and run it once. Raises Untestable for the first that cannot be made to work."""
    taken: list[Addition] = []
    while True:
        aligned = _with_shared_pins(specs, context) if share_pins else list(specs)
        context.revisions.foresee(aligned)
        try:
            runs = context.measurer.start(aligned)
            # A suite goes on without the benchmarks that lack something.
            lacking = [
                each
                for spec, run in zip(aligned, runs, strict=True)
                for each in additions(
                    context.revisions.ready(spec.id), Fault("", "\n".join(run.unrun.values())), context.needs
                )
            ]
            if not set(lacking) - set(taken):
                break
        except Untestable as error:
            if (cold := context.measurer.cold_runs.get(error.revision)) and cold.left_state:
                context.notes.add(
                    "A second run fails on what the first one left, so each starts with no state."
                )
                specs = afresh(specs)
                continue
            failed = context.revisions.installed(context.revisions.specs[error.revision])
            lacking = (
                additions(failed, context.revisions.faults[error.revision], context.needs) if failed else []
            )
            if not set(lacking) - set(taken):
                raise
        more = [each for each in dict.fromkeys(lacking) if each not in taken]
        context.observer.note(f"Adding {', '.join(each.requirement for each in more)}.")
        taken += more
        specs = [adding(spec, more) for spec in specs]
    environments = [context.revisions.environment(spec) for spec in aligned]
    check_devices(aligned, context)
    _note_oddities(aligned, runs, context)
    for environment in environments:
        for name, requirement in environment.overridden_requirements():
            context.notes.add(
                f"{name} requires {requirement.name}{requirement.specifier}; that was overridden."
            )
    note_added(taken, context.notes)
    for pin in (each.pin for each in taken if each.pin):
        pins = (environment.venv.pins.get(pin.name, pin) for environment in environments)
        others = " and ".join(dict.fromkeys(each.version for each in pins if each != pin))
        instead = others and f" That version cannot be installed with every revision, so {others} is used."
        context.notes.add(
            f"The script needs {pin.name}, which your active environment has at {pin.version}.{instead}"
        )
    return aligned


def note_added(added: Sequence[Addition], notes: Notes) -> None:
    if names := [each.requirement for each in added if not each.pin]:
        notes.add(f"The workload also needs {', '.join(names)}, so that was installed.")


def _note_oddities(specs: Sequence[Spec], runs: Sequence[RunRecord], context: Context) -> None:
    if status := runs[0].status:
        last = runs[0].details.rpartition("\n")[2]
        said = f' Its last line: "{last}"' if last else ""
        context.notes.add(
            f"The workload always exits with status {status} and no traceback, which counts as normal.{said}"
        )
    if runs[0].is_endless:
        until = (
            f"{runs[0].rounds:,} rounds of its endless loop"
            if runs[0].rounds
            else f"{context.settings.run_for:g} s"
        )
        context.notes.add(f"Each run is ended after {until}, and judged by its memory.")
    for spec, run in zip(specs, runs, strict=True):
        _note_unrun(spec, run, runs, context.notes)
    raised = [set(context.measurer.cold_runs[spec.id].exceptions) for spec in specs]
    for spec, own in zip(specs, raised, strict=True):
        if alone := own - set.intersection(*raised):
            context.notes.add(f"At {spec.label}, but not everywhere, the workload swallows {min(alone)}.")


def _note_unrun(spec: Spec, run: RunRecord, runs: Sequence[RunRecord], notes: Notes) -> None:
    """What is skipped everywhere is meant so."""
    by_reason: dict[str, list[str]] = {}
    for name, why in run.unrun.items():
        if name in run.readings and not all(name in other.bounded for other in runs):
            continue  # it timed out, which is judged
        if why != SKIPPED or any(name in other.readings for other in runs):
            by_reason.setdefault(why, []).append(name)
    for why, names in list(by_reason.items())[:MOST_LISTED]:
        more = f" and {len(names) - MOST_LISTED:,} more" * bool(names[MOST_LISTED:])
        notes.add(
            f"Left out, since {spec.label} cannot run them ({why}): {', '.join(names[:MOST_LISTED])}{more}."
        )


def _with_shared_pins(specs: Sequence[Spec], context: Context) -> list[Spec]:
    """Give all the same version of every other package, wherever their requirements allow."""
    preferred = {pin.name: pin for spec in specs for pin in spec.surroundings.pins if spec.package}
    context.revisions.foresee([spec for spec in specs if spec.needs_source_build])

    def preferring(spec: Spec) -> Spec:
        return spec.pinning(preferred.values()) if spec.package else spec

    first_pass = []
    for spec in map(preferring, reversed(specs)):
        first_pass.append((spec, _other_pins(spec, context)))
        preferred |= first_pass[-1][1]
    return [
        spec if pins.items() <= preferred.items() else preferring(spec) for spec, pins in first_pass[::-1]
    ]


def _other_pins(spec: Spec, context: Context) -> dict[str, Pin]:
    if spec.package is None:
        return {}
    if spec.needs_source_build:  # its requirements are known only once it is built
        return context.revisions.environment(spec).pins_besides(spec.package.name)
    try:
        return {name: pin for name, pin in context.revisions.pins(spec).items() if name != spec.package.name}
    except Fault:
        return {}  # preparing it will tell
