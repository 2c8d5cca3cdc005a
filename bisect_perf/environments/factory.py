"""From a revision's description to an environment that runs it."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from email.message import Message
from email.parser import BytesHeaderParser
from functools import partial

from bisect_perf.builds.builder import BuildFailed, Wheel
from bisect_perf.cache.store import digest
from bisect_perf.environments.environment import Environment, in_lock_step
from bisect_perf.environments.installed import parse_requirements
from bisect_perf.environments.resolver import CannotInstall, Resolver
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Commit, Package, Pin, Published, Spec, WorkingTree
from bisect_perf.environments.venvs import Venvs, local_path

SKIPPED = "is left out by --skip"


@dataclass
class Environments:
    sources: Sources
    resolver: Resolver
    venvs: Venvs
    _resolved: dict[str, dict[str, Pin]] = field(default_factory=dict)

    def make(self, spec: Spec) -> Environment:
        """Raises CannotInstall where the revision is at fault."""
        wheel = self._build(spec)
        environment = self._install(spec, wheel)
        if wheel and (package := environment.package):
            installed = environment.venv.installed
            # A source build that holds its companions' files replaces them.
            held = [
                name
                for name in environment.companions(package.name)
                if {*installed[name].files} & {*package.files}
            ]
            if held:
                return self._install(spec, wheel, without=held)
        return environment

    def _install(self, spec: Spec, wheel: Wheel | None, without: Sequence[str] = ()) -> Environment:
        pins = {name: self._frozen(pin, spec) for name, pin in self.pins(spec, wheel, without).items()}
        return Environment(spec, self.venvs.make(spec.surroundings.python, pins), wheel)

    def is_built(self, spec: Spec) -> bool:
        if not (spec.package and isinstance(commit := spec.origin, Commit)):
            return False
        builder = self.sources.builder(spec.package.name, spec.surroundings.python)
        return builder.is_cached(commit.hash, clean=commit.clean, submodule_at=commit.submodule_at)

    def pins(self, spec: Spec, wheel: Wheel | None = None, without: Sequence[str] = ()) -> dict[str, Pin]:
        surroundings, package = spec.surroundings, spec.package
        held = {} if surroundings.mode == "resolve" else {pin.name: pin for pin in surroundings.pins}
        others = list(surroundings.requirements) if surroundings.mode == "resolve" else []
        if package is None:
            return held | (self.resolver.resolve(others, [], surroundings, []) if others else {})
        # The index may have another package of a held URL's name.
        overrides = [str(pin) for pin in held.values() if pin.url and pin.name != package.name]
        if wheel:
            own = {package.name: Pin(package.name, url=wheel.path.as_uri())}
            if surroundings.mode == "exact":
                return held | own
            return (
                held
                | self._pins_for_wheel(spec, wheel, others, [*overrides, *map(_taken_out, without)])
                | own
            )
        assert isinstance(spec.origin, Published)
        if surroundings.mode == "exact":
            return held | {package.name: Pin(package.name, spec.origin.version)}
        wanted = f"{package}{spec.origin.constraint or '==' + spec.origin.version}"
        undated = [package.name, *surroundings.companions] if spec.origin.version else []
        return held | self.resolver.resolve([wanted, *others], [wanted, *overrides], surroundings, undated)

    def _pins_for_wheel(
        self, spec: Spec, wheel: Wheel, others: list[str], overrides: list[str]
    ) -> dict[str, Pin]:
        assert spec.package
        metadata = _metadata_of(wheel)
        requires = metadata.get_all("Requires-Dist", [])
        if not requires and not others:
            return {}
        key = digest(
            requires, metadata["Requires-Python"], str(spec.package), spec.surroundings.key, overrides
        )
        if key not in self._resolved:
            wanted = f"{spec.package} @ {wheel.path.as_uri()}"
            resolve = partial(
                self.resolver.resolve, [wanted, *others], surroundings=spec.surroundings, undated=[]
            )
            try:
                self._resolved[key] = resolve([wanted, *overrides])
            except CannotInstall:
                # Between releases, the index has no companion of this version.
                parts = [
                    r.name
                    for r in parse_requirements(requires)
                    if in_lock_step(r, spec.package.name, metadata["Version"])
                ]
                if not parts:
                    raise
                self._resolved[key] = resolve([wanted, *overrides, *map(_taken_out, parts)])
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


def _taken_out(name: str) -> str:
    """An override whose marker never holds removes a requirement."""
    return f"{name} ; sys_platform == 'none'"


def _metadata_of(wheel: Wheel) -> Message:
    with zipfile.ZipFile(wheel.path) as archive:
        name = next(n for n in archive.namelist() if n.count("/") == 1 and n.endswith(".dist-info/METADATA"))
        return BytesHeaderParser().parsebytes(archive.read(name))
