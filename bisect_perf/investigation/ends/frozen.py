"""Ends and sides that are whole environments."""

from packaging.utils import canonicalize_name

from bisect_perf.environments.frozen import Frozen
from bisect_perf.environments.spec import Pin, Spec, Surroundings
from bisect_perf.errors import UsageError, UserError
from bisect_perf.faults import Fault
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.failures import failure_at
from bisect_perf.investigation.ends.pythons import Pythons
from bisect_perf.investigation.ends.running import other_requirements, running
from bisect_perf.investigation.ends.versions import Ends
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.pythons import Python, find_python


def frozen_spec(
    frozen: Frozen,
    label: str,
    python: Python,
    context: Context,
) -> Spec:
    """Exactly those pins, and whatever else the workload asks for by name."""
    pins = {pin.name: pin for pin in frozen.pins(python)}
    if frozen.left_out:
        names = ", ".join(dict.fromkeys(frozen.left_out))
        context.notes.add(f"Left out of {frozen.path.name}, not being on this machine: {names}.")
    wanted = other_requirements(python, context.needs, context.settings)
    if lacking := tuple(str(r) for r in wanted if canonicalize_name(r.name) not in pins):
        try:
            spec = Spec(Surroundings(python, lacking, tuple(pins.values())), name=label)
            pins = context.revisions.pins(spec) | pins
        except Fault as error:
            hint = "Check its block and --with."
            raise UserError(f"The workload {error.summary}.", hint, error.details) from error
    exact = Surroundings(
        python, pins=tuple(pins[name] for name in sorted(pins)), mode="exact", fresh=context.settings.fresh
    )
    return Spec(exact, name=label)


def frozen_ends(context: Context) -> Ends:
    settings, frozen = context.settings, context.sources.frozen
    texts = settings.good, settings.bad
    for text in texts:
        if text not in frozen:
            raise UsageError(
                f"One end is a whole environment, and {text or 'the other'} is no lock file or venv.",
                "Give two of these: a requirements file, a uv.lock, a pylock.toml, a venv's folder.",
            )
    wishes = [settings.python or frozen[text].python for text in texts]
    if any(wishes):
        pythons = [find_python(context.sources.uv, wish or max(wishes)) for wish in wishes]
    else:
        allowed = ",".join(frozen[text].requires_python for text in texts)
        pythons = [Pythons([], context.needs, context.sources, allowed).best()] * 2
    specs = [
        frozen_spec(frozen[text], text, python, context) for text, python in zip(texts, pythons, strict=True)
    ]
    while True:
        try:
            good, bad = running(specs, context, share_pins=False)
            return Ends(good, bad)
        except Untestable as error:
            if not (lost := _unreachable_at_both(specs, context.revisions.faults[error.revision].details)):
                option = "--good" if error.revision == specs[0].id else "--bad"
                raise failure_at(error.revision, option, context) from error
        context.notes.add(f"Left out of both ends, since its repository cannot be fetched: {lost.name}.")
        specs = [spec.pinning(pin for pin in spec.surroundings.pins if pin != lost) for spec in specs]


def _unreachable_at_both(specs: list[Spec], failure: str) -> Pin | None:
    """`pip freeze` lists the user's own checkout by its remote, which may lack that commit."""
    shared = (pin for pin in specs[0].surroundings.pins if pin in specs[1].surroundings.pins)
    lost = (pin for pin in shared if pin.url.startswith("git+") and f"`{pin.name} @" in failure)
    return next(lost, None) if "Git operation failed" in failure else None
