"""All that an outline and its stages work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Spec
from bisect_perf.explain.change import Change
from bisect_perf.explain.growth import Growth
from bisect_perf.explain.profile import Difference
from bisect_perf.investigation.leads import Lead
from bisect_perf.investigation.notes import Notes
from bisect_perf.measure.measurer import Measurer
from bisect_perf.measure.revisions import Revisions
from bisect_perf.observer import Observer
from bisect_perf.result import Answer, Tested
from bisect_perf.search.engine import Search
from bisect_perf.settings import Settings
from bisect_perf.workload.protocol import Needs


class Profiler(Protocol):
    def growth(self, lead: Lead) -> Growth:
        """Empty where there is no profile."""

    def difference(self, lead: Lead, change: Change | None) -> Difference:
        """For the report."""


class Tester(Protocol):
    def tested(self, patched: Spec, commits: tuple[str, str], unpatched: Spec) -> Tested:
        """`commits` are those of the two, in that order."""


@dataclass(frozen=True)
class Context:
    needs: Needs
    sources: Sources
    measurer: Measurer
    search: Search
    notes: Notes
    profiler: Profiler | None = None
    publish: Callable[[Answer, Notes], None] = lambda answer, notes: None  # the answer so far
    tester: Tester | None = None
    own_words: frozenset[str] = frozenset()  # the names in the workload

    @property
    def settings(self) -> Settings:
        return self.sources.settings

    @property
    def revisions(self) -> Revisions:
        return self.measurer.revisions

    @property
    def observer(self) -> Observer:
        return self.notes.observer
