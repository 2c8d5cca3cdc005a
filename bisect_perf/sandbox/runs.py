"""The sandbox's runs: a watched first one for each revision, and later ones that all start alike."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from bisect_perf.observer import log
from bisect_perf.sandbox import known
from bisect_perf.sandbox.acts import CHANGES, CONNECT
from bisect_perf.sandbox.company import Company
from bisect_perf.sandbox.downloads import Downloads
from bisect_perf.sandbox.enclosure import Enclosure, Role, until_it_goes_through
from bisect_perf.sandbox.inputs import STDIN, Inputs
from bisect_perf.sandbox.invocation import Invocation
from bisect_perf.sandbox.leftovers import Files, Leftovers, Outcome
from bisect_perf.sandbox.outside import NewTry
from bisect_perf.sandbox.paths import is_bytecode, is_within
from bisect_perf.sandbox.runner import Finished
from bisect_perf.sandbox.shadows import Shadows
from bisect_perf.sandbox.state import Snapshot
from bisect_perf.sandbox.touches import Touches
from bisect_perf.sandbox.warden import NEARBY, Pretence, Warden
from bisect_perf.sandbox.witness import Seen
from bisect_perf.system.installed import Installed
from bisect_perf.system.process import last_lines

AGREEING_DRAWS = 6  # after which a state is taken to hold no luck


@dataclass(frozen=True)
class Watched:
    finished: Finished
    seen: Seen
    left_state: bool
    is_self_contained: bool  # it shares no file, port or GPU with a run beside it


class Sandbox:
    def __init__(self, enclosure: Enclosure, store: str, note: Callable[[str], None]) -> None:
        self._enclosure, self._note, self.view = enclosure, note, enclosure.view
        self.scratch = Path(enclosure.folders.closed, "tool")  # for the tool's own passing files
        self.scratch.mkdir()
        self.inputs = Inputs(enclosure.tree, enclosure.marks, enclosure.stdin)
        self._downloads = Downloads(
            store, f"{enclosure.folders.closed}/downloads", enclosure.tree, enclosure.marks
        )
        self._shadows, self._leftovers = Shadows(enclosure.tree, enclosure.view, note), Leftovers()
        self._state_folders = (f"{enclosure.folders.closed}/states/{number}" for number in count())
        # These three are by owner.
        self._states: dict[str, Snapshot] = {}
        self._drawn: dict[str, Snapshot] = {}
        self._agreeing_draws: dict[str, int] = defaultdict(int)
        self._holds_luck = False

    def first_run(
        self,
        invocation: Invocation,
        packages: Sequence[Installed],
        timeout: float | None,
        *,
        traced: bool,
        on_progress: Callable[[float], None] | None = None,
    ) -> Watched:
        """It finds no state, and what it creates becomes its owner's. It is repeated until it has met the
        right world. With `traced`, exceptions that reach the workload's own code are seen.
        """
        hidden = set(self._leftovers.hidden)
        watched = until_it_goes_through(
            partial(self._first_try, invocation, packages, timeout, traced, on_progress)
        )
        if self._leftovers.hidden != hidden:  # the others were made in another world
            for owner in self._states.keys() - {invocation.owner}:
                self._states.pop(owner).drop()
        self._tell_of_leftovers()
        self.inputs.check()
        return watched

    def run(self, invocation: Invocation, timeout: float | None, *, drawn: bool = False) -> Finished:
        """It finds exactly what its owner's first run left, or the last `draw`, and leaves nothing."""
        state = None if invocation.fresh else self._state_of(invocation, timeout)
        role = Role(finds=self._drawn.get(invocation.owner, state) if drawn and state else state)
        return until_it_goes_through(lambda: self._enclosure.perform(invocation, timeout, role))[0]

    def second_run(self, invocation: Invocation, timeout: float | None) -> Finished:
        """Like `run`, but untimed, and it may leave bytecode: with state, a workload may import more."""
        attended = self._attended(invocation, [], "")
        role = Role(finds=None if invocation.fresh else self._state_of(invocation, timeout), is_watched=True)
        return until_it_goes_through(lambda: self._enclosure.perform(attended, timeout, role))[0]

    def company(self, first: Invocation, way: str, timeout: float | None) -> AbstractContextManager[Company]:
        """For the runs of owners whose first runs were self-contained. `first` is one of them."""
        return self._enclosure.company(first, Role(finds=self._states.get(first.owner)), way, timeout)

    def needing_draws(self, owners: Collection[str]) -> set[str]:
        """Of those that are compared, the ones whose state may hold luck that sets them apart."""
        lucks = {owner: self._states[owner].luck for owner in owners if owner in self._states}
        if len(lucks) == len(set(owners)) > 1 and len(set(lucks.values())) == 1:
            return set()
        doubtful = {
            owner for owner in owners if self._holds_luck or self._agreeing_draws[owner] < AGREEING_DRAWS
        }
        return {owner for owner in doubtful if lucks.get(owner) != ""}

    def draw(self, invocation: Invocation, timeout: float | None) -> Finished:
        """Another run with no state, for a `drawn` run to start from."""
        owner = invocation.owner
        self._state_of(invocation, timeout)

        def attempt() -> Finished:
            state = self._new_state(self._drawn, owner)
            state.consulted = self._states[owner].consulted
            return self._enclosure.perform(invocation, timeout, Role(leaves=state))[0]

        finished = until_it_goes_through(attempt)
        if not (finished.crashed or finished.timed_out):
            self._holds_luck |= self._drawn[owner].luck != self._states[owner].luck
            self._agreeing_draws[owner] += 1
        return finished

    def _state_of(self, invocation: Invocation, timeout: float | None) -> Snapshot:
        if invocation.owner not in self._states:
            self.first_run(invocation, [], timeout, traced=False)
        return self._states[invocation.owner]

    def _first_try(
        self,
        invocation: Invocation,
        packages: Sequence[Installed],
        timeout: float | None,
        traced: bool,
        on_progress: Callable[[float], None] | None,
    ) -> Watched:
        enclosure, state = self._enclosure, self._new_state(self._states, invocation.owner)
        for path in self._unseen_temporary_files():
            enclosure.outside.expect(path)
        attended = self._attended(invocation, packages, enclosure.tree.root if traced else "")
        finished, warden = enclosure.perform(
            attended, timeout, Role(leaves=state, is_watched=True, on_progress=on_progress)
        )
        seen = enclosure.witness.seen(invocation.python.parent.parent, self._shadows.thinned)
        if not finished.timed_out:  # several processes may have compiled at once
            compiling = min(sum(map(float, seen.of("compiling"))), 0.9 * finished.wall)
            finished = replace(finished, wall=finished.wall - compiling)
        if seen.has_hidden_failure:
            finished = self._with_hidden_failure(finished, seen)
        works = not (finished.crashed or finished.timed_out or finished.out_of_memory)
        if works:
            self._downloads.collect(state)
        touches = Touches(enclosure, warden, seen, state)
        self._take_input(finished, warden)
        if self._shadows.remove(seen, packages, invocation.argv):
            raise NewTry("the package's checkout was in the way")
        if not (finished.timed_out or finished.out_of_memory):
            self._review(invocation, finished, warden, touches)
        self.inputs.add(touches.inputs())
        state.consulted = touches.consulted()
        for place in warden.refused if works else ():
            if place in warden.of("update"):
                self._note(f"Runs may read {self.view.plain(place)}, but not change it. See --allow-write.")
        is_self_contained = not (state.holds_a_file or invocation.fresh or self._reaches_out(warden, seen))
        watched = Watched(finished, seen, state.holds_a_file, is_self_contained)
        if invocation.fresh:
            self._new_state(self._states, invocation.owner)
        return watched

    def _with_hidden_failure(self, finished: Finished, seen: Seen) -> Finished:
        """A shell may drop the status, send the traceback to a file, or go on to steps that fail in turn."""
        tracebacks = seen.events.get("traceback", ())
        stderr = self.view.plain(tracebacks[0]) if tracebacks else finished.stderr
        failed = replace(finished, status=finished.status or 1, stderr=stderr)
        return failed if failed.crashed else finished

    def _reaches_out(self, warden: Warden, seen: Seen) -> bool:
        """A GPU's memory is not counted in a process's own, so how many runs would fit is unknown."""
        enclosure = self._enclosure
        own = [
            str(self.view.exchange),
            str(enclosure.runner.channel),
            enclosure.temporary_place,
            known.SHARED_MEMORY,
        ]
        changes = any(not (is_bytecode(each) or is_within(each, own)) for each in warden.of(*CHANGES))
        return (
            changes or NEARBY in warden.of(CONNECT) or any(map(known.GPU_DRIVER.search, seen.of("library")))
        )

    def _attended(self, invocation: Invocation, packages: Sequence[Installed], traced: str) -> Invocation:
        return self._enclosure.witness.attending(
            invocation, packages, asks=not self._enclosure.guard.listens, traced=traced
        )

    def _new_state(self, states: dict[str, Snapshot], owner: str) -> Snapshot:
        if owner in states:
            states[owner].drop()
        states[owner] = Snapshot(next(self._state_folders))
        return states[owner]

    def _unseen_temporary_files(self) -> list[str]:
        """Without a listener, only the workload's text tells what other programs will make under /tmp."""
        enclosure = self._enclosure
        named = (place for place in self.view.named if not is_within(place, [enclosure.folders.open]))
        new = (
            path
            for path in named
            if not os.path.lexists(path) and os.path.dirname(path) in enclosure.marks.temporary
        )
        return [] if enclosure.guard.listens else list(new)

    def _take_input(self, finished: Finished, warden: Warden) -> None:
        stdin = self._enclosure.stdin
        if finished.read_input or warden.of("read") & {"/proc/self/fd/0", "/dev/fd/0", stdin.file}:
            was_partial = stdin.is_partial
            stdin.wait()
            self.inputs.paths.add(STDIN)
            if stdin.path() != os.devnull:
                self._note("Every run gets the standard input that perf-bisect was given.")
            if was_partial:
                raise NewTry("it reads its standard input")

    def _review(self, invocation: Invocation, usual: Finished, warden: Warden, touches: Touches) -> None:
        """Hide from all runs what is left over from the user's own."""
        before = set(self._leftovers.hidden)
        run = Outcome(not usual.crashed, self._states[invocation.owner].find)
        trials: dict[str, Snapshot] = {}

        def without(places: Files) -> Outcome:
            log.debug(f"Trying without {', '.join(map(self.view.plain, sorted(places)[:10]))}")
            tree = self._enclosure.tree
            outside = [place for place in places if not tree.path_of(place)]
            pretence = Pretence(outside, warden.of(CONNECT) & {NEARBY})
            offline = replace(invocation, env={**invocation.env, **known.OFFLINE_VARIABLES})

            def attempt() -> Finished:
                role = Role(leaves=self._new_state(trials, ""), is_watched=True, pretence=pretence)
                return self._enclosure.perform(self._attended(offline, [], ""), 60 + 50 * usual.wall, role)[0]

            tree.hide(places)
            finished = until_it_goes_through(attempt)
            tree.reveal(places)
            works = finished.status == usual.status and not (finished.crashed or finished.timed_out)
            return Outcome(works, trials[""].find, last_lines(finished.stderr or finished.stdout, 2))

        has_changed = self._leftovers.review(invocation.owner, run, touches.of_the_users(), without)
        for state in trials.values():
            state.drop()
        if has_changed:
            hidden, tree = self._leftovers.hidden, self._enclosure.tree
            tree.reveal(before - hidden)
            tree.hide(hidden - before)
            self._enclosure.outside.hidden = {place for place in hidden if not tree.path_of(place)}
            raise NewTry("some files may be left over from the user's own run")

    def _tell_of_leftovers(self) -> None:
        if names := self._leftovers.names(hidden=True):
            self._note(f"Each revision makes its own in place of your {_some(names)}.")
        if names := self._leftovers.names(hidden=False):
            self._note(
                f"All revisions use your {_some(names)}, since the workload would make something else there."
            )
        if names := sorted(map(self.view.plain, self._leftovers.untried)):
            self._note(
                f"Taken as input untried, though an earlier run of yours may have made it: {_some(names)}."
            )


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 5:,} more" if names[5:] else ""
    return ", ".join(names[:5]) + more
