"""What a maintainer would ask next: why, what else changed, and whether it is fixed already."""

import math
import shlex
from contextlib import suppress
from dataclasses import replace

from bisect_perf.environments.spec import Commit, Spec
from bisect_perf.explain.change import Change, read_change
from bisect_perf.explain.profile import profile_difference
from bisect_perf.history.releases import IndexUnreachable
from bisect_perf.history.repository import Repository, RepositoryUnreachable
from bisect_perf.investigation.ends import Ends
from bisect_perf.investigation.revisions import published
from bisect_perf.investigation.session import Session
from bisect_perf.report.result import Culprit, Explanation
from bisect_perf.search.bench import Untestable
from bisect_perf.workload.metrics import output_difference

MOST_PROFILED = 3


def explain_culprits(session: Session) -> None:
    book, lab = session.book, session.lab
    book.culprits.sort(key=lambda culprit: -culprit.share)
    for culprit in book.culprits:
        outputs = (list(lab.subjects[end].outputs) for end in (culprit.before, culprit.after))
        culprit.output_difference = output_difference(*outputs)
    _advise_on_other_metrics(session)
    for rank, culprit in enumerate(book.culprits):
        change = _change_of(session, culprit)
        explanation = culprit.explanation = Explanation()
        if change:
            explanation.files, explanation.pull_request = list(change.files), change.pull_request
            explanation.new_variables = list(change.new_variables)
            explanation.compare_command = _compare_command(session, culprit, explanation.new_variables)
        if rank < MOST_PROFILED and session.settings.profile and not lab.stopped:
            before, after = (
                session.trials.invocation(lab.environment(end)) for end in (culprit.before, culprit.after)
            )
            slowest = max(lab.first_run(end).seconds for end in (culprit.before, culprit.after))
            with session.observer.busy("Profiling"), session.cache.timing():
                explanation.profile, explanation.profile_note = profile_difference(
                    before, after, change, run_seconds=slowest
                )


def check_latest(session: Session, ends: Ends) -> None:
    if ends.kind == "environments" or session.book.seeking == "fix":
        return
    session.observer.stage("Checking whether it is fixed")
    base = session.lab.spec(ends.bad)
    assert base.package
    package, bad = base.package.name, ends.named[1]
    base = base.within(replace(base.surroundings, as_of=session.settings.as_of))
    with suppress(IndexUnreachable):
        python = base.surroundings.python.version
        releases = session.sources.index.releases(package) if bad.version else []
        usable = [r for r in releases if r.suits(python) and not r.yanked and not r.version.is_prerelease]
        if usable and bad.version and usable[-1].version > bad.version:
            version = str(usable[-1].version)
            if _is_fixed(
                session, ends, base.at(published(usable[-1])), f"The newest release, {version},", version
            ):
                return
        elif usable:
            session.note(f"There is no release after {bad.label}.")
    if not session.settings.releases_only:
        with suppress(RepositoryUnreachable, IndexUnreachable):
            if tip := session.sources.project(package).repository.resolve("HEAD"):
                _is_fixed(
                    session, ends, base.at(Commit(tip, clean=True)), f"The default branch, at {tip[:8]},", tip
                )


def _is_fixed(session: Session, ends: Ends, spec: Spec, title: str, revision: str) -> bool:
    gap, good = session.book.gap, session.lab.spec(ends.good).label
    try:
        judgement = session.holds(ends.good, session.lab.add(spec), gap)
    except Untestable:
        session.note(f"{title} could not be tested.")
        return False
    estimate = judgement.estimate
    fixed = judgement.verdict in ("same", "faster")
    partly = judgement.verdict == "slower" and math.log(estimate.interval[1]) < 0.75 * gap
    state = (
        "no longer slow"
        if fixed
        else "partly fixed"
        if partly
        else "still slow"
        if judgement.verdict == "slower"
        else "unclear"
    )
    session.note(f"{title} is {state}: ×{estimate.ratio:.3g} against {good}.")
    if fixed or partly:
        session.advise(
            "To find the fix:", {"--good": revision, "--bad": session.settings.bad, "--check-latest": None}
        )
    return fixed


def _change_of(session: Session, culprit: Culprit) -> Change | None:
    if not culprit.commits:
        return None
    before, after = (session.lab.spec(end) for end in (culprit.before, culprit.after))
    if not (isinstance(before.origin, Commit) and isinstance(after.origin, Commit)):
        return None
    repository = session.sources.project(culprit.package).repository
    if not culprit.submodule:
        return read_change(
            repository.git_dir, before.origin.hash, after.origin.hash, repository.address, tip="HEAD"
        )
    builder = session.sources.builder(culprit.package, after.surroundings.python)
    git_dir = builder.submodule_git_dir(after.origin.hash, culprit.submodule)
    if git_dir is None:
        return None
    address = Repository(git_dir, str(git_dir)).address
    return read_change(git_dir, f"{culprit.commits[0]}^", culprit.commits[-1], address, tip="HEAD")


def _compare_command(session: Session, culprit: Culprit, variables: list[str]) -> str:
    if not variables or culprit.package != session.sources.main_package:
        return ""
    origins = [session.lab.spec(end).origin for end in (culprit.before, culprit.after)]
    before, after = culprit.releases or [origin.hash for origin in origins if isinstance(origin, Commit)]
    sides = [before, after, shlex.join([after, *(f"{name}=VALUE" for name in variables)])]
    dropped = dict.fromkeys(("--good", "--bad", "--check-latest", "--no-profile"))
    return session.settings.command_line.changed({"--side": sides, **dropped}, "compare")


def _advise_on_other_metrics(session: Session) -> None:
    book = session.book
    for name, judgement in book.ends.items():
        if name == book.metric or judgement.verdict != "slower" or not book.culprits:
            continue
        effects = [effect for culprit in book.culprits for effect in culprit.metrics if effect.metric == name]
        # The most that the culprits may account for, so that noise raises no alarm.
        held = sum(
            math.log(e.interval[1]) if book.seeking == "slowdown" else -math.log(e.interval[0])
            for e in effects
        )
        if held < math.log(judgement.estimate.ratio) / 2:
            text = f"{name} also got worse, ×{judgement.estimate.ratio:.3g}, for another reason. To find it:"
            session.advise(text, {"--metric": name})
