"""From a pair of published releases to source builds of their tags."""

import math
from dataclasses import replace

from packaging.version import Version

from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Commit, Package, Spec
from bisect_perf.history.releases import IndexUnreachable
from bisect_perf.history.repository import RepositoryUnreachable
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.commits import (
    as_fallback,
    rebuilt_clean,
    search_commits,
    slow_side_lost_extensions,
)
from bisect_perf.investigation.revisions import tag_commit
from bisect_perf.investigation.session import Session
from bisect_perf.lab.lab import FELL_BACK
from bisect_perf.report.result import Culprit
from bisect_perf.search.bench import Untestable


def holding(session: Session, lead: Culprit) -> Spec:
    """The lead's package, with everything else as the lead's later environment has it."""
    before, after = (session.lab.subjects[end].ready for end in (lead.before, lead.after))
    companions = {*before.companions(lead.package), *after.companions(lead.package)}
    pins = tuple(after.pins_besides(lead.package).values())
    surroundings = replace(
        after.spec.surroundings, mode="hold", pins=pins, companions=tuple(sorted(companions))
    )
    own = after.spec.package
    return Spec(surroundings, own if own and own.name == lead.package else Package(lead.package))


def search_between_tags(session: Session, lead: Culprit) -> list[Culprit]:
    """The commits that hold a release pair's change, or the pair itself where they cannot be searched."""
    unsearched = as_fallback(session, lead) if slow_side_lost_extensions(session, lead) else lead
    if session.settings.releases_only:
        return [unsearched]
    try:
        return _Tagged(session, lead).search(unsearched)
    except (RepositoryUnreachable, IndexUnreachable) as error:
        name = "" if lead.package == session.sources.main_package else f"{lead.package}="
        words = session.settings.command_line.values("--repo") if name else []
        session.advise(
            "To go on to the commit, clone the repository and pass it.", {"--repo": [*words, f"{name}PATH"]}
        )
        return [_noting(unsearched, error.message)]


def _noting(lead: Culprit, why: str) -> Culprit:
    return lead.model_copy(update={"note": lead.note or f"Commits were not searched. {why}"})


