"""Searching any kind of history for the leads within it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.observer import log
from bisect_perf.result import Stage, StageKind, Suspect
from bisect_perf.search.steer.finder import Step
from bisect_perf.search.steer.graph import Graph


@dataclass(frozen=True)
class History:
    """The revisions between two others: releases, commits, package differences or interpreters."""

    kind: StageKind
    package: str
    candidates: int
    specs: Sequence[Spec]
    graph: Graph  # of their ids
    # Given a lead with a step's pair, it adds what this history knows of the cause. None passes over it.
    attribute: Callable[[Lead, Step], Lead | None]


class Searching:
    def __init__(self, history: History, within: Lead, trail: Trail) -> None:
        self._history, self._within, self._trail = history, within, trail
        self._revisions = trail.context.revisions
        for spec in history.specs:
            self._revisions.add(spec)
        self._finder = trail.pursuit.finder(history.graph)
        self._offered: dict[Lead, Step] = {}

    def leads(self, title: str = "", presumed: float = 0) -> Iterator[Lead]:
        """Each as soon as steering sees it, the most promising first. A `presumed` rise needs no steering."""
        history, trail = self._history, self._trail
        what = f"{history.candidates:,} {history.kind if history.candidates != 1 else history.kind[:-1]}"
        what += " that differ" if history.kind == "packages" else f" of {history.package}"
        trail.searches.append(self)
        if title or history.candidates > 1:
            trail.context.observer.stage(title or f"Searching {what}")
        for step in self._steps(presumed):
            if not (lead := self._lead_of(step)):
                self._finder.close(step)
                continue
            self._tell_what_passed()
            self._offered[lead], searches = step, len(trail.searches)
            yield lead
            if any(each.creeps() for each in trail.searches[searches:]):
                self._finder.close(step)
            if history.candidates > 1:
                trail.context.observer.stage(f"Checking the rest of the {what}")
        self._take_stock()
        self._tell_what_passed()

    def stage(self) -> Stage:
        """Where a step was proven, its own builds and ratio are the better figures."""
        history, curve = self._history, self._finder.curve()
        points = {point.revision: point for point in curve}
        for lead in sorted(self._offered, key=lambda each: self._offered[each].span.start):
            for proven in self._trail.named_within(lead)[:1]:
                before, after = (points.get(revision) for revision in lead.pair)
                if before and after and proven.lead.cause == lead.cause:
                    after.level = min(before.level * proven.proof.estimate.ratio, 1e300)
                    if lead.commits:
                        before.revision, after.revision = proven.lead.pair
        is_one_pair = history.kind == "releases" and history.candidates == 1
        return Stage(
            kind=history.kind,
            package=history.package,
            before=history.graph.older,
            after=history.graph.newer,
            candidates=history.candidates,
            curve=[] if is_one_pair else curve,
        )

    def suspects(self, *, in_doubt_too: bool) -> list[Suspect]:
        self._take_stock()
        ratio_so_far = self._trail.pursuit.ratio_so_far
        return [
            Suspect(
                before=span.before,
                after=span.after,
                candidates=span.candidates,
                ratio=ratio_so_far(span.pair),
            )
            for span in self._finder.unresolved(in_doubt_too=in_doubt_too)
        ]

    def creeps(self) -> bool:
        self._take_stock()
        return self._finder.creeps()

    def _steps(self, presumed: float) -> Iterator[Step]:
        if presumed:
            yield self._finder.presume(presumed)
        while step := self._finder.next_step(self._goes_on):
            yield step

    def _goes_on(self) -> bool:
        self._take_stock()
        return self._trail.has_room(self._within)

    def _take_stock(self) -> None:
        trail = self._trail
        for lead, step in self._offered.items():
            if trail.named_within(lead) and any(map(step.span.overlaps, self._finder.passing)):
                trail.retract(lead)
                self._tell_what_passed()
            elif trail.is_accounted_for(lead):
                self._finder.close(step)

    def _tell_what_passed(self) -> None:
        for span in self._finder.passing:
            first, last = (self._revisions.specs[revision].label for revision in span.pair)
            self._trail.context.notes.add(
                f"A change after {first} is gone again by {last}, so it is not the cause."
            )

    def _lead_of(self, step: Step) -> Lead | None:
        before, after = map(self._revisions.ready, step.span.pair)
        log.debug(f"{after.spec.label} against {before.spec.label}: ×{step.ratio:.3g}")
        branches = [[self._revisions.specs[revision] for revision in pair] for pair in step.branches]
        pair = self._within.narrowed(
            "nothing", before=before, after=after, ratio=step.ratio, branches=branches
        )
        lead = self._history.attribute(pair, step)
        # A step the other way is only reported.
        return lead if lead is None or self._trail.is_sought(step.ratio) else lead.narrowed("nothing")
