"""Which metric `--metric` means."""

from collections.abc import Iterable

from bisect_perf.errors import UsageError

LISTED = 30


def match_metric(wanted: str, names: Iterable[str]) -> str:
    """The exact name, else the one that differs only in case, else the one that contains `wanted`."""
    known = list(dict.fromkeys(names))
    if wanted in known:
        return wanted
    part = _folded(wanted)
    matches = [name for name in known if _folded(name) == part]
    if part and not matches:
        matches = [name for name in known if part in _folded(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(
            f"--metric {wanted!r} fits several metrics: {_listing(matches)}.", hint="Give more of the name."
        )
    raise UsageError(
        f"There is no metric {wanted!r}. The workload has: {_listing(known)}.",
        hint="Pass one of these to --metric, or describe the printed number with --metric-regex.",
    )


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _listing(names: list[str]) -> str:
    more = f" and {len(names) - LISTED} more" if len(names) > LISTED else ""
    return ", ".join(map(repr, names[:LISTED])) + more
