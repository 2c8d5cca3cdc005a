"""What would stand in for an installed package, as in a checkout of it, is taken out of the runs' way."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bisect_perf.sandbox.inside import forward
from bisect_perf.sandbox.paths import above, is_within, ways_to
from bisect_perf.sandbox.tree import Tree
from bisect_perf.sandbox.view import View
from bisect_perf.sandbox.witness import Seen
from bisect_perf.system.installed import Installed

_OF_TESTS = re.compile(r"tests?|benchmarks?|(conftest|(test|bench)_\w*|\w*_test)\.py")


class Shadows:
    def __init__(self, tree: Tree, view: View, note: Callable[[str], None]) -> None:
        self._tree, self._view, self._note = tree, view, note
        self.thinned: set[str] = set()  # the places of packages of which only the tests are left

    def remove(self, seen: Seen, packages: Sequence[Installed], argv: Sequence[str]) -> bool:
        """Says whether the run met one."""
        if seen.foreign_python:
            return False
        for file in filter(None, map(seen.foreign_module, packages)):
            folder, name = os.path.split(file)
            shadow = self._tree.resolve(folder if name.startswith("__init__.") else file, follow=False)
            is_needed = self._tree.path_of(shadow) in ways_to(self._view.folders) or file in argv
            if is_needed or not self._tree.node(shadow):
                continue
            self._tree.hide(str(each) for each in Path(shadow).parent.glob("*.*-info"))
            named = [place for place in self._view.named if is_within(place, [shadow])]
            tests = list(self._tests_in(shadow)) if named else []
            if any(is_within(place, tests) for place in named) or (tests and self._view.given & {*named}):
                self._thin(shadow, tests)
                self._note(
                    f"Runs see only the tests of {self._view.plain(shadow)}, and the installed package."
                )
            else:
                self._tree.hide([shadow])
                name = self._view.plain(shadow)
                self._note(f"Runs do not see {name}, which would stand in for the installed package.")
            return True
        return False

    def _tests_in(self, folder: str) -> Iterator[str]:
        self._tree.offer(folder)
        node = self._tree.node(folder)
        for name in node.children if node else ():
            if _OF_TESTS.fullmatch(name):
                yield f"{folder}/{name}"
            elif node and node.children[name].is_folder:
                yield from self._tests_in(f"{folder}/{name}")

    def _thin(self, shadow: str, tests: list[str]) -> None:
        top = os.path.dirname(shadow)
        names = [test.removeprefix(f"{top}/").removesuffix(".py").replace("/", ".") for test in tests]
        text = f"{Path(forward.__file__).read_text(encoding='utf-8')}\n\nforward({names!r})\n"
        folders = {folder for test in tests for folder in above(test) if is_within(folder, [shadow])}
        for folder in folders:
            places = [f"{folder}/{name}" for name in os.listdir(folder)]
            self._tree.hide(place for place in places if place not in folders and place not in tests)
            if f"{folder}/__init__.py" in places:
                self._tree.substitute(f"{folder}/__init__.py", text)
        self.thinned.add(shadow)
