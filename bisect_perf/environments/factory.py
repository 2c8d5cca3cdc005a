"""From a revision's description to an environment that runs it."""

import zipfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.parser import BytesHeaderParser
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from bisect_perf.builds.builder import BuildFailed, Wheel
from bisect_perf.cache.store import digest
from bisect_perf.environments.installed import Installed, parse_requirements
from bisect_perf.environments.resolver import CannotInstall, Resolver
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Commit, Package, Pin, Published, Spec, WorkingTree
from bisect_perf.environments.venvs import Venv, Venvs, local_path

SKIPPED = "is left out by --skip"


@dataclass(frozen=True)
class Environment:
    spec: Spec
    venv: Venv
    wheel: Wheel | None  # of a source build

    @property
    def package(self) -> Installed | None:
        return self.venv.installed[self.spec.package.name] if self.spec.package else None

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
        return digest(contents, repr(surroundings.python), surroundings.variables)

    def companions(self, name: str) -> list[str]:
        """Wheels split off the package and released in lock step, as mlx-cpu is with mlx."""
        if (package := self.venv.installed.get(name)) is None:
            return []
        split_off = (r for r in package.requires if _is_companion(r, name, package.version))
        return sorted({canonicalize_name(r.name) for r in split_off} & self.venv.pins.keys())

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


@dataclass
class Environments:
    sources: Sources
    resolver: Resolver
    venvs: Venvs
    _resolved: dict[str, dict[str, Pin]] = field(default_factory=dict)

    def make(self, spec: Spec) -> Environment:
        """Raises CannotInstall where the revision is at fault."""
        wheel = self._build(spec)
        pins = {name: self._frozen(pin, spec) for name, pin in self.pins(spec, wheel).items()}
        return Environment(spec, self.venvs.make(spec.surroundings.python, pins), wheel)

    def is_built(self, spec: Spec) -> bool:
        if not (spec.package and isinstance(commit := spec.origin, Commit)):
            return False
        builder = self.sources.builder(spec.package.name, spec.surroundings.python)
        return builder.is_cached(commit.hash, clean=commit.clean, submodule_at=commit.submodule_at)

    def pins(self, spec: Spec, wheel: Wheel | None = None) -> dict[str, Pin]:
        surroundings, package = spec.surroundings, spec.package
        held = {} if surroundings.mode == "resolve" else {pin.name: pin for pin in surroundings.pins}
        others = list(surroundings.requirements) if surroundings.mode == "resolve" else []
        if package is None:
            return held | (self.resolver.resolve(others, [], surroundings, []) if others else {})
        if wheel:
            own = Pin(package.name, url=wheel.path.as_uri())
            resolved = (
                {} if surroundings.mode == "exact" else self._pins_for_wheel(spec, package, wheel, others)
            )
            return held | resolved | {package.name: own}
        assert isinstance(spec.origin, Published)
        if surroundings.mode == "exact":
            return held | {package.name: Pin(package.name, spec.origin.version)}
        wanted = f"{package}{spec.origin.constraint or '==' + spec.origin.version}"
        undated = [package.name, *surroundings.companions] if spec.origin.version else []
        return held | self.resolver.resolve([wanted, *others], [wanted], surroundings, undated)

    def _pins_for_wheel(
        self, spec: Spec, package: Package, wheel: Wheel, others: list[str]
    ) -> dict[str, Pin]:
        with zipfile.ZipFile(wheel.path) as archive:
            name = next(
                n for n in archive.namelist() if n.count("/") == 1 and n.endswith(".dist-info/METADATA")
            )
            metadata = BytesHeaderParser().parsebytes(archive.read(name))
        requires = metadata.get_all("Requires-Dist", [])
        if not requires and not others:
            return {}
        key = digest(requires, metadata["Requires-Python"], str(package), spec.surroundings.key)
        if key not in self._resolved:
            split_off = [
                r.name
                for r in parse_requirements(requires)
                if _is_companion(r, package.name, metadata["Version"])
            ]
            # An override whose marker never holds takes a requirement out.
            dropped = [
                f"{name} ; sys_platform == 'none'" for name in {*split_off, *spec.surroundings.companions}
            ]
            wanted = f"{package} @ {wheel.path.as_uri()}"
            self._resolved[key] = self.resolver.resolve(
                [wanted, *others], [wanted, *dropped], spec.surroundings, []
            )
        return self._resolved[key]

    def _build(self, spec: Spec) -> Wheel | None:
        if spec.package is None or spec.origin is None or isinstance(spec.origin, Published):
            return None
        name, origin, python = spec.package.name, spec.origin, spec.surroundings.python
        try:
            if isinstance(origin, WorkingTree):
                return self.sources.builder(name, python, origin.path).build_tree(origin.path)
            if origin.hash in self.sources.project(name).skipped:
                raise CannotInstall(SKIPPED)
            builder = self.sources.builder(name, python)
            return builder.build(origin.hash, clean=origin.clean, submodule_at=origin.submodule_at)
        except BuildFailed as error:
            raise CannotInstall("does not build", error.excerpt, error.log, error.missing_tool) from error

    def _frozen(self, pin: Pin, spec: Spec) -> Pin:
        """A folder becomes a wheel: uv would write into it, and would not notice changes to its sources."""
        folder = local_path(pin.url)
        if folder is None or not folder.is_dir():
            return pin
        tree = Spec(spec.surroundings, Package(pin.name), WorkingTree(folder))
        wheel = self._build(tree)
        assert wheel
        return replace(pin, url=wheel.path.as_uri())


def _is_companion(requirement: Requirement, package: str, version: str) -> bool:
    if not canonicalize_name(requirement.name).startswith(f"{package}-"):
        return False
    with suppress(ValueError):
        own = Version(version).release
        return any(s.operator == "==" and Version(s.version).release == own for s in requirement.specifier)
    return False
