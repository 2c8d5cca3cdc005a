"""A revision, as a description of the environment that holds it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from bisect_perf.builds.recipe import Commit
from bisect_perf.system.cache import digest
from bisect_perf.system.pythons import Python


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
class WorkingTree:
    path: Path

    @property
    def label(self) -> str:
        return f"{self.path.name}/"


@dataclass(frozen=True)
class Undone:
    """A release or a build whose shipped files are changed as from one commit to another."""

    base: Published | Commit
    older: str
    newer: str

    @property
    def label(self) -> str:
        return f"{self.base.label} without {self.older[:8]}..{self.newer[:8]}"


Origin = Published | Commit | WorkingTree | Undone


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
    fresh: bool = field(default=False, repr=False)  # each run starts with no state

    @cached_property
    def key(self) -> str:
        return digest(repr(self))[:8] + "f" * self.fresh


@dataclass(frozen=True)
class Spec:
    """Two specs with one `id` are the same revision."""

    surroundings: Surroundings
    package: Package | None = None
    origin: Origin | None = None
    name: str = field(default="", compare=False)  # a better label than the origin's
    copy: int = 0  # tells apart equal sides of a comparison
    compiled: bool = False  # untestable without its extensions, as between two ends that have them

    @property
    def label(self) -> str:
        return self.name or (self.origin.label if self.origin else "pins")

    @property
    def commit(self) -> Commit | None:
        return self.origin if isinstance(self.origin, Commit) else None

    @property
    def published(self) -> Published | None:
        return self.origin if isinstance(self.origin, Published) else None

    @property
    def undone(self) -> Undone | None:
        return self.origin if isinstance(self.origin, Undone) else None

    @property
    def tree(self) -> Path | None:
        return self.origin.path if isinstance(self.origin, WorkingTree) else None

    @property
    def needs_source_build(self) -> bool:
        has_local_pin = any(pin.url.startswith("file:") for pin in self.surroundings.pins)
        return bool(self.commit or self.tree or self.undone or has_local_pin)

    @cached_property
    def build_id(self) -> str:
        """Journals hold it, so what goes into it must not change."""
        what = repr((self.published and self.published.version) or self.origin)
        return digest(str(self.package), what, self.surroundings.key, self.copy)[:12]

    @property
    def id(self) -> str:
        return self.build_id + "c" * self.compiled

    def at(self, origin: Origin, name: str = "") -> "Spec":
        return replace(self, origin=origin, name=name)

    def within(self, surroundings: Surroundings) -> "Spec":
        return replace(self, surroundings=surroundings)

    def pinning(self, pins: Iterable[Pin]) -> "Spec":
        return self.within(replace(self.surroundings, pins=tuple(pins)))
