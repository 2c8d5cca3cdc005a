"""The one loop over open leads: each is followed to its end before the history that gave it goes on."""

from collections.abc import Callable, Iterator

from bisect_perf.investigation.leads import Holds, Lead, Proven
from bisect_perf.investigation.narrow.commits import within_a_commit, within_commits
from bisect_perf.investigation.narrow.interpreters import within_pythons
from bisect_perf.investigation.narrow.packages import within_packages
from bisect_perf.investigation.narrow.release_pair import within_a_release_pair
from bisect_perf.investigation.narrow.releases import within_releases
from bisect_perf.investigation.narrow.trail import Trail

_NARROWING: dict[Holds, Callable[[Lead, Trail], Iterator[Lead]]] = {
    "pythons": within_pythons,
    "packages": within_packages,
    "releases": within_releases,
    "release pair": within_a_release_pair,
    "commits": within_commits,
    "commit": within_a_commit,
}


def follow(trail: Trail) -> Iterator[Proven]:
    """Each culprit and offset as soon as it is proven, for as long as the ledger has room for more."""
    open_leads = [(trail.whole, _NARROWING[trail.whole.holds](trail.whole, trail))]
    while open_leads:
        lead, within = open_leads[-1]
        narrower = next(within, None) if trail.has_room(lead) else None
        if narrower is None:
            open_leads.pop()
        elif narrower.holds != "nothing":
            open_leads.append((narrower, _NARROWING[narrower.holds](narrower, trail)))
        elif narrower.pair == lead.pair and trail.is_accounted_for(lead):
            continue  # a lead is named itself only where nothing narrower is known
        elif proven := trail.test(narrower):
            yield proven
