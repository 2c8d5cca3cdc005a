"""Narrowing a pair of releases by the development wheels between them, before anything is built."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from bisect_perf.environments.sources import Sources
from bisect_perf.history.nightlies import nightlies_between
from bisect_perf.investigation.ends.revisions import published
from bisect_perf.investigation.narrow.leads import Found, Lead, each_lead, or_else
from bisect_perf.investigation.narrow.releases import ReleaseHistory
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.narrow.tags import holding, search_between_tags
from bisect_perf.investigation.notes import Notes


def search_from_releases(lead: Lead, searcher: Searcher, sources: Sources, notes: Notes) -> Iterator[Found]:
    """On to the commits of a release pair, by way of its nightlies if an index has any."""
    base, (first, second) = (
        holding(lead),
        (Version(end.venv.pins[lead.package].version) for end in (lead.before, lead.after)),
    )
    releases, python = sources.catalog.releases(lead.package), base.surroundings.python.version
    nightlies = nightlies_between(releases, min(first, second), max(first, second), python)
    if not nightlies:
        return search_between_tags(lead, searcher, sources, notes)

    def onward(pair: Lead) -> Iterator[Found]:
        if pair is not lead:
            notes.add(f"Its development wheels put a step between {' and '.join(pair.releases or ())}.")
        yield Found(pair=pair)
        for found in search_between_tags(pair, searcher, sources, notes):
            yield found.leading_to(
                replace(each, releases=lead.releases) if each.commits else each for each in found.leads
            )

    inner = [base.at(published(each)) for each in nightlies[:: 1 if first < second else -1]]
    title = f"Searching {len(inner):,} development wheels of {lead.package}"
    return each_lead(or_else(searcher.locate(ReleaseHistory(lead, inner), lead, title), lead), onward)
