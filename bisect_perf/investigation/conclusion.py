"""From the casebook to a bisection's outcome."""

from bisect_perf.environments.spec import Commit
from bisect_perf.investigation.record import recorded
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.stages import metric_effects
from bisect_perf.lab.lab import INTERRUPTED
from bisect_perf.report.result import Outcome, Result, Suspect
from bisect_perf.workload.metrics import output_difference


def conclude(session: Session) -> Result:
    book, lab = session.book, session.lab
    if lab.stopped and lab.progress and not book.suspects:  # stopped outside the search's own care
        book.suspects.append(
            Suspect(before=lab.progress.before, after=lab.progress.after, candidates=lab.progress.candidates)
        )
    outcome, reason = _outcome(session)
    if lab.stopped:
        limits = "" if lab.stopped == INTERRUPTED else ", with higher limits if you like"
        session.advise(f"Run the same command to go on from here{limits}.")
        if outcome == "found":
            session.note(f"{lab.stopped} There may be further culprits.")
    elif outcome == "inconclusive":
        session.advise(
            "Less noise would help: close other programs, make the workload longer, or have it print "
            "its own timing. `perf-bisect doctor` shows what this machine can resolve."
        )
    shares = sum(step.share for step in (*book.culprits, *book.offsets))
    difference = (
        output_difference(*(list(lab.subjects[side].outputs) for side in book.sides)) if book.sides else ""
    )
    return recorded(session, outcome).model_copy(
        update={
            "reason": reason,
            "culprits": sorted(book.culprits, key=lambda culprit: -culprit.share),
            "offsets": sorted(book.offsets, key=lambda offset: offset.share),
            "suspects": sorted(
                book.suspects, key=lambda each: not isinstance(lab.spec(each.after).origin, Commit)
            ),
            "ends": metric_effects(book.ends),
            "unexplained": 1 - shares if book.regressed else None,
            "output_differences": {1: difference} if difference else {},
        }
    )


def _outcome(session: Session) -> tuple[Outcome, str]:
    book, settings, stopped = session.book, session.settings, session.lab.stopped
    if book.culprits:
        return "found", ""
    if book.regressed:
        if book.gradual and not book.suspects and not stopped:
            return "gradual", "No single change holds a tenth of the gap and the minimum effect."
        reason = stopped or "The ends differ, but no step between them could be confirmed."
        if (pair := book.narrowest) and pair.releases:
            reason += f" It lies between {pair.package} {' and '.join(pair.releases)} (×{pair.ratio:.3g})."
        return "inconclusive", reason
    verdicts = {book.ends[name].verdict for name in book.judged if name in book.ends}
    if "faster" in verdicts:
        session.advise("To search the other way round:", {"--good": settings.bad, "--bad": settings.good})
        return "no-regression", "The ends are the other way round: --bad is the faster one."
    if verdicts == {"same"}:
        return "no-regression", f"Any slowdown is below the minimum effect, {settings.min_effect * 100:g}%."
    return "inconclusive", stopped or "The noise is too large to tell whether the ends differ."
