"""What a failed run lacked, and may be installed unasked."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Pin, Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.system.active import active_version, providers
from bisect_perf.system.installed import Installed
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
    if environment.package and fault.missing_library:
        return [each for package in installed.values() for each in _backend_of(package, installed)]
    if not environment.package or not (missing or fault.asks_for_a_package):
        return []
    present = {name for package in installed.values() for name in package.top_level} | needs.local_names
    declared: set[str] = {canonicalize_name(each.name) for each in environment.package.requires}
    # As in "Missing optional dependency 'pyarrow'".
    words = {word: known_provider(word) for word in re.findall(r"\w+", fault.last_error)}
    named = [
        word for word, known in words.items() if canonicalize_name(known.name if known else word) in declared
    ]
    absent = [name for name in needs.sure_imports if name not in present]
    wanted = [*missing, *absent] if missing or absent else named
    found = {each.name: each for name in wanted for each in _providing(name, name in needs.imports, declared)}
    return [each for name, each in found.items() if name not in installed]


def adding(spec: Spec, more: list[Addition]) -> Spec:
    if not spec.package:
        return spec
    own = [each for each in more if each.name == spec.package.name]
    extras = {
        *spec.package.extras,
        *(extra for each in own for extra in Requirement(each.requirement).extras),
    }
    old = spec.surroundings
    requirements = (*old.requirements, *(each.requirement for each in more if each not in own))
    pins = (*old.pins, *(each.pin for each in more if each.pin))
    package = replace(spec.package, extras=tuple(sorted(extras)))
    return replace(spec, package=package, surroundings=replace(old, requirements=requirements, pins=pins))


def _backend_of(package: Installed, installed: Collection[str]) -> list[Addition]:
    """Some packages load only with one of several extras. The user's own comes first, and then the CPU's."""
    brought: dict[str, set[str]] = {}
    for requirement in package.requires:
        for extra in re.findall(r'extra == "(cpu|cuda\d*|rocm|gpu)"', str(requirement.marker)):
            brought.setdefault(extra, set()).add(canonicalize_name(requirement.name))
    if any(names <= {*installed} for names in brought.values()):
        return []
    theirs = [extra for extra, names in brought.items() if all(map(active_version, names))]
    chosen = theirs or (["cpu"] if "cpu" in brought else [])
    return [Addition(package.name, f"{package.name}[{extra}]") for extra in chosen[:1]]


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
