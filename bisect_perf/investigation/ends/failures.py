"""Why an end does not run, whether another environment could mend that, and what to tell the user."""

import re
from typing import Literal

from bisect_perf.environments.spec import Spec
from bisect_perf.errors import Fault, UserError
from bisect_perf.investigation.context import Context
from bisect_perf.measure.executors.whole import NO_BENCHMARK
from bisect_perf.workload.protocol import Needs

# In a "script", it may be the use of something that today's dependencies lack. Otherwise it is "inside" them.
Cause = Literal["hopeless", "build", "script", "inside"]
IMPORT_ERROR = re.compile(r"^(ModuleNotFound|Import)Error: ", re.MULTILINE)
_NO_MODULE = re.compile(
    r"No module named '?(\w+)(?![\w.])|^(\S+): command not found in this environment", re.MULTILINE
)
_NO_FILE = re.compile(r"No such file or directory|file not found")
_COMPILER_SAYS = re.compile(r":\d+: (fatal )?error: |CMake Error|error\[E\d+\]")
_OF_PYTHON = re.compile(
    r"\b_*Py[A-Z_a-z]|__pyx|\btp_\w|\bob_\w|\b_frame\b|\b_ts\b|[Pp]ython ?3|longintrepr|pyo3"
)
_NO_NAME = re.compile(r"^NameError: name ('\w+')", re.MULTILINE)
_ERROR = re.compile(r"^[\w.]*(Error|Exception)\b.*|.*\berror\b.*|^ *(?:[×╰]|cause: ).*", re.MULTILINE)


def missing_modules(fault: Fault) -> list[str]:
    """Commands too."""
    return ["".join(names) for names in _NO_MODULE.findall(fault.details)]


def cause_of(failed: Spec, context: Context) -> Cause:
    fault = context.revisions.faults[failed.id]
    if (
        fault.remedy
        or _has_none_to_run(fault)
        or _NO_FILE.search(last_error(fault))
        or _own_missing(fault, context.needs)
    ):
        return "hopeless"
    if not context.revisions.installed(failed):
        is_the_compilers = _COMPILER_SAYS.search(fault.details) and not _OF_PYTHON.search(fault.details)
        if _NO_FILE.search(fault.details) or is_the_compilers:  # another Python would not help
            return "hopeless"
        return "build" if "build" in fault.summary else "inside"
    is_inside = (
        "site-packages" in fault.details or "signal" in fault.summary or "/lib/python" in fault.details
    )
    if _NO_NAME.search(fault.details) and not is_inside:
        return "hopeless"
    return (
        "inside" if is_inside or missing_modules(fault) or "from 'collections'" in fault.details else "script"
    )


def fail_alike(first: Fault, second: Fault) -> bool:
    """Then the cause lies in neither, nor in what comes between."""
    one, other = (each.remedy or re.sub(r"\S*[/\d]\S*", "", last_error(each)) for each in (first, second))
    return one == other


def last_error(fault: Fault) -> str:
    lines = [match[0].strip() for match in _ERROR.finditer(fault.details)] or fault.details.splitlines()
    return f"{fault.summary}: {lines[-1].strip()[:200]}" if lines else fault.summary


def failure_at(revision: str, role: str, context: Context, hint: str = "") -> UserError:
    spec, fault = context.revisions.specs[revision], context.revisions.faults[revision]
    what = f"{spec.package.name} {spec.label}" if spec.package else spec.label
    stated = context.needs.block.requires_python
    limit = f"\nThe script requires Python {stated}, so no other was tried." * bool(stated)
    if context.revisions.installed(spec) is None:
        tool = fault.missing_tool
        message = f"{what} ({role}) {fault.summary} on Python {spec.surroundings.python.version}"
        lacking = _NO_FILE.search(fault.details)
        usual = "Try another revision or --python." + limit
        if lacking:
            usual = "Install what provides the missing file."
        hint = hint or fault.remedy or usual
        hint += f"\nThe build's log: {fault.log}" if fault.log else ""
        return UserError(message + (f": it needs {tool}." if tool else "."), hint, fault.details)
    hint = "\n".join(_next_steps(spec, context)) + limit * (cause_of(spec, context) == "inside")
    return UserError(f"The workload {fault.summary} with {what} ({role}).", hint, fault.details)


def _has_none_to_run(fault: Fault) -> bool:
    return fault.summary == NO_BENCHMARK and not _ERROR.search(fault.details)


def _own_missing(fault: Fault, needs: Needs) -> str:
    return next((name for name in missing_modules(fault) if name in (*needs.imports, *needs.programs)), "")


def _next_steps(spec: Spec, context: Context) -> list[str]:
    fault, package, steps = context.revisions.faults[spec.id], context.revisions.ready(spec.id).package, []
    if module := _own_missing(fault, context.needs) or next(iter(missing_modules(fault)), ""):
        steps.append(f"Add --with {module} (or the name of the package that provides {module}).")
    if (
        package
        and IMPORT_ERROR.search(fault.details)
        and (extras := package.metadata.get_all("Provides-Extra"))
    ):
        steps.append(
            f"{package.name} offers the extras {', '.join(extras)}: add one with "
            f"--package '{package.name}[EXTRA]'."
        )
    if steps:
        return steps
    if _has_none_to_run(fault):
        return [
            "None fits, or all are skipped. --asv takes a regular expression for part of module.Class.method."
        ]
    cause = cause_of(spec, context)
    if cause == "hopeless" and (name := _NO_NAME.search(fault.details)):
        return [
            f"The code uses {name[1]} without defining it. Add the import or the lines that were left out."
        ]
    if cause == "hopeless":
        return [
            "Put that file where the workload looks for it, or start perf-bisect in the folder that has it."
        ]
    if cause == "inside":
        return [
            "Give the versions with which it ran for you: --with NAME==VERSION, --as-of DATE or --python."
        ]
    return [f"The workload's own code fails at {spec.label}. Make it run there, or name another revision."]
