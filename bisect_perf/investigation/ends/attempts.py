"""Finding an environment in which the ends run, as an expert would: the cheapest remedy first."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from packaging.requirements import Requirement

from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.additions import Addition, adding
from bisect_perf.investigation.ends.failures import Cause, cause_of, failure_at
from bisect_perf.investigation.ends.pythons import Dates, Pythons
from bisect_perf.investigation.ends.revisions import Named, day_of
from bisect_perf.investigation.ends.running import note_added, running
from bisect_perf.search.sampler import Untestable
from bisect_perf.system.pythons import Python

DATED = "each release's dependencies are resolved as of its own date"


@dataclass(frozen=True)
class Attempt:
    python: Python
    dates: Dates = ()

    @property
    def has_own_dates(self) -> bool:
        return len(set(self.dates)) > 1

    def __str__(self) -> str:
        day = next(filter(None, self.dates), None)
        when = "of each release's own date" if self.has_own_dates else f"as of {day:%Y-%m-%d}" if day else ""
        return f"Python {self.python.version} with {f'dependencies {when}' if when else _TODAYS}"


_TODAYS = "today's dependencies"


class NothingRuns(UserError):
    """In any environment that was tried."""


def first_that_runs(
    specs_on: Callable[[Python], Sequence[Spec]],
    ends: Sequence[Named],
    context: Context,
    hint_for: Callable[[Spec], str] = lambda failed: "",
) -> tuple[list[Spec], Attempt]:
    """`ends` are those of the specs that are releases or commits."""
    failures: list[tuple[Attempt, Spec]] = []
    tried: list[object] = []
    added: list[Addition] = []  # in earlier attempts

    def cause() -> Cause:
        return cause_of(failures[-1][1], context)

    def reach(failure: tuple[Attempt, Spec]) -> tuple[bool, int, bool]:
        """Whether it was installed, how many ends had run, and whether it got past its imports."""
        attempt, failed = failure
        labels, fault = [spec.label for spec in specs_on(attempt.python)], context.revisions.faults[failed.id]
        return fault.is_of_a_run, labels.index(failed.label), not fault.is_of_an_import

    for attempt in _attempts(Pythons(ends, context.needs, context.sources), ends, context.sources, cause):
        specs = [adding(spec, added) for spec in specs_on(attempt.python)]
        if attempt.dates:
            if any(spec.surroundings.as_of for spec in specs) or (
                attempt.has_own_dates and len(specs) != len(ends)
            ):
                continue  # the user's own date holds
            specs = [
                as_of(spec, day) for spec, day in zip(specs, [*attempt.dates] * len(specs), strict=False)
            ]
        if (identity := (attempt.python, _resolved(specs, context))) in tried:
            continue
        tried.append(identity)
        if failures:
            context.observer.note(f"Trying {attempt}.")
        try:
            specs = running(specs, context, share_pins=not attempt.has_own_dates)
        except Untestable as error:
            failures.append((attempt, failed := context.revisions.specs[error.revision]))
            given = {text for spec in specs for text in spec.surroundings.requirements}
            added += [
                Addition(Requirement(text).name, text)
                for text in failed.surroundings.requirements
                if text not in given
            ]
            if failed.package and failed.package not in [spec.package for spec in specs]:
                added.append(Addition(failed.package.name, str(failed.package)))
            continue
        note_added(added, context.notes)
        if failures:
            first, failed = failures[0]
            context.notes.add(f"{failed.label} does not run on {first}, so {attempt} is used.")
        return specs, attempt
    # What no environment can mend is the real obstacle, even where it showed only later.
    told, failed = failures[-1] if cause() == "hopeless" else max(failures, key=reach)
    first_labels = [spec.label for spec in specs_on(told.python)]
    option = "--side" if context.settings.sides else ""
    option = option or ends[first_labels.index(failed.label)].option
    explained = failure_at(failed.id, option, context, hint_for(failed))
    lines = [
        f"- {each}: {spec.label} {context.revisions.faults[spec.id].last_error}" for each, spec in failures
    ]
    tries = "\n".join(["Tried:", *lines, ""]) if failures[1:] else ""
    raise NothingRuns(explained.message, tries + explained.hint, explained.details)


def as_of(spec: Spec, day: datetime | None) -> Spec:
    return spec.within(replace(spec.surroundings, as_of=day, pins=())) if spec.package else spec


def _attempts(
    pythons: Pythons, ends: Sequence[Named], sources: Sources, cause: Callable[[], Cause]
) -> Iterator[Attempt]:
    """`cause` is that of the last failure."""
    first = pythons.best()
    yield Attempt(first)
    if (first_cause := cause()) == "hopeless":
        return
    days = [day_of(end, sources) for end in ends]
    known = sorted({day for day in days if day}, reverse=True)
    # One set of dependencies for the whole range comes first: the search then compares like with like.
    datings: list[Dates] = [[day] * len(ends) for day in known[:1] + known[1:][-1:]]
    if len(known) > 1 and all(end.release for end in ends) and all(days):
        datings.append(days)
    later = []
    for dates in datings if first_cause != "build" else []:
        if python := pythons.with_wheels(dates):
            yield Attempt(python, dates)
            if cause() == "hopeless":
                return
        else:
            later.append(dates)
    older = pythons.of_the_time(min(known, default=None), first) if first_cause != "script" else None
    for dates in [(), *datings[:1]] if older else []:
        assert older
        yield Attempt(older, dates)
        if cause() in ("hopeless", "build"):
            return
    for dates in later if first_cause != "script" else []:
        yield Attempt(older or first, dates)
        if cause() == "hopeless":
            return


def _resolved(specs: Sequence[Spec], context: Context) -> object:
    """Equal for attempts that would install the same."""
    with suppress(Fault):
        if all(spec.published for spec in specs):
            return [context.revisions.pins(spec) for spec in specs]
    return [spec.id for spec in specs]
