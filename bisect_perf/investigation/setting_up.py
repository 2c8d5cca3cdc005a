"""Getting the first revisions to run: shared pins, the script's other imports, and clear failures."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bisect_perf.environments.active import providers
from bisect_perf.environments.pythons import Python
from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Package, Pin, Spec, Surroundings
from bisect_perf.errors import UserError
from bisect_perf.history.addresses import pinned_url
from bisect_perf.investigation.session import Session
from bisect_perf.lab.journal import RunRecord
from bisect_perf.lab.subject import Subject
from bisect_perf.quantities import parse_date
from bisect_perf.search.bench import Untestable

IMPORT_ERROR = re.compile(r"^(ModuleNotFound|Import)Error: (?:No module named '(\w+)')?", re.MULTILINE)


def other_requirements(session: Session, python: Python) -> list[Requirement]:
    """The script's block, with --with in place of any entry of the same name."""
    given = [Requirement(text) for text in session.settings.requirements]
    names = {canonicalize_name(requirement.name) for requirement in given}
    declared = [r for r in session.workload.block.dependencies if canonicalize_name(r.name) not in names]
    for requirement in (everything := declared + given):
        requirement.url = requirement.url and pinned_url(requirement.url)
    return [requirement for requirement in everything if python.satisfies(requirement.marker)]


def base_spec(session: Session, package: Package, python: Python) -> Spec:
    """The package with all else that the workload needs. The revision replaces any requirement on it."""
    requirements = other_requirements(session, python)
    own = [r for r in requirements if canonicalize_name(r.name) == package.name]
    extras = {*package.extras, *(extra for requirement in own for extra in requirement.extras)}
    others = tuple(str(requirement) for requirement in requirements if requirement not in own)
    surroundings = Surroundings(python, others, as_of=session.settings.as_of or _script_date(session))
    return Spec(surroundings, Package(package.name, tuple(sorted(extras))))


def running(session: Session, specs: Sequence[Spec], *, share_pins: bool = True) -> list[str]:
    """Install each and run it once. Raises Untestable for the first that cannot be made to work."""
    taken: list[Pin] = []
    while True:
        aligned = _with_shared_pins(session, specs) if share_pins else specs
        session.lab.foresee(aligned)
        revisions = [session.lab.add(spec) for spec in aligned]
        try:
            for revision in revisions:
                session.lab.first_run(revision)
                session.lab.reference = session.lab.reference or _as_reference(session.lab.subjects[revision])
        except Untestable as error:
            if not (borrowed := _borrowed(session, session.lab.subjects[error.revision])):
                raise
            taken += borrowed
            specs = [_adding(spec, borrowed) if spec.package else spec for spec in specs]
        else:
            _check_imported(session, revisions)
            _note_overrides(session, revisions)
            _note_borrowed(session, revisions, taken)
            return revisions


def failure_at(session: Session, revision: str, role: str, hint: str = "") -> UserError:
    subject = session.lab.subjects[revision]
    fault, spec = subject.fault, subject.spec
    assert fault
    what = f"{spec.package.name} {spec.label}" if spec.package else spec.label
    if subject.environment is None:
        message = f"{what} ({role}) {fault.summary} on Python {spec.surroundings.python.version}"
        message += f": it needs {fault.missing_tool}." if fault.missing_tool else "."
        if not hint:
            hint = (
                f"Install {fault.missing_tool}."
                if fault.missing_tool
                else "Try another revision or --python."
            )
        return UserError(
            message, hint + (f"\nThe build's log: {fault.log}" if fault.log else ""), fault.details
        )
    return UserError(
        f"The workload {fault.summary} with {what} ({role}).", _run_hint(session, subject), fault.details
    )


def missing_import(session: Session, subject: Subject) -> str:
    """The module that the workload itself imports and the environment lacks, or ""."""
    error = IMPORT_ERROR.search(subject.fault.details) if subject.fault and subject.environment else None
    return error[2] if error and error[2] in session.workload.imports else ""


def _as_reference(subject: Subject) -> RunRecord:
    assert subject.first_run
    if subject.first_run.timed_out:
        raise UserError(f"Even {subject.spec.label} takes longer than the timeout.", "Raise --timeout.")
    return subject.first_run


