"""Checking guesses: against their parents where the project builds, and by their undo where it does not."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.narrow.commits import search_commits
from bisect_perf.investigation.narrow.leads import Commits, Found, Lead
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.narrow.suspects import Guess, Suspects
from bisect_perf.investigation.notes import Notes

WORTH_AN_UNDO, MOST_IN_VAIN = 0.05, 4  # a suspect's least chance; undos that run and change nothing
LAST_RESORT, MOST_SUSPECTS = 0.005, 10  # the same where nothing builds
MOST_WRONG = 2  # guesses, of which only the first may lack an undo
SLOW_BUILD = 5.0  # seconds, from which rewinding saves time


def search_suspects_first(
    lead: Lead, ends: Sequence[Spec], base: Spec, searcher: Searcher, sources: Sources, notes: Notes
) -> Iterator[Found]:
    """For a lead whose sides are source builds, of the commits `ends`."""
    suspects = Suspects(lead, [end.commit.hash for end in ends if end.commit], base, searcher, sources)
    may_rewind = searcher.measurer.typical_build_seconds(ends[1]) >= SLOW_BUILD
    if not (
        yield from against_parents(lead, suspects, base, searcher, sources, notes, may_rewind=may_rewind)
    ):
        yield from search_commits(lead, ends, base, searcher, sources, notes, suspects.hints)


def against_parents(
    lead: Lead,
    suspects: Suspects,
    base: Spec,
    searcher: Searcher,
    sources: Sources,
    notes: Notes,
    *,
    may_rewind: bool = True,
) -> Generator[Found, None, bool]:
    """Returns whether they explain all of the lead."""
    base = replace(base, compiled=all(end.is_compiled(lead.package) for end in (lead.before, lead.after)))
    guesses = chain(
        suspects.undone_alone(suspects.likeliest(WORTH_AN_UNDO), MOST_IN_VAIN),
        suspects.by_rewinding() if may_rewind else (),
        suspects.unsupported(),
    )
    confirmed: list[Lead] = []
    wrong = 0
    for guess in guesses:
        if wrong and not guess.undo:
            break
        pair = [base.at(Commit(each)) for each in (guess.parent, guess.commit)]
        searcher.observer.stage(f"Building {_why(guess)}, and its parent")
        searcher.measurer.foresee(pair)
        if not all(map(searcher.is_testable, pair)):
            break
        known, stages = len(confirmed), Found().stages
        for found in search_commits(lead, pair, base, searcher, sources, notes, is_guess=True):
            confirmed += found.leads
            stages = found.stages or stages
            if found.leads:
                yield Found(found.leads, stages=stages)
        if searcher.measurer.budget.stop:
            return True
        suspects.rule_out(guess.commit)
        wrong += len(confirmed) == known
        if len(confirmed) > known and searcher.explain(confirmed, lead):
            return True
        if wrong == MOST_WRONG:
            break
    return False


def by_undoing(lead: Lead, suspects: Suspects, searcher: Searcher) -> Iterator[Found]:
    confirmed: list[Lead] = []

    def guesses() -> Iterator[Guess]:
        yield from suspects.by_rewinding()
        if suspects.may_be_python and not confirmed:
            # The newest may have switched on the code that an older one added.
            alone = suspects.newest_first(suspects.likeliest(LAST_RESORT)[:MOST_SUSPECTS])
            yield from suspects.undone_alone(alone, MOST_SUSPECTS)

    for guess in guesses():
        assert guess.undo
        before, after = map(searcher.measurer.environment, guess.undo)
        commits = Commits(suspects.repository, [guess.commit], (guess.parent, guess.commit))
        found = searcher.confirmed(
            replace(lead, before=before, after=after, commits=commits, evidence="undo")
        )
        suspects.rule_out(guess.commit)
        confirmed.extend(found.leads)
        yield Found(found.leads)
        if searcher.measurer.budget.stop or (found.leads and searcher.explain(confirmed, lead)):
            return


def _why(guess: Guess) -> str:
    reason = "whose undo makes the difference" if guess.undo else "which the profile points at"
    return f"{guess.commit[:8]}, {reason}"
