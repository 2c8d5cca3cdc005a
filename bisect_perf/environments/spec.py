"""A revision, as a description of the environment that holds it."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from bisect_perf.cache.store import digest
from bisect_perf.environments.pythons import Python


@dataclass(frozen=True)
class Package:
    name: str  # normalised
    extras: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name}[{','.join(self.extras)}]" if self.extras else self.name


@dataclass(frozen=True)
class Pin:
    name: str
    version: str = ""
    url: str = ""  # where it does not come from an index

    def __str__(self) -> str:
        return f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"


@dataclass(frozen=True)
class Published:
    """From the index: one version, or the best match for a requirement's `constraint`."""

    version: str = ""
    constraint: str = ""
    yanked: bool = field(default=False, compare=False)

    @property
    def label(self) -> str:
        return self.version or self.constraint


@dataclass(frozen=True)
class Commit:
    hash: str
    submodule_at: tuple[str, str] | None = None  # a submodule's path, and the commit that it is moved to
    clean: bool = False  # built with nothing left from other commits

    @property
    def label(self) -> str:
        return (self.submodule_at[1] if self.submodule_at else self.hash)[:8]


@dataclass(frozen=True)
class WorkingTree:
    path: Path

    @property
    def label(self) -> str:
        return f"{self.path.name}/"


Origin = Published | Commit | WorkingTree


@dataclass(frozen=True)
class Surroundings:
    """Everything in an environment but the package under test.

    Modes: `resolve` installs the requirements, at the pinned versions where it can. `hold` installs
    the pins, moving only those that the package's own requirements rule out. `exact` moves none.
    """

    python: Python
    requirements: tuple[str, ...] = ()
    pins: tuple[Pin, ...] = ()
    mode: Literal["resolve", "hold", "exact"] = "resolve"
    as_of: datetime | None = None
    companions: tuple[str, ...] = ()  # wheels split off the package, which no date holds back
    variables: tuple[tuple[str, str], ...] = ()

    @cached_property
    def key(self) -> str:
        return digest(repr(self))[:8]


@dataclass(frozen=True)
class Spec:
    surroundings: Surroundings
    package: Package | None = None
    origin: Origin | None = None
    name: str = field(default="", compare=False)  # a better label than the origin's
    copy: int = 0  # tells apart equal sides of a comparison

    @property
    def label(self) -> str:
        return self.name or (self.origin.label if self.origin else "pins")

    @property
    def needs_source_build(self) -> bool:
        has_local_pin = any(pin.url.startswith("file:") for pin in self.surroundings.pins)
        return isinstance(self.origin, Commit | WorkingTree) or has_local_pin

    @cached_property
    def id(self) -> str:
        what = repr(self.origin.version) if isinstance(self.origin, Published) and self.origin.version else ""
        return digest(str(self.package), what or repr(self.origin), self.surroundings.key, self.copy)[:12]

    def at(self, origin: Origin, name: str = "") -> "Spec":
        return replace(self, origin=origin, name=name)

    def within(self, surroundings: Surroundings) -> "Spec":
        return replace(self, surroundings=surroundings)
