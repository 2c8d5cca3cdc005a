"""All that a bisection knows at any moment, so that a stop loses nothing."""

import math
from dataclasses import dataclass, field, replace

from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.versions import Ends
from bisect_perf.investigation.gap import Gap
from bisect_perf.investigation.leads import Holds, Lead, Proven, fast_and_slow
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.investigation.today import Today
from bisect_perf.result import BUILT_IN
from bisect_perf.search.stats.evidence import Judgement


@dataclass
class Case:
    context: Context
    ends: Ends | None = None
    gap: Gap | None = None
    trails: dict[str, Trail] = field(default_factory=dict)  # by metric, in the order searched
    today: Today = field(default_factory=Today)

    @property
    def culprits(self) -> list[Proven]:
        """By metric, and the largest first. One that several metrics led to comes once."""
        found: dict[tuple[str, ...], Proven] = {}
        for trail in self.trails.values():
            for each in sorted(trail.culprits, key=lambda each: -abs(math.log(each.proof.estimate.ratio))):
                found.setdefault(each.lead.cause, each)
        return list(found.values())

    @property
    def judgements(self) -> dict[str, Judgement]:
        """Of the ends. A hasty verdict stands only where a proven step bears it out."""
        assert self.gap
        judgements, effects = self.gap.judgements, [each.effects for each in self.culprits]
        for name, judgement in judgements.items():
            is_borne_out = any(name in own and own[name].verdict in ("slower", "faster") for own in effects)
            if judgement.tentative and not is_borne_out:
                judgements[name] = replace(judgement, verdict="unclear")
        return judgements

    def new_trail(self, metric: str) -> Trail:
        """With the culprits so far that were seen to move this metric too. It makes no run."""
        context, ends, gap = self.context, self.ends, self.gap
        assert ends and gap
        older, newer = map(context.revisions.ready, fast_and_slow(gap.good.id, gap.bad.id, ends.seeking))
        ratio = gap.judgements[metric].estimate.ratio
        package = older.spec.package.name if older.spec.package else ""
        holds: Holds = "pythons" if not ends.named else "releases" if gap.good.published else "commits"
        pins = newer.pins_besides(package) | older.pins_besides(package)
        if ends.seeking == "fix":
            pins |= newer.pins_besides(package)
        base = gap.good.pinning(pins.values()) if ends.named else None
        turned = ratio if ends.seeking == "slowdown" else 1 / ratio
        whole = Lead(holds, package, older, newer, metric, turned, base=base, is_dated=ends.dated)
        effects = dict.fromkeys(gap.first_run.readings, gap.min_effects[gap.asked[0]]) | gap.min_effects
        pursuit = context.search.pursue(
            whole.pair, metric, ends.seeking, math.log(ratio), effects, thorough=context.settings.thorough
        )
        trail = Trail(
            context, pursuit, ends.seeking, whole, [end.version for end in ends.named if end.version]
        )
        for earlier in self.trails.values():
            trail.taken_back |= earlier.taken_back
        for culprit in self.culprits:
            effect = culprit.effects.get(metric)
            if (
                effect
                and trail.is_sought(effect.estimate.ratio)
                and (effect.verdict in ("slower", "faster") or metric in BUILT_IN)
            ):
                trail.enter(culprit)
        return trail

    def seems_held(self, metric: str) -> bool:
        """Whether the culprits' estimates, with a verdict or without, make up most of that metric's gap."""
        assert self.gap
        effects = (each.effects[metric].estimate.ratio for each in self.culprits if metric in each.effects)
        return 2 * abs(sum(map(math.log, effects))) > math.log(self.gap.judgements[metric].estimate.ratio)

    def is_hidden_by_noise(self, metric: str) -> bool:
        return self.seems_held(metric) and all(each.is_unclear_on(metric) for each in self.culprits)

    def is_explained(self, metric: str) -> bool:
        """By other metrics' culprits, as the runs so far show. A whole process always has more to it."""
        trail = self.new_trail(metric)
        return bool(trail.proven) and not trail.pursuit.ledger.leaves(0.5 if metric in BUILT_IN else 0)
