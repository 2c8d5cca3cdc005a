"""A revision that is ready to run."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_perf.builds.wheels import Wheel
from bisect_perf.environments.spec import Pin, Spec
from bisect_perf.environments.venvs import Venv
from bisect_perf.system.cache import digest
from bisect_perf.system.installed import Installed
from bisect_perf.system.known_packages import whole_of


@dataclass(frozen=True)
class Environment:
    spec: Spec
    venv: Venv
    wheel: Wheel | None  # of a source build

    @property
    def package(self) -> Installed | None:
        return self.venv.installed[self.spec.package.name] if self.spec.package else None

    @property
    def under_test(self) -> list[Installed]:
        return [self.package] if self.package else list(self.venv.installed.values())

    @cached_property
    def fingerprint(self) -> str:
        """Equal for environments that hold the same code, whichever commits it came from."""
        contents: dict[str, object] = {}
        for name, pin in self.venv.pins.items():
            if pin.url:
                installed = self.venv.installed[name]
                entry_points = installed.distribution.read_text("entry_points.txt")
                contents[name] = self.venv.file_hashes(name), Version(installed.version).release, entry_points
            else:
                contents[name] = pin.version, self.venv.stamps.get(name)
        surroundings = self.spec.surroundings
        return digest(contents, repr(surroundings.python), surroundings.variables) + "f" * surroundings.fresh

    @property
    def has_extensions(self) -> bool:
        return bool(self.spec.package and self.is_compiled(self.spec.package.name))

    def companions(self, name: str) -> list[str]:
        """Wheels split off the package, as mlx-cpu is off mlx: released in lock step, into its own folder."""
        installed = self.venv.installed
        if (package := installed.get(name)) is None:
            return []
        names = {
            canonicalize_name(r.name) for r in package.requires if in_lock_step(r, name, package.version)
        }
        return sorted(
            other
            for other in names & installed.keys()
            if installed[other].folders & package.folders or whole_of(other) == name
        )

    def requirers(self, name: str) -> list[str]:
        """Those that hold it to some versions."""
        return [
            other.name
            for other in self.venv.installed.values()
            if any(each.specifier and canonicalize_name(each.name) == name for each in other.requires)
        ]

    def pins_besides(self, name: str) -> dict[str, Pin]:
        own = [name, *self.companions(name)]
        return {other: pin for other, pin in self.venv.pins.items() if other not in own}

    def is_compiled(self, name: str) -> bool:
        return any(self.venv.installed[own].binaries for own in [name, *self.companions(name)])

    def overridden_requirements(self) -> list[tuple[str, Requirement]]:
        """What other packages ask of this one in vain."""
        package = self.package
        return [
            (other.name, requirement)
            for other in self.venv.installed.values()
            for requirement in other.requires
            if package
            and canonicalize_name(requirement.name) == package.name != other.name
            and self.spec.surroundings.python.satisfies(requirement.marker)
            and not requirement.specifier.contains(package.version, prereleases=True)
        ]


def in_lock_step(requirement: Requirement, package: str, version: str) -> bool:
    """Whether it asks for `package-something` at the package's own version."""
    if not canonicalize_name(requirement.name).startswith(f"{package}-"):
        return False
    with suppress(ValueError):
        own = Version(version).release
        return any(s.operator == "==" and Version(s.version).release == own for s in requirement.specifier)
    return False