def _with_shared_pins(session: Session, specs: Sequence[Spec]) -> list[Spec]:
    """Give all the same version of every other package, wherever their requirements allow."""
    preferred = {pin.name: pin for spec in specs for pin in spec.surroundings.pins if spec.package}
    session.lab.foresee([spec for spec in specs if spec.needs_source_build])

    def preferring(spec: Spec) -> Spec:
        pins = tuple(preferred.values())
        return spec.within(replace(spec.surroundings, pins=pins)) if spec.package else spec

    first_pass = []
    for spec in map(preferring, reversed(specs)):
        first_pass.append((spec, _other_pins(session, spec)))
        preferred |= first_pass[-1][1]
    return [
        spec if pins.items() <= preferred.items() else preferring(spec) for spec, pins in first_pass[::-1]
    ]


def _other_pins(session: Session, spec: Spec) -> dict[str, Pin]:
    if spec.package is None:
        return {}
    if spec.needs_source_build:  # its requirements are known only once it is built
        return session.lab.environment(session.lab.add(spec)).pins_besides(spec.package.name)
    try:
        with session.observer.busy(f"Resolving {spec.label}"), session.cache.working():
            pins = session.environments.pins(spec)
    except CannotInstall:
        return {}  # preparing it will tell
    return {name: pin for name, pin in pins.items() if name != spec.package.name}


def _borrowed(session: Session, subject: Subject) -> list[Pin]:
    """What the user's active environment has of the imports that this one lacks."""
    if not missing_import(session, subject) or subject.spec.package is None:
        return []
    installed = subject.ready.venv.installed
    present = {name for package in installed.values() for name in package.top_level}
    lacking = [
        name for name in session.workload.imports if name not in {*present, *session.workload.local_names}
    ]
    packages = {package.name: package for name in lacking for package in providers(name)}
    if not providers(missing_import(session, subject)):
        return []
    for package in packages.values():
        if (
            '"dir_info"' in (origin := package.distribution.read_text("direct_url.json") or "")
            or '"vcs_info"' in origin
        ):
            raise UserError(
                f"The script needs {package.name}, which your environment has from a folder or from git.",
                f"Add --with '{package.name} @ URL'; a package of that name on the index may be another one.",
            )
    return [Pin(name, package.version) for name, package in packages.items() if name not in installed]


def _adding(spec: Spec, pins: list[Pin]) -> Spec:
    old = spec.surroundings
    return spec.within(
        replace(old, requirements=(*old.requirements, *(pin.name for pin in pins)), pins=(*old.pins, *pins))
    )


def _run_hint(session: Session, subject: Subject) -> str:
    assert subject.fault
    package, module = subject.ready.package, missing_import(session, subject)
    extras = package.metadata.get_all("Provides-Extra", []) if package else []
    hints = []
    if module:
        hints.append(f"Add --with {module} (or the name of the package that provides {module}).")
    if package and extras and IMPORT_ERROR.search(subject.fault.details):
        hints.append(
            f"{package.name} offers the extras {', '.join(extras)}: add one with "
            f"--package '{package.name}[EXTRA]'."
        )
    return "\n".join(hints) or "It has to run at every revision that you name. Correct it, or name another."


def _check_imported(session: Session, revisions: list[str]) -> None:
    subjects = [session.lab.subjects[revision] for revision in revisions]
    package = subjects[0].ready.package
    if package and not package.has_own_programs and all(subject.imported is False for subject in subjects):
        raise UserError(
            f"The workload never imports {package.name}, so it would time the same code at every revision.",
            "Check --package.",
        )


def _note_overrides(session: Session, revisions: list[str]) -> None:
    for revision in revisions:
        for name, requirement in session.lab.environment(revision).overridden_requirements():
            session.note(f"{name} requires {requirement.name}{requirement.specifier}; that was overridden.")


def _note_borrowed(session: Session, revisions: list[str], borrowed: list[Pin]) -> None:
    for pin in borrowed:
        pins = (session.lab.environment(revision).venv.pins.get(pin.name, pin) for revision in revisions)
        others = " and ".join(dict.fromkeys(each.version for each in pins if each != pin))
        instead = (
            f" That version cannot be installed with every revision, so {others} is used." if others else ""
        )
        session.note(
            f"The script needs {pin.name}, which your active environment has at {pin.version}.{instead}"
        )


def _script_date(session: Session) -> datetime | None:
    value = session.workload.block.document.get("tool", {}).get("uv", {}).get("exclude-newer")
    return parse_date(str(value), "exclude-newer in the script's block") if value else None
