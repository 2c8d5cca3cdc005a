"""Decides on each act of one run, and makes private whatever that is about to change."""

import errno
import ipaddress
import os
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from bisect_perf.errors import UserError
from bisect_perf.sandbox import tree as limits
from bisect_perf.sandbox.acts import CONNECT, CREATIONS, LOOKS, Act
from bisect_perf.sandbox.known import SHARED_MEMORY
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.outside import RELATIVE, NewTry, Outside
from bisect_perf.sandbox.paths import is_bytecode, is_within
from bisect_perf.sandbox.tree import Tree

NEARBY, FAR = "this machine", "another machine"


@dataclass(frozen=True)
class Pretence:
    """For a run that shows what the workload does without some files. It must not download them."""

    missing: Collection[str]  # outside the private copy
    reachable: Collection[str]


@dataclass
class Warden:
    """`private` is the folder that runs may write. `pythons` hold the run's Python and its packages."""

    tree: Tree
    outside: Outside
    marks: Landmarks
    private: str
    pythons: Collection[str]
    unremarkable: tuple[str, ...]  # prefixes of paths at which a look tells nothing
    pretence: Pretence | None = None
    places: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by kind of act
    refused: list[str] = field(default_factory=list)  # places that the run was left to do without
    _made_anew: set[str] = field(default_factory=set)

    def of(self, *kinds: str) -> set[str]:
        return set().union(*(self.places[kind] for kind in kinds))

    def decide(self, act: Act) -> int:
        if act.kind == CONNECT:
            self.places[CONNECT].add(where := _whereabouts(act.path))
            return errno.ENETUNREACH if self.pretence and where not in self.pretence.reachable else 0
        if act.kind in LOOKS and act.path.startswith(self.unremarkable) and "/../" not in act.path:
            return 0
        place = self.tree.resolve(act.path, follow=act.follows)
        if act.kind not in LOOKS and _is_the_kernels(place):
            return 0
        self.places[act.kind].add(place)
        if is_within(place, [self.private]):
            return self._inside(act, place)
        if error := self._pretend(act.kind, place):
            return error
        return 0 if act.kind in LOOKS else self._outside(act, place)

    def _inside(self, act: Act, place: str) -> int:
        node = self.tree.node(place)
        if node is None or act.kind == "make":
            return 0
        if act.kind == "list" or (act.kind == "read" and node.is_folder):
            self.tree.fill(place, "open")
        elif act.kind == "check" and act.follows and node.kind == "link":
            pass  # the link serves as well
        elif act.kind in ("remove", "replace") and node.kind == "link" and node.is_file:
            pass  # only the link goes
        elif act.kind in LOOKS or (node.is_folder and act.kind != "move"):
            self.tree.offer(place)
        else:
            return self._make_private(act.kind, place)
        return 0

    def _make_private(self, kind: str, place: str) -> int:
        self.tree.offer(place)
        node = self.tree.node(place)
        if kind == "update" and node and node.kind == "link" and node.status.st_size > limits.BYTES_IN_ALL:
            self.refused.append(place)  # a large database is opened so even to be read
            return errno.EACCES
        self.tree.claim(place)
        return 0

    def _outside(self, act: Act, path: str) -> int:
        if is_bytecode(path):
            return 0 if is_within(path, self.pythons) else errno.EACCES
        place = self.tree.root + path
        if place in self.places["check"] and self.tree.is_pending(
            place
        ):  # it has read the link, as SQLite does
            error = self._make_private(act.kind, place)
            if not self.tree.is_pending(place):
                raise NewTry(f"it changes {path}")
            return error or errno.EACCES
        is_a_log = act.kind == "append" and not is_within(act.path, [self.private])
        error = self.outside.allow("write" if act.kind == "append" and not is_a_log else act.kind, path)
        if error == errno.EACCES:
            self.refused.append(path)
        return error

    def _pretend(self, kind: str, path: str) -> int:
        missing = [each for each in self.pretence.missing if is_within(path, [each])] if self.pretence else []
        if not missing or missing[0] in self._made_anew:
            return 0
        if kind in CREATIONS and self.marks.is_temporary(missing[0]):
            self._made_anew.add(missing[0])
            self.outside.set_aside(missing[0])
            return 0
        if kind in ("write", "make", "replace"):
            raise UserError(
                f"The workload makes {path} where it is missing, so yours would serve every revision.",
                f"Move it away. Or, if it is an input, {RELATIVE}.",
            )
        return errno.ENOENT


def _is_the_kernels(path: str) -> bool:
    return path.startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith(f"{SHARED_MEMORY}/")


def _whereabouts(host: str) -> str:
    with suppress(ValueError):
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
        return NEARBY if address.is_loopback or address.is_unspecified else FAR
    return NEARBY if host in ("", "localhost", os.uname().nodename) else FAR