class _Tagged:
    def __init__(self, session: Session, lead: Culprit) -> None:
        self.session, self.lead, self.lab = session, lead, session.lab
        self.repository = session.sources.project(lead.package).repository
        self.base = holding(session, lead)
        self.published = lead.before, lead.after
        self.versions = [
            Version(self.lab.subjects[end].ready.venv.pins[lead.package].version) for end in self.published
        ]

    def search(self, unsearched: Culprit) -> list[Culprit]:
        session, package = self.session, self.lead.package
        session.observer.stage(f"Building {package} {self.versions[0]} and {self.versions[1]} from source")
        tags = [tag_commit(session, package, version) for version in self.versions]
        commits = [tag or self._beyond(side, "has no tag") for side, tag in enumerate(tags)]
        slow_commit = session.book.fast_and_slow(*commits)[1]
        if unsearched.kind == "packaging" and self.repository.has_native_source(slow_commit):
            return [unsearched]
        ends = self._built(commits, tags)
        if reason := self._hopeless(ends):
            return [_noting(unsearched, reason)]
        if not self._gap_is_gone(ends):
            return self._commits_between(ends, beyond_tags=not all(tags))
        if any(map(self._lost_extensions, self.published, ends)):
            session.advise(
                "Install a compiler and what the package's extensions need, and run the same command."
            )
            return [
                _noting(unsearched, "Built here, it lacks the compiled extensions of its published wheels.")
            ]
        if wrong := [
            side for side in (0, 1) if tags[side] and self._changed_sources(self.published[side], ends[side])
        ]:
            for side in wrong:
                commits[side], tags[side] = self._beyond(side, "differs from its tag"), ""
            if not self._gap_is_gone(ends := self._built(commits, tags)):
                return self._commits_between(ends, beyond_tags=True)
        elif not all(tags):
            return [
                _noting(unsearched, "A release has no tag, and the commits around it do not show the change.")
            ]
        note = "Built from source, the releases do not show this gap: it lies in their packaging."
        return [self.lead.model_copy(update={"kind": "packaging", "note": note})]

    def _commits_between(self, ends: list[str], *, beyond_tags: bool) -> list[Culprit]:
        book, lead = self.session.book, self.lead
        open_questions, was_gradual, book.gradual = len(book.suspects), book.gradual, False
        found = search_commits(
            self.session, lead.model_copy(update={"before": ends[0], "after": ends[1]}), self.base
        )
        answered = book.gradual or len(book.suspects) > open_questions
        book.gradual |= was_gradual
        if beyond_tags:
            found = list(filter(self._was_released, found))
        if found or self.lab.stopped or (answered and all(map(self.lab.is_testable, ends))):
            return found
        return [
            lead.model_copy(update={"note": "The commits that can be built and run do not show the change."})
        ]

    def _lost_extensions(self, published: str, built: str) -> bool:
        release, build = (self.lab.subjects[end].environment for end in (published, built))
        package = self.lead.package
        return bool(release and build and release.is_compiled(package) and not build.is_compiled(package))

    def _beyond(self, side: int, reason: str) -> str:
        """The nearest tag outside the pair, or else the start or the tip of the history."""
        version, package = self.versions[side], self.lead.package
        tags = version_tags(self.repository.tags, package)
        if version < self.versions[1 - side]:
            nearest = max((other for other in tags if other < version), default=None)
            fallback = self.repository.root("HEAD"), "the first commit"
        else:
            nearest = min((other for other in tags if other > version), default=None)
            fallback = self.repository.resolve("HEAD") or "", "the default branch"
        commit, name = (tag_commit(self.session, package, nearest), tags[nearest]) if nearest else fallback
        self.session.note(f"{package} {version} {reason}, so the search extends to {name}.")
        return commit

    def _built(self, commits: list[str], tags: list[str]) -> list[str]:
        labels = [
            f"{version} from source" if tag else "" for version, tag in zip(self.versions, tags, strict=True)
        ]
        return [
            self.lab.add(self.base.at(Commit(commit), label))
            for commit, label in zip(commits, labels, strict=True)
        ]

    def _hopeless(self, ends: list[str]) -> str:
        """With one broken end the search works inward; with two for want of a tool, nothing will build."""
        self.lab.foresee([self.lab.spec(end) for end in ends])
        testable = [end for end in ends if self.lab.is_testable(end)]
        fallen = [
            end
            for release, end in zip(self.published, ends, strict=True)
            if self._lost_extensions(release, end)
        ]
        if len(testable) == 2 and len(fallen) == 1:
            self.lab.subjects[fallen[0]].fault = CannotInstall(FELL_BACK)
        if testable:
            return ""
        tools = [fault.missing_tool for end in ends if (fault := self.lab.subjects[end].fault)]
        if all(tools):
            self.session.advise(f"Install {tools[0]} and run the same command to go on to the commit.")
            return f"Building them needs {tools[0]}."
        return ""

    def _gap_is_gone(self, ends: list[str]) -> bool:
        try:
            verdict = self.session.holds(
                *self.session.book.fast_and_slow(*ends), math.log(self.lead.ratio)
            ).verdict
            if verdict in ("same", "faster") and (clean := rebuilt_clean(self.session, ends)) != ends:
                ends[:] = clean
                return self._gap_is_gone(ends)
        except Untestable:
            return False
        return verdict in ("same", "faster")

    def _changed_sources(self, first: str, second: str) -> set[str]:
        hashes = [self.lab.subjects[end].ready.venv.file_hashes(self.lead.package) for end in (first, second)]
        changed = (file for file in {*hashes[0], *hashes[1]} if hashes[0].get(file) != hashes[1].get(file))
        return {file for file in changed if file.endswith(".py") and "version" not in file.rpartition("/")[2]}

    def _was_released(self, culprit: Culprit) -> bool:
        """A search beyond the tags may meet another release's change, in files that this pair left alone."""
        changed = self._changed_sources(culprit.before, culprit.after)
        return not changed or bool(changed & self._changed_sources(*self.published))
