"""Putting one question to any kind of history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.judging import holds
from bisect_perf.investigation.narrow.leads import Found, Lead, Question
from bisect_perf.investigation.narrow.profiling import Profiler
from bisect_perf.measure.measurer import Measurer
from bisect_perf.observer import Observer, log
from bisect_perf.result import Stage, StageKind, Suspect
from bisect_perf.search.engine import Search
from bisect_perf.search.findings import Step
from bisect_perf.search.graph import Graph
from bisect_perf.search.verdicts import Judgement


class History(Protocol):
    """The revisions between two others: releases, commits, package differences or interpreters."""

    kind: StageKind
    package: str
    candidates: int
    specs: Sequence[Spec]
    graph: Graph  # of their ids

    def attributed(self, lead: Lead, step: Step) -> Lead:
        """The lead, which has the step's pair and figures, with what this history knows of its cause."""


@dataclass(frozen=True)
class Searcher:
    question: Question
    min_effect: float
    search: Search
    measurer: Measurer
    observer: Observer
    profiler: Profiler | None = None

    @property
    def threshold(self) -> float:
        return self.search.threshold(self.question.gap)

    def asking(self, question: Question) -> "Searcher":
        """About another metric, with the builds and runs so far and within the same bound on false blame."""
        self.measurer.forgive_lacking()
        self.search.begin_another_metric()
        return replace(self, question=question)

    def locate(
        self, history: History, within: Lead, title: str = "", *, strict: bool = False
    ) -> Iterator[Found]:
        """Each lead as soon as it is found. Unless it is `strict`, they are not confirmed."""
        kind, graph, question, measurer = history.kind, history.graph, self.question, self.measurer
        what = f"{history.candidates:,} {kind if history.candidates != 1 else kind[:-1]}"
        what += " that differ" if kind == "packages" else f" of {history.package}"
        self.observer.stage(title or f"Searching {what}")
        for spec in history.specs:
            measurer.add(spec)

        def lead_of(step: Step) -> Lead:
            before, after = measurer.ready(step.before), measurer.ready(step.after)
            log.debug(
                f"{after.spec.label} against {before.spec.label}: {step.estimate}, {step.is_confirmed=}"
            )
            pair = replace(
                within, before=before, after=after, share=step.share, is_confirmed=step.is_confirmed
            )
            return history.attributed(replace(pair, estimate=step.estimate, others=step.others), step)

        stage = Stage(
            kind=kind,
            package=history.package,
            before=graph.older,
            after=graph.newer,
            candidates=history.candidates,
        )
        told: list[Step] = []
        for findings in self.search.locate(
            graph, question.metric, gap=question.gap, seeking=question.seeking, strict=strict
        ):
            stages = (stage.model_copy(update={"curve": findings.curve}),)
            # A missing change may yet turn out to be on the main line too.
            if new := [step for step in findings.steps if step not in told and not step.missing]:
                told += new
                yield Found(tuple(map(lead_of, new)), stages=stages)
                if findings.unresolved and not measurer.budget.stop:
                    self.observer.stage(f"Checking the rest of the {what}")
        leads = tuple(lead_of(step) for step in findings.steps if step not in told)
        offsets = tuple(map(lead_of, findings.offsets))
        yield Found(leads, offsets, tuple(findings.unresolved), stages, findings.gradual)

    def confirmed(self, lead: Lead) -> Found:
        """For a pair that is not searched further."""
        self.observer.stage(f"Confirming {lead.after.spec.label} against {lead.before.spec.label}")
        graph, question = Graph.line([spec.id for spec in lead.specs]), self.question
        *_, findings = self.search.locate(graph, question.metric, gap=question.gap, seeking=question.seeking)
        if not findings.steps:
            return Found(suspects=(Suspect(before=graph.older, after=graph.newer, candidates=1),), pair=lead)
        step = findings.steps[0]
        figures = replace(lead, estimate=step.estimate, others=step.others, share=step.share)
        return Found((replace(figures, is_confirmed=True),))

    def gauge(self, older: Spec, newer: Spec, level: float) -> float:
        (before, after), question = map(self.measurer.add, (older, newer)), self.question
        return self.search.gauge(before, after, question.metric, seeking=question.seeking, level=level)

    def explain(self, steps: Sequence[Lead], whole: Lead) -> bool:
        pair, *pairs = ([spec.id for spec in lead.specs] for lead in (whole, *steps))
        return self.search.explain(
            pairs, pair, self.question.metric, gap=self.question.gap, seeking=self.question.seeking
        )

    def holds(self, older: Spec, newer: Spec, ratio: float, *, strict: bool = True) -> Judgement:
        """The side that should be slow against the other, judged for a third of `ratio`."""
        fast, slow = self.question.fast_and_slow(older, newer)
        return holds(fast, slow, self.question.metric, ratio, self.min_effect, self.measurer, strict=strict)

    def is_testable(self, spec: Spec) -> bool:
        return self.measurer.is_testable(spec, self.question.metric)
