"""Narrowing a lead to a pair of neighbouring releases."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from bisect_perf.environments.spec import Spec
from bisect_perf.history.releases import between
from bisect_perf.investigation.ends.revisions import published
from bisect_perf.investigation.ends.versions import as_of_release
from bisect_perf.investigation.leads import Holds, Lead
from bisect_perf.investigation.narrow.searching import History, Searching
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.steer.finder import Step
from bisect_perf.search.steer.graph import Graph


def within_releases(lead: Lead, trail: Trail) -> Iterator[Lead]:
    """Other packages may differ between the two of a pair, so those are told apart next."""
    base, (first, second) = lead.environment_between(), versions_of(lead)
    python, notes = base.surroundings.python.abi, trail.context.notes
    releases = between(trail.context.sources.catalog.releases(lead.package), *sorted((first, second)))
    if unsuitable := [str(release.version) for release in releases if not release.suits(python)]:
        notes.add(
            f"Skipped, with nothing for Python {python.version} here: {lead.package} {', '.join(unsuitable)}."
        )
    inner = [
        (as_of_release(base, release) if lead.is_dated else base).at(published(release))
        for release in sorted(releases, key=lambda each: each.version, reverse=first > second)
        if release.suits(python)
    ]
    for pair in Searching(release_history(lead, inner, "packages"), lead, trail).leads():
        if inner:
            notes.observer.note(f"{lead.package} {' to '.join(pair.releases or ())}: ×{pair.ratio:.3g}.")
        yield pair


def release_history(lead: Lead, inner: Sequence[Spec], holds: Holds) -> History:
    """`holds` is what each of its pairs does."""

    def attribute(pair: Lead, _: Step) -> Lead:
        older, newer = sorted(
            (end.venv.pins[pair.package].version for end in (pair.before, pair.after)), key=Version
        )
        return replace(pair, holds=holds, releases=(older, newer))

    compiled = lead.before.is_compiled(lead.package) and lead.after.is_compiled(lead.package)
    specs = [lead.before.spec, *(replace(spec, compiled=compiled) for spec in inner), lead.after.spec]
    graph = Graph.line([spec.id for spec in specs])
    return History("releases", lead.package, len(inner) + 1, specs, graph, attribute)


def versions_of(lead: Lead) -> list[Version]:
    return [Version(end.venv.pins[lead.package].version) for end in (lead.before, lead.after)]
