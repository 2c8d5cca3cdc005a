"""The sandbox as a workload sees it: its folder, its arguments and its variables."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bisect_perf.errors import UserError
from bisect_perf.sandbox import known
from bisect_perf.sandbox.folders import Folders
from bisect_perf.sandbox.landmarks import Landmarks
from bisect_perf.sandbox.mentions import mentioned
from bisect_perf.sandbox.paths import is_within
from bisect_perf.sandbox.tree import Tree
from bisect_perf.system.git import outside_any_repository

# These would let code from outside an environment into it.
PATH_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH", "PYTHONPYCACHEPREFIX", "__PYVENV_LAUNCHER__")
TEMPORARY = "t"  # the name of a run's own temporary folder
_CODING = re.compile(r"^[ \t]*#.*?coding[:=].*", re.MULTILINE)


class View:
    """With `fills_named`, what the workload names is copied beforehand, for want of a listener."""

    def __init__(self, tree: Tree, marks: Landmarks, folders: Folders, *, fills_named: bool) -> None:
        self._tree, self._marks, self._fills_named = tree, marks, fills_named
        self._temporary = f"{folders.short}/{TEMPORARY}"
        self.exchange = Path(
            folders.open, "exchange"
        )  # for files between the tool and runs, which are no state
        self.exchange.mkdir()
        self.given: set[str] = set()  # the places of its script and its arguments
        self.named: set[str] = set()  # those of all that its text names
        self._values: dict[tuple[str, str], str] = {}
        for path in marks.shelves:
            if is_within(path, [marks.home]):
                self.place(path)
        places = [str(self.place(path)) for path in marks.folders]
        self.folders = [tree.path_of(place) or place for place in places]  # the working directory first
        for place in places:
            self._fill(place)
        inherited = {"HOME": marks.home, **outside_any_repository(os.environ)}
        self._inherited = {name: value for name, value in inherited.items() if name not in PATH_VARIABLES}

    @property
    def hidden(self) -> set[str]:
        """The user's files that runs do not find."""
        return set(map(self._tree.path_of, self._tree.hidden))

    def place(self, path: str | Path) -> Path:
        """Where runs find the user's file or folder."""
        place = self._tree.resolve(f"{self._tree.root}{path}")
        self._tree.offer(place)
        return Path(place)

    def script(self, path: Path, original: str, code: str) -> Path:
        """Gives the place of a file that the workload runs, where runs find that code."""
        place = str(self.place(path))
        if code != original:
            if not self._tree.path_of(place):
                raise UserError(
                    f"Runs need an altered copy of {path.name}, but --allow-write gives them your own.",
                    "Allow only the files or subfolders that the workload writes.",
                )
            self._tree.substitute(place, _CODING.sub("#", code, count=1))
        self.given.add(place)
        return Path(place)

    def arguments(self, words: Iterable[str], code: Iterable[str]) -> tuple[str, ...]:
        """The words with the user's absolute paths moved. What they and the code name is noted."""
        moved = [self._moved_word(word) for word in words]
        self.named |= self._mentioned(moved, [], self.folders[:1]) | self._mentioned([], code, self.folders)
        values = {value.partition("::")[0] for word in moved for value in (word, word.partition("=")[2])}
        cwd = self.place(self.folders[0])
        self.given |= self.named & {self._found(os.path.join(cwd, value[:4096])) for value in values if value}
        if self._fills_named:
            for place in sorted(self.named):
                self._fill(place)
        return tuple(moved)

    def variables(self, python: Path, given: Mapping[str, str]) -> dict[str, str]:
        """A run's whole environment."""
        environment = str(python.parent.parent)
        own = {name: f"{self._temporary}/{name.lower()}" for name in known.CACHES_BESIDE_CODE}
        own |= {name: self._moved_value(name, value) for name, value in self._inherited.items()}
        own |= dict.fromkeys({"TMPDIR", *own.keys() & {"TEMP", "TMP"}}, self._temporary)
        own["PATH"] = os.pathsep.join([str(python.parent), self._inherited.get("PATH", os.defpath)])
        own |= {"VIRTUAL_ENV": environment, "PWD": str(self.place(self.folders[0]))}
        own |= {"UV_PROJECT_ENVIRONMENT": environment, "UV_NO_SYNC": "1", "UV_PYTHON": str(python)}
        return own | {name: self._moved_value(name, value) for name, value in given.items()}

    def plain(self, text: str) -> str:
        """A run's output, with the user's paths in it."""
        for folder in sorted(self.folders, reverse=True):
            text = text.replace(f"{self._tree.root}{folder.rstrip('/')}/", "")
        return text.replace(self._tree.root, "")

    def _fill(self, place: str) -> None:
        """On macOS, opening the folders in a home would ask for leave to see Documents."""
        self._tree.fill(place, "leave" if self._tree.path_of(place) in self._marks.shelves else "fill")

    def _mentioned(self, words: Iterable[str], code: Iterable[str], folders: Sequence[str]) -> set[str]:
        bases = [str(self.place(folder)) for folder in folders]
        return set(mentioned(words, code, bases, str(self.place(self._marks.home)), self._found))

    def _found(self, spelt: str) -> str:
        place = self._tree.resolve(spelt)
        node = self._tree.node(place)
        if node and node.kind == "absent":
            self._tree.offer(place)
        return place

    def _moved_word(self, word: str) -> str:
        option, equals, value = word.partition("=") if not word.startswith("/") else ("", "", word)
        if not value.startswith("/") or value == "/":
            return word
        real = os.path.realpath(value)
        is_program = os.path.isfile(real) and os.access(real, os.X_OK)
        is_users = os.path.isfile(real) or os.path.isdir(real) or is_within(real, [self._marks.home])
        is_systems = is_within(value, known.SYSTEM)
        if is_within(real, self._marks.project) or (is_users and not (is_program or is_systems)):
            return f"{option}{equals}{self.place(value)}" + "/" * value.endswith("/")
        return word

    def _moved_value(self, name: str, value: str) -> str:
        def moved(path: str) -> str:
            is_home = name in known.HOME_VARIABLES or known.names_a_cache(name)
            is_search_path = name.endswith("PATH") and name != "PYTHONPATH"
            is_moved = is_home or (is_within(path, self._marks.project) and not is_search_path)
            is_a_path = path.startswith("/") and not path.startswith("//")  # as after the colon of a URL
            return str(self.place(path)) if is_moved and is_a_path else path

        if (name, value) not in self._values:
            self._values[name, value] = os.pathsep.join(map(moved, value.split(os.pathsep)))
        return self._values[name, value]
