"""The outline of a bisection."""

from bisect_perf.investigation import follow_up
from bisect_perf.investigation.choosing_metric import judge
from bisect_perf.investigation.conclusion import conclude
from bisect_perf.investigation.ends import DATED, Ends, clean_ends, dated_ends, start_ends
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.setting_up import failure_at
from bisect_perf.investigation.stages import whole_gap
from bisect_perf.investigation.tracing import trace
from bisect_perf.report.result import Result
from bisect_perf.search.bench import Untestable


def bisect(session: Session) -> Result:
    with session.until_stopped():
        ends = _judged(session, start_ends(session))
        if _nothing_shows(session) and (clean := clean_ends(session, ends)):
            ends = _judged(session, clean)
        if _nothing_shows(session) and (dated := dated_ends(session, ends)):
            session.note(f"The slowdown does not show with today's dependencies, so {DATED}.")
            ends = _judged(session, dated)
        if session.book.regressed:
            with session.until_stopped():
                trace(session, ends, whole_gap(session))
            follow_up.explain_culprits(session)
            if session.settings.check_latest and not session.lab.stopped:
                follow_up.check_latest(session, ends)
    return conclude(session)


def _nothing_shows(session: Session) -> bool:
    return not session.book.regressed and not session.lab.stopped


def _judged(session: Session, ends: Ends) -> Ends:
    try:
        judge(session, ends.good, ends.bad)
    except Untestable as error:
        raise failure_at(
            session, error.revision, "--good" if error.revision == ends.good else "--bad"
        ) from error
    return ends
