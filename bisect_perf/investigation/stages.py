"""One search of one history, written into the casebook."""

from collections.abc import Mapping
from typing import Any, Literal

from bisect_perf.investigation.session import Session
from bisect_perf.lab.lab import FELL_BACK
from bisect_perf.lab.subject import Subject
from bisect_perf.report.result import Culprit, MetricEffect, Point, Stage, Suspect
from bisect_perf.search.findings import Findings, Step
from bisect_perf.search.history import History
from bisect_perf.search.verdicts import Estimate, Judgement, Verdict


def search_stage(
    session: Session,
    kind: Literal["releases", "commits", "packages"],
    package: str,
    history: History,
    candidates: int,
) -> Findings:
    book, lab = session.book, session.lab
    ends = [lab.subjects.get(revision) for revision in (history.older, history.newer)]
    what = f"{candidates:,} {kind if candidates != 1 else kind[:-1]}"
    session.observer.stage(f"Searching {what}" + (f" of {package}" if kind != "packages" else " that differ"))
    if kind != "packages" and all(end and _is_compiled(end, package) for end in ends):
        lab.must_be_compiled = package
    findings = session.search.locate(history, book.metric, gap=book.gap, seeking=book.seeking)
    lab.must_be_compiled, lab.progress = "", None
    curve = [
        Point(revision=point.revision, position=point.position, level=point.level) for point in findings.curve
    ]
    book.stages.append(
        Stage(
            kind=kind,
            package=package,
            before=history.older,
            after=history.newer,
            candidates=candidates,
            curve=curve,
        )
    )
    book.suspects += [
        Suspect(before=s.before, after=s.after, candidates=s.candidates) for s in findings.unresolved
    ]
    book.gradual |= findings.gradual
    return findings


def _is_compiled(end: Subject, package: str) -> bool:
    """Or was meant to be."""
    return bool(end.environment and end.ready.is_compiled(package)) or bool(
        end.fault and end.fault.summary == FELL_BACK
    )


def effect_of(estimate: Estimate) -> dict[str, Any]:
    return {
        "ratio": estimate.ratio,
        "interval": estimate.interval,
        "p": estimate.p,
        "at_least": estimate.at_least,
    }


def metric_effects(judgements: Mapping[str, Judgement]) -> list[MetricEffect]:
    return [
        MetricEffect(metric=name, verdict=judgement.verdict, **effect_of(judgement.estimate))
        for name, judgement in judgements.items()
    ]


def narrowed(session: Session, lead: Culprit, step: Step, **changes: object) -> Culprit:
    """The lead, now with the pair and the figures of a step found inside it."""
    own = Judgement("slower" if step.estimate.ratio > 1 else "faster", step.estimate)
    metrics = metric_effects({session.book.metric: own} | step.others)
    measured = {"before": step.before, "after": step.after, "share": step.share, "metrics": metrics}
    return lead.model_copy(update=effect_of(step.estimate) | measured | changes)


def whole_gap(session: Session) -> Culprit:
    """The first lead: somewhere between the ends. Like every culprit, it reads newer over older."""
    book = session.book
    older, newer = book.fast_and_slow(*book.sides)
    ends = (
        book.ends
        if book.seeking == "slowdown"
        else {name: inverted(each) for name, each in book.ends.items()}
    )
    package = session.lab.spec(older).package
    return Culprit(
        package=package.name if package else "",
        before=older,
        after=newer,
        share=1,
        metrics=metric_effects(ends),
        **effect_of(ends[book.metric].estimate),
    )


def inverted(judgement: Judgement) -> Judgement:
    estimate, (low, high) = judgement.estimate, judgement.estimate.interval
    opposite: dict[Verdict, Verdict] = {"slower": "faster", "faster": "slower"}
    return Judgement(
        opposite.get(judgement.verdict, judgement.verdict),
        Estimate(1 / estimate.ratio, (1 / high, 1 / low), estimate.p, estimate.at_least),
    )
