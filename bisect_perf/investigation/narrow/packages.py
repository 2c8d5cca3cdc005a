"""The swap test: which of the packages that differ between two environments carry the change."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import accumulate, takewhile

from packaging.version import Version

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Spec
from bisect_perf.environments.upgrades import Group, Packages, Present, Upgrades
from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.narrow.searching import History, Searching
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.sampler import Untestable
from bisect_perf.search.steer.finder import Step
from bisect_perf.search.steer.graph import Graph
from bisect_perf.system.addresses import split_git_revision


def within_packages(lead: Lead, trail: Trail) -> Iterator[Lead]:
    swaps = _Swaps(lead, trail)
    groups = swaps.upgrades.groups(last=swaps.own)
    if swaps.upgrades.differing <= swaps.own or len(groups) == 1:
        yield swaps.blaming(lead.narrowed("nothing"), swaps.upgrades.differing)
    else:
        all_but_own = frozenset[str]().union(*takewhile(swaps.own.isdisjoint, groups))
        if swaps.own and not trail.is_testable(swaps.mixture(all_but_own, _last_in(all_but_own, groups))):
            # Its old code does not run on the new dependencies; its new code may run on the old ones.
            first = swaps.upgrades.closure(swaps.own)
            groups.sort(key=lambda group: not group <= first)
        yield from Searching(_history(swaps, groups, trail), lead, trail).leads()
        if lead.commits:
            yield lead.narrowed("nothing")


def _history(swaps: "_Swaps", groups: list[Group], trail: Trail) -> History:
    """From one environment to the other, moving one group of packages at a time."""
    moves = list(accumulate(groups, frozenset.union, initial=frozenset[str]()))
    specs = [
        swaps.mixture(moved, last) for moved, last in zip(moves, [frozenset[str](), *groups], strict=True)
    ]
    line = [spec.id for spec in specs]
    moved = dict(zip(line, moves, strict=True))

    def attribute(pair: Lead, step: Step) -> Lead:
        earlier = moved[step.span.before]
        group = moved[step.span.after] - earlier
        candidates = [each for each in groups if each <= earlier and trail.is_sought(step.ratio)]
        return swaps.blaming(pair, group, *swaps.accomplices(pair, group, candidates))

    weights = {after: len(groups) for after, group in zip(line[1:], groups, strict=True) if group & swaps.own}
    candidates = len(swaps.upgrades.differing)
    return History("packages", swaps.lead.package, candidates, specs, Graph.line(line, weights), attribute)


class _Swaps:
    """The mixtures of a lead's two environments."""

    def __init__(self, lead: Lead, trail: Trail) -> None:
        self.lead, self._trail, self._sources = lead, trail, trail.context.sources
        own = {lead.package}
        if not lead.commits:  # a source build holds no more than its own wheel
            own.update(lead.before.companions(lead.package), lead.after.companions(lead.package))
            own.update(lead.together_with, lead.moved_with)  # an earlier test found that they move together
        # The package under test is tried against its own requirements: that tells a raised pin from its code.
        self.upgrades = Upgrades(_packages(lead.before), _packages(lead.after), loose=frozenset(own))
        self.own = self.upgrades.differing & own

    def mixture(self, moved: Group, last: Group = frozenset()) -> Spec:
        """It is named after the group that moved `last`."""
        before, after = self.lead.before, self.lead.after
        if not moved or moved == self.upgrades.differing:
            return after.spec if moved else before.spec
        pins = {name: pin for name, pin in before.venv.pins.items() if name not in moved}
        pins |= {name: pin for name, pin in after.venv.pins.items() if name in moved}
        held = tuple(pins[name] for name in sorted(pins))
        surroundings = replace(after.spec.surroundings, pins=held, mode="exact", as_of=None)
        name = self.upgrades.leader(last or moved)
        news = f"{name} {after.venv.installed[name].version}" if name in pins else f"no {name}"
        label = f"{news} + {len(moved) - 1} more" if len(moved) > 1 else f"{before.spec.label} + {news}"
        for end in (before, after):  # keep the package's origin, for the report and for `verify`
            if end.spec.package and pins.get(end.spec.package.name) == end.venv.pins[end.spec.package.name]:
                return replace(end.spec, surroundings=surroundings, name=label)
        return Spec(surroundings, name=label)

    def accomplices(self, step: Lead, group: Group, candidates: list[Group]) -> tuple[Group, Group]:
        """The fewest earlier moves that this one needs: to make a difference, and to run at all."""

        @cache
        def shows(beside: Group) -> bool | None:
            with_it = self.upgrades.closure(group | beside)
            pair = self.mixture(with_it - group), self.mixture(with_it)
            if pair == step.specs:
                return True
            with suppress(Untestable):
                level = abs(math.log(step.ratio)) / 3
                return self._trail.estimate(*pair, level) > level
            return None

        needed = unavoidable = frozenset[str]()
        while candidates and not shows(needed):
            low, high = 0, len(candidates)  # it shows with the first `high` of them, and not with `low`
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if shows(needed.union(*candidates[:middle])) else (middle, high)
            if shows(needed.union(*candidates[:low])) is None:
                unavoidable |= candidates[low]
            needed, candidates = needed | candidates[low], candidates[:low]
        return needed - unavoidable, unavoidable

    def blaming(
        self, step: Lead, group: Group, accomplices: Group = frozenset(), unavoidable: Group = frozenset()
    ) -> Lead:
        """The rest of a group could not be tried apart from its leader, and is not accused."""
        lead, differing = self.lead, self.upgrades.differing
        package = lead.package if group & self.own or not group else self.upgrades.leader(group)
        together_with = sorted(({*lead.together_with} - differing | accomplices) - {package})
        moved_with = sorted(
            ({*lead.moved_with} - differing | group | unavoidable) - {package, *together_with}
        )
        step = replace(step, together_with=together_with, moved_with=moved_with)
        if package == lead.package:
            return replace(step, holds="release pair" if lead.releases and not lead.commits else "nothing")
        causes = [name for name in self.upgrades.requirers(package) if name not in group] or [lead.package]
        cause = ", ".join(self._described(name, package) for name in causes if name)
        step = replace(step, package=package, brought_in_by=cause, releases=None, commits=None, note="")
        self._trail.context.observer.note(f"{package} carries the change: ×{step.ratio:.3g}.")
        return self._as_a_dependency(step)

    def _as_a_dependency(self, step: Lead) -> Lead:
        before, after = (end.venv.pins.get(step.package) for end in (step.before, step.after))
        if before is None or after is None:
            return replace(step, note=f"{after} was added." if after else f"{before} was removed.")
        if any(each.package == step.package for each in self.lead.lineage()):  # two that pin each other
            return step
        if not before.url and not after.url:
            return replace(step, holds="releases")
        is_in_git = split_git_revision(before.url) and split_git_revision(after.url)
        if is_in_git and not self._sources.settings.releases_only:
            return replace(step, holds="commits")
        return replace(step, note="It does not come from the index, so its releases were not searched.")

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


def _last_in(moved: Group, groups: list[Group]) -> Group:
    return next((group for group in reversed(groups) if group <= moved), frozenset())


def _packages(environment: Environment) -> Packages:
    installed, pins = environment.venv.installed, environment.venv.pins
    return {
        name: Present(str(pin), installed[name].version, installed[name].requires)
        for name, pin in pins.items()
    }
