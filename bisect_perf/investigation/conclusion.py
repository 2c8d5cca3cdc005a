"""From what is known to a bisection's answer. The only maker of Culprit, and only from a Proof."""

import math
from collections.abc import Mapping

from bisect_perf.explain.bundled import bundled_differences
from bisect_perf.investigation.accounting import unmeasured, why_nothing_was_measured
from bisect_perf.investigation.case import Case
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.gap import Gap
from bisect_perf.investigation.leads import Lead, Proven
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.investigation.notes import Notes
from bisect_perf.investigation.ranking import WALL, metrics_of
from bisect_perf.investigation.today import requirement_for
from bisect_perf.investigation.undoing import can_be_undone
from bisect_perf.result import Answer, Culprit, MetricEffect, Outcome, Suspect
from bisect_perf.search.stats.evidence import Judgement
from bisect_perf.search.steer.ledger import LARGE_REST


def unanswered(context: Context, reason: str) -> Answer:
    """For a run that was stopped before any two revisions were compared. Their first runs may still tell."""
    stop = context.measurer.limits.stop
    sides = [] if stop and isinstance(stop.error, Exception) else [spec.id for spec in context.measurer.ends]
    is_begun = bool(sides) and sides[0] in context.measurer.cold_runs
    return Answer(outcome="inconclusive", reason=reason, metric=WALL, sides=sides if is_begun else [])


def conclude(case: Case, notes: Notes, stopped: str) -> Answer:
    """`stopped` says why the work is not finished, if it is not."""
    context, gap = case.context, case.gap
    if not (gap and case.ends):
        return unanswered(context, stopped)
    # This comes first, since it may retract a step.
    open_stretches = {name: _suspects(trail, case) for name, trail in case.trails.items()}
    culprits, judgements = case.culprits, case.judgements
    traced = [name for name in case.trails if judgements[name].verdict != "same"]
    metric = culprits[0].lead.metric if culprits else next(iter(traced), gap.metric)
    trail = case.trails.get(metric) if culprits or traced else None
    suspects = open_stretches[metric] if trail else []
    offsets = [each for each in trail.proven if each not in trail.culprits] if trail else []
    outcome, reason = _outcome(case, gap, judgements, trail, suspects, stopped, notes)
    steps = [_culprit(each, judgements, case) for each in [*culprits, *offsets]]
    own_share = sum(step.share for step in steps if step.metric == metric)
    _remark(case, gap, judgements, metric, outcome, stopped, notes)
    if culprits and trail and trail.pursuit.ledger.leaves(0) and not (stopped or context.settings.thorough):
        left = f"{max(0, 1 - sum(map(trail.added_share, trail.proven))):.0%} of the gap is left."
        notes.advise(f"{left} To search that however long it takes:", {"--thorough": True})
    difference = context.measurer.book.output_difference(gap.good.id, gap.bad.id)
    metrics = metrics_of(gap.first_run)
    worse = [name for name in gap.worse if judgements[name].verdict == "slower"]
    return Answer(
        outcome=outcome,
        reason=reason,
        metric=metrics[metric],
        metrics=list(metrics.values()),
        seeking=case.ends.seeking,
        sides=[gap.good.id, gap.bad.id],
        culprits=steps[: len(culprits)],
        offsets=sorted(steps[len(culprits) :], key=lambda step: step.share),
        suspects=suspects,
        fixed_in=case.today.fixed_in,
        newest=case.today.newest,
        requirement=requirement_for(trail, case.today) if trail and trail.culprits else "",
        stages=trail.stages() if trail else [],
        ends=_effects(judgements),
        unmeasured=unmeasured([gap.good, gap.bad], context),
        regressions=[name for name in worse if name in gap.asked or name in case.trails],
        unexplained=1 - own_share if metric in worse else None,
        output_differences={1: difference} if difference else {},
    )


def _suspects(trail: Trail, case: Case) -> list[Suspect]:
    """The narrowest first. Mere doubt counts only while no culprit is known, or where the rest is large."""
    in_doubt_too = not trail.culprits or trail.pursuit.ledger.leaves(LARGE_REST)
    suspects = [
        each for search in reversed(trail.searches) for each in search.suspects(in_doubt_too=in_doubt_too)
    ]
    if not trail.pursuit.ledger.seems_open:  # what steering still doubts there is noise
        return []
    answered = {each.lead.pair for each in [*trail.proven, *case.culprits]}
    return list(
        {
            (each.before, each.after): each for each in suspects if (each.before, each.after) not in answered
        }.values()
    )


def _outcome(
    case: Case,
    gap: Gap,
    judgements: Mapping[str, Judgement],
    trail: Trail | None,
    suspects: list[Suspect],
    stopped: str,
    notes: Notes,
) -> tuple[Outcome, str]:
    settings = case.context.settings
    if case.culprits:
        return "found", ""
    if gap.has_equal_files:
        return "no-regression", "Both ends install the same files."
    if any(judgements[name].verdict == "slower" for name in gap.worse):
        if trail and any(search.creeps() for search in trail.searches) and not (suspects or stopped):
            return "gradual", "No single change holds a tenth of the gap and the minimum effect."
        return "inconclusive", stopped or "The ends differ, but no step between them could be confirmed."
    if why := why_nothing_was_measured(gap.first_run, case.context):
        return "inconclusive", f"{why} It may never reach its work."
    verdicts = [judgements[name].verdict if name in judgements else "unclear" for name in gap.asked]
    if faster := verdicts.count("faster"):
        swapped = {"--good": settings.bad or gap.bad.label, "--bad": settings.good or gap.good.label}
        notes.advise("To search the other way round:", swapped)
    if "unclear" in verdicts or gap.worse:
        reason = stopped or "The noise is too large to tell whether the ends differ."
        hiding = could_hide({name: judgements[name] for name in gap.asked if name in judgements})
        return "inconclusive", f"{reason} {hiding}".strip()
    if 2 * faster >= len(verdicts):
        return "no-regression", "The ends are the other way round: --bad is the faster one."
    if faster:
        return "no-regression", f"Of {len(verdicts)} metrics, none got worse and {faster} got better."
    return "no-regression", f"Any slowdown is below the minimum effect, {settings.min_effect * 100:g}%."


