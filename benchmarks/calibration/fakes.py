"""The real outlines, search and measurer, on environments of metadata alone and runs that take no time."""

import sys
from pathlib import Path

from packaging.tags import Tag
from packaging.version import Version

from bisect_perf.builds.recipe import Commit
from bisect_perf.builds.wheels import Wheel
from bisect_perf.environments.environment import Environment
from bisect_perf.environments.frozen import read_frozen
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Package, Pin, Undone
from bisect_perf.environments.venvs import Venv
from bisect_perf.faults import Fault
from bisect_perf.history.catalog import Catalog
from bisect_perf.history.releases import Release, ReleaseFile
from bisect_perf.investigation.bisection import bisect
from bisect_perf.investigation.comparison import compare
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.sides import Side
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.measurer import Measurer
from bisect_perf.measure.preparing import Preparer
from bisect_perf.measure.revisions import Revisions
from bisect_perf.measure.samples.journal import Journal, RunRecord
from bisect_perf.measure.samples.limits import Limits
from bisect_perf.metrics import Reading
from bisect_perf.observer import Observer
from bisect_perf.search.engine import Search
from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache
from bisect_perf.system.uv import Uv
from bisect_perf.workload.protocol import Needs

ANY_WHEEL = ReleaseFile("", frozenset([Tag("py3", "none", "any")]))


class Fakes:
    """`cost` gives the milliseconds of a run from its environment's versions; a commit's is its hash."""

    def __init__(self, folder, seed=0):
        self.folder, self.seed, self.plans = folder, seed, []
        self.others = lambda **versions: {}  # further readings
        self.is_a_suite = False  # it gives only those that are asked for
        self.versions = {}  # by package
        self.cost = self.stale_cost = None  # the second, if given, is that of incremental builds
        self.broken, self.compiled = set(), set()

    def undone(self, older, newer, base):
        """The version that an undo gives, if it changes anything."""

    def bisect(self, good, bad, profiler=None, **given):
        settings = Settings(good=good, bad=bad, python=sys.executable, **given)
        return bisect(self._context(settings, [good, bad], profiler))

    def compare(self, *sides, **given):
        settings = Settings(sides=sides, python=sys.executable, **given)
        return compare([*map(Side.parse, sides)], self._context(settings, []))

    def _context(self, settings, ends, profiler=None):
        cache, observer = Cache(self.folder / "cache"), Observer()
        self.shown = []  # each note, with the runs made by then
        observer.note = lambda text: self.shown.append((text, len(self.measurer.book.samples)))
        catalog = Catalog(cache, None, observer)
        catalog.releases = lambda name: [
            Release(Version(v), (ANY_WHEEL,)) for v in self.versions.get(name, [])
        ]
        frozen = {end: read_frozen(Path(end)) for end in ends if end.endswith(".txt")}
        sources = Sources(settings, Package("" if frozen else "lib"), frozen, catalog, Uv({}))
        journal, limits = Journal(self.folder / "journal"), Limits(None, settings.max_runs)
        journal.seed = self.seed
        revisions = Revisions(Preparer(self, cache, journal, observer), limits, observer, lambda: None)
        self.measurer = Measurer(revisions, self, journal, limits, observer, settings.timeout)
        self.notes, self.published = Notes(observer), []
        self.context = Context(
            Needs(self.folder),
            sources,
            self.measurer,
            Search(self.measurer, self.seed),
            self.notes,
            profiler,
            lambda answer, notes: self.published.append((answer, len(self.measurer.book.samples))),
        )
        return self.context

    # As the environments

    def is_built(self, spec):
        return False

    def build_outlook(self, specs):
        return 0, 0

    def pins(self, spec):
        pins = {pin.name: pin for pin in spec.surroundings.pins}
        if spec.package:
            pins[spec.package.name] = Pin(spec.package.name, self._version(spec.origin))
        return pins

    def _version(self, origin):
        if isinstance(origin, Undone):
            base = self._version(origin.base)
            return self.undone(origin.older, origin.newer, base) or base
        return origin.hash if isinstance(origin, Commit) else origin.version

    def make(self, spec):
        pins, path = self.pins(spec), self.folder / spec.id
        if any(pin.version in self.broken for pin in pins.values()):
            raise Fault("does not build")
        for name, pin in pins.items():
            info = path / f"lib/python/site-packages/{name}-0.dist-info"
            info.mkdir(parents=True, exist_ok=True)
            (info / "METADATA").write_text(f"Name: {name}\nVersion: {pin.version}\n")
            (info / "RECORD").write_text(f"{name}/core.so,,\n" if pin.version in self.compiled else "")
        stale = bool(self.stale_cost and spec.commit and not spec.commit.clean)
        wheel = Wheel(path, "incremental" if stale else "clean", 1) if spec.commit else None
        return Environment(spec, Venv(path, pins, dict.fromkeys(pins, stale), True, None), wheel)

    # As the executor

    def run_block(self, plan):
        self.plans.append(plan)
        runs = []
        for position, each in enumerate(plan.environments):
            cost = self.stale_cost if each.wheel and each.wheel.grade == "incremental" else self.cost
            versions = {name: pin.version for name, pin in each.venv.pins.items()}
            value = cost(**versions)
            readings = {"wall": Reading(1, "s", "lower"), "memory": Reading(1, "B", "lower")}
            readings |= {"step": Reading(value / 1000, "s", "lower")} if value else {}
            others = self.others(**versions)
            asked = {name: own for name, own in others.items() if name in (plan.metrics or others)}
            readings = asked if self.is_a_suite else readings | others
            runs.append(plan.checked(RunRecord(position=position, started=0, seconds=1, readings=readings)))
        return runs
