"""What a failed run lacked, and may be installed unasked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Pin, Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.system.active import providers
from bisect_perf.system.known_packages import known_provider
from bisect_perf.workload.protocol import Needs


@dataclass(frozen=True)
class Addition:
    name: str
    requirement: str
    pin: Pin | None = None  # as the user's active environment has it


def additions(environment: Environment, fault: Fault, needs: Needs) -> list[Addition]:
    """Never a package that is known only by a module's name: that may be anyone's."""
    missing, installed = fault.missing_modules, environment.venv.installed
    if not environment.package or not (missing or fault.is_of_an_import):
        return []
    present = {name for package in installed.values() for name in package.top_level} | needs.local_names
    declared: set[str] = {canonicalize_name(each.name) for each in environment.package.requires}
    # As in "Missing optional dependency 'pyarrow'".
    named = [word for word in re.findall(r"\w+", fault.last_error) if canonicalize_name(word) in declared]
    absent = [name for name in needs.imports if name not in present]
    wanted = [*missing, *absent] if missing or absent else named
    found = {each.name: each for name in wanted for each in _providing(name, name in needs.imports, declared)}
    return [each for name, each in found.items() if name not in installed]


def adding(spec: Spec, more: list[Addition]) -> Spec:
    old = spec.surroundings
    requirements = (*old.requirements, *(each.requirement for each in more))
    pins = (*old.pins, *(each.pin for each in more if each.pin))
    return spec.within(replace(old, requirements=requirements, pins=pins)) if spec.package else spec


def _providing(module: str, is_the_scripts: bool, declared: set[str]) -> Iterator[Addition]:
    known = known_provider(module)
    active = providers(module) if is_the_scripts and not (known and known.specifier) else []
    for package in active:
        if re.search('"(dir|vcs)_info"', package.distribution.read_text("direct_url.json") or ""):
            raise UserError(
                f"The script needs {package.name}, which your environment has from a folder or from git.",
                f"Add --with '{package.name} @ URL'; a package of that name on the index may be another one.",
            )
        yield Addition(package.name, package.name, Pin(package.name, package.version))
    if not active and known:
        yield Addition(canonicalize_name(known.name), str(known))
    elif not active and (name := canonicalize_name(module)) in declared:
        yield Addition(name, name)
