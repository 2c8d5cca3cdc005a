"""Build backends from the package index."""

import socket
import zipfile

import pytest

from bisect_perf.builds.recipe import Commit
from bisect_perf.errors import UserError
from bisect_perf.faults import Fault

SCM = """
[build-system]
requires = ["setuptools>=64", "setuptools-scm>=8"]
build-backend = "setuptools.build_meta"
[project]
name = "demo"
dynamic = ["version"]
[tool.setuptools_scm]
"""
FLIT = """
[build-system]
requires = ["flit_core>=3.4"]
build-backend = "flit_core.buildapi"
[project]
name = "demo"
version = "3.0"
description = ""
"""


def test_a_history_that_changes_its_build_system(lab, slow_builds):
    setup = "from setuptools import setup\nsetup(name='demo', version='1.0', packages=['demo'])"
    legacy = lab.repo.commit({"setup.py": setup, "demo/__init__.py": "", "demo/old.py": ""})
    lab.repo.git("tag", "v2.0")
    scm = lab.repo.commit({"setup.py": None, "demo/old.py": None, "pyproject.toml": SCM})
    flit = lab.repo.commit({"pyproject.toml": FLIT})
    builder = lab.builder()
    wheels = [builder.build(Commit(commit)) for commit in (legacy, scm, flit)]
    versions = [wheel.path.name.split("-")[1] for wheel in wheels]
    assert (versions[0], versions[2]) == ("1.0", "3.0")
    assert versions[1].startswith(f"2.1.dev1+g{scm[:7]}")
    assert ".d2" not in versions[1]  # the mark of a dirty tree
    assert ["demo/old.py" in lab.files(wheel) for wheel in wheels] == [True, False, False]


def test_a_setup_py_that_needs_an_older_setuptools(lab):
    setup = "import pkg_resources, setuptools\nsetuptools.setup(name='demo', py_modules=['demo'])"
    assert "demo.py" in lab.files(
        lab.builder().build(Commit(lab.repo.commit({"setup.py": setup, "demo.py": ""})))
    )


def publish_tool(folder, version):
    folder.mkdir(exist_ok=True)
    info = f"tool-{version}.dist-info"
    with zipfile.ZipFile(folder / f"tool-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool.py", f"print({version})")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tool\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", f"tool.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")


def asking_for(lab, *requirements):
    hook = f"\ndef get_requires_for_build_wheel(config_settings):\n    return {list(requirements)}\n"
    steps = "python -m tool > demo/tool || echo none > demo/tool"
    return lab.repo.commit(lab.project | {"backend.py": lab.project["backend.py"] + hook, "steps.sh": steps})


def use_only(lab, index):
    lab.env |= {"UV_DEFAULT_INDEX": index, "UV_INDEX": "", "UV_FIND_LINKS": str(lab.folder / "links")}
    publish_tool(lab.folder / "links", 1)


def test_build_tools_follow_the_commit_and_keep_their_version(lab):
    use_only(lab, lab.folder.as_uri())

    def tool_in(*requirements):
        return lab.files(lab.builder().build(Commit(asking_for(lab, *requirements))))["demo/tool"].strip()

    assert tool_in("tool") == "1"
    publish_tool(lab.folder / "links", 2)
    assert [tool_in(), tool_in("tool"), tool_in("tool>=2"), tool_in("tool")] == ["none", "1", "2", "1"]
    with pytest.raises(Fault, match="requirements cannot be installed"):
        tool_in("tool>=3")


def test_an_index_that_does_not_answer_is_not_the_commits_fault(lab):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        use_only(lab, f"http://127.0.0.1:{silent.getsockname()[1]}/simple")
        lab.env["UV_HTTP_RETRIES"] = "0"
        with pytest.raises(UserError, match="package index"):
            lab.builder().build(Commit(asking_for(lab, "absent")))
