"""Which commits a profile points at: those that touched the code in which the time grew."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from bisect_perf.explain.calls import Place
from bisect_perf.explain.functions import BRACED, CYTHON, PYTHON, TOP_LEVEL, bare_name, functions
from bisect_perf.explain.growth import Growth
from bisect_perf.system.git import FileEdit, Git

GROWN_SHARE, RAN_SHARE = 0.8, 0.2  # of the chance: for code that grew, and for all that ran
BESIDE = 0.15  # of a function's growth, for the constants and imports of its file
UNNAMED = 0.3  # of a native function's growth, for whatever native code it may call
MOST_CHARACTERS = 60_000_000  # read in all; further files count as edited throughout
MOST_SYMBOLS = 10
NATIVE = BRACED + CYTHON
WHOLE_FILE = "*"

Touchers = Mapping[str, Mapping[str, set[str]]]  # commits, by the file's path and the function's name


@dataclass(frozen=True)
class _History:
    edits: Mapping[str, list[FileEdit]]  # by path
    touchers: Touchers

    def touching(self, paths: Iterable[str], is_wanted: Callable[[str], bool]) -> set[str]:
        each_file = (self.touchers.get(path, {}).items() for path in paths)
        return set().union(
            *(own for file in each_file for name, own in file if name == WHOLE_FILE or is_wanted(name))
        )

    def editing(self, paths: Iterable[str]) -> set[str]:
        return {edit.commit for path in paths for edit in self.edits[path]}


def weigh(git: Git, commits: Sequence[str], growth: Growth, *, is_compiled: bool) -> dict[str, float]:
    """Each one's chance of being the cause, given newest first. They add up to less than 1 in doubt."""
    edits: dict[str, list[FileEdit]] = defaultdict(list)
    for edit in git.edits(commits):
        edits[edit.path].append(edit)
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in edits:
        by_name[path.rpartition("/")[2]].append(path)

    def paths_of(file: str) -> list[str]:
        """An installed file may lie under a folder such as src."""
        return [path for path in by_name.get(file.rpartition("/")[2], ()) if f"/{path}".endswith(f"/{file}")]

    native = [path for path in edits if path.endswith(NATIVE)] if is_compiled else []
    grown = sorted(growth.shares, key=lambda place: -growth.shares[place])
    symbols = [place for place in grown if not place.file.endswith(PYTHON)][:MOST_SYMBOLS] if native else []
    homes = {place: paths_of(place.file) or _defining(git, commits[0], place, native) for place in symbols}
    homes |= {
        place: paths_of(place.file) for place in [*grown, *sorted(growth.ran)] if place.file.endswith(PYTHON)
    }
    wanted = dict.fromkeys(path for place in [*grown, *homes] for path in homes.get(place, ()))
    history = _History(edits, _touchers(git, [edits[path] for path in wanted]))

    chances: Counter[str] = Counter()

    def spread(chance: float, commits: Collection[str]) -> None:
        chances.update(dict.fromkeys(commits, chance / max(len(commits), 1)))

    ran = history.editing(native)
    for place, paths in homes.items():
        share, is_python = growth.shares.get(place, 0), place.file.endswith(PYTHON)
        own = history.touching(paths, _matching(place))
        ran |= own
        spread(share, own)
        if is_python:
            spread(BESIDE * share, history.touching(paths, TOP_LEVEL.__eq__))
        else:
            spread(UNNAMED * share, history.editing(paths))
        # To the profiler, operators and ufuncs are the caller's own time.
        spread(UNNAMED * share * (BESIDE if is_python else 1), history.editing(native))
    scale = GROWN_SHARE / max(1, sum(chances.values()))
    chances = Counter({commit: scale * chance for commit, chance in chances.items()})
    spread(RAN_SHARE, ran)
    return {commit: chance for commit, chance in sorted(chances.items()) if chance}


def _matching(place: Place) -> Callable[[str], bool]:
    if place.file.endswith(PYTHON):
        return place.function.__eq__
    return lambda name: bare_name(name) == bare_name(place.function)


def _defining(git: Git, commit: str, place: Place, among: Collection[str]) -> list[str]:
    """The native sources that name a function of which the profile gives no file."""
    return sorted({*git.holding(commit, NATIVE, "-wF", "-e", bare_name(place.function))}.intersection(among))


def _touchers(git: Git, files: list[list[FileEdit]]) -> Touchers:
    """`files` has the edits of each, the most telling file first."""
    blobs = {edits[0].path: {blob for edit in edits for blob in (edit.old, edit.new)} for edits in files}
    sizes = git.sizes(set[str]().union(*blobs.values()))
    touchers: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    left, affordable = MOST_CHARACTERS, []
    for edits in files:
        size = sum(sizes.get(blob, 0) for blob in blobs[edits[0].path])
        if size <= left:
            left -= size
            affordable.append(edits)
        else:
            touchers[edits[0].path][WHOLE_FILE] = {edit.commit for edit in edits}
    texts = git.texts({blob for edits in affordable for blob in blobs[edits[0].path]})
    for edits in affordable:
        path = edits[0].path
        bodies = {
            blob: {(each.name, hash(each.text)) for each in functions(path, texts.get(blob, ""))}
            for blob in blobs[path]
        }
        for edit in edits:
            for name, _ in bodies[edit.old] ^ bodies[edit.new]:
                touchers[path][name].add(edit.commit)
    return touchers
