"""What results store about the machine."""

from pydantic import BaseModel


class Conditions(BaseModel):
    """The state of the machine around one run. None means that no sensor could tell."""

    waited: float = 0  # seconds of pause before the run
    temperature: float | None = None  # degrees Celsius at its start
    throttled: bool | None = None
    dropped: str = ""  # why its block was run again


class Thermal(BaseModel):
    """What cooldown did over a whole investigation."""

    sensors: list[str] = []
    max_temp: float | None = None
    waited: float = 0
    notes: list[str] = []


class Machine(BaseModel):
    facts: dict[str, str] = {}  # by label, in display order; from an allow-list
