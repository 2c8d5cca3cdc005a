"""Following a lead down: environments to packages, packages to releases, releases to commits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.ends.versions import Ends
from bisect_perf.investigation.narrow.guesses import search_suspects_first
from bisect_perf.investigation.narrow.interpreters import search_interpreters
from bisect_perf.investigation.narrow.leads import Found, Lead, each_lead, or_else
from bisect_perf.investigation.narrow.nightlies import search_from_releases
from bisect_perf.investigation.narrow.packages import swap_test
from bisect_perf.investigation.narrow.releases import search_releases
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.narrow.tags import holding
from bisect_perf.investigation.notes import Notes
from bisect_perf.system.addresses import split_git_revision

Visited = frozenset[str]  # the packages that led here, so that two which pin each other do not loop


@dataclass(frozen=True)
class Tracer:
    """Yields what each stage found at once, so that a stop loses nothing. The leads in it are final."""

    searcher: Searcher
    sources: Sources
    notes: Notes

    def trace(self, lead: Lead, ends: Ends) -> Iterator[Found]:
        if not ends.named:
            yield from each_lead(search_interpreters(lead, self.searcher, self.notes), self._among_packages)
            return
        good, bad = map(self.searcher.measurer.environment, (ends.good, ends.bad))
        base = ends.good.pinning((bad.pins_besides(lead.package) | good.pins_besides(lead.package)).values())
        if ends.good.published:
            yield from self._among_releases(lead, base, frozenset(), dated=ends.dated)
        else:
            founds = search_suspects_first(lead, lead.specs, base, self.searcher, self.sources, self.notes)
            yield from each_lead(
                founds, lambda each: self._settled(self._with_tagged_releases(each, ends), frozenset())
            )

    def _among_packages(self, lead: Lead) -> Iterable[Found]:
        if lead.kind == "interpreter":
            return [Found((lead,))]
        return each_lead(
            swap_test(lead, self.searcher, self.sources), partial(self._in_dependency, visited=frozenset())
        )

    def _among_releases(
        self, lead: Lead, base: Spec, visited: Visited, *, dated: bool = False
    ) -> Iterator[Found]:
        def within(pair: Lead) -> Iterator[Found]:
            yield Found(pair=pair)
            yield from each_lead(swap_test(pair, self.searcher, self.sources), follow)

        def follow(blamed: Lead) -> Iterator[Found]:
            if blamed.package != lead.package:
                return self._in_dependency(blamed, visited | {lead.package})
            founds = search_from_releases(blamed, self.searcher, self.sources, self.notes)
            return each_lead(founds, partial(self._settled, visited=visited))

        catalog = self.sources.catalog
        return each_lead(search_releases(lead, base, self.searcher, catalog, self.notes, dated=dated), within)

    def _settled(self, lead: Lead, visited: Visited) -> Iterator[Found]:
        """A commit may have changed only which dependencies are installed."""

        def follow(blamed: Lead) -> Iterable[Found]:
            if blamed.package == lead.package:
                return [Found((blamed,))]
            return self._in_dependency(blamed, visited | {lead.package})

        founds = swap_test(lead, self.searcher, self.sources) if lead.commits else []
        return each_lead(or_else(founds, lead), follow)

    def _in_dependency(self, lead: Lead, visited: Visited) -> Iterator[Found]:
        before, after = (end.venv.pins.get(lead.package) for end in (lead.before, lead.after))
        self.notes.observer.note(f"{lead.package} carries the change: ×{lead.estimate.ratio:.3g}.")
        if before is None or after is None:
            yield Found((replace(lead, note=f"{after} was added." if after else f"{before} was removed."),))
        elif lead.package in visited:
            yield Found((lead,))
        elif not before.url and not after.url:
            yield from self._among_releases(lead, holding(lead), visited)
        elif (
            (old := split_git_revision(before.url))
            and (new := split_git_revision(after.url))
            and not self.sources.settings.releases_only
        ):
            base = holding(lead)
            hashes = [self.sources.adopt(lead.package, url).resolve(name) or name for url, name in (old, new)]
            ends = [base.at(Commit(each)) for each in hashes]
            founds = search_suspects_first(lead, ends, base, self.searcher, self.sources, self.notes)
            yield from each_lead(or_else(founds, lead), partial(self._settled, visited=visited))
        else:
            note = "It does not come from the index, so its releases were not searched."
            yield Found((replace(lead, note=note),))

    def _with_tagged_releases(self, lead: Lead, ends: Ends) -> Lead:
        """Where the ends were versions, name the tagged pair between them that holds the commit."""
        versions = sorted(end.version for end in ends.named if end.version)
        if len(versions) < 2 or not lead.after.spec.commit:
            return lead
        repository = self.sources.repository(lead.package)
        containing = repository.tags_containing(lead.after.spec.commit.hash)
        tags = version_tags(repository.tags, lead.package)
        inner = [each for each in tags if versions[0] < each < versions[1] and not each.is_prerelease]
        newer = min((each for each in inner if tags[each] in containing), default=versions[1])
        older = max((each for each in inner if each < newer), default=versions[0])
        return replace(lead, releases=(str(older), str(newer)))
