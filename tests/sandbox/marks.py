import os

import pytest


def under(*guards):
    """The test runs once under each of those of `conftest.GUARDS`."""

    def mark(test):
        return pytest.mark.usefixtures("guard")(pytest.mark.parametrize("guard", guards, indirect=True)(test))

    return mark


not_as_root = pytest.mark.skipif(os.geteuid() == 0, reason="root may read and write anything")

# It makes a file if that is missing, as a cache does.
REMEMBERS = """
import os, tempfile
from pathlib import Path
path = Path({})
if not path.exists():
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(os.environ["REVISION"])
    print("cold", end=" ")
print(path.read_text())
"""
