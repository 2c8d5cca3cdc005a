"""A culprit is why the bad end is slow, so its step has to last until there."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bisect_perf.environments.spec import Spec
from bisect_perf.history.nightlies import commit_of
from bisect_perf.history.rewrites import rewriting
from bisect_perf.investigation.commit_line import CommitLine
from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.sampler import PLAIN_RATIO, Untestable

MOST_LOOKED_AT = 2  # later commits that rewrote its lines
NOISY_RUN, CAREFUL_RUNS = 0.1, 12  # a log ratio by which one pair of runs may be off
MOST_BROKEN = 3  # commits that are tried in the place of one


def taken_back(lead: Lead, trail: Trail) -> tuple[str, str] | None:
    """A later commit at which the step is gone again, and the last commit of the whole search."""
    commits = lead.commits
    if not commits or commits.missing or commits.submodule or not (last := _last_commit(lead)):
        return None
    git, level = commits.repository.git, abs(math.log(lead.ratio))
    if not (rewrites := rewriting(git, *commits.span, last, commits.guilty_at)[:MOST_LOOKED_AT]):
        return None
    with suppress(Untestable):
        before, after = trail.context.revisions.trusted(lead.specs)
        step = trail.estimate(before, after, level / 2)
        # What a partial fix leaves of a large step may still be the whole gap.
        gone = max(trail.pursuit.threshold, min(step, abs(math.log(trail.whole.ratio))) / 3)
        if step <= gone:
            return None
        for later in rewrites:
            onward = git.run("rev-list", "--reverse", "--ancestry-path", f"{later}..{last}").split()
            commit, fixed = _first_testable([later, *onward], after, lead, trail)
            if not fixed:
                continue
            if _is_level(before, fixed, step, gone, trail):
                return commit, last
            if later == rewrites[0]:  # another slowdown may have come in between
                earlier = git.run("rev-list", "--first-parent", f"-{MOST_BROKEN}", f"{later}^").split()
                _, slow = _first_testable(earlier, after, lead, trail)
                if slow and _falls_back((before, after), (slow, fixed), step, gone, trail):
                    return commit, last
    return None


def _falls_back(up: Sequence[Spec], down: Sequence[Spec], step: float, gone: float, trail: Trail) -> bool:
    """Whether the two changes leave less than `gone`. That is slight beside them, so both get more runs."""
    if trail.estimate(down[0], down[1], -step / 3) > -step / 3:
        return False
    rise = trail.pursuit.estimate([spec.id for spec in up], step / 2, least_runs=CAREFUL_RUNS)
    level = gone - rise
    return trail.pursuit.estimate([spec.id for spec in down], level, least_runs=CAREFUL_RUNS) < level


def _is_level(older: Spec, newer: Spec, step: float, gone: float, trail: Trail) -> bool:
    """One stray run must neither clear a culprit nor hide its revert, so where it could, more are made."""
    rise = trail.estimate(older, newer, gone)
    is_just_below = gone - NOISY_RUN < rise < gone
    is_unlike_the_step = rise >= gone and abs(rise - step) > max(step / 2, NOISY_RUN)
    if is_just_below or (is_unlike_the_step and step < math.log(PLAIN_RATIO)):
        rise = trail.pursuit.estimate([older.id, newer.id], gone, least_runs=CAREFUL_RUNS)
    return rise < gone


def _first_testable(commits: list[str], after: Spec, lead: Lead, trail: Trail) -> tuple[str, Spec | None]:
    for commit in commits[:MOST_BROKEN]:
        if trail.is_testable(spec := _stand_in(commit, after, lead, trail)):
            return commit, spec
    return "", None


def _last_commit(lead: Lead) -> str:
    assert lead.commits
    newest = [each.after for each in lead.lineage() if lead.package in each.after.venv.installed][-1]
    if newest.spec.commit and newest.spec.package and newest.spec.package.name == lead.package:
        return newest.spec.commit.hash
    return commit_of(newest.venv.installed[lead.package], lead.commits.repository)


def _stand_in(commit: str, after: Spec, lead: Lead, trail: Trail) -> Spec:
    """Unless the change may be native, that commit's files over the lead's newer side need no build."""
    assert lead.commits
    line, own, revisions = lead.commits.line, lead.commits.span[1], trail.context.revisions
    if commit == own:
        return after
    is_native = lead.after.has_extensions and line.repository.changing_more_than_python(*lead.commits.span)
    if not (line.rewound_from or is_native):
        copy = CommitLine(line.repository, after).without(commit, own, "moved on to", commit)
        if (
            trail.is_testable(copy)
            and revisions.ready(copy.id).fingerprint != revisions.ready(after.id).fingerprint
        ):
            return copy
    return replace(line, is_clean=True).at(commit)
