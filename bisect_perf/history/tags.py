"""Matching releases to tags, however they are spelt."""

import re
from collections.abc import Iterable

from packaging.version import Version

from bisect_perf.history.releases import as_version

PLAIN_PREFIXES = ("", "v", "ver", "version", "r", "rel", "release", "releases", "releasev", "releasesv")


def version_tags(tags: Iterable[str], package: str) -> dict[Version, str]:
    """In a repository of several packages, the tag that names this one wins."""
    own = _letters(package)
    best: dict[Version, tuple[int, str]] = {}
    for tag in tags:
        # The version starts at a digit, but a name may hold digits too: urllib3-1.26.
        for start in (match.start() for match in re.finditer(r"(?<!\d)(?<!\d\.)\d", tag)):
            prefix = _letters(tag[:start])
            version = as_version(re.sub(r"(?<=\d)_(?=\d)", ".", tag[start:]))
            if version is None:
                continue
            if prefix in (own, own + "v"):
                rank = 0
            elif prefix in PLAIN_PREFIXES:
                rank = 1
            elif len(version.release) > 1 and not re.search(r"\d[-_]$", tag[:start]):
                rank = 2
            else:
                continue
            best[version] = min(best.get(version, (rank, tag)), (rank, tag))
    # Foreign prefixes belong to other packages, unless they are all that there is.
    worst_rank = 1 if any(rank < 2 for rank, _ in best.values()) else 2
    return {version: tag for version, (rank, tag) in sorted(best.items()) if rank <= worst_rank}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()
