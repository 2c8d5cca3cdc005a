"""Stands for a package's `__init__.py` in a checkout, so that the tests there run on the installed package.

The tool adds a call of `forward`, with the dotted names of what is kept of the checkout.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec


class KeptFinder:
    def __init__(self, top: str, kept: list[str]) -> None:
        self.top, self.kept = top, kept

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name not in self.kept:
            return None
        return PathFinder.find_spec(name, [os.path.join(self.top, *name.split(".")[:-1])])


def forward(kept: list[str]) -> None:
    parent = __name__.rpartition(".")[0]
    beside = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    if not parent:
        sys.meta_path.insert(0, KeptFinder(beside, kept))
    search_path = sys.modules[parent].__path__ if parent else sys.path
    spec = PathFinder.find_spec(__name__, [each for each in search_path if os.path.realpath(each) != beside])
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])
