"""Builds and samples as they finish, one JSON line each, so that the same command can resume.

The search is deterministic given its seed and its samples. Resuming is therefore starting again,
with the journal answering for as long as it can.
"""

import os
import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from bisect_perf.measure.samples.question import inherited_variables
from bisect_perf.measure.samples.ways import Habits
from bisect_perf.metrics import Reading
from bisect_perf.result import Conditions, Ending, Way
from bisect_perf.system.cache import Cache
from bisect_perf.workload.suites.exchange import SKIPPED

WARM_UP, SECOND = "warm-up", "second"  # the purposes of first and second runs, which do not count
_ALIKE = (("ends",), ("probe", "remainder"))  # purposes whose runs can stand in for one another


class Header(BaseModel):
    event: Literal["start"] = "start"
    format: Literal[1] = 1
    seed: int
    variables: dict[str, str] | None = None  # a digest of each inherited one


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


class RunRecord(BaseModel, extra="allow"):
    position: int  # in its block's order
    started: float
    seconds: float
    readings: dict[str, Reading] = {}
    unrun: dict[str, str] = {}  # why, for each of a suite's benchmarks that gave none
    bounded: list[str] = []  # the metrics that were ended unfinished, so that a reading is a lower bound
    out_of_memory: bool = False
    rounds: int = 0  # of its endless loop
    is_abridged: bool = False  # the middle of its output was not read
    failure: str = ""
    details: str = ""
    lacks_metric: bool = False  # and so failed
    timed_out: bool = False
    cut: bool = False  # ended once it had outlasted the fast side; it has no readings
    output: str = ""  # what it printed besides measurements
    conditions: Conditions = Conditions()
    status: int = 0
    way: Way = "whole"
    group: int = 1  # the runs that were alive together, this one included
    habits: Habits = Habits()
    memory: float = 0  # also of a suite's run
    is_draw: bool = False  # it only made the state for the next run at its position
    # These are known of first runs only.
    exceptions: list[str] = []  # that it survived
    left_state: bool = False
    devices: dict[str, str] = {}  # what its libraries say of theirs
    is_self_contained: bool = False  # it finished, and could have had another run beside it
    inputs: dict[str, str] = {}  # digests of the files that no earlier run read

    @property
    def endings(self) -> dict[str, Ending]:
        """Of its benchmarks that were not measured."""
        return {
            name: "timed out" if name in self.bounded else "left out" if why == SKIPPED else "failed"
            for name, why in self.unrun.items()
        }

    @property
    def is_endless(self) -> bool:
        return "memory" in self.readings and self.readings["memory"].is_fitted

    @property
    def is_a_suites(self) -> bool:
        """Its process has no figures of its own, since it runs other benchmarks from block to block."""
        return "wall" not in self.readings and not (self.cut or self.failure)


class Block(BaseModel):
    event: Literal["block"] = "block"
    purpose: str
    environments: list[str]  # fingerprints, so that samples of other pins never answer
    runs: list[RunRecord]  # retries and dropped attempts included


class Hints(BaseModel):
    """What a profile made of the commits between two revisions."""

    event: Literal["hints"] = "hints"
    pair: str
    chances: dict[str, float]


Event = Annotated[Header | BuildStarted | BuildEnded | Block | Hints, Field(discriminator="event")]
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


class Journal:
    def __init__(self, path: Path, digest_of: Callable[[str], str] | None = None) -> None:
        """`digest_of` tells what an input is now. Samples that were taken with another do not count."""
        self.path = path
        self.builds: dict[str, BuildEnded] = {}  # these four hold earlier invocations' events only
        self.started: set[str] = set()
        self.hints: dict[str, dict[str, float]] = {}
        self._blocks: dict[tuple[str, ...], deque[Block]] = defaultdict(deque)
        events = _intact_events(path)
        runs = [run for event in events if isinstance(event, Block) for run in event.runs]
        header = events[0] if events and isinstance(events[0], Header) else None
        self.changed_input = _first_change(header, runs, digest_of) if header else ""
        if header and not self.changed_input:
            self.seed = header.seed
        else:
            events, self.seed = [], secrets.randbits(32)
            path.write_bytes(b"")
            self.add(Header(seed=self.seed, variables=inherited_variables(self.seed)))
        for event in events:
            if isinstance(event, BuildStarted):
                self.started.add(event.revision)
            elif isinstance(event, BuildEnded):
                self.builds.setdefault(event.revision, event)
            elif isinstance(event, Hints):
                self.hints[event.pair] = event.chances
            elif isinstance(event, Block):
                self._blocks[event.purpose, *event.environments].append(event)
        runs = runs if events else []
        self.earlier_runs, self.inputs = len(runs), {name for run in runs for name in run.inputs}
        self.earlier_seconds = sum(run.seconds + run.conditions.waited for run in runs)
        self.earlier_seconds += sum(build.seconds for build in self.builds.values())

    def add(self, event: Event) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(event.model_dump_json() + "\n")

    def recall(self, purpose: str, environments: Sequence[str]) -> Block | None:
        """Each block answers once."""
        blocks = self._blocks.get((purpose, *environments))
        return blocks.popleft() if blocks else self._borrowed(purpose, environments)

    def _borrowed(self, purpose: str, environments: Sequence[str]) -> Block | None:
        """From a block in another order, as another release's search leaves them."""
        alike = next((group for group in _ALIKE if purpose in group), ())
        for blocks in (blocks for key, blocks in self._blocks.items() if key[0] in alike):
            for block in blocks:
                left, runs = {run.position: run for run in block.runs}, []
                for position, wanted in enumerate(environments):
                    fitting = (
                        at for at, run in left.items() if block.environments[at] == wanted and run.readings
                    )
                    if (at := next(fitting, None)) is not None:
                        runs.append(left.pop(at).model_copy(update={"position": position}))
                if len(runs) == len(environments):
                    blocks.remove(block)
                    rest = block.model_copy(update={"runs": list(left.values())})
                    self._blocks[(purpose,)].append(rest)
                    return Block(purpose=purpose, environments=list(environments), runs=runs)
        return None

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


@contextmanager
def open_journal(cache: Cache, key: str, digest_of: Callable[[str], str]) -> Iterator[Journal]:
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
        yield Journal(folder / f"{copy}.jsonl", digest_of)


def _first_change(header: Header, runs: Sequence[RunRecord], digest_of: Callable[[str], str] | None) -> str:
    """The name of a variable or a file that the runs had otherwise, or ""."""
    now = inherited_variables(header.seed)
    then = now if header.variables is None else header.variables
    for name in sorted(now.keys() | then.keys()):
        if now.get(name) != then.get(name):
            return f"the variable {name}"
    inputs = (each for run in runs for each in run.inputs.items())
    return next((name for name, content in inputs if digest_of and digest_of(name) != content), "")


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
