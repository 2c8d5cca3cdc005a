"""What passes between the tool and a worker."""

from dataclasses import dataclass, field

from bisect_perf.builds.recipe import Commit
from bisect_perf.builds.toolchain import Toolchain
from bisect_perf.builds.wheels import Wheel
from bisect_perf.faults import Fault
from bisect_perf.settings import BuildOptions


@dataclass(frozen=True)
class Setup:
    """What a worker must match to make the same wheels."""

    tool_version: str
    package: str
    python: str  # tried as a path first, then by its version
    toolchain: Toolchain
    recipe: BuildOptions
    key: str


@dataclass(frozen=True)
class BuildRequest:
    """Repositories are named by the bundles that the worker was sent."""

    setup: Setup
    commit: Commit
    repository: str
    origin: str
    submodules: dict[str, str]
    tool_pins: str  # the build tools' versions so far, which every build must share


@dataclass(frozen=True)
class BuildReply:
    log: bytes
    outcome: Wheel | Fault
    tool_pins: str = ""
    content: bytes = field(default=b"", repr=False)
    sha256: str = ""
