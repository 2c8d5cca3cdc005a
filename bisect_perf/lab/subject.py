"""All that is known of one revision."""

from collections import deque
from dataclasses import dataclass, field

from bisect_perf.environments.environment import Environment
from bisect_perf.environments.resolver import CannotInstall
from bisect_perf.environments.spec import Spec
from bisect_perf.lab.journal import RunRecord

OUTPUTS_KEPT = 6


@dataclass
class Subject:
    spec: Spec
    environment: Environment | None = None
    build_seconds: float = 0
    built: bool = False
    fault: CannotInstall | None = None  # why it cannot be tested
    first_run: RunRecord | None = None  # the cold one that worked
    warm: bool = False  # has run since the tool started, whatever the journal says
    imported: bool | None = None  # whether the workload loads the package; None where unknown
    outputs: deque[str] = field(default_factory=lambda: deque(maxlen=OUTPUTS_KEPT))

    @property
    def ready(self) -> Environment:
        assert self.environment, "not prepared"
        return self.environment
