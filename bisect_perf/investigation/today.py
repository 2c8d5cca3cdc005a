"""What someone who only uses the package can do today: upgrade, or pin."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.version import Version

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.ends.revisions import published
from bisect_perf.investigation.ends.versions import Ends
from bisect_perf.investigation.gap import verdict_on
from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.git import RepositoryUnreachable
from bisect_perf.system.uv import IndexUnreachable

STILL_SLOW, PARTLY_FIXED, FIXED = "still slow", "partly fixed", "no longer slow"
RUNS_FOR_GOOD_NEWS = 4
NO_LONGER_SLOW = math.log(1.3)  # at most, however large the gap was
WORTH_A_PIN = 1 / 3  # of the largest step's time
MOST_OF_THE_GAP = 0.75  # of which less is left where it is partly fixed


@dataclass(frozen=True)
class Today:
    newest: str = ""  # a sentence on the newest release
    fixed_in: str = ""


def requirement_for(trail: Trail, today: Today) -> str:
    """Empty where no release holds the main culprit."""
    largest = max(trail.culprits, key=trail.added_share)
    main, least = largest.lead, trail.added_share(largest) * WORTH_A_PIN
    own = [
        each.lead
        for each in trail.culprits
        if each.lead.package == main.package and trail.added_share(each) >= least
    ]
    if not (versions := [Version(lead.releases[1]) for lead in own if lead.releases]):
        return ""
    if trail.seeking == "fix":
        return f"{main.package}>={max(versions).public}"
    if today.fixed_in and " " not in today.fixed_in:
        return f"{main.package}>={today.fixed_in}"
    return f"{main.package}<{min(versions).public}"


def look_ahead(ends: Ends, culprit: Lead, trail: Trail, write_out: Callable[[], None]) -> Today:
    """At the newest release where that is cheap, and with --check-latest at the default branch too."""
    context = trail.context
    is_main, is_asked = culprit.package == trail.whole.package, context.settings.check_latest
    if ends.seeking == "fix" or culprit.kind == "interpreter" or not (culprit.releases or is_asked):
        return Today()
    if is_main or (is_asked and ends.named):
        lead, fast, base = trail.whole, ends.good, ends.bad
    else:
        lead, fast, base = culprit, culprit.before.spec, culprit.environment_between()
    base = base.within(replace(base.surroundings, as_of=context.settings.as_of))
    today = Today()
    with suppress(IndexUnreachable):
        today = _newest_release(lead, fast, base, trail, write_out)
    if today.fixed_in or not (is_asked and ends.named) or context.settings.releases_only:
        return today
    with suppress(RepositoryUnreachable, IndexUnreachable):
        if tip := context.sources.repository(lead.package).resolve("HEAD"):
            write_out()
            state, news = _state_of(base.at(Commit(tip, clean=True)), tip, fast, lead, trail)
            context.notes.add(f"The default branch, at {tip[:8]}, {news}")
            return replace(today, fixed_in="the default branch" if state == FIXED else "")
    return today


def _newest_release(lead: Lead, fast: Spec, base: Spec, trail: Trail, write_out: Callable[[], None]) -> Today:
    context, pin = trail.context, trail.whole.after.venv.pins.get(lead.package)
    if not pin or (pin.url and not context.settings.check_latest):  # the index may have another of that name
        return Today()
    python, slow = base.surroundings.python.abi, trail.whole.after.venv.installed[lead.package]
    releases = [each for each in context.sources.catalog.releases(lead.package) if not each.yanked]
    usable = [each for each in releases if each.suits(python) and not each.version.is_prerelease]
    if not usable:
        return Today()
    newest = usable[-1]
    here = (
        ""
        if newest.version >= max(each.version for each in releases if not each.version.is_prerelease)
        else f" for Python {python.version}"
    )
    title = f"The newest release{here}, {newest.version},"
    if newest.version <= Version(slow.version):
        return Today(f"There is no release{here} after {slow.version}.")
    if not (context.settings.check_latest or newest.has_wheel(python)):
        return Today(f"{title} was not tried, since it would have to be built.")
    write_out()
    context.observer.stage(f"Trying the newest release, {newest.version}")
    state, news = _state_of(base.at(published(newest)), str(newest.version), fast, lead, trail)
    return Today(f"{title} {news}", str(newest.version) if state == FIXED else "")


def _state_of(later: Spec, revision: str, fast: Spec, lead: Lead, trail: Trail) -> tuple[str, str]:
    """With the end of a sentence. Unasked, a few runs have to do, and a few more for good news."""
    context, gap = trail.context, math.log(lead.ratio)
    try:
        if context.settings.check_latest:
            judgement = verdict_on(fast, later, lead.metric, lead.ratio, context)
            state = {"slower": STILL_SLOW, "unclear": "unclear"}.get(judgement.verdict, FIXED)
            figure, most = f"×{judgement.estimate.ratio:.3g}", math.log(judgement.estimate.interval[1])
        else:
            if (most := trail.estimate(fast, later, gap / 2)) < MOST_OF_THE_GAP * gap:
                most = trail.pursuit.estimate([fast.id, later.id], gap / 3, least_runs=RUNS_FOR_GOOD_NEWS)
            state, figure = (
                FIXED if most < min(gap / 3, NO_LONGER_SLOW) else STILL_SLOW,
                f"about ×{math.exp(most):.3g}",
            )
    except Untestable:
        context.revisions.overcome.add(later.id)
        return "", "could not be tested."
    if state == STILL_SLOW and most < MOST_OF_THE_GAP * gap:
        state = PARTLY_FIXED
    if state in (FIXED, PARTLY_FIXED) and lead is trail.whole:
        ends = {"--good": revision, "--bad": context.settings.bad or lead.after.spec.label}
        context.notes.advise("To find the fix:", {**ends, "--check-latest": None})
    return state, f"is {state}: {figure} against {fast.label}."
