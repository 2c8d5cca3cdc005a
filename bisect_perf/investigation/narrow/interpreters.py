"""Between environments whose Pythons differ: is it the interpreter, or the packages?"""

from collections.abc import Iterator
from dataclasses import replace

from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.narrow.searching import History, Searching
from bisect_perf.investigation.narrow.trail import Trail
from bisect_perf.search.steer.graph import Graph


def within_pythons(lead: Lead, trail: Trail) -> Iterator[Lead]:
    """Between the two ends lie one's packages on the other's Python."""
    before, after = lead.specs
    old, new = before.surroundings.python, after.surroundings.python
    if old == new or before.surroundings.pins == after.surroundings.pins:
        yield _attributed(lead.narrowed("nothing"))
        return
    for spec, python in ((before, new), (after, old)):
        surroundings = replace(spec.surroundings, python=python)
        mixed = replace(spec, surroundings=surroundings, name=f"{spec.label} on Python {python.version}")
        if trail.is_testable(mixed):
            specs = [before, mixed, after]
            graph = Graph.line([each.id for each in specs])
            history = History("packages", "python", 2, specs, graph, lambda pair, _: _attributed(pair))
            yield from Searching(history, lead, trail).leads()
            return
    trail.context.notes.advise(
        "Neither end's packages run on the other's Python. Choose one for both with --python."
    )


def _attributed(lead: Lead) -> Lead:
    old, new = (spec.surroundings.python for spec in lead.specs)
    if old == new:
        return replace(lead, holds="packages")
    releases, note = (str(old.version), str(new.version)), f"Python {old.version} to {new.version}."
    return replace(lead, kind="interpreter", package="python", releases=releases, note=note)
