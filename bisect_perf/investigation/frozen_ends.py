"""Ends and sides that are whole environments."""

from dataclasses import replace

from bisect_perf.environments.pythons import Python, find_python
from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Pin, Spec, Surroundings
from bisect_perf.errors import UsageError, UserError
from bisect_perf.investigation.naming import named_by_source, parse_package
from bisect_perf.investigation.revisions import (
    pythons_for,
)
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.setting_up import (
    failure_at,
    other_requirements,
    running,
)
from bisect_perf.search.bench import Untestable


def frozen_spec(session: Session, text: str, python: Python) -> Spec:
    """Exactly those pins, and whatever else the workload asks for by name."""
    frozen = session.frozen[text]
    pins = {pin.name: pin for pin in frozen.pins(python)}
    if frozen.left_out:
        names = ", ".join(dict.fromkeys(frozen.left_out))
        session.note(f"Left out of {frozen.path.name}, not being on this machine: {names}.")
    lacking = [str(r) for r in other_requirements(session, python) if parse_package(r.name).name not in pins]
    if lacking:
        try:
            pins = (
                session.environments.pins(Spec(Surroundings(python, tuple(lacking), tuple(pins.values()))))
                | pins
            )
        except CannotInstall as error:
            raise UserError(
                f"The workload {error.summary}.", "Check its block and --with.", error.details
            ) from error
    return Spec(
        Surroundings(python, pins=tuple(pins[name] for name in sorted(pins)), mode="exact"), name=text
    )


def start_frozen(session: Session) -> list[str]:
    """The good and the bad revision, both running."""
    settings = session.settings
    texts = settings.good, settings.bad
    for text in texts:
        if text not in session.frozen:
            raise UsageError(
                f"One end is a whole environment, and {text} is no file or virtual environment.",
                "Give two of these: a requirements file, a uv.lock, a pylock.toml, a venv's folder.",
            )
    session.sources.main_package = (
        parse_package(settings.package).name if settings.package else named_by_source(session, [])
    )
    wishes = [settings.python or session.frozen[text].python for text in texts]
    if any(wishes):
        pythons = [find_python(session.sources.uv, wish or max(wishes)) for wish in wishes]
    else:
        allowed = ",".join(session.frozen[text].requires_python for text in texts)
        pythons = [next(pythons_for(session, "", [], allowed))] * 2
    specs = [frozen_spec(session, text, python) for text, python in zip(texts, pythons, strict=True)]
    while True:
        try:
            return running(session, specs, share_pins=False)
        except Untestable as error:
            if not (lost := _unreachable_at_both(session, specs, error.revision)):
                raise failure_at(
                    session, error.revision, "--good" if error.revision == specs[0].id else "--bad"
                ) from error
        session.note(f"Left out of both ends, since its repository cannot be fetched: {lost.name}.")
        specs = [
            spec.within(
                replace(spec.surroundings, pins=tuple(p for p in spec.surroundings.pins if p != lost))
            )
            for spec in specs
        ]


def _unreachable_at_both(session: Session, specs: list[Spec], failed: str) -> Pin | None:
    """`pip freeze` lists the user's own checkout by its remote, which may lack that commit."""
    fault = session.lab.subjects[failed].fault
    if fault is None or "Git operation failed" not in fault.details:
        return None
    shared = (pin for pin in specs[0].surroundings.pins if pin in specs[1].surroundings.pins)
    return next(
        (pin for pin in shared if pin.url.startswith("git+") and f"`{pin.name} @" in fault.details), None
    )
