"""The part of a result that every kind of investigation shares: what was run, on what, with what."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from bisect_perf.delivery.disclosed import thinned
from bisect_perf.environments.environment import Environment
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.investigation.context import Context
from bisect_perf.measure.revisions import Revisions
from bisect_perf.result import (
    BUILT_IN,
    LOCAL_BUILD,
    Answer,
    Build,
    Culprit,
    Machine,
    Result,
    Revision,
    Source,
    Stage,
    StoredWorkload,
    Suspect,
    Thermal,
    Totals,
    Undo,
)
from bisect_perf.search.stats.proving import FALSE_BLAME_BOUND
from bisect_perf.settings import DISTRIBUTION
from bisect_perf.system.git import Git


def recorded(
    answer: Answer,
    workload: StoredWorkload,
    machine: Machine,
    thermal: Thermal,
    context: Context,
) -> Result:
    sources, measurer, revisions, notes = context.sources, context.measurer, context.revisions, context.notes
    settings, options, prepared = sources.settings, sources.main_options(), revisions.prepared.values()
    pairs: list[Stage | Suspect | Culprit] = [
        *answer.stages,
        *answer.suspects,
        *answer.culprits,
        *answer.offsets,
    ]
    samples = [sample for sample in measurer.book.samples if sample.revision not in revisions.overcome]
    used = {
        *answer.sides,
        *(revisions.faults.keys() - revisions.overcome),
        *(end for pair in pairs for end in (pair.before, pair.after)),
    }
    used |= {sample.revision for sample in samples}
    used |= {point.revision for stage in answer.stages for point in stage.curve}
    in_order = (id for id in dict.fromkeys([*revisions.prepared, *sorted(used)]) if id in used)
    wheels = [made.environment.wheel for made in prepared if made.environment and made.environment.wheel]
    build_notes = [f"In source builds: {note.rstrip('.')}." for wheel in wheels for note in wheel.notes]
    moved = [
        each.metric for each in [*answer.comparisons, *answer.ends] if each.verdict in ("slower", "faster")
    ]
    samples, whole = thinned(samples, {answer.metric.name, *BUILT_IN, *moved[:5]})
    cut = [f"To stay attachable, result.json has every metric only for each revision's first {whole} runs."]
    return Result(
        **dict(answer),
        package=str(revisions.specs[answer.sides[0]].package or "") if answer.sides else "",
        notes=list(dict.fromkeys([*notes.texts, *build_notes, *(cut if whole else [])])),
        advice=notes.advice,
        min_effect=settings.min_effect,
        false_blame_bound=0 if any(each.is_suspect for each in answer.culprits) else FALSE_BLAME_BOUND,
        revisions=[_revision(revisions.specs[id], sources, revisions) for id in in_order],
        samples=samples,
        workload=workload.model_copy(
            update={
                "variables": dict(settings.variables),
                "metric_pattern": settings.metric_pattern,
                "run_for": settings.run_for,
            }
        ),
        build=Build.model_validate(options, from_attributes=True),
        machine=machine,
        thermal=thermal,
        totals=Totals(
            runs=len(measurer.book.samples),
            failed_runs=sum(
                each.failed and each.revision not in revisions.faults for each in measurer.book.samples
            ),
            builds=sum(made.built for made in prepared),
            seconds=measurer.limits.elapsed() + measurer.journal.earlier_seconds,
            build_seconds=sum(made.seconds for made in prepared),
            run_seconds=measurer.book.seconds,
        ),
        command=settings.command_line.changed({}),
        tool_version=version(DISTRIBUTION),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def _revision(spec: Spec, sources: Sources, revisions: Revisions) -> Revision:
    environment, fault = revisions.installed(spec), revisions.faults.get(spec.id)
    release = (environment and environment.package) or spec.published
    return Revision(
        id=spec.id,
        label=spec.label,
        package=str(spec.package or ""),
        version=release.version if release else "",
        source=_source(spec.at(spec.undone.base) if spec.undone else spec, sources),
        undo=_undo(spec, sources),
        yanked=bool(spec.published and spec.published.yanked),
        python=str(spec.surroundings.python.version),
        pins=dict(_pins(environment)) if environment else {},
        variables=dict(spec.surroundings.variables),
        fresh=spec.surroundings.fresh,
        build_seconds=round(revisions.prepared[spec.id].seconds, 2) if spec.id in revisions.prepared else 0,
        skipped=fault.summary if fault else "",
        log_excerpt=fault.details if fault else "",
        log=f"logs/{spec.id}.log" if fault and (fault.log or fault.details) else "",
    )


def _pins(environment: Environment) -> Iterator[tuple[str, str]]:
    for name, pin in sorted(environment.venv.pins.items()):
        if pin.url.startswith("file:"):
            yield name, f"{environment.venv.installed[name].version} {LOCAL_BUILD}"
        else:
            yield name, f"@ {pin.url}" if pin.url else pin.version


def _undo(spec: Spec, sources: Sources) -> Undo | None:
    if not (spec.package and spec.undone):
        return None
    return Undo(
        repository=_address(spec.package.name, sources), older=spec.undone.older, newer=spec.undone.newer
    )


def _address(package: str, sources: Sources) -> str:
    repository = sources.repository(package)
    return sources.settings.public_repository or repository.address or repository.origin


def _branch_of(tree: Path) -> str:
    try:
        return Git(tree).run("branch", "--show-current").strip()
    except UserError:  # it is no checkout
        return ""


def _source(spec: Spec, sources: Sources) -> Source | None:
    if spec.tree:
        return Source(repository="", commit="", uncommitted_changes=True, branch=_branch_of(spec.tree))
    if not (spec.package and spec.commit):
        return None
    project, (commit, patch) = (
        sources.project(spec.package.name),
        spec.commit.patched or (spec.commit.hash, ""),
    )
    return Source(
        repository=_address(spec.package.name, sources),
        commit=commit,
        patch=patch,
        subject="" if spec.commit.submodule_at else project.repository.subject(commit),
        subdirectory=project.options.subdirectory.strip("/").removeprefix("./"),
        submodule_at=spec.commit.submodule_at,
    )
