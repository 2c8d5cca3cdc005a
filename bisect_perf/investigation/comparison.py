"""The outline of `compare`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.accounting import check_fit_for_a_gate, unmeasured
from bisect_perf.investigation.cold import afresh, why_afresh
from bisect_perf.investigation.commit_line import CommitLine
from bisect_perf.investigation.conclusion import could_hide, unanswered
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.failures import failure_at
from bisect_perf.investigation.ends.sides import Side, running_sides
from bisect_perf.investigation.follow_up import explain
from bisect_perf.investigation.leads import Commits, Lead
from bisect_perf.investigation.ranking import asked_metrics, leading, metrics_of, min_effects, worst_first
from bisect_perf.observer import log
from bisect_perf.result import Answer, Comparison, Explanation, Tested, Unmeasured
from bisect_perf.search.sampler import Untestable
from bisect_perf.search.stats.comparison import GATE, SIDES, SideBySide
from bisect_perf.search.stats.evidence import Judgement


@dataclass(frozen=True)
class Lineup:
    specs: Sequence[Spec]
    asked: Sequence[str]
    sides: SideBySide

    @property
    def judgements(self) -> list[dict[str, Judgement]]:
        """Of each later side against the first."""
        return [self.sides.judgements(side) for side in range(1, len(self.specs))]


def compare(sides: Sequence[Side], context: Context) -> Answer:
    settings, lineup, explanation, tests = context.settings, None, None, list[Tested]()
    with context.measurer.limits.until_stopped():
        context.observer.stage(f"Setting up {len(sides)} sides")
        try:
            specs = context.revisions.trusted(running_sides(sides, context))
            if why := why_afresh(list(permutations(specs, 2)), context):
                specs = afresh(specs)
                context.notes.add(why)
            if settings.build.patches:
                context.notes.add(
                    "The patch was applied to every side that is built from source and that it fits."
                )
            context.observer.stage(f"Comparing {len(sides)} sides")
            lineup = _lined_up(specs, context)
            lineup.sides.settle(on_look=lambda: _show(lineup, context))
            explanation = _why_slower(lineup, context) if settings.fail_if_slower else None
            tests += _tested(specs, context)
        except Untestable as error:
            lineup = None
            raise failure_at(error.revision, "--side", context) from error
    answer = compared(lineup, lineup.judgements if lineup else [], context)
    answer.explanation, answer.tests = explanation, tests
    if not all(each.passed for each in tests):
        answer.gate = "failed"
    elif lineup and len(tests) < len(_patched(lineup.specs)) and context.tester and answer.gate != "failed":
        answer.outcome, answer.gate, answer.reason = "inconclusive", None, "The tests did not finish."
    return answer


def _why_slower(lineup: Lineup, context: Context) -> Explanation | None:
    """For the side and the metric that got worst."""
    readings, base = context.measurer.first_run(lineup.specs[0]).readings, lineup.specs[0]
    for spec, judgements in zip(lineup.specs[1:], lineup.judgements, strict=True):
        for metric in worst_first(judgements, readings)[:1]:
            before, after = (context.revisions.ready(each.id) for each in (base, spec))
            package, ratio = spec.package.name if spec.package else "", judgements[metric].estimate.ratio
            lead = Lead("nothing", package, before, after, metric, ratio)
            if base.commit and spec.commit and base.package == spec.package:
                line = CommitLine(context.sources.repository(package), spec)
                lead = replace(lead, commits=Commits(line, [], (base.commit.hash, spec.commit.hash)))
            return explain(lead, context, with_profile=True)
    return None


def _patched(specs: Sequence[Spec]) -> list[Spec]:
    return [spec for spec in specs if spec.commit and spec.commit.patched]


def _tested(specs: Sequence[Spec], context: Context) -> Iterator[Tested]:
    for spec in _patched(specs):
        assert spec.commit and spec.commit.patched
        if context.tester:
            base = spec.commit.patched[0]
            yield context.tester.tested(spec, (spec.commit.hash, base), spec.at(Commit(base, clean=True)))


def _lined_up(specs: Sequence[Spec], context: Context) -> Lineup:
    settings, runs = context.settings, [context.measurer.first_run(spec) for spec in specs]
    for run in runs if settings.fail_if_slower else ():
        check_fit_for_a_gate(run, context)
    asked, goal = asked_metrics(runs, settings, context.notes), GATE if settings.fail_if_slower else SIDES
    sides = context.search.side_by_side(
        [spec.id for spec in specs], asked, min_effects(asked, runs[0], settings), goal
    )
    return Lineup(specs, asked, sides)


def _show(lineup: Lineup | None, context: Context) -> None:
    assert lineup
    sides = zip(lineup.specs[1:], lineup.judgements, strict=True)
    rows = [(f"{spec.label}: {name}", each) for spec, side in sides for name, each in side.items()]
    rows.sort(key=lambda row: -abs(math.log(row[1].estimate.ratio)))
    context.observer.standing([(name, _figure(each)) for name, each in rows])


def _figure(judgement: Judgement) -> str:
    low, high = judgement.estimate.interval
    return f"{judgement.estimate.ratio:.2f}× ({low:.2f} to {high:.2f}) {judgement.verdict}"


def compared(
    lineup: Lineup | None, judgements: Sequence[Mapping[str, Judgement]], context: Context
) -> Answer:
    measurer, notes = context.measurer, context.notes
    stopped = measurer.limits.stop.reason if measurer.limits.stop else ""
    if not lineup:
        return unanswered(context, stopped)
    log.debug(f"Against {lineup.specs[0].label}: {judgements}")
    ids, asked, first = [spec.id for spec in lineup.specs], lineup.asked, measurer.first_run(lineup.specs[0])
    if stopped:
        notes.add(stopped)
    # Each metric at the side where it is worst, so that one ranking serves any number of sides.
    worst = {
        name: max((side[name] for side in judgements if name in side), key=_severity)
        for name in dict.fromkeys(name for side in judgements for name in side)
    }
    worse = worst_first(worst, first.readings)
    has_moved = [name for name, each in worst.items() if each.verdict in ("slower", "faster")]
    # Wall time holds the printed times, so it is news only where it got worse and they did not.
    is_wall_news = "wall" in worse and not {*worse} & {*asked}
    shown = {*asked, *(name for name in has_moved if name != "wall" or is_wall_news)}
    differences = {side: measurer.book.output_difference(ids[0], ids[side]) for side in range(1, len(ids))}
    comparisons = [
        Comparison(
            side=side,
            metric=name,
            verdict=each.verdict,
            output_differs=bool(differences[side]),
            **vars(each.estimate),
        )
        for side, by_metric in enumerate(judgements, 1)
        for name, each in by_metric.items()
        if name in shown
    ]
    hiding = could_hide({name: worst[name] for name in asked if name in worst})
    if hiding and not worse:
        notes.add(f"No slowdown was shown. {hiding}")
    is_unsettled = not comparisons or (
        hiding and not shown & {*has_moved} and not context.settings.fail_if_slower
    )
    # What the script times is what its author compares, even where an import takes more memory.
    timed = {name: worst[name] for name in asked if name in has_moved and first.readings[name].kind != "size"}
    metrics, missing = metrics_of(first), unmeasured(lineup.specs, context)
    gate = _gate(comparisons, missing, ids[0]) if context.settings.fail_if_slower else None
    return Answer(
        outcome="inconclusive" if stopped and is_unsettled and gate != "failed" else "compared",
        unmeasured=missing,
        gate=gate,
        reason=stopped if is_unsettled else "",
        metric=metrics[leading(timed if gate != "failed" and timed else worst, first.readings, asked)],
        metrics=list(metrics.values()),
        sides=ids,
        comparisons=comparisons,
        output_differences={side: text for side, text in differences.items() if text},
    )


def _gate(
    comparisons: Sequence[Comparison], missing: Sequence[Unmeasured], base: str
) -> Literal["passed", "failed"] | None:
    """What worked at the first side has to be measured at every other."""
    at_the_base = {each.metric for each in missing if each.revision == base}
    if (
        any(each.verdict == "slower" for each in comparisons)
        or {each.metric for each in missing} - at_the_base
    ):
        return "failed"
    return "passed" if comparisons else None


def _severity(judgement: Judgement) -> tuple[int, float]:
    order = ("same", "unclear", "faster", "slower")
    return order.index(judgement.verdict), abs(math.log(judgement.estimate.ratio))
