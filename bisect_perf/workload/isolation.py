"""Running a workload in the mirror, and watching a first run until it has met the right world."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisect_perf.observer import log
from bisect_perf.system.installed import Installed
from bisect_perf.workload.metrics import rest_of_output
from bisect_perf.workload.mirror.entries import MirrorEntry
from bisect_perf.workload.mirror.leftovers import Leftover, is_made_anew, possible_leftovers
from bisect_perf.workload.mirror.rules import above, is_within
from bisect_perf.workload.mirror.state import holds_a_file
from bisect_perf.workload.mirror.view import Mirror
from bisect_perf.workload.protocol import Invocation
from bisect_perf.workload.runner import Finished, Runner
from bisect_perf.workload.stdin import StandardInput
from bisect_perf.workload.witness import Seen, Witness

MOST_RERUNS, MOST_PROBES = 8, 8
STDIN, PROBE = "<stdin>", "probe"
CHANGES = ("write", "append", "replace", "move", "remove")


@dataclass(frozen=True)
class Watched:
    finished: Finished
    seen: Seen
    left_state: bool

    @property
    def is_read_only(self) -> bool:
        written = (path for path in self.seen.of(*CHANGES, "make", "database") if "/__pycache__" not in path)
        return not (self.left_state or set(written) - {os.devnull})


class Isolation:
    def __init__(
        self,
        mirror: Mirror,
        runner: Runner,
        stdin: StandardInput,
        witness: Witness,
        note: Callable[[str], None],
    ) -> None:
        self._mirror, self._tree, self._runner = mirror, mirror.tree, runner
        self._stdin, self._witness = stdin, witness
        self._note, self.plain = note, mirror.plain
        self._read: dict[str, MirrorEntry] = {}
        self._inputs = {path for path in mirror.named if os.path.isfile(path)}
        self._told: set[str] = set()
        self._shadows: set[str] = set()
        self._probed: set[str] = set()
        self._probes_left = MOST_PROBES
        self._has_worked = False

    def run(self, invocation: Invocation, timeout: float | None) -> Finished:
        if invocation.fresh:
            self._mirror.states.drop(invocation.owner)
        with self._mirror.holding(invocation.owner):
            return self._finish(invocation, timeout)

    def run_together(
        self, invocations: Sequence[Invocation], timeout: float | None
    ) -> tuple[Finished, list[tuple[int, float]]]:
        """For runs that write nothing, and so need no state."""
        with self._mirror.holding(PROBE):
            outcome = self._runner.run_together(invocations, timeout, self._stdin.path())
        self._mirror.states.drop(PROBE)
        return outcome

    def watch(
        self, invocation: Invocation, packages: Sequence[Installed], timeout: float | None, *, traced: bool
    ) -> Watched:
        """A run with no state. With `traced`, exceptions that reach the workload's own code are seen."""
        settings = {"TRACED": self._tree.root} if traced else {}
        on_trial: list[str] = []
        for _ in range(MOST_RERUNS):
            finished, seen, read, why = self._observe(invocation, packages, timeout, **settings)
            why = why or self._hide_shadows(seen, packages, invocation)
            if not (why or self._has_worked or finished.timed_out):
                if on_trial and finished.crashed:  # in vain
                    self._hide(on_trial)
                elif wanted := self._reveal_inputs(seen, invocation.owner, crashed=finished.crashed):
                    on_trial, why = wanted, f"it may need {wanted[0]}"
            if not (why or finished.crashed or finished.timed_out):
                self._has_worked = True
                why = self._hide_leftovers(read, invocation, finished, seen)
            if not why:
                break
            log.debug(f"The first run is repeated: {why}.")
        self._read |= {entry.path: entry for entry in read}
        self.check()
        self._mirror.pin_changed()
        return Watched(finished, seen, self._mirror.states.has_any(invocation.owner))

    def check(self) -> None:
        """That nothing which the runs read has changed."""
        self._mirror.check_unchanged(self._read.values())
        self._stdin.check()

    @property
    def inputs(self) -> set[str]:
        return {*self._read, *self._inputs, *self._mirror.outside.inputs}

    def new_inputs(self) -> dict[str, str]:
        """The digests of what runs have read since the last call, by which a resumed run knows its own."""
        paths = self.inputs - self._told
        self._told |= paths
        return {path: self.digest(path) for path in sorted(paths) if _is_text(path)}

    def digest(self, path: str) -> str:
        return self._stdin.digest() if path == STDIN else self._tree.digest(path)

    def _finish(self, invocation: Invocation, timeout: float | None) -> Finished:
        finished = self._runner.run(invocation, timeout, self._stdin.path())
        return replace(finished, stdout=self.plain(finished.stdout), stderr=self.plain(finished.stderr))

    def _observe(
        self, invocation: Invocation, packages: Sequence[Installed], timeout: float | None, **settings: str
    ) -> tuple[Finished, Seen, list[MirrorEntry], str]:
        """Also gives what the run read, and why it has to be repeated, if it has."""
        mirror = self._mirror
        mirror.states.drop(invocation.owner)
        attended = self._witness.attending(invocation, packages, **settings)
        self._tree.mark_unread()
        with mirror.holding(invocation.owner):
            with self._witness.answering(mirror.allow):
                finished = self._finish(attended, timeout)
            accessed = {entry.path: entry for entry in self._tree.accessed()}
        seen = self._witness.seen(invocation.python.parent.parent)
        searched = self._entries(seen, "search")
        unread = searched.keys() | self._entries(seen, *CHANGES).keys()
        read = {path: entry for path, entry in accessed.items() if path not in unread}
        read |= self._entries(seen, "read", "list", "database")
        for place in seen.of("read"):
            if not is_within(place, [mirror.scratch]):
                mirror.allow("read", place)
            elif (path := mirror.path_of(place)) and not (path.endswith(".pyc") or os.path.lexists(path)):
                self._inputs.add(path)  # the user may add it
        why = ""
        for path in accessed.keys() - searched.keys() - self._entries(seen, "list").keys():
            if self._tree.wants_filling(accessed[path]) and mirror.fill(accessed[path]):
                why = f"a program looked into {path}"
        if finished.read_input or not seen.of("read").isdisjoint(["/dev/stdin", "/dev/fd/0"]):
            why = "it reads its standard input" if self._stdin.is_partial else why
            self._stdin.wait()
            self._inputs.add(STDIN)
            if self._stdin.path() != os.devnull:
                self._note("Every run gets the standard input that perf-bisect was given.")
        return finished, seen, [entry for entry in read.values() if not entry.is_closed_folder], why

    def _entries(self, seen: Seen, *acts: str) -> dict[str, MirrorEntry]:
        paths = filter(None, map(self._mirror.path_of, seen.of(*acts)))
        return {entry.path: entry for path in paths if (entry := self._tree.reach(path)[1])}

    def _hide_shadows(self, seen: Seen, packages: Sequence[Installed], invocation: Invocation) -> str:
        """What stands in for an installed package, as in a checkout of it."""
        files = [] if seen.foreign_python else [seen.foreign_module(package) for package in packages]
        for place in filter(None, files):
            folder, name = os.path.split(place)
            shadow = self._mirror.path_of(folder if name.startswith("__init__.") else place)
            if shadow and (entry := self._tree.reach(shadow, follow=False)[1]):
                is_needed = any(is_within(each, [entry.path]) for each in self._mirror.folders)
                if not is_needed and place not in invocation.argv:
                    paths = [entry.path, *map(str, Path(entry.path).parent.glob("*.*-info"))]
                    self._shadows.update(paths)
                    self._hide(paths)
                    name = self.plain(self._tree.place(entry.path))
                    self._note(f"Runs do not see {name}, which would stand in for the installed package.")
                    return f"{name} was in the way"
        return ""

    def _hide(self, paths: Sequence[str]) -> None:
        for path in paths:
            self._tree.hide(path)

    def _reveal_inputs(self, seen: Seen, owner: str, *, crashed: bool) -> list[str]:
        """What was hidden as a cache holds inputs if the run looked for it, and did not make it."""
        mirror, wanted = self._mirror, []
        sought = {os.path.normpath(mirror.path_of(each)) for each in seen.of("read", "list", "database")}
        ways = {way for path in sought | mirror.named for way in [path, *above(path)]}
        for path in sorted(self._tree.hidden.keys() - self._shadows):
            is_made = holds_a_file(mirror.states.find(owner, self._tree.place(path)))
            is_wanted = path in ways or (crashed and is_within(path, mirror.project))
            if is_wanted and (crashed or not is_made) and not path.endswith("/__pycache__"):
                self._tree.reveal(path)
                wanted.append(path)
        return wanted

    def _hide_leftovers(
        self, read: list[MirrorEntry], invocation: Invocation, usual: Finished, seen: Seen
    ) -> str:
        """What the workload makes anew when it is missing is a cache from the user's own earlier run."""
        files = [entry for entry in read if entry.is_file and entry.path not in self._probed]
        self._probed.update(entry.path for entry in files)
        found: list[str] = []
        changed = self._entries(seen, *CHANGES).keys()
        for leftover in possible_leftovers(files, self._mirror)[: self._probes_left]:
            self._probes_left -= 1
            # What is written in any case may be an input that the workload can do without.
            is_doubtful = bool(leftover.sizes) and not changed.isdisjoint(leftover.paths)
            if self._is_leftover(leftover, invocation, usual, same_output=is_doubtful):
                found += leftover.paths[:1]
        for path in found:
            name = self.plain(self._tree.place(path))
            self._note(f"{name} is made anew where it is missing, so each revision makes its own.")
        return f"{found[0]} was a cache" if found else ""

    def _is_leftover(
        self, leftover: Leftover, invocation: Invocation, usual: Finished, *, same_output: bool
    ) -> bool:
        log.debug(f"Trying without {leftover.paths[0]}")
        self._hide(leftover.paths)
        # Offline, so that a download fails and is kept.
        attended = self._witness.attending(replace(invocation, owner=PROBE), [], OFFLINE="1")
        with self._mirror.holding(PROBE), self._witness.answering(self._mirror.allow):
            without = self._finish(attended, 60 + 50 * usual.wall)
        made = {path: self._mirror.states.find(PROBE, self._tree.place(path)) for path in leftover.paths}
        is_leftover = without.status == usual.status and is_made_anew(leftover, made)
        is_leftover &= not same_output or rest_of_output(without.stdout) == rest_of_output(usual.stdout)
        self._mirror.states.drop(PROBE)
        for path in [] if is_leftover else leftover.paths:
            self._tree.reveal(path)
        return is_leftover


def _is_text(path: str) -> bool:
    """A journal cannot hold a name whose bytes are no UTF-8."""
    return path.encode(errors="replace").decode() == path
