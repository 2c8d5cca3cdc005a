"""The kernel's part. A wall refuses writes; a listener holds calls up until the tool has decided."""

import json
import os
import pwd
import stat
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from bisect_perf.errors import UserError
from bisect_perf.observer import log
from bisect_perf.sandbox import syscalls
from bisect_perf.sandbox.acts import Act
from bisect_perf.sandbox.folders import Folders
from bisect_perf.sandbox.inside import confine
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.known import SHARED_MEMORY
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.paths import is_within
from bisect_perf.sandbox.runner import Attention, Confinement, Runner
from bisect_perf.system import process

# Metal and Core ML keep their compiled kernels here, whatever HOME says.
_APPLES_CACHES = r'(allow file-write* (regex #"/Library/Caches/(.*/)?com\.apple\."))'


@dataclass(frozen=True)
class Rights:
    """Of one run, besides its private copy and what --allow-write names."""

    openings: frozenset[str] = frozenset()  # in the wall, where only the listener keeps files safe
    logs: frozenset[str] = frozenset()
    heard: syscalls.Heard = "alterations"  # which Landlock does not refuse


@dataclass(frozen=True)
class Guard:
    wall: Literal["Landlock", "sandbox-exec", ""]
    listens: bool
    writable: frozenset[str]  # in every run
    forbidden: frozenset[str] = frozenset()  # all that sandbox-exec protects

    def covers(self, path: str) -> bool:
        """Whether no run can change that file."""
        if self.wall == "sandbox-exec":
            return is_within(path, self.forbidden)
        return self.listens or (bool(self.wall) and not is_within(path, self.writable))

    def is_in_the_way(self, path: str, rights: Rights) -> bool:
        """Whether the wall would refuse a change there."""
        is_open = path in rights.logs or is_within(path, self.writable | rights.openings)
        return bool(self.wall) and self.covers(path) and not is_open

    def opening_for(self, path: str) -> str:
        """What must be open for a run to make or remove that name. Empty where none would be safe."""
        if self.wall != "Landlock":
            return path
        folder = os.path.dirname(path)
        return folder if self.listens or is_within(folder, self.writable) else ""

    def confinement(self, rights: Rights) -> Confinement:
        writable = sorted(self.writable | rights.openings)
        if self.wall == "sandbox-exec":
            return Confinement(_seatbelt(sorted(self.forbidden), [*writable, *sorted(rights.logs)]))
        if sys.platform != "linux":
            return Confinement()
        asked: dict[str, object] = {}
        if self.wall:
            asked |= {
                "writable": [*filter(os.path.exists, writable), *_devices()],
                "logs": sorted(rights.logs),
            }
        if self.listens:
            has_gaps = rights.openings or rights.logs or not self.wall
            heard = "changes" if has_gaps and rights.heard == "alterations" else rights.heard
            asked |= {"seccomp": syscalls.SECCOMP, "filter": syscalls.seccomp_filter(heard).hex()}
        return Confinement((sys.executable, "-I", "-S", confine.__file__, json.dumps(asked)), self.listens)


def find_guard(folders: Folders, marks: Landmarks) -> Guard:
    """The best one that is seen to work here."""
    _load_cuda_driver()
    *guards, none = possible_guards(folders, marks)
    guard = next((each for each in guards if works(each, folders)), none)
    log.debug(f"The guard: {guard.wall or 'no wall'}, {'with' if guard.listens else 'without'} a listener.")
    return guard


def possible_guards(folders: Folders, marks: Landmarks) -> list[Guard]:
    """The best first. The last is none at all."""
    none = Guard("", False, frozenset([folders.open, *marks.allowed]))
    if sys.platform == "darwin":
        return [replace(none, wall="sandbox-exec", forbidden=_users_on_a_mac(folders, marks)), none]
    return [
        replace(none, wall="Landlock", listens=True),
        replace(none, listens=True),
        replace(none, wall="Landlock", writable=none.writable | {SHARED_MEMORY}),
        none,
    ]


def works(guard: Guard, folders: Folders) -> bool:
    """The wall must refuse a write that the listener lets pass, and the listener must hear of it."""
    if guard.listens and not syscalls.SECCOMP:
        return False
    allowed, refused, heard = f"{folders.open}/trial", f"{folders.closed}/trial", set[str]()

    def decide(act: Act) -> int:
        heard.add(act.path)
        return 0

    argv = ("/bin/sh", "-c", 'echo > "$0"; echo > "$1"', allowed, refused)
    invocation = Invocation(argv, Path("/"), {"PATH": os.defpath}, Path(sys.executable))
    with closing(Runner(folders.open)) as runner, suppress(UserError, OSError):
        runner.run(invocation, 30, os.devnull, guard.confinement(Rights(heard="changes")), Attention(decide))
    written = [path for path in (allowed, refused) if os.path.exists(path)]
    for path in written:
        os.unlink(path)
    return written == ([allowed] if guard.wall else [allowed, refused]) and guard.listens == (
        refused in heard
    )


@cache
def _devices() -> list[str]:
    """With the kernel's own files. Opening all of /dev would open disks and shared memory too."""
    paths = (f"/dev/{name}" for name in sorted(os.listdir("/dev")))
    usable = (path for path in paths if os.path.isdir(path) or not stat.S_ISBLK(os.lstat(path).st_mode))
    return ["/proc", "/sys", *(path for path in usable if path != SHARED_MEMORY and not os.path.islink(path))]


def _load_cuda_driver() -> None:
    """CUDA would do this through a setuid program, which a guarded run cannot start."""
    if os.path.exists("/dev/nvidiactl") and not os.path.exists("/dev/nvidia-uvm"):
        process.answer_of(["nvidia-modprobe", "-u", "-c=0"])


def _users_on_a_mac(folders: Folders, marks: Landmarks) -> frozenset[str]:
    temporary = os.path.realpath("/tmp")
    in_temporary = (f"{temporary}/{name}" for name in os.listdir(temporary))
    homes = [marks.home, os.path.realpath(pwd.getpwuid(os.getuid()).pw_dir), "/Users", "/Volumes"]
    return frozenset([*homes, *marks.project, marks.tools, folders.closed, *in_temporary]) - {"/"}


def _seatbelt(forbidden: list[str], writable: list[str]) -> tuple[str, ...]:
    """Later rules win. Paths go in as parameters, so that none needs quoting."""

    def rule(verb: str, numbers: Iterable[int]) -> str:
        return (
            f"({verb} file-write* " + " ".join(f'(subpath (param "P{number}"))' for number in numbers) + ")"
        )

    paths = [*forbidden, *writable]
    rules = [rule("deny", range(len(forbidden))), rule("allow", range(len(forbidden), len(paths)))]
    parameters = (word for number, path in enumerate(paths) for word in ("-D", f"P{number}={path}"))
    profile = "\n".join(["(version 1)", "(allow default)", *rules, _APPLES_CACHES])
    return ("/usr/bin/sandbox-exec", *parameters, "-p", profile)
