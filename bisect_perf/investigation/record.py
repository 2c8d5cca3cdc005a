"""The part of a result that every kind of investigation shares: what was run, on what, with what."""

import time
from datetime import UTC, datetime
from importlib.metadata import version

from bisect_perf.environments.spec import Commit, Pin, Published, WorkingTree
from bisect_perf.investigation.session import Session
from bisect_perf.lab.subject import Subject
from bisect_perf.lab.trial import BUILT_IN
from bisect_perf.machine.description import describe_machine
from bisect_perf.report.result import Build, Metric, Outcome, Result, Revision, Source, Totals, Workload
from bisect_perf.search.engine import FALSE_BLAME_BOUND

MOST_STORED_CHARACTERS = 2_000_000  # of the workload's code, so that a result stays attachable
LOCAL_BUILD = "(local build)"


def recorded(session: Session, outcome: Outcome) -> Result:
    book, lab, settings = session.book, session.lab, session.settings
    readings = (
        lab.first_run(book.sides[0]).readings if book.sides and not lab.subjects[book.sides[0]].fault else {}
    )
    metrics = {name: Metric(name=name, unit=each.unit, better=each.better) for name, each in readings.items()}
    used = {sample.revision for sample in lab.samples}
    used |= {end for stage in book.stages for end in (stage.before, stage.after)}
    used |= {end for suspect in book.suspects for end in (suspect.before, suspect.after)}
    used |= {end for step in (*book.culprits, *book.offsets) for end in (step.before, step.after)}
    used |= {point.revision for stage in book.stages for point in stage.curve} | set(book.sides)
    subjects = [
        lab.subjects.get(id) or Subject(lab.spec(id)) for id in dict.fromkeys([*lab.subjects, *sorted(used)])
    ]
    first = lab.subjects[book.sides[0]].ready if book.sides else None
    options = session.sources.main_options()
    return Result(
        outcome=outcome,
        metric=metrics.get(book.metric) or Metric(name=BUILT_IN[0], unit="s", better="lower"),
        metrics=list(metrics.values()),
        package=str(first.spec.package) if first and first.spec.package else "",
        seeking=book.seeking,
        sides=book.sides,
        notes=list(dict.fromkeys([*book.notes, *_build_notes(subjects)])),
        advice=book.advice,
        min_effect=settings.min_effect,
        false_blame_bound=FALSE_BLAME_BOUND,
        stages=book.stages,
        revisions=[
            _revision(session, subject) for subject in subjects if subject.spec.id in used or subject.fault
        ],
        samples=lab.samples,
        workload=_workload(session),
        build=Build(
            variables=dict(options.variables),
            config_settings=list(options.config_settings),
            patches=list(options.patches),
            command=options.command,
            wheel_url=options.wheel_url,
        ),
        machine=describe_machine(first.venv.python, session.trials.invocation(first).env)
        if first
        else describe_machine(),
        thermal=session.pacer.summary(),
        totals=Totals(
            runs=len(lab.samples),
            failed_runs=sum(
                sample.failed and not lab.subjects[sample.revision].fault for sample in lab.samples
            ),
            builds=sum(subject.built for subject in subjects),
            seconds=time.monotonic() - session.trials.began,
            build_seconds=sum(subject.build_seconds for subject in subjects),
            run_seconds=lab.run_time,
        ),
        command=settings.command_line.changed({}),
        tool_version=version("perf-bisect"),
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def _build_notes(subjects: list[Subject]) -> list[str]:
    wheels = (subject.environment.wheel for subject in subjects if subject.environment)
    return [f"In source builds: {note.rstrip('.')}." for wheel in wheels if wheel for note in wheel.notes]


def _revision(session: Session, subject: Subject) -> Revision:
    spec, environment, fault = subject.spec, subject.environment, subject.fault
    installed = environment.package if environment else None
    return Revision(
        id=spec.id,
        label=spec.label,
        package=str(spec.package or ""),
        version=installed.version
        if installed
        else spec.origin.version
        if isinstance(spec.origin, Published)
        else "",
        source=_source(session, subject),
        yanked=isinstance(spec.origin, Published) and spec.origin.yanked,
        python=str(spec.surroundings.python.version),
        pins={name: _pin_text(subject, pin) for name, pin in sorted(environment.venv.pins.items())}
        if environment
        else {},
        variables=dict(spec.surroundings.variables),
        build_seconds=round(subject.build_seconds, 2),
        skipped=fault.summary if fault else "",
        log_excerpt=fault.details if fault else "",
        log=f"logs/{spec.id}.log" if fault and (fault.log or fault.details) else "",
    )


def _pin_text(subject: Subject, pin: Pin) -> str:
    if pin.url.startswith("file:"):
        return f"{subject.ready.venv.installed[pin.name].version} {LOCAL_BUILD}"
    return f"@ {pin.url}" if pin.url else pin.version


def _source(session: Session, subject: Subject) -> Source | None:
    origin, package = subject.spec.origin, subject.spec.package
    if isinstance(origin, WorkingTree):
        return Source(repository="", commit="", uncommitted_changes=True)
    if not package or not isinstance(origin, Commit):
        return None
    project = session.sources.project(package.name)
    return Source(
        repository=session.settings.public_repository
        or project.repository.address
        or project.repository.origin,
        commit=origin.hash,
        subject="" if origin.submodule_at else project.repository.subject(origin.hash),
        subdirectory=project.options.subdirectory.strip("/").removeprefix("./"),
        submodule_at=origin.submodule_at,
    )


def _workload(session: Session) -> Workload:
    workload, settings = session.workload, session.settings
    files, size = {}, 0
    for name, text in workload.files.items():
        if (size := size + len(text)) <= MOST_STORED_CHARACTERS:
            files[name] = text
    return Workload(
        script=workload.script.name if workload.script else "",
        arguments=list(workload.arguments),
        files=files,
        sha256=workload.sha256,
        variables=dict(settings.variables),
        metric_pattern=settings.metric_pattern,
    )
