"""Apple's tools, as stand-ins."""

import os
import sys
from pathlib import Path

import psutil
import pytest
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from bisect_perf.builds.toolchain import Toolchain
from bisect_perf.errors import UserError
from bisect_perf.system import process, pythons
from bisect_perf.system.git import Git
from bisect_perf.system.uv import Uv


@pytest.fixture
def tools(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(sys, "platform", "darwin")

    def tools(**scripts):
        for name, text in scripts.items():
            (path := tmp_path / name.replace("_", "-")).write_text(f"#!/bin/sh\n{text}\n")
            path.chmod(0o755)

    return tools


def test_the_chip_the_sdk_and_the_metal_compiler_each_make_another_toolchain(tools):
    def toolchain(chip, sdk, metal):
        xcrun = f'case "$*" in *metal*) echo {metal};; *) echo {sdk};; esac'
        tools(xcode_select="echo /Xcode", sysctl=f"echo {chip}", xcrun=xcrun)
        return Toolchain.find(Path(sys.executable), os.environ)

    assert len({toolchain(*each) for each in ["aaa", "baa", "aba", "aab", "aaa"]}) == 4


def test_git_without_developer_tools(tools, tmp_path):
    tools(git="echo 'xcode-select: note: No developer tools were found, requesting install.' >&2; exit 1")

    with pytest.raises(UserError, match="developer tools") as caught:
        Git(tmp_path).commit("HEAD")

    assert "xcode-select --install" in caught.value.hint


def test_apples_python_comes_after_one_that_can_be_downloaded(tools, monkeypatch):
    def find(uv, request, download):
        if "3.9" in request:
            return pythons.Python(
                Path("/Library/Developer/CommandLineTools/bin/python3"), Version("3.9.6"), ""
            )
        if not download:
            raise UserError("none")
        return pythons.Python(Path("/uv/python"), Version("3.10.1"), "")

    monkeypatch.setattr(pythons, "find_python", find)

    assert [each.version.minor for each in pythons.python_candidates(Uv({}), SpecifierSet(), [9, 10])] == [
        10,
        9,
    ]


def test_a_process_whose_variables_psutil_cannot_read_is_passed_over(monkeypatch):
    asked = []

    def environ(self):
        asked.append(self.pid)
        raise SystemError

    monkeypatch.setattr(psutil.Process, "environ", environ)

    process.kill_marked("NO_SUCH_MARK", "1")

    assert os.getpid() in asked
