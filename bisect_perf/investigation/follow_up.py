"""What a maintainer would ask next: why, what else changed, and whether it is fixed already."""

import math
import shlex
from contextlib import suppress
from dataclasses import replace

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.spec import Origin
from bisect_perf.explain.change import read_change
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.revisions import published
from bisect_perf.investigation.ends.versions import Ends
from bisect_perf.investigation.gap import verdict_on
from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.result import Explanation
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.git import RepositoryUnreachable
from bisect_perf.system.uv import IndexUnreachable


def explain(lead: Lead, context: Context, *, with_profile: bool) -> Explanation:
    explanation, change, sources = Explanation(), None, context.sources
    if commits := lead.commits:
        change = read_change(commits.repository.git, *commits.span, commits.repository.address, tip="HEAD")
        explanation.files, explanation.pull_request = change.files, change.pull_request
        explanation.new_variables = change.new_variables
        if change.new_variables and lead.package == sources.package.name and not commits.submodule:
            before, after = lead.releases or commits.span
            sides = [before, after, shlex.join([after, *(f"{name}=VALUE" for name in change.new_variables)])]
            dropped = dict.fromkeys(
                ("--good", "--bad", "--check-latest", "--no-profile", "--skip", "--undo", "--thorough")
            )
            command_line = sources.settings.command_line
            explanation.compare_command = command_line.changed({"--side": sides, **dropped}, "compare")
    if context.profiler and with_profile:
        explanation.profile, explanation.profile_note = context.profiler.rows(lead, change)
    return explanation


def check_latest(ends: Ends, trail: Trail, context: Context) -> str:
    """Gives what is no longer slow, if anything is."""
    if not ends.named or ends.seeking == "fix":
        return ""
    sources, notes = context.sources, context.notes
    notes.observer.stage("Checking whether it is fixed")
    package, settings = sources.package.name, sources.settings
    bad, gap = ends.named[1], math.log(trail.whole.ratio)
    base = ends.bad.within(replace(ends.bad.surroundings, as_of=settings.as_of))

    def is_fixed(origin: Origin, title: str, revision: str) -> bool:
        try:
            judgement = verdict_on(ends.good, base.at(origin), trail.whole.metric, trail.whole.ratio, context)
        except Untestable:
            notes.add(f"{title} could not be tested.")
            return False
        state = {"slower": "still slow", "unclear": "unclear"}.get(judgement.verdict, "no longer slow")
        if state == "still slow" and math.log(judgement.estimate.interval[1]) < 0.75 * gap:
            state = "partly fixed"
        notes.add(f"{title} is {state}: ×{judgement.estimate.ratio:.3g} against {ends.good.label}.")
        if state in ("no longer slow", "partly fixed"):
            notes.advise(
                "To find the fix:",
                {"--good": revision, "--bad": settings.bad or bad.text, "--check-latest": None},
            )
        return state == "no longer slow"

    with suppress(IndexUnreachable):
        python = base.surroundings.python.abi
        releases = sources.catalog.releases(package) if bad.version else []
        usable = [r for r in releases if r.suits(python) and not r.yanked and not r.version.is_prerelease]
        if usable and bad.version and (newest := usable[-1].version) > bad.version:
            if is_fixed(published(usable[-1]), f"The newest release, {newest},", str(newest)):
                return str(newest)
        elif usable:
            notes.add(f"There is no release after {bad.label}.")
    with suppress(RepositoryUnreachable, IndexUnreachable):
        tip = None if settings.releases_only else sources.repository(package).resolve("HEAD")
        if tip and is_fixed(Commit(tip, clean=True), f"The default branch, at {tip[:8]},", tip):
            return "the default branch"
    return ""
