"""The swap test: which of the packages that differ between two environments carry the change."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, takewhile

from packaging.version import Version

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.environments.upgrades import Group, Packages, Present, Upgrades
from bisect_perf.investigation.narrow.leads import Found, Lead
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.result import StageKind
from bisect_perf.search.findings import Step
from bisect_perf.search.graph import Graph
from bisect_perf.search.sampler import Untestable


def swap_test(lead: Lead, searcher: Searcher, sources: Sources) -> Iterable[Found]:
    """Leads for the packages that hold the change; the lead itself where nothing else differs."""
    swaps = _Swaps(lead, searcher, sources)
    if swaps.upgrades.differing <= swaps.own:
        return [Found((replace(lead, together_with=swaps.partners(lead.package, swaps.own)),))]
    groups = swaps.upgrades.groups(last=swaps.own)
    if len(groups) == 1:
        return [Found((swaps.blaming(lead, groups[0]),))]
    all_but_own = frozenset[str]().union(*takewhile(swaps.own.isdisjoint, groups))
    if swaps.own and not searcher.is_testable(swaps.mixture(all_but_own)):
        # Its old code does not run on the new dependencies; its new code may run on the old ones.
        first = swaps.upgrades.closure(swaps.own)
        groups.sort(key=lambda group: not group <= first)
    return searcher.locate(PackageHistory(swaps, groups), lead, strict=bool(lead.commits))


class PackageHistory:
    """From one environment to the other, moving one group of packages at a time."""

    kind: StageKind = "packages"

    def __init__(self, swaps: "_Swaps", groups: list[Group]) -> None:
        self._swaps, self._groups = swaps, groups
        self.package, self.candidates = swaps.lead.package, len(swaps.upgrades.differing)
        moves = list(accumulate(groups, frozenset.union, initial=frozenset[str]()))
        self.specs: Sequence[Spec] = list(map(swaps.mixture, moves))
        line = [spec.id for spec in self.specs]
        self._moved = dict(zip(line, moves, strict=True))
        weights = {
            after: len(groups) for after, group in zip(line[1:], groups, strict=True) if group & swaps.own
        }
        self.graph = Graph.line(line, weights)

    def attributed(self, lead: Lead, step: Step) -> Lead:
        earlier = self._moved[step.before]
        group = self._moved[step.after] - earlier
        candidates = [each for each in self._groups if each <= earlier and step.share > 0]
        return self._swaps.blaming(lead, group, self._swaps.accomplices(lead, group, candidates))


class _Swaps:
    """The mixtures of a lead's two environments."""

    def __init__(self, lead: Lead, searcher: Searcher, sources: Sources) -> None:
        self.lead, self._searcher, self._sources = lead, searcher, sources
        own = {lead.package}
        if not lead.commits:  # a source build holds no more than its own wheel
            own.update(lead.before.companions(lead.package), lead.after.companions(lead.package))
            own.update(lead.together_with)  # an earlier test found that they move together
        # The package under test is tried against its own requirements: that tells a raised pin from its code.
        self.upgrades = Upgrades(_packages(lead.before), _packages(lead.after), loose=frozenset(own))
        self.own = self.upgrades.differing & own

    def mixture(self, moved: Group) -> Spec:
        before, after = self.lead.before, self.lead.after
        if not moved or moved == self.upgrades.differing:
            return after.spec if moved else before.spec
        pins = {name: pin for name, pin in before.venv.pins.items() if name not in moved}
        pins |= {name: pin for name, pin in after.venv.pins.items() if name in moved}
        held = tuple(pins[name] for name in sorted(pins))
        surroundings = replace(after.spec.surroundings, pins=held, mode="exact", as_of=None)
        label = f"{before.spec.label} + {min(moved) if len(moved) == 1 else f'{len(moved)} changes'}"
        for end in (before, after):  # keep the package's origin, for the report and for `verify`
            if end.spec.package and pins.get(end.spec.package.name) == end.venv.pins[end.spec.package.name]:
                return replace(end.spec, surroundings=surroundings, name=label)
        return Spec(surroundings, name=label)

    def accomplices(self, step: Lead, group: Group, candidates: list[Group]) -> Group:
        """The smallest set of earlier moves without which this one makes no difference."""

        def shows(beside: Group) -> bool:
            with_it = self.upgrades.closure(group | beside)
            pair = self.mixture(with_it - group), self.mixture(with_it)
            if pair == step.specs:
                return True
            with suppress(Untestable):
                return self._searcher.holds(*pair, step.estimate.ratio, strict=False).verdict in (
                    "slower",
                    "unclear",
                )
            return False

        needed: Group = frozenset()
        while candidates and not shows(needed):
            low, high = 0, len(candidates)  # it shows with the first `high` of them, and not with `low`
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if shows(needed.union(*candidates[:middle])) else (middle, high)
            needed, candidates = needed | candidates[high - 1], candidates[: high - 1]
        return needed

    def blaming(self, step: Lead, group: Group, accomplices: Group = frozenset()) -> Lead:
        own = self.lead.package
        package = own if group & self.own else self.upgrades.leader(group)
        step = replace(step, together_with=self.partners(package, group | accomplices))
        if package == own:
            return step
        causes = [name for name in self.upgrades.requirers(package) if name not in group] or [own]
        cause = ", ".join(self._described(name, package) for name in causes if name)
        return replace(step, package=package, brought_in_by=cause, releases=None, commits=None, note="")

    def partners(self, package: str, names: Group) -> list[str]:
        return sorted(({*self.lead.together_with} - self.upgrades.differing | names) - {package})

    def _described(self, name: str, dependency: str) -> str:
        if name == self.lead.package and self.lead.commits:
            return f"{name} commit {' or '.join(self.lead.commits.hashes[:3])}"
        release = f"{name} {self.lead.after.venv.installed[name].version}"
        commits = self._commits_that_require(name, dependency)
        return f"{release}, commit {' and '.join(commits[:3])}" if commits else release

    def _commits_that_require(self, name: str, dependency: str) -> list[str]:
        """Read from the history, not timed: the swap test has cleared the package's own code."""
        at_hand = self._sources.given_source(name) and not self._sources.settings.releases_only
        if not at_hand or name not in self.upgrades.requirers(dependency):
            return []
        repository = self._sources.repository(name)
        pins = [end.venv.pins.get(name) for end in (self.lead.before, self.lead.after)]
        tags = [repository.tagged(name, Version(pin.version)) if pin and pin.version else "" for pin in pins]
        return repository.changing_requirement(dependency, *tags) if all(tags) else []


def _packages(environment: Environment) -> Packages:
    installed, pins = environment.venv.installed, environment.venv.pins
    return {
        name: Present(str(pin), installed[name].version, installed[name].requires)
        for name, pin in pins.items()
    }