def could_hide(judgements: Mapping[str, Judgement]) -> str:
    """Of the metrics that are unclear; "" where there is none, or the worst shows its slowdown openly."""
    bounds = {name: each.estimate for name, each in judgements.items() if each.verdict == "unclear"}
    worst = max(bounds, key=lambda name: bounds[name].interval[1], default="")
    if not worst or bounds[worst].at_least or bounds[worst].interval[0] > 1:
        return ""
    return f"A slowdown of up to {max(bounds[worst].interval[1] - 1, 0):.0%} could still hide, in {worst}."


def _remark(
    case: Case,
    gap: Gap,
    judgements: Mapping[str, Judgement],
    metric: str,
    outcome: Outcome,
    stopped: str,
    notes: Notes,
) -> None:
    """On what the answer leaves open."""
    context, culprits = case.context, case.culprits
    if stopped and outcome != "inconclusive":
        notes.add(f"{stopped} There may be further culprits." if culprits else stopped)
    elif not stopped and outcome == "inconclusive" and not why_nothing_was_measured(gap.first_run, context):
        notes.advise(
            "Less noise would help: close other programs, make the workload longer, or have it print "
            "its own timing. `perf-bisect doctor` shows what this machine can resolve."
        )
    if outcome == "no-regression" and any(
        context.measurer.cold_runs[end.id].left_state for end in (gap.good, gap.bad)
    ):
        notes.advise("Runs found the files that earlier ones had written. To time cold runs, add --fresh.")
    if outcome == "no-regression" and gap.first_run.is_endless:
        notes.advise("A slow leak may need longer runs:", {"--run-for": f"{10 * gap.first_run.seconds:.0f}s"})
    named = {metric, *(each.lead.metric for each in culprits)}
    for name in gap.worse:
        if name in named or judgements[name].verdict != "slower" or case.is_explained(name):
            continue
        what = f"{name} also got worse, ×{judgements[name].estimate.ratio:.3g}"
        if name in case.trails and not stopped:
            creeps = any(search.creeps() for search in case.trails[name].searches)
            notes.add(f"{what}, {'gradually' if creeps else 'but no step in it was confirmed'}.")
        elif case.is_hidden_by_noise(name):
            notes.advise(f"{what}, perhaps for the same reason. To find out:", {"--metric": name})
        elif culprits and all(name in each.effects for each in culprits):
            notes.advise(f"{what}, for another reason. To find it:", {"--metric": name})
        else:
            notes.add(f"{what}. That was not traced.")
    undoable = [each for each in culprits if can_be_undone(each)]
    if context.settings.undo and culprits and not undoable:
        notes.add("There is no patch: --undo needs a single commit that made it slower.")
    elif undoable and not (context.settings.undo or notes.command_line.subcommand):
        notes.advise("For the smallest patch that takes the slowdown out again:", {"--undo": True})


def _culprit(proven: Proven, ends: Mapping[str, Judgement], case: Case) -> Culprit:
    assert case.ends
    lead, commits, estimate = proven.lead, proven.lead.commits, proven.proof.estimate
    gap = math.log(ends[lead.metric].estimate.ratio) * (1 if case.ends.seeking == "slowdown" else -1)
    return Culprit(
        **vars(estimate),
        metric=lead.metric,
        kind=lead.kind,
        package=lead.package,
        together_with=list(lead.together_with),
        moved_with=list(lead.moved_with),
        releases=lead.releases,
        commits=list(commits.hashes) if commits else [],
        evidence=lead.evidence,
        is_suspect=lead.is_suspect,
        share=math.log(estimate.ratio) / (gap or math.inf),
        added_share=case.trails[lead.metric].added_share(proven),
        before=lead.before.spec.id,
        after=lead.after.spec.id,
        commit_details=commits.described() if commits else [],
        missing=bool(commits and commits.missing),
        submodule=commits.submodule if commits else "",
        brought_in_by=lead.brought_in_by,
        note=lead.note,
        bundled=_bundled(lead),
        metrics=_effects(proven.effects),
        output_difference=case.context.measurer.book.output_difference(*lead.pair),
        explanation=proven.explanation,
        remedy=proven.remedy,
    )


def _bundled(lead: Lead) -> list[str]:
    """Where no commit is named: a source build has none of a published wheel's libraries."""
    before, after = (end.venv.installed.get(lead.package) for end in (lead.before, lead.after))
    return bundled_differences(before, after) if before and after and not lead.commits else []


def _effects(judgements: Mapping[str, Judgement]) -> list[MetricEffect]:
    return [
        MetricEffect(metric=name, verdict=each.verdict, **vars(each.estimate))
        for name, each in judgements.items()
    ]
