"""Narrowing a lead between two commits to the one that holds its change."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import replace

from bisect_perf.environments.spec import Spec
from bisect_perf.history.repository import Repository
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.commit_line import CommitLine, CommitRange
from bisect_perf.investigation.guess.guesser import Guess, Guesser
from bisect_perf.investigation.leads import Commits, Lead, fast_and_slow
from bisect_perf.investigation.narrow.lasting import taken_back
from bisect_perf.investigation.narrow.searching import History, Searching
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.sampler import PLAIN_RATIO, Untestable
from bisect_perf.search.steer.finder import Step
from bisect_perf.system.addresses import split_git_revision

MOST_WRONG = 2  # guesses, of which only the first may lack an undo
SLOW_BUILD = 5.0  # seconds, from which rewinding saves time


def within_commits(lead: Lead, trail: Trail) -> Iterator[Lead]:
    """For a lead whose sides are source builds, or are pinned to commits."""
    context, base = trail.context, lead.environment_between()
    if lead.after.spec.commit and lead.after.spec.package == base.package and lead.before.spec.commit:
        ends = {lead.before.spec.commit.hash: lead.before.spec, lead.after.spec.commit.hash: lead.after.spec}
        line = built_line(lead, trail)
    else:
        pinned = filter(
            None, (split_git_revision(end.venv.pins[lead.package].url) for end in (lead.before, lead.after))
        )
        hashes = [context.sources.adopt(lead.package, url).resolve(name) or name for url, name in pinned]
        line = built_line(lead, trail)
        ends = {commit: line.at(commit) for commit in hashes}
    guesser = Guesser(lead, list(ends), line, trail.pursuit, context)
    is_slow = context.revisions.preparer.typical_seconds(list(ends.values())[-1]) >= SLOW_BUILD
    yield from by_building_guesses(lead, line, guesser, trail, may_rewind=is_slow)
    yield from search_commits(lead, line, ends, trail, guesser.hints)
    if lead.parent:  # a dependency, which is named at least
        yield lead.narrowed("nothing")


def built_line(lead: Lead, trail: Trail) -> CommitLine:
    """Between two sides that are compiled, a build that is not is never timed."""
    compiled = all(end.is_compiled(lead.package) for end in (lead.before, lead.after))
    repository = trail.context.sources.repository(lead.package)
    return CommitLine(repository, replace(lead.environment_between(), compiled=compiled))


def by_building_guesses(
    lead: Lead, line: CommitLine, guesser: Guesser, trail: Trail, *, may_rewind: bool = True
) -> Iterator[Lead]:
    wrong = 0
    for guess in guesser.worth_building(may_rewind=may_rewind):
        if wrong and not guess.undo:
            return
        reason = "whose undo makes the difference" if guess.undo else "which the profile points at"
        trail.context.observer.stage(f"Building {guess.commit[:8]}, {reason}, and its parent")
        ends = {commit: line.at(commit) for commit in (guess.parent, guess.commit)}
        trail.context.revisions.foresee(list(ends.values()))
        if not (own_line := _line_for(ends, line, guesser, lead, trail)):
            return
        is_guilty = yield from _against_its_parent(lead, own_line, guess, guesser, trail)
        if not is_guilty:
            wrong += 1
        if wrong == MOST_WRONG:
            return


def _line_for(
    ends: Mapping[str, Spec], line: CommitLine, guesser: Guesser, lead: Lead, trail: Trail
) -> CommitLine | None:
    """Where the two commits are broken and nothing is compiled, rewound copies are as good as builds."""
    broken = next((end for end in ends.values() if not trail.is_testable(end)), None)
    if not broken:
        return line
    if trail.context.revisions.faults[broken.id].remedy or lead.after.is_compiled(lead.package):
        return None
    return guesser.rewound if all(map(trail.is_testable, map(guesser.rewound.at, ends))) else None


def without_building(lead: Lead, guesser: Guesser | None, trail: Trail) -> Iterator[Lead]:
    """On copies of the newer side. Rewound ones are like builds, unless later commits changed binaries."""
    if not guesser:
        return
    line = guesser.rewound
    for guess in guesser.by_rewinding():
        yield from _against_its_parent(lead, line, guess, guesser, trail)
    if trail.named_within(lead):
        return
    for guess in guesser.last_resorts():
        assert guess.undo
        before, after = map(trail.context.revisions.environment, guess.undo)
        commits = Commits(line, [guess.commit], (guess.parent, guess.commit))
        yield lead.narrowed(
            "nothing", before=before, after=after, commits=commits, evidence="undo", is_suspect=True
        )


def _against_its_parent(
    lead: Lead, line: CommitLine, guess: Guess, guesser: Guesser, trail: Trail
) -> Generator[Lead, None, bool]:
    """Returns whether that led to a proof."""
    ends = {commit: line.at(commit) for commit in (guess.parent, guess.commit)}
    search = Searching(_history(lead, line, ends, {}, trail, guilty_at=guess.guilty_at), lead, trail)
    named = len(trail.named_within(lead))
    # Steering is free where first runs tell, and is cheaper than clean builds that a wrong guess would waste.
    is_ready = all(map(trail.is_testable, ends.values())) and not trail.context.revisions.in_doubt(
        [*ends.values()]
    )
    presumed = guess.rise if is_ready and guess.rise < math.log(PLAIN_RATIO) else 0
    yield from search.leads(f"Timing {guess.commit[:8]} against its parent", presumed)
    is_guilty = len(trail.named_within(lead)) > named
    guesser.tried(guess, is_guilty=is_guilty)
    return is_guilty


def search_commits(
    lead: Lead,
    line: CommitLine,
    ends: Mapping[str, Spec],
    trail: Trail,
    hints: Mapping[str, float],
    accepts: Callable[[Lead], bool] = lambda step: True,
) -> Iterator[Lead]:
    """Incremental builds steer it. Where clean ones do not bear them out, it starts again on those."""
    search, has_step = Searching(_history(lead, line, ends, hints, trail, accepts), lead, trail), False
    for step in search.leads():
        yield step
        if not trail.named_within(step) and _is_stale(step, trail):
            break
        has_step = True
    else:
        measured = [trail.context.revisions.specs[point.revision] for point in search.stage().curve]
        if has_step or trail.named_within(lead) or not trail.context.revisions.in_doubt(measured):
            return
    if not line.is_clean:
        trail.searches.remove(search)
        trail.context.notes.add(
            "Incremental builds may have held stale files, so the search was repeated on clean ones."
        )
        clean = replace(line, is_clean=True)
        yield from search_commits(
            lead, clean, {commit: clean.at(commit) for commit in ends}, trail, hints, accepts
        )


def _is_stale(step: Lead, trail: Trail) -> bool:
    level = trail.pursuit.sign * math.log(step.ratio) / 2
    try:
        older, newer = trail.context.revisions.trusted(step.specs)
        return (older, newer) != step.specs and trail.estimate(older, newer, level) / level < 1
    except Untestable:
        return False


def _history(
    lead: Lead,
    line: CommitLine,
    ends: Mapping[str, Spec],
    hints: Mapping[str, float],
    trail: Trail,
    accepts: Callable[[Lead], bool] = lambda step: True,
    guilty_at: str = "",
) -> History:
    with trail.context.observer.busy("Reading the history"):
        between = CommitRange(line, ends, hints)

    def attribute(pair: Lead, step: Step) -> Lead | None:
        before, after, *hashes = (between.hashes[each] for each in (*step.span.pair, *step.suspects))
        commits = Commits(line, hashes, (before, after), step.missing, guilty_at)
        pair = replace(pair, holds="commit", commits=commits)
        if line.rewound_from:
            has_newer_binaries = pair.after.has_extensions and line.repository.changing_more_than_python(
                after, line.rewound_from
            )
            pair = replace(pair, evidence="undo", is_suspect=bool(has_newer_binaries))
        if not accepts(pair):
            return None
        return replace(pair, releases=pair.releases or _tagged_pair(pair, after, trail))

    candidates = between.graph.trunk.positions[-1]
    return History("commits", lead.package, candidates, between.specs, between.graph, attribute)


def _tagged_pair(lead: Lead, commit: str, trail: Trail) -> tuple[str, str] | None:
    """Where the ends were versions, the two between them whose tags hold the commit."""
    if (
        len(trail.versions) < 2
        or lead.package != trail.whole.package
        or not lead.commits
        or lead.commits.submodule
    ):
        return None
    repository, (first, last) = lead.commits.repository, sorted(trail.versions)
    tags, containing = version_tags(repository.tags, lead.package), repository.tags_containing(commit)
    inner = [each for each in tags if first < each < last and not each.is_prerelease]
    newer = min((each for each in inner if tags[each] in containing), default=last)
    return str(max((each for each in inner if each < newer), default=first)), str(newer)


def within_a_commit(lead: Lead, trail: Trail) -> Iterator[Lead]:
    """It may not be at fault itself: it was taken back, its build gave up, or it moved a dependency."""
    assert lead.commits
    line, (before, after) = lead.commits.line, lead.commits.span
    known = (later for each, later in trail.taken_back.items() if each.cause == lead.cause)
    if later := next(known, None) or taken_back(lead, trail):
        trail.taken_back[lead] = later
        trail.context.notes.add(
            f"{after[:8]} seems to change it by ×{lead.ratio:.3g}, but that is gone again by {later[0][:8]}, "
            "so it is not the cause."
        )
        onward = lead.narrowed("commits", commits=None, releases=None, branches=())
        if later[0] != later[1]:
            yield from search_commits(onward, line, {commit: line.at(commit) for commit in later}, trail, {})
        return
    # A commit that removes the native source is to blame; one whose build gave up on it is not.
    if (fallback := as_fallback(lead, trail)) and line.repository.native_sources(
        trail.slow_side(before, after)
    ):
        yield fallback
        return
    if len(lead.commits.hashes) == 1 and not (line.submodule or line.rewound_from):
        yield from _within_a_submodule(lead, trail)
    if not trail.named_within(lead):
        yield lead.narrowed("packages")


def as_fallback(lead: Lead, trail: Trail) -> Lead | None:
    """The lead as a matter of packaging, where its slow side has lost the compiled extensions."""
    fast, slow = fast_and_slow(lead.before, lead.after, trail.seeking)
    if not fast.is_compiled(lead.package) or slow.is_compiled(lead.package):
        return None
    note = f"{fast.spec.label} has compiled extensions, and {slow.spec.label} fell back to pure Python."
    return lead.narrowed("nothing", kind="packaging", commits=None, note=note)


def _within_a_submodule(lead: Lead, trail: Trail) -> Iterator[Lead]:
    assert lead.commits
    before, after = lead.commits.span
    if not (moved := lead.commits.repository.moved_submodule(before, after)):
        return
    path, old, new = moved
    base = replace(lead.after.spec, compiled=lead.before.has_extensions and lead.after.has_extensions)
    git_dir = trail.context.sources.builder(lead.package, base.surroundings.python).submodule_git_dir(
        after, path
    )
    inner = Repository(git_dir, str(git_dir)) if git_dir else None
    if not (inner and inner.resolve(old) and inner.resolve(new)):
        trail.context.notes.advise(
            f"The commit only moves {path}. Pass --repo {path}=PATH with a clone of it to search its commits."
        )
        return
    line = CommitLine(inner, base, lead.commits.line.is_clean, submodule=(after, path))
    within = lead.narrowed("commits", brought_in_by=f"{lead.package} commit {after[:8]}")
    yield from search_commits(within, line, {old: lead.before.spec, new: lead.after.spec}, trail, {})
