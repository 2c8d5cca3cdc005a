"""What results store about the machine."""

from pydantic import BaseModel


class Conditions(BaseModel):
    """The state of the machine around one run. None means that no sensor could tell."""

    waited: float = 0  # seconds of pause before the run
    temperature: float | None = None  # degrees Celsius at its start
    throttled: bool | None = None
    dropped: str = ""  # why the run does not count
    cpu_pressure: float | None = None  # share of the run during which some task waited for a core
    steal: float | None = None  # share of all cores' time that the hypervisor gave to others
    gpu_mhz: float | None = None  # the GPU's typical clock during the run


class Thermal(BaseModel):
    """What cooldown did over a whole investigation."""

    sensors: list[str] = []
    max_temp: float | None = None
    waited: float = 0
    pause: float | None = None  # seconds before each run, fixed or learnt from timings
    notes: list[str] = []


class Machine(BaseModel):
    facts: dict[str, str] = {}  # by label, in display order; from an allow-list
