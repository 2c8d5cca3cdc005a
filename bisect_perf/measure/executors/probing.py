"""What the libraries of an environment say of their device, asked once for each build of them."""

from dataclasses import dataclass, field

from bisect_perf.environments.environment import Environment
from bisect_perf.machine.devices import LIBRARIES
from bisect_perf.machine.facts.programs import environment_facts
from bisect_perf.sandbox.invocation import Invocation


@dataclass
class DeviceProbe:
    _known: dict[object, dict[str, str]] = field(default_factory=dict)

    def facts(self, environment: Environment, invocation: Invocation) -> dict[str, str]:
        facts: dict[str, str] = {}
        pins = environment.venv.pins
        for library in (name for name in LIBRARIES if name in pins):
            builds = tuple(pins[name] for name in [library, *environment.companions(library)])
            key = builds, environment.spec.surroundings.variables
            if key not in self._known:
                self._known[key] = environment_facts(invocation.python, library, invocation.env)
            facts |= self._known[key]
        return facts
