"""From what was found to a bisection's answer. The only maker of Culprit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from bisect_perf.explain.bundled import bundled_differences
from bisect_perf.investigation.judging import Judged
from bisect_perf.investigation.narrow.leads import Found, Lead
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.measurer import Measurer
from bisect_perf.result import Answer, Culprit, Explanation, MetricEffect, Outcome, Remedy, Seeking, Suspect
from bisect_perf.search.verdicts import Judgement
from bisect_perf.settings import Settings


def conclude(
    judged: Judged,
    seeking: Seeking,
    found: Found,
    explanations: Sequence[Explanation],
    remedies: Mapping[int, Remedy],
    fixed_in: str,
    settings: Settings,
    measurer: Measurer,
    notes: Notes,
) -> Answer:
    """`explanations` belong to the first of the leads, and `remedies` to those at their places."""
    stop, suspects = measurer.budget.stop, list(found.suspects)
    if (cut := measurer.progress) and not suspects:  # stopped outside the search's own care
        suspects.append(Suspect(before=cut.before, after=cut.after, candidates=cut.candidates))
    outcome, reason = _outcome(judged, found, stop.reason if stop else "", settings, notes)
    if stop and outcome != "inconclusive":
        notes.add(stop.reason + " There may be further culprits." * (outcome == "found"))
    elif not stop and outcome == "inconclusive":
        notes.advise(
            "Less noise would help: close other programs, make the workload longer, or have it print "
            "its own timing. `perf-bisect doctor` shows what this machine can resolve."
        )
    shares = [lead.share for lead in found.leads + found.offsets if lead.metric == judged.metric]
    difference = measurer.output_difference(judged.good, judged.bad)
    return Answer(
        outcome=outcome,
        reason=reason,
        metric=judged.metrics[judged.metric],
        metrics=list(judged.metrics.values()),
        seeking=seeking,
        sides=[judged.good.id, judged.bad.id],
        culprits=[
            _culprit(lead, measurer.output_difference(*lead.specs), explanation, remedies.get(at))
            for at, (lead, explanation) in enumerate(zip_longest(found.leads, explanations))
        ],
        offsets=[_culprit(lead) for lead in sorted(found.offsets, key=lambda lead: lead.share)],
        suspects=sorted(suspects, key=lambda each: not measurer.specs[each.after].commit),
        fixed_in=fixed_in,
        stages=list(found.stages),
        ends=_effects(judged.judgements),
        regressions=list(judged.regressions) if judged.regressed else [],
        unexplained=1 - sum(shares) if judged.regressed else None,
        output_differences={1: difference} if difference else {},
    )


def _outcome(
    judged: Judged, found: Found, stopped: str, settings: Settings, notes: Notes
) -> tuple[Outcome, str]:
    if found.leads:
        return "found", ""
    if judged.regressed:
        if found.gradual and not found.suspects and not stopped:
            return "gradual", "No single change holds a tenth of the gap and the minimum effect."
        reason = stopped or "The ends differ, but no step between them could be confirmed."
        if (pair := found.pair) and pair.releases:
            lies = "It lies" if pair.is_confirmed else "It seems to lie"
            reason += (
                f" {lies} between {pair.package} {' and '.join(pair.releases)} (×{pair.estimate.ratio:.3g})."
            )
        return "inconclusive", reason
    verdicts = Counter(judged.judgements[name].verdict for name in judged.asked)
    if faster := verdicts["faster"]:
        swapped = {"--good": settings.bad or judged.bad.label, "--bad": settings.good or judged.good.label}
        notes.advise("To search the other way round:", swapped)
        if 2 * faster >= len(judged.asked):
            return "no-regression", "The ends are the other way round: --bad is the faster one."
        unclear = f", and {verdicts['unclear']} are unclear" * bool(verdicts["unclear"])
        return (
            "no-regression",
            f"Of {len(judged.asked)} metrics, none was shown worse; {faster} got better{unclear}.",
        )
    if verdicts.keys() == {"same"}:
        return "no-regression", f"Any slowdown is below the minimum effect, {settings.min_effect * 100:g}%."
    return "inconclusive", stopped or "The noise is too large to tell whether the ends differ."


def _culprit(
    lead: Lead, difference: str = "", explanation: Explanation | None = None, remedy: Remedy | None = None
) -> Culprit:
    commits = lead.commits
    return Culprit(
        **vars(lead.estimate),
        metric=lead.metric,
        kind=lead.kind,
        package=lead.package,
        together_with=list(lead.together_with),
        releases=lead.releases,
        commits=list(commits.hashes) if commits else [],
        evidence=lead.evidence,
        share=lead.share,
        before=lead.before.spec.id,
        after=lead.after.spec.id,
        commit_details=commits.described() if commits else [],
        missing=bool(commits and commits.missing),
        submodule=commits.submodule if commits else "",
        brought_in_by=lead.brought_in_by,
        note=lead.note,
        bundled=_bundled(lead),
        metrics=_effects(lead.effects),
        output_difference=difference,
        explanation=explanation,
        remedy=remedy,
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
