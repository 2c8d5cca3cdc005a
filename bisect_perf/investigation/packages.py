"""The swap test: which of the packages that differ between two environments carry the change."""

import math
from dataclasses import replace
from itertools import accumulate, takewhile

from packaging.version import Version

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Spec
from bisect_perf.environments.upgrades import Contents, Group, Present, Upgrades
from bisect_perf.investigation.revisions import tag_commit
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.stages import narrowed, search_stage
from bisect_perf.report.result import Culprit
from bisect_perf.search.bench import Untestable
from bisect_perf.search.findings import Step
from bisect_perf.search.history import History


def swap_test(session: Session, lead: Culprit) -> list[Culprit]:
    """Leads for the packages that hold the change; the lead itself where nothing else differs."""
    return _Swaps(session, lead).leads()


class _Swaps:
    def __init__(self, session: Session, lead: Culprit) -> None:
        self.session, self.lead = session, lead
        self.before, self.after = (session.lab.subjects[end].ready for end in (lead.before, lead.after))
        own = {lead.package}
        if not lead.commits:  # a source build holds no more than its own wheel
            own.update(self.before.companions(lead.package), self.after.companions(lead.package))
            own.update(lead.together_with)  # an earlier test found that they move together
        # The package under test is tried against its own requirements: that tells a raised pin from its code.
        self.upgrades = Upgrades(_contents(self.before), _contents(self.after), loose=frozenset(own))
        self.own = self.upgrades.differing & own
        self.groups = self.upgrades.groups(last=self.own)

    def leads(self) -> list[Culprit]:
        if self.upgrades.differing <= self.own:
            return [
                self.lead.model_copy(update={"together_with": self._partners(self.lead.package, self.own)})
            ]
        if len(self.groups) == 1:
            return [self._blaming(self.lead, self.groups[0], frozenset())]
        if self.own and not self.session.lab.is_testable(self._revision(self._all_but_own())):
            # Its old code does not run on the new dependencies; its new code may run on the old ones.
            first = self.upgrades.closure(self.own)
            self.groups.sort(key=lambda group: not group <= first)
        moved = list(accumulate(self.groups, frozenset.union, initial=frozenset[str]()))
        line = [self._revision(each) for each in moved]
        weights = {line[i + 1]: len(self.groups) for i, group in enumerate(self.groups) if group & self.own}
        history = History(
            dict(zip(line, [[], *([each] for each in line)], strict=False)), line[0], line[-1], weights
        )
        findings = search_stage(
            self.session, "packages", self.lead.package, history, len(self.upgrades.differing)
        )

        def group_of(step: Step) -> Group:
            return moved[line.index(step.after)] - moved[line.index(step.before)]

        for step in findings.offsets:
            self.session.book.offsets.append(
                self._blaming(narrowed(self.session, self.lead, step), group_of(step), frozenset())
            )
        return [
            self._blaming(
                narrowed(self.session, self.lead, step),
                group_of(step),
                self._accomplices(step, group_of(step), moved[line.index(step.before)]),
            )
            for step in findings.steps
        ]

    def _all_but_own(self) -> Group:
        return frozenset[str]().union(*takewhile(self.own.isdisjoint, self.groups))

    def _accomplices(self, step: Step, group: Group, earlier: Group) -> Group:
        """The smallest set of earlier moves without which this one makes no difference."""
        needed: Group = frozenset()
        candidates = [each for each in self.groups if each <= earlier]
        while candidates and not self._shows(step, group, needed):
            low, high = 0, len(candidates)  # it shows with the first `high` of them, and not with `low`
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (
                    (low, middle)
                    if self._shows(step, group, needed.union(*candidates[:middle]))
                    else (middle, high)
                )
            needed, candidates = needed | candidates[high - 1], candidates[: high - 1]
        return needed

    def _shows(self, step: Step, group: Group, beside: Group) -> bool:
        with_it = self.upgrades.closure(group | beside)
        before, after = self._revision(with_it - group), self._revision(with_it)
        if (before, after) == (step.before, step.after):
            return True
        try:
            pair = self.session.book.fast_and_slow(before, after)
            return self.session.holds(*pair, math.log(step.estimate.ratio)).verdict in ("slower", "unclear")
        except Untestable:
            return False

    def _revision(self, moved: Group) -> str:
        if not moved or moved == self.upgrades.differing:
            return self.lead.after if moved else self.lead.before
        pins = {name: pin for name, pin in self.before.venv.pins.items() if name not in moved}
        pins |= {name: pin for name, pin in self.after.venv.pins.items() if name in moved}
        surroundings = replace(
            self.after.spec.surroundings,
            pins=tuple(pins[name] for name in sorted(pins)),
            mode="exact",
            as_of=None,
        )
        label = f"{self.before.spec.label} + {min(moved) if len(moved) == 1 else f'{len(moved)} changes'}"
        for end in (self.before, self.after):  # keep the package's origin, for the report and for `verify`
            if end.spec.package and pins.get(end.spec.package.name) == end.venv.pins[end.spec.package.name]:
                return self.session.lab.add(replace(end.spec, surroundings=surroundings, name=label))
        return self.session.lab.add(Spec(surroundings, name=label))

    def _blaming(self, lead: Culprit, group: Group, accomplices: Group) -> Culprit:
        package = self.lead.package if group & self.own else self.upgrades.leader(group)
        changes: dict[str, object] = {"together_with": self._partners(package, group | accomplices)}
        if package != self.lead.package:
            forced_by = [
                self._described(name, package)
                for name in self.upgrades.requirers(package)
                if name not in group
            ]
            own = [self._described(self.lead.package, package)] if self.lead.package else []
            changes |= {"package": package, "brought_in_by": ", ".join(forced_by or own), "releases": None}
            changes |= {"commits": [], "commit_details": [], "submodule": "", "note": ""}
        return lead.model_copy(update=changes)

    def _partners(self, package: str, names: Group) -> list[str]:
        return sorted(({*self.lead.together_with} - self.upgrades.differing | names) - {package})

    def _described(self, name: str, dependency: str) -> str:
        if name == self.lead.package and self.lead.commits:
            return f"{name} commit {' or '.join(self.lead.commits[:3])}"
        release = f"{name} {self.after.venv.installed[name].version}"
        commits = (
            self._commits_that_require(name, dependency)
            if name in self.upgrades.requirers(dependency)
            else []
        )
        return f"{release}, commit {' and '.join(commits[:3])}" if commits else release

    def _commits_that_require(self, name: str, dependency: str) -> list[str]:
        """Read from the history, not timed: the swap test has cleared the package's own code."""
        session = self.session
        pins = [end.venv.pins.get(name) for end in (self.before, self.after)]
        if session.settings.releases_only or not session.sources.given_source(name):
            return []
        tags = [
            tag_commit(session, name, Version(pin.version)) if pin and pin.version else "" for pin in pins
        ]
        return (
            session.sources.project(name).repository.changing_requirement(dependency, *tags)
            if all(tags)
            else []
        )


def _contents(environment: Environment) -> Contents:
    return {
        name: Present(
            str(pin), environment.venv.installed[name].version, environment.venv.installed[name].requires
        )
        for name, pin in environment.venv.pins.items()
    }
