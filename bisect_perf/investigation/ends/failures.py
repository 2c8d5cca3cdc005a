"""Why an end does not run, whether another environment could mend that, and what to tell the user."""

import re
from typing import Literal

from packaging.utils import canonicalize_name

from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import OUT_OF_MEMORY, Fault
from bisect_perf.faults import Cause as FaultCause
from bisect_perf.investigation.context import Context
from bisect_perf.measure.executors.recording import NO_BENCHMARK
from bisect_perf.system.installed import Installed
from bisect_perf.workload.protocol import Needs

Cause = FaultCause | Literal["hopeless"]


def cause_of(failed: Spec, context: Context) -> Cause:
    """It is "hopeless" where no other Python and no other dependencies could help."""
    fault = context.revisions.faults[failed.id]
    is_hopeless = fault.cause in (
        "machine",
        "file",
        "library",
        "connection",
        "compiler",
        "mistake",
    ) or _has_none_to_run(fault)
    return "hopeless" if is_hopeless or _own_missing(fault, context.needs) else fault.cause


def failure_at(revision: str, role: str, context: Context, hint: str = "") -> UserError:
    spec, fault = context.revisions.specs[revision], context.revisions.faults[revision]
    what = f"{spec.package.name} {spec.label}" if spec.package else spec.label
    stated = context.needs.block.requires_python
    limit = f"\nThe script requires Python {stated}, so no other was tried." * bool(stated)
    if context.revisions.installed(spec) is None:
        tool = fault.missing_tool
        message = f"{what} ({role}) {fault.summary} on Python {spec.surroundings.python.version}"
        usual = "Try another revision or --python." + limit
        if fault.cause == "file":
            usual = "Install what provides the missing file."
        hint = hint or fault.remedy or usual
        hint += f"\nThe build's log: {fault.log}" if fault.log else ""
        return UserError(message + (f": it needs {tool}." if tool else "."), hint, fault.details)
    hint = "\n".join(_next_steps(spec, context)) + limit * (cause_of(spec, context) == "inside")
    return UserError(f"The workload {fault.summary} with {what} ({role}).", hint, fault.details)


def _has_none_to_run(fault: Fault) -> bool:
    return fault.summary == NO_BENCHMARK and not fault.error_lines


def _own_missing(fault: Fault, needs: Needs) -> str:
    return next((name for name in fault.missing_modules if name in (*needs.imports, *needs.programs)), "")


def _extras_that_may_provide(module: str, package: Installed) -> list[str]:
    word = canonicalize_name(module)
    markers = (str(each.marker) for each in package.requires if word in canonicalize_name(each.name))
    return [extra for marker in markers for extra in re.findall(r'extra == "([^"]+)"', marker)]


def _next_steps(spec: Spec, context: Context) -> list[str]:
    fault, package, steps = context.revisions.faults[spec.id], context.revisions.ready(spec.id).package, []
    if module := _own_missing(fault, context.needs) or next(iter(fault.missing_modules), ""):
        steps.append(f"Add --with {module} (or the name of the package that provides {module}).")
    if package and module and (extras := _extras_that_may_provide(module, package)):
        steps.append(
            f"{package.name}'s extra {extras[0]} may have it: --package '{package.name}[{extras[0]}]'."
        )
    if steps:
        return steps
    if _has_none_to_run(fault) and "it took over" in fault.details:
        return ["Each timed out. Raise its timeout, or pass --timeout."]
    if _has_none_to_run(fault):
        return [
            "None fits, or all are skipped. --asv takes a regular expression for part of module.Class.method."
        ]
    if fault.summary == OUT_OF_MEMORY:
        return ["If it never ends, add --run-for 5s. Otherwise make it smaller, or close other programs."]
    if fault.cause == "library":
        return [
            f"Install what provides {fault.missing_library}: a package of your system's, or one with --with."
        ]
    if fault.cause == "connection":
        return [
            "Nothing answers at that address, or it is taken. Start the server in the workload itself, as "
            "with a shell script that runs it in the background, so that each revision has its own."
        ]
    if fault.cause == "mistake" and fault.undefined_name:
        undefined = f"The code uses {fault.undefined_name} without defining it."
        return [f"{undefined} Add the import or the lines that were left out."]
    if fault.cause == "file":
        return [
            "Put that file where the workload looks for it, or start perf-bisect in the folder that has it."
        ]
    if fault.cause == "inside":
        return [
            "Give the versions with which it ran for you: --with NAME==VERSION, --as-of DATE or --python."
        ]
    return [f"The workload's own code fails at {spec.label}. Make it run there, or name another revision."]
