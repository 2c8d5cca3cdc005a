"""Which metrics are judged, and which one is bisected."""

from collections.abc import Mapping, Sequence

from bisect_perf.errors import UserError
from bisect_perf.investigation.session import Session
from bisect_perf.lab.trial import BUILT_IN
from bisect_perf.search.verdicts import Judgement
from bisect_perf.workload.metrics import MAX_METRICS, match_metric

WATCHED = ("wall", "memory")


def judged_metrics(session: Session, revisions: Sequence[str]) -> list[str]:
    """--metric, or else all that every revision prints, with wall time where none of them is a speed."""
    runs = [session.lab.first_run(revision) for revision in revisions]
    printed = {name: reading for name, reading in runs[0].readings.items() if name not in BUILT_IN}
    shared = [
        name
        for name, reading in printed.items()
        if all(
            run.timed_out or (name in run.readings and run.readings[name].unit == reading.unit)
            for run in runs
        )
    ]
    if session.settings.metric_pattern and not shared:
        raise UserError("--metric-regex matches nothing that every revision prints.", "Try it on the output.")
    if session.settings.metric:
        wanted = match_metric(session.settings.metric, [*printed, *BUILT_IN])
        if wanted in printed and wanted not in shared:
            raise UserError(
                f"Not every revision prints {wanted!r}.", "Choose another --metric, such as wall."
            )
        return [wanted]
    everywhere = {name for run in runs for name in run.readings} - {*shared, *BUILT_IN}
    if len(printed) >= MAX_METRICS:
        session.note(f"Only the first {MAX_METRICS} printed metrics are read.")
    if everywhere:
        session.note(
            f"Not judged, because not every revision prints it: {', '.join(sorted(everywhere)[:5])}."
        )
    has_speed = any(printed[name].kind != "size" for name in shared) or session.settings.metric_pattern
    return shared if has_speed else ["wall", *shared]


def watched_metrics(session: Session, judged: Sequence[str]) -> list[str]:
    return [] if session.settings.metric else [name for name in WATCHED if name not in judged]


def judge(session: Session, good: str, bad: str) -> None:
    """Compare the ends on every metric, and write into the casebook the one that got worst."""
    book, lab = session.book, session.lab
    judged = judged_metrics(session, [good, bad])
    book.sides, book.metric, lab.metrics = [good, bad], judged[0], judged
    session.observer.stage(f"Comparing {lab.spec(good).label} with {lab.spec(bad).label}")
    watched = watched_metrics(session, judged)
    book.ends = session.search.judge_ends(good, bad, judged, watched)
    book.judged = judged

    if worst := _extreme(book.ends, judged, "slower"):
        why = f", which got worst of {len(judged)} metrics" if len(judged) > 1 else ""
    elif (worst := _extreme(book.ends, judged, "faster")) and not _wall_outweighs(book.ends, worst):
        why = ""
    elif worst := _extreme(book.ends, watched, "slower"):
        why = f": it got worse while {judged[0] if len(judged) == 1 else 'the printed metrics'} did not"
    else:
        worst, why = _extreme(book.ends, judged, "unclear") or judged[0], ""
    book.metric, lab.metrics = worst, [worst]
    (session.note if why else session.observer.note)(f"The metric is {_described(worst)}{why}.")


def _extreme(ends: Mapping[str, Judgement], names: Sequence[str], verdict: str) -> str:
    ratios = {name: ends[name].estimate.ratio for name in names if ends[name].verdict == verdict}
    return max(ratios, key=lambda name: max(ratios[name], 1 / ratios[name]), default="")


def _wall_outweighs(ends: Mapping[str, Judgement], improved: str) -> bool:
    """Work was moved out of the timed part, and grew: the ends are not simply the other way round."""
    wall = ends.get("wall")
    return bool(wall and wall.verdict == "slower" and wall.estimate.ratio * ends[improved].estimate.ratio > 1)


def _described(name: str) -> str:
    return {"wall": "wall time", "cpu": "CPU time", "memory": "peak memory"}.get(name, f'"{name}"')
