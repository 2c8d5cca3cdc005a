"""Making sure that the first revisions compute on the same device."""

from collections.abc import Sequence

from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.investigation.context import Context
from bisect_perf.machine.devices import REMEDY, difference, gpus_in


def check_devices(specs: Sequence[Spec], context: Context) -> None:
    """Sides may differ on purpose. Between ends, the lost GPU would be all that a search could find."""
    first, *others = (context.measurer.cold_runs[spec.id].devices for spec in specs)
    for spec, facts in zip(specs[1:], others, strict=True):
        if differs := difference(first, facts):
            label, before, after = differs
            news = f"{specs[0].label} and {spec.label} do not compute on the same device."
            details = f"{label} at {specs[0].label}: {before}\n{label} at {spec.label}: {after}"
            if not context.settings.sides:
                raise UserError(news, REMEDY, details)
            context.notes.add(f"{news} {details.replace(chr(10), '. ')}.")
        elif "torch CUDA" in gpus_in(first) & gpus_in(facts):
            old, new = (each["torch CUDA"].partition(",")[0] for each in (first, facts))
            if old != new:
                context.notes.add(f"torch has CUDA {old} at {specs[0].label}, and {new} at {spec.label}.")
