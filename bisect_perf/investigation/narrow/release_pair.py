"""A lead's whole way from a pair of published releases to a culprit.

Each way is tried only while the ledger has room, and the pair is named itself only if none names a commit.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.environment import Environment
from bisect_perf.environments.spec import Spec
from bisect_perf.history.nightlies import commit_of, nightlies_between
from bisect_perf.history.tags import version_tags
from bisect_perf.investigation.ends.revisions import published
from bisect_perf.investigation.gap import verdict_on
from bisect_perf.investigation.guess.guesser import Guesser
from bisect_perf.investigation.leads import Lead, fast_and_slow
from bisect_perf.investigation.narrow.commits import (
    as_fallback,
    built_line,
    by_building_guesses,
    search_commits,
    without_building,
)
from bisect_perf.investigation.narrow.releases import release_history, versions_of
from bisect_perf.investigation.narrow.searching import Searching
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.git import GitUnusable, RepositoryUnreachable
from bisect_perf.system.uv import IndexUnreachable


def within_a_release_pair(pair: Lead, trail: Trail) -> Iterator[Lead]:
    sources, notes = trail.context.sources, trail.context.notes
    itself = as_fallback(pair, trail) or pair.narrowed("nothing")
    if pair.parent and pair.parent.holds == "release pair":
        notes.add(f"Its development wheels put a step between {' and '.join(pair.releases or ())}.")
        pair = pair.narrowed("release pair", releases=pair.parent.releases)  # which a commit is given with
    else:
        yield from _by_nightlies(pair, trail)
        if trail.named_within(pair):
            return
    if sources.settings.releases_only and not sources.given_source(pair.package):
        yield itself
        return
    try:
        yield from _in_the_repository(pair, itself, trail)
    except GitUnusable as error:
        notes.advise(f"{error.hint} The same command then goes on to the commit.")
        yield _unsearched(itself, error.message)
    except (RepositoryUnreachable, IndexUnreachable) as error:
        is_main = pair.package == sources.package.name
        words = ["PATH"] if is_main else [*notes.command_line.values("--repo"), f"{pair.package}=PATH"]
        notes.advise("To go on to the commit, clone the repository and pass it.", {"--repo": words})
        yield _unsearched(itself, error.message)


def _by_nightlies(pair: Lead, trail: Trail) -> Iterator[Lead]:
    base, (first, second) = pair.environment_between(), versions_of(pair)
    releases, python = trail.context.sources.catalog.releases(pair.package), base.surroundings.python.abi
    nightlies = nightlies_between(releases, min(first, second), max(first, second), python)
    if inner := [base.at(published(each)) for each in nightlies[:: 1 if first < second else -1]]:
        search = Searching(release_history(pair, inner, "release pair"), pair, trail)
        yield from search.leads(f"Searching {len(inner):,} development wheels of {pair.package}")


def _in_the_repository(pair: Lead, itself: Lead, trail: Trail) -> Iterator[Lead]:
    """Guesses first, and then the commits between the two tags. Undos stand in where nothing is built."""
    context, line = trail.context, built_line(pair, trail)
    tags = [commit_of(end.venv.installed[pair.package], line.repository) for end in (pair.before, pair.after)]
    can_guess = all(tags) and itself.kind == "code"
    guesser = Guesser(pair, tags, line, trail.pursuit, context) if can_guess else None
    if context.settings.releases_only:
        yield from without_building(pair, guesser, trail)
        yield itself
        return
    if guesser:
        yield from by_building_guesses(pair, line, guesser, trail)
        if not trail.has_room(pair):
            return
    context.observer.stage(f"Building {pair.package} {' and '.join(map(str, versions_of(pair)))} from source")
    ends = [_built(pair, side, tag, trail) for side, tag in enumerate(tags)]
    if itself.kind == "packaging" and line.repository.native_sources(trail.slow_side(*_hashes(ends))):
        yield itself
        return
    context.revisions.foresee(ends)
    # With one broken end the search works inward; with two that fail alike, nothing will build.
    if not any([trail.is_testable(end) for end in ends]):  # noqa: C419 - both are tried
        first, second = (context.revisions.faults[end.id] for end in ends)
        remedy = first.remedy or "Mend its build, whose log is with the reports."
        why = f"Neither tag can be tested: each {first.last_error}"
        context.notes.advise(f"{remedy} The same command then times commits against their parents.")
        yield from without_building(pair, guesser, trail)
        if trail.named_within(pair) or first.is_like(second):
            context.notes.add(why if trail.named_within(pair) else "")
            yield _unsearched(
                itself, f"Building them needs {first.missing_tool}." if first.missing_tool else why
            )
            return
    yield from _if_builds_show_it(pair, itself, ends, tags, guesser, trail)


def _if_builds_show_it(
    pair: Lead, itself: Lead, ends: list[Spec], tags: list[str], guesser: Guesser | None, trail: Trail
) -> Iterator[Lead]:
    """They may lack the wheels' extensions, a tag may not be its release, or it lies in the packaging."""
    wheels, built = (pair.before, pair.after), [trail.context.revisions.installed(end) for end in ends]
    fallen = [
        bool(own and not own.has_extensions and wheel.is_compiled(pair.package))
        for own, wheel in zip(built, wheels, strict=True)
    ]
    if all(map(trail.is_testable, ends)) and sum(fallen) == 1:  # then the two are not alike
        ends = [replace(end, compiled=has_fallen) for end, has_fallen in zip(ends, fallen, strict=True)]
    if not _lack_the_change(ends, pair, trail):
        yield from _between_builds(pair, ends, guesser, trail, is_exact=all(tags))
        return
    if any(fallen):
        trail.context.notes.advise(
            "Install a compiler and what its extensions need, and run the same command."
        )
        yield from without_building(pair, guesser, trail)
        yield _unsearched(itself, "Built here, it lacks the compiled extensions of its published wheels.")
        return
    wider = [
        _beyond(pair, side, "differs from its tag", trail)
        if own and tags[side] and _changed_sources(pair.package, wheels[side], own)
        else ends[side]
        for side, own in enumerate(built)
    ]
    if wider != ends and not _lack_the_change(wider, pair, trail):
        yield from _between_builds(pair, wider, guesser, trail, is_exact=False)
    elif wider != ends or all(tags):
        note = "Built from source, the releases do not show this gap: it lies in their packaging."
        yield pair.narrowed("nothing", kind="packaging", note=note)
    else:
        yield _unsearched(itself, "A release has no tag, and the commits around it lack the change.")


