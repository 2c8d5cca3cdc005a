"""Narrowing a lead to a pair of neighbouring releases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from bisect_perf.environments.spec import Spec
from bisect_perf.history.catalog import Catalog
from bisect_perf.history.releases import between
from bisect_perf.investigation.ends.revisions import published
from bisect_perf.investigation.ends.versions import as_of_release
from bisect_perf.investigation.narrow.leads import Found, Lead
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.notes import Notes
from bisect_perf.result import Stage, StageKind
from bisect_perf.search.findings import Step
from bisect_perf.search.graph import Graph


class ReleaseHistory:
    kind: StageKind = "releases"

    def __init__(self, lead: Lead, inner: Sequence[Spec]) -> None:
        compiled = lead.before.is_compiled(lead.package) and lead.after.is_compiled(lead.package)
        self.specs: Sequence[Spec] = [
            lead.before.spec,
            *(replace(spec, compiled=compiled) for spec in inner),
            lead.after.spec,
        ]
        self.package, self.candidates = lead.package, len(inner) + 1
        self.graph = Graph.line([spec.id for spec in self.specs])

    def attributed(self, lead: Lead, step: Step) -> Lead:
        return _with_releases(lead)


def search_releases(
    lead: Lead, base: Spec, searcher: Searcher, catalog: Catalog, notes: Notes, *, dated: bool = False
) -> Iterator[Found]:
    """`base` is the environment in which the releases between the lead's pair are tried."""
    package, python = lead.package, base.surroundings.python.version
    first, second = (Version(end.venv.pins[package].version) for end in (lead.before, lead.after))
    releases = between(catalog.releases(package), *sorted((first, second)))
    if unsuitable := [str(release.version) for release in releases if not release.suits(python)]:
        notes.add(f"Skipped, having nothing for Python {python} here: {package} {', '.join(unsuitable)}.")
    inner = [
        (as_of_release(base, release) if dated else base).at(published(release))
        for release in (releases if first <= second else reversed(releases))
        if release.suits(python)
    ]
    if not inner:
        before, after = (spec.id for spec in lead.specs)
        stage = Stage(kind="releases", package=package, before=before, after=after, candidates=1)
        yield Found((_with_releases(lead),), stages=(stage,))
        return
    for found in searcher.locate(ReleaseHistory(lead, inner), lead):
        for pair in found.leads:
            notes.observer.note(f"{package} {' to '.join(pair.releases or ())}: ×{pair.estimate.ratio:.3g}.")
        yield found


def _with_releases(lead: Lead) -> Lead:
    versions = (end.venv.pins[lead.package].version for end in (lead.before, lead.after))
    older, newer = sorted(versions, key=Version)
    return replace(lead, releases=(older, newer))
