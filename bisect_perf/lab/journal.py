"""Builds and samples as they finish, one JSON line each, so that the same command can resume.

The search is deterministic given its seed and its samples. Resuming is therefore starting again,
with the journal answering for as long as it can.
"""

import os
import secrets
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from bisect_perf.cache.store import Cache
from bisect_perf.machine.records import Conditions
from bisect_perf.workload.metrics import Reading


class Header(BaseModel):
    event: Literal["start"] = "start"
    format: Literal[1] = 1
    seed: int


class BuildStarted(BaseModel):
    event: Literal["building"] = "building"
    revision: str


class BuildEnded(BaseModel):
    event: Literal["built"] = "built"
    revision: str
    seconds: float
    built: bool = False  # not taken from the cache
    failure: str = ""
    details: str = ""
    log: Path | None = None


class RunRecord(BaseModel):
    position: int  # in its block's order
    started: float
    seconds: float
    readings: dict[str, Reading] = {}
    failure: str = ""
    details: str = ""
    timed_out: bool = False
    output: str = ""  # what it printed besides measurements
    conditions: Conditions = Conditions()


class Block(BaseModel):
    event: Literal["block"] = "block"
    purpose: str
    environments: list[str]  # fingerprints, so that samples of other pins never answer
    runs: list[RunRecord]  # retries and dropped attempts included


Event = Annotated[Header | BuildStarted | BuildEnded | Block, Field(discriminator="event")]
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.builds: dict[str, BuildEnded] = {}  # these three hold earlier invocations' events only
        self.started: set[str] = set()
        self._blocks: dict[tuple[str, ...], deque[Block]] = defaultdict(deque)
        events = _intact_events(path)
        if events and isinstance(events[0], Header):
            self.seed = events[0].seed
        else:
            events, self.seed = [], secrets.randbits(32)
            path.write_bytes(b"")
            self.add(Header(seed=self.seed))
        for event in events:
            if isinstance(event, BuildStarted):
                self.started.add(event.revision)
            elif isinstance(event, BuildEnded):
                self.builds.setdefault(event.revision, event)
            elif isinstance(event, Block):
                self._blocks[event.purpose, *event.environments].append(event)
        self.earlier_runs = sum(len(event.runs) for event in events if isinstance(event, Block))

    def add(self, event: Event) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(event.model_dump_json() + "\n")

    def recall(self, purpose: str, environments: Sequence[str]) -> Block | None:
        """Each block answers once."""
        blocks = self._blocks.get((purpose, *environments))
        return blocks.popleft() if blocks else None

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


@contextmanager
def open_journal(cache: Cache, key: str) -> Iterator[Journal]:
    """The same command running twice at once gets a second journal."""
    with ExitStack() as held:
        for copy in count():
            try:
                held.enter_context(cache.lock(f"journal-{key}-{copy}", wait=False))
                break
            except BlockingIOError:
                continue
        folder = cache.entry("journals", key)
        folder.mkdir(exist_ok=True)
        yield Journal(folder / f"{copy}.jsonl")


def _intact_events(path: Path) -> list[Event]:
    """Cuts the file at a line torn by a kill or a full disk."""
    events, size = [], 0
    with path.open("a+b") as file:
        file.seek(0)
        for line in file:
            try:
                event = _EVENT.validate_json(line)
            except ValidationError:
                break
            if not line.endswith(b"\n"):
                break
            events.append(event)
            size += len(line)
    os.truncate(path, size)
    return events
