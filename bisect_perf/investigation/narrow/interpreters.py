"""Between environments whose Pythons differ: is it the interpreter, or the packages?"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bisect_perf.environments.spec import Spec
from bisect_perf.investigation.narrow.leads import Found, Lead
from bisect_perf.investigation.narrow.searcher import Searcher
from bisect_perf.investigation.notes import Notes
from bisect_perf.result import StageKind
from bisect_perf.search.findings import Step
from bisect_perf.search.graph import Graph


class InterpreterHistory:
    """The two ends, and between them one's packages on the other's Python."""

    kind: StageKind = "packages"
    package, candidates = "python", 2

    def __init__(self, lead: Lead, mixed: Spec) -> None:
        self.specs: Sequence[Spec] = [lead.before.spec, mixed, lead.after.spec]
        self.graph = Graph.line([spec.id for spec in self.specs])

    def attributed(self, lead: Lead, step: Step) -> Lead:
        return _blaming_python(lead)


def search_interpreters(lead: Lead, searcher: Searcher, notes: Notes) -> Iterable[Found]:
    before, after = lead.specs
    old, new = before.surroundings.python, after.surroundings.python
    if old == new or before.surroundings.pins == after.surroundings.pins:
        return [Found((_blaming_python(lead),))]
    for spec, python in ((before, new), (after, old)):
        surroundings = replace(spec.surroundings, python=python)
        mixed = replace(spec, surroundings=surroundings, name=f"{spec.label} on Python {python.version}")
        if searcher.is_testable(mixed):
            return searcher.locate(InterpreterHistory(lead, mixed), lead)
    notes.advise("Neither end's packages run on the other's Python. Choose one for both with --python.")
    return []


def _blaming_python(lead: Lead) -> Lead:
    """Unless both its sides have the same one."""
    old, new = (spec.surroundings.python for spec in lead.specs)
    if old == new:
        return lead
    releases, note = (str(old.version), str(new.version)), f"Python {old.version} to {new.version}."
    return replace(lead, kind="interpreter", package="python", releases=releases, note=note)
