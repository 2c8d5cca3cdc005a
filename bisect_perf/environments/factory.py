"""From a revision's description to an environment that runs it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache as cache_answers
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from bisect_perf.builds.recipe import recipe_key
from bisect_perf.builds.wheels import Wheel
from bisect_perf.environments.environment import Environment, in_lock_step
from bisect_perf.environments.frozen import Frozen
from bisect_perf.environments.resolver import Resolver
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Package, Pin, Spec, WorkingTree
from bisect_perf.environments.undoing import undone_files
from bisect_perf.environments.venvs import Venvs
from bisect_perf.faults import Fault
from bisect_perf.history.catalog import Catalog
from bisect_perf.history.releases import find_release
from bisect_perf.settings import BuildOptions, Settings
from bisect_perf.system import apple
from bisect_perf.system.addresses import local_path
from bisect_perf.system.cache import digest
from bisect_perf.system.installed import metadata_in, parse_requirements
from bisect_perf.system.uv import Uv

SKIPPED = "is left out by --skip"


@dataclass
class Environments:
    sources: Sources
    resolver: Resolver
    venvs: Venvs
    _resolved: dict[str, dict[str, Pin]] = field(default_factory=dict)
    _made: dict[str, Environment] = field(default_factory=dict)

    def make(self, spec: Spec) -> Environment:
        """Raises Fault where the revision is at fault."""
        if not spec.undone:
            self._made[spec.build_id] = self._make(spec)
            return self._made[spec.build_id]
        whole = spec.at(spec.undone.base)
        base = self._made.get(whole.build_id) or self.make(whole)
        assert base.package
        files = undone_files(self.sources.repository(base.package.name), base.package, spec.undone)
        return Environment(spec, self.venvs.altered(base.venv, base.package, files), None)

    def _make(self, spec: Spec) -> Environment:
        wheel = self._build(spec)
        environment = self._install(spec, wheel)
        if wheel and (package := environment.package):
            installed = environment.venv.installed
            # A source build that holds its companions' files replaces them.
            own, companions = set(package.files), environment.companions(package.name)
            if held := [name for name in companions if own.intersection(installed[name].files)]:
                return self._install(spec, wheel, without=held)
        return environment

    def _install(self, spec: Spec, wheel: Wheel | None, without: Sequence[str] = ()) -> Environment:
        pins = {name: self._frozen(pin, spec) for name, pin in self.pins(spec, wheel, without).items()}
        return Environment(spec, self.venvs.make(spec.surroundings.python, pins), wheel)

    def is_built(self, spec: Spec) -> bool:
        if not (spec.package and spec.commit):
            return False
        return self.sources.builder(spec.package.name, spec.surroundings.python).is_cached(spec.commit)

    def build_outlook(self, specs: Sequence[Spec]) -> tuple[int, int]:
        """How many native source files the first has, and how many commits are left to search after them."""
        first, last = specs[0], specs[-1]
        assert first.package and first.commit and last.commit
        repository, span = (
            self.sources.repository(first.package.name),
            f"{first.commit.hash}...{last.commit.hash}",
        )
        between = 0 if self.sources.settings.sides else int(repository.git.run("rev-list", "--count", span))
        return len(repository.native_sources(first.commit.hash)), between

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
            overrides += map(_taken_out, without)
            return held | self._pins_for_wheel(spec, wheel, others, overrides) | own
        published = spec.published
        assert published
        if surroundings.mode == "exact":
            return held | {package.name: Pin(package.name, published.version)}
        wanted = f"{package}{published.constraint or '==' + published.version}"
        others += self._yanked_parts(spec) if published.yanked else []
        undated = [package.name, *surroundings.companions] if published.version else []
        resolve = partial(self.resolver.resolve, surroundings=surroundings, undated=undated)
        if surroundings.mode == "resolve":  # what requires the package moves with it, if any release fits
            with suppress(Fault):
                return resolve([wanted, *others], overrides, wheels_only=True)
        try:
            return held | resolve([wanted, *others], [wanted, *overrides])
        except Fault as fault:
            if not (
                published.version
                and f"{package.name}=={published.version} has invalid metadata"
                in " ".join(fault.details.split())
            ):
                raise
        # The pip of its day took it. uv installs it too, once its requirements are known.
        requires = [each for each in self._requirements_of(spec) if _applies(each, spec)]
        lines = [str(each).partition(";")[0] for each in requires]
        own = {package.name: Pin(package.name, published.version)}
        return held | resolve([*lines, *others], [_taken_out(package.name), *overrides]) | own

    def _requirements_of(self, spec: Spec) -> list[Requirement]:
        assert spec.package and spec.published
        catalog = self.sources.catalog
        release = find_release(catalog.releases(spec.package.name), Version(spec.published.version))
        return parse_requirements(catalog.metadata(release).get_all("Requires-Dist", []) if release else [])

    def _yanked_parts(self, spec: Spec) -> list[str]:
        """They are yanked with it, and uv takes such a version only where it is asked for by name."""
        assert spec.package and spec.published
        name, version = spec.package.name, spec.published.version
        return [
            str(each)
            for each in self._requirements_of(spec)
            if in_lock_step(each, name, version) and "extra" not in str(each.marker)
        ]

    def _pins_for_wheel(
        self, spec: Spec, wheel: Wheel, others: list[str], overrides: list[str]
    ) -> dict[str, Pin]:
        assert spec.package
        metadata = metadata_in(wheel.path)
        requires = metadata.get_all("Requires-Dist", [])
        if not requires and not others:
            return {}
        key = digest(requires, metadata["Requires-Python"], spec.package, spec.surroundings.key, overrides)
        if key not in self._resolved:
            wanted = f"{spec.package} @ {wheel.path.as_uri()}"
            resolve = partial(
                self.resolver.resolve, [wanted, *others], surroundings=spec.surroundings, undated=[]
            )
            try:
                self._resolved[key] = resolve([wanted, *overrides])
            except Fault:
                # Between releases, the index has no companion of this version.
                own = spec.package.name, metadata["Version"]
                if not (parts := [r.name for r in parse_requirements(requires) if in_lock_step(r, *own)]):
                    raise
                self._resolved[key] = resolve([wanted, *overrides, *map(_taken_out, parts)])
        return self._resolved[key]

    def _build(self, spec: Spec) -> Wheel | None:
        if spec.package is None:
            return None
        name, python = spec.package.name, spec.surroundings.python
        if spec.commit and spec.commit.hash in self.sources.project(name).skipped:
            raise Fault(SKIPPED)
        try:
            if spec.tree:
                return self.sources.builder(name, python, spec.tree).build_tree(spec.tree)
            return self.sources.builder(name, python).build(spec.commit) if spec.commit else None
        except Fault as error:
            raise replace(error, summary="does not build") from error

    def _frozen(self, pin: Pin, spec: Spec) -> Pin:
        """A folder becomes a wheel: uv would write into it, and would not notice changes to its sources."""
        folder = local_path(pin.url)
        if folder is None or not folder.is_dir():
            return pin
        tree = Spec(spec.surroundings, Package(pin.name), WorkingTree(folder))
        wheel = self._build(tree)
        assert wheel
        return replace(pin, url=wheel.path.as_uri())


def environments_for(
    package: Package, frozen: Mapping[str, Frozen], settings: Settings, catalog: Catalog, scratch: Path
) -> Environments:
    cache, uv_settings = catalog.cache, catalog.uv_settings
    options = settings.build
    # uv does not know that variables change what an sdist builds to, so each set has its own downloads.
    build_key = recipe_key(BuildOptions(options.variables, options.config_settings))
    uv = Uv(
        uv_settings.environment(scratch / "uv.toml", cache.entry("downloads", build_key)),
        pinned=uv_settings.projects(scratch),
    )
    sdist_uv = replace(uv, env={**apple.build_defaults(), **uv.env, **options.variables})
    arguments = tuple(f"--config-setting={setting}" for setting in options.config_settings)

    @cache_answers
    def on_sdist(name: str) -> None:
        catalog.observer.note(f"Compiling {name} from its sdist: it has no wheel that fits.")

    return Environments(
        Sources(settings, package, frozen, catalog, uv),
        Resolver(sdist_uv, arguments, scratch, on_sdist),
        Venvs(cache, sdist_uv, uv_settings, arguments, build_key, on_sdist),
    )


def _applies(requirement: Requirement, spec: Spec) -> bool:
    extras = spec.package.extras if spec.package else ()
    return any(spec.surroundings.python.satisfies(requirement.marker, extra) for extra in ("", *extras))


def _taken_out(name: str) -> str:
    """An override whose marker never holds removes a requirement."""
    return f"{name} ; sys_platform == 'none'"