def _between_builds(
    pair: Lead, ends: Sequence[Spec], guesser: Guesser | None, trail: Trail, *, is_exact: bool
) -> Iterator[Lead]:
    def was_released(step: Lead) -> bool:
        """A search beyond the tags may meet another release's change, in files that this pair left alone."""
        changed = _changed_sources(pair.package, step.before, step.after)
        return not changed or bool(changed & _changed_sources(pair.package, pair.before, pair.after))

    built = [trail.context.revisions.installed(end) for end in ends]
    compiled = all(end.compiled or (own and own.has_extensions) for end, own in zip(ends, built, strict=True))
    line = built_line(pair, trail)
    line = replace(line, base=replace(line.base, compiled=compiled))
    by_commit, hints = dict(zip(_hashes(ends), ends, strict=True)), guesser.hints if guesser else {}
    earlier = len(trail.searches)
    yield from search_commits(
        pair, line, by_commit, trail, hints, lambda step: is_exact or was_released(step)
    )
    if not all(map(trail.is_testable, ends)):
        yield from without_building(pair, guesser, trail)
    elif any(each.creeps() or each.suspects(in_doubt_too=True) for each in trail.searches[earlier:]):
        return  # which is more of an answer than the pair
    yield pair.narrowed("nothing", note="The commits that can be built and run do not show the change.")


def _lack_the_change(ends: Sequence[Spec], pair: Lead, trail: Trail) -> bool:
    level = abs(math.log(pair.ratio)) / 2
    try:
        if trail.estimate(ends[0], ends[1], level) > level:
            return False
        older, newer = trail.context.revisions.trusted(ends)
        fast, slow = fast_and_slow(older, newer, trail.seeking)
        return verdict_on(fast, slow, pair.metric, pair.ratio, trail.context).verdict in ("same", "faster")
    except Untestable:
        return False


def _built(pair: Lead, side: int, tag: str, trail: Trail) -> Spec:
    if not tag:
        return _beyond(pair, side, "has no tag", trail)
    return pair.environment_between().at(Commit(tag), f"{versions_of(pair)[side]} from source")


def _beyond(pair: Lead, side: int, reason: str, trail: Trail) -> Spec:
    """The nearest tag outside the pair, or else the start or the tip of the history."""
    versions, repository = versions_of(pair), trail.context.sources.repository(pair.package)
    own, tags = versions[side], version_tags(repository.tags, pair.package)
    if own < versions[1 - side]:
        nearest = max((other for other in tags if other < own), default=None)
        fallback = repository.root("HEAD"), "the first commit"
    else:
        nearest = min((other for other in tags if other > own), default=None)
        fallback = repository.resolve("HEAD") or "", "the default branch"
    commit, name = (repository.tagged(pair.package, nearest), tags[nearest]) if nearest else fallback
    trail.context.notes.add(f"{pair.package} {own} {reason}, so the search extends to {name}.")
    return pair.environment_between().at(Commit(commit))


def _changed_sources(package: str, first: Environment, second: Environment) -> set[str]:
    old, new = (end.venv.file_hashes(package) for end in (first, second))
    changed = (file for file in {*old, *new} if old.get(file) != new.get(file))
    return {file for file in changed if file.endswith(".py") and "version" not in file.rpartition("/")[2]}


def _hashes(ends: Sequence[Spec]) -> list[str]:
    return [end.commit.hash for end in ends if end.commit]


def _unsearched(pair: Lead, why: str) -> Lead:
    return replace(pair, note=pair.note or f"Commits were not searched. {why}")
