"""Development wheels: which lie between two releases, and which commit each was made from."""

import re

from packaging.version import Version

from bisect_perf.history.releases import Release
from bisect_perf.history.repository import Repository
from bisect_perf.history.spellings import hashes_in
from bisect_perf.system.installed import Installed
from bisect_perf.system.pythons import Abi

_VERSION_FILE = re.compile(r"[^/]+/_*version\w*\.py")
_RECORDED = re.compile(r"(?:git_revision|git_version|full-revisionid|commit_id)\W+?_*\W*g?([0-9a-f]{7,64})\b")
_CUT_FROM = re.compile(r"nightly release \(([0-9a-f]{40})\)")  # PyTorch builds a branch of such commits


def nightlies_between(releases: list[Release], older: Version, newer: Version, python: Abi) -> list[Release]:
    """Oldest first, and for the same hardware as the two."""
    return [
        each
        for each in releases
        if each.version.is_devrelease
        and older < each.version < newer
        and (each.version.local in (older.local, newer.local) or hashes_in(each.version))
        and each.has_wheel(python)
        and not each.yanked
    ]


def commit_of(installed: Installed, repository: Repository) -> str:
    """That of a release's tag, or the one that a development wheel names; "" where neither is known."""
    version = Version(installed.version)
    if (tagged := repository.tagged(installed.name, version)) and not version.is_devrelease:
        return tagged
    files = filter(_VERSION_FILE.fullmatch, installed.files) if version.is_devrelease else ()
    recorded = (
        name
        for file in files
        for name in _RECORDED.findall(installed.locate(file).read_text("utf-8", "replace"))
    )
    for commit in filter(None, map(repository.resolve, [*hashes_in(version), *recorded])):
        source = _CUT_FROM.search(repository.subject(commit))
        return (source and repository.resolve(source[1])) or commit
    return tagged
