"""Telling the user's inputs from what their own earlier run left: the workload makes those anew."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from bisect_perf.sandbox.known import sounds_like_a_cache
from bisect_perf.sandbox.paths import above, is_within, outermost
from bisect_perf.system.cache import digest, file_digest

MOST_TRIALS = 12  # for one first run
MOST_APART = 4  # files of one folder and suffix; more are tried together, unless the workload names them
_CODE = ("", ".py")

Files = frozenset[str]
Kind = tuple[str, str]


@dataclass(frozen=True)
class Touched:
    """The user's files and folders that a run looked at, by place, each with the path of the user's own."""

    files: Mapping[str, str]
    folders: Collection[str]
    named: Collection[str]  # by the workload's text
    describe: Callable[[str], str]  # gives a place's name for the user


@dataclass(frozen=True)
class Outcome:
    """Of a run without some of them."""

    works: bool
    made: Callable[[str], str]  # where the run's own version of a place is kept, or ""
    complaint: str = ""


@dataclass(frozen=True)
class Version:
    size: int
    digest: str


@dataclass
class Remade:
    """A file or folder that the workload makes where it is missing."""

    files: Mapping[str, str]
    name: str
    versions: dict[str, Version] = field(default_factory=dict)  # by the revision that made each
    failures: set[str] = field(default_factory=set)  # the revisions that did not make it after all
    is_settled: bool = False

    def judge(self) -> bool:
        """Whether it is a leftover. Otherwise it is an input, for which the workload has a default."""
        made = list(self.versions.values())
        if any(map(sounds_like_a_cache, self.name.split("/"))):
            self.is_settled = True
            return True
        users = _version(self.files.values())
        self.is_settled = users in made or len(made) > 1
        if users not in made and len(made) > 1 and len(set(made)) == 1:  # no revision would make the user's
            return False
        return any(users.size / 2 - 64 <= each.size <= 2 * users.size + 64 for each in made)


class Leftovers:
    def __init__(self) -> None:
        self.hidden: set[str] = set()  # places
        self.untried: set[str] = set()
        self._remade: dict[str, Remade] = {}
        self._on_trial: set[str] = set()  # hidden until the next run has shown what it makes of them
        self._spared: set[str] = set()  # folders without which the workload fails
        self._tried_files: set[str] = set()
        self._tried_kinds: set[Kind] = set()

    def names(self, *, hidden: bool) -> list[str]:
        """Of what the workload is known to make anew."""
        known = {place: each for place, each in self._remade.items() if each.is_settled and each.versions}
        return [each.name for place, each in known.items() if (place in self.hidden) == hidden]

    def review(
        self, revision: str, run: Outcome, touched: Touched, without: Callable[[Files], Outcome]
    ) -> bool:
        """After a first run. Says whether `hidden` has changed, so that the run has to be repeated."""
        before, on_trial, self._on_trial = set(self.hidden), self._on_trial, set()
        for place, remade in self._remade.items():
            if not (remade.is_settled or revision in remade.versions or revision in remade.failures):
                self._weigh(place, remade, revision, run, is_on_trial=place in on_trial)
        if self.hidden == before and run.works:
            files = self._search(touched, without)
            for place in _with_folders(files, touched, self._spared):
                within = {file: touched.files[file] for file in files if is_within(file, [place])}
                self._remade[place] = Remade(within, touched.describe(place))
                self._on_trial.add(place)
        self.hidden |= self._on_trial
        return self.hidden != before

    def _weigh(self, place: str, remade: Remade, revision: str, run: Outcome, *, is_on_trial: bool) -> None:
        if place not in self.hidden:
            if run.works:
                self._on_trial.add(place)
            return
        made = [run.made(file) for file in remade.files]
        if run.works and all(made):
            remade.versions[revision] = _version(made)
            if not remade.judge():
                self.hidden.remove(place)
        elif is_on_trial:  # perhaps by chance, so the next revision tries again
            remade.failures.add(revision)
            remade.is_settled = len(remade.failures) > 1
            self.hidden.remove(place)
        elif run.works:
            remade.is_settled = True

    def _search(self, touched: Touched, without: Callable[[Files], Outcome]) -> Files:
        """The new files that the workload makes where they are missing. A run without an input fails soon."""
        kinds = {
            kind: files for kind, files in self._new_kinds(touched).items() if kind not in self._tried_kinds
        }
        self._tried_kinds.update(kind for kind in kinds if kind != _CODE)
        self._tried_files.update(touched.files)
        pending, found, is_repeated = [list(kinds)] if kinds else [], set[str](), False
        for _ in range(MOST_TRIALS):
            if not pending:
                break
            group = pending.pop()
            files = frozenset().union(*(kinds[kind] for kind in group))
            places = _with_folders(files, touched, self._spared)
            outcome = without(places)
            if outcome.works:
                found.update(filter(outcome.made, files))
                continue
            words = set(re.findall(r"[^\s/'\"`:,()\[\]]+", outcome.complaint))
            inputs = [kind for kind in group if any(_is_among(file, words) for file in kinds[kind])]
            folders = places - files
            if inputs or (_CODE in group and len(group) > 1):
                rest = [kind for kind in group if kind not in (inputs or [_CODE])]
                pending += [rest] if rest else []
            elif blamed := [each for each in folders if _is_among(each, words) or len(group) == 1]:
                self._spared.update(blamed)
                pending.append(group)
            elif len(group) > 1:
                pending += [group[len(group) // 2 :], group[: len(group) // 2]]
            elif not is_repeated and group != [_CODE]:  # the workload may fail at random
                pending, is_repeated = [*pending, group], True
        self.untried.update(file for group in pending for kind in group for file in kinds[kind])
        return frozenset(found)

    def _new_kinds(self, touched: Touched) -> dict[Kind, Files]:
        """Those likeliest to be leftovers first."""
        alike: dict[Kind, set[str]] = defaultdict(set)
        for file in sorted(touched.files.keys() - self._tried_files):
            folder, suffix = os.path.dirname(file), os.path.splitext(file)[1]
            if file in touched.named:
                alike[file, ""].add(file)
            else:
                alike[_CODE if suffix in (".py", ".pyi") else (folder, suffix)].add(file)
        kinds: dict[Kind, Files] = {}
        for kind, files in alike.items():
            if kind == _CODE or kind in self._tried_kinds or len(files) > MOST_APART:
                kinds[kind] = frozenset(files)
            else:
                kinds |= {(file, ""): frozenset([file]) for file in sorted(files)}
        order = sorted(
            kinds, key=lambda kind: (not sounds_like_a_cache(touched.describe(kind[0])), len(kinds[kind]))
        )
        return {kind: kinds[kind] for kind in order}


def _with_folders(files: Files, touched: Touched, spared: Collection[str]) -> Files:
    """A workload may look for the folder alone, so one goes too if the run used nothing else in it."""
    needed = {folder for file in touched.files.keys() - files for folder in above(file)}
    needed.update(folder for each in spared for folder in [each, *above(each)])
    folders = {folder for file in files for folder in above(file) if folder in touched.folders}
    return frozenset(outermost([*files, *(folders - needed)]))


def _is_among(place: str, words: Collection[str]) -> bool:
    name = os.path.basename(place)
    return name in words or f"{name}." in words or (name.endswith(".py") and name[:-3] in words)


def _version(paths: Collection[str]) -> Version:
    files = [file for path in paths for file in _files_at(path)]
    return Version(sum(map(os.path.getsize, files)), digest(*map(file_digest, files)))


def _files_at(path: str) -> Iterator[str]:
    if os.path.isfile(path):
        yield path
    for folder, _, names in sorted(os.walk(path)):
        yield from filter(os.path.isfile, (f"{folder}/{name}" for name in sorted(names)))
