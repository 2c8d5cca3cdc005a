"""In a checkout of the package, runs load the installed one, and find the checkout's tests."""

import sys

import pytest

from bisect_perf.system.installed import read_installed

TEST = """
import lib
from ... import WHOSE
from ..part import WHOSE as PART
from .helper import HELP
def test_it(given):
    print("seen:", lib.WHOSE, WHOSE, PART, HELP, given)
"""


@pytest.fixture
def installed(desk):
    site = desk.top / "tool/site-packages"
    for top, whose in ((site, "installed"), (desk.cwd, "checkout")):
        for name in ("__init__", "core/__init__", "core/part", "core/tests/__init__"):
            desk.write(top / f"lib/{name}.py", f"WHOSE = {whose!r}")
        desk.write(top / "lib/core/tests/helper.py", f"HELP = {whose!r}")
        desk.write(top / "lib/conftest.py", f"import pytest\ngiven = pytest.fixture(lambda: {whose!r})")
    desk.write("lib/core/tests/test_speed.py", TEST)
    desk.write(site / "lib-1.dist-info/METADATA", "Name: lib\nVersion: 1\n")
    files = "".join(f"{path.relative_to(site)},,\n" for path in site.rglob("*.py"))
    desk.write(site / "lib-1.dist-info/RECORD", files)
    return site


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
@pytest.mark.parametrize("named", ["lib/core/tests/test_speed.py::test_it", "lib/core"])
def test_tests_inside_the_package(desk, installed, mode, named):
    desk.command(sys.executable, "-m", "pytest", "-qs", f"--import-mode={mode}", named)
    variables = {"PYTHONPATH": str(installed), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    first = desk.first(packages=[*read_installed([installed]).values()], **variables)

    for printed in (first, desk.again(**variables)):
        assert "seen: installed installed installed checkout checkout" in printed


def test_the_checkouts_package_is_hidden_from_a_script(desk, installed):
    desk.script("import lib, os\nprint(lib.WHOSE, os.path.exists('lib'))")

    assert (
        desk.first(packages=[*read_installed([installed]).values()], PYTHONPATH=str(installed))
        == "installed False"
    )
