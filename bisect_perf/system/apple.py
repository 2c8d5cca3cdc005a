"""Apple's developer tools: which versions a Mac has, and what their refusals mean."""

import os
import platform
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bisect_perf.system import process


class Lack(NamedTuple):
    """Something that the machine lacks, and how to get it."""

    what: str
    remedy: str


_LACKS = {
    r"not agreed to the Xcode licen[sc]e": Lack(
        "Xcode's licence to be accepted", "Run `sudo xcodebuild -license`."
    ),
    r"missing Metal Toolchain": Lack(
        "the Metal toolchain", "Run `xcodebuild -downloadComponent MetalToolchain`."
    ),
    r'unable to find utility "metal|requires Xcode, but active developer directory': Lack(
        "the whole of Xcode", "Install Xcode, then run `sudo xcode-select --switch /Applications/Xcode.app`."
    ),
    r"error: .*__metal_generic": Lack(
        "a Metal compiler from before Xcode 27",
        "Add `--build-env DEVELOPER_DIR=PATH` with an older Xcode's Contents/Developer, "
        "or try `--build-env MACOSX_DEPLOYMENT_TARGET=15.0`.",
    ),
    r"xcrun: error|xcode-select: (error|note)": Lack(
        "Apple's developer tools", "Run `xcode-select --install`."
    ),
}
_OWN_PYTHONS = re.compile(r"/usr/bin/|/Library/Developer/|.*\.app/Contents/Developer/")


def lack_in(output: str) -> Lack | None:
    return next((lack for sign, lack in _LACKS.items() if re.search(sign, output)), None)


def is_apples_python(path: Path) -> bool:
    return bool(_OWN_PYTHONS.match(str(path)))


def sysctl(*names: str) -> str:
    return process.answer_of(
        [shutil.which("sysctl", path=f"{os.getenv('PATH')}:/usr/sbin") or "sysctl", *names]
    )


def has_developer_tools(env: Mapping[str, str]) -> bool:
    """Without them, starting cc or xcrun opens a window that offers to install them."""
    return bool(process.answer_of(["xcode-select", "-p"], env))


def build_defaults() -> dict[str, str]:
    """Without a target, Metal's compiler builds for its SDK, which an older macOS cannot load."""
    version = ".".join(platform.mac_ver()[0].split(".")[:2]) if sys.platform == "darwin" else ""
    return {"MACOSX_DEPLOYMENT_TARGET": version} if version else {}


def build_versions(env: Mapping[str, str]) -> list[str]:
    """Of macOS, the target, the SDK and the Metal compiler, by which MLX chooses its kernels."""
    questions = (["--show-sdk-version"], ["metal", "--version"])
    answers = [process.answer_of(["xcrun", "--sdk", "macosx", *words], env, 30) for words in questions]
    target = {**build_defaults(), **env}.get("MACOSX_DEPLOYMENT_TARGET", "")
    return [platform.mac_ver()[0], target, *(answer.partition("\n")[0] for answer in answers)]
