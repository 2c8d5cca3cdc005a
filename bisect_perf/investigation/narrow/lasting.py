"""A culprit is why the bad end is slow, so its step has to last until there."""

import math
from contextlib import suppress

from bisect_perf.environments.spec import Spec
from bisect_perf.history.nightlies import commit_of
from bisect_perf.history.rewrites import rewriting
from bisect_perf.investigation.commit_line import CommitLine
from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.sampler import Untestable

MOST_LOOKED_AT = 2  # later commits that rewrote its lines


def taken_back(lead: Lead, trail: Trail) -> tuple[str, str] | None:
    """A later commit at which the step is gone again, and the last commit of the whole search."""
    commits = lead.commits
    if not commits or commits.missing or commits.submodule or not (last := _last_commit(lead)):
        return None
    level = max(trail.pursuit.threshold, abs(math.log(lead.ratio)) / 3)
    for later in rewriting(commits.repository.git, *commits.span, last)[:MOST_LOOKED_AT]:
        with suppress(Untestable):
            if trail.estimate(lead.before.spec, _stand_in(later, lead, trail), level) < level:
                return later, last
    return None


def _last_commit(lead: Lead) -> str:
    assert lead.commits
    newest = [each.after for each in lead.lineage() if lead.package in each.after.venv.installed][-1]
    if newest.spec.commit and newest.spec.package and newest.spec.package.name == lead.package:
        return newest.spec.commit.hash
    return commit_of(newest.venv.installed[lead.package], lead.commits.repository)


def _stand_in(commit: str, lead: Lead, trail: Trail) -> Spec:
    """Where nothing is compiled, that commit's files over the lead's own need no build."""
    assert lead.commits
    line = lead.commits.line
    if not (line.rewound_from or lead.after.has_extensions):
        copy = CommitLine(line.repository, lead.after.spec).without(
            commit, lead.commits.span[1], "moved on to", commit
        )
        if (
            trail.is_testable(copy)
            and trail.context.revisions.ready(copy.id).fingerprint != lead.after.fingerprint
        ):
            return copy
    return line.at(commit)
