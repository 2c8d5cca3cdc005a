"""`--metric-regex`: the user says where the number is."""

import re
from collections.abc import Iterator
from dataclasses import replace

from bisect_perf.errors import UsageError
from bisect_perf.metrics.reading import Finding
from bisect_perf.metrics.units import NUMBER, Unit, parse_number, parse_unit, unit_at

_VALUE_GROUPS = ("value", "lower", "higher")
_HINT = r"Put the number in a group, as in 'cost (\S+)' or '(?P<name>\w+) scored (?P<higher>\S+)'."
_NUMBER = re.compile(rf"\s*({NUMBER}) ?")


def check_pattern(pattern: str) -> None:
    if pattern:
        _compile(pattern)


def _compile(pattern: str) -> tuple[re.Pattern[str], list[str | int]]:
    """The expression, and the groups that hold numbers."""
    try:
        regex = re.compile(pattern.replace("µ", "μ"), re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"--metric-regex is not a regular expression: {error}.", hint=_HINT) from None
    groups: list[str | int] = [name for name in _VALUE_GROUPS if name in regex.groupindex]
    if not groups:
        described = {regex.groupindex.get("name"), regex.groupindex.get("unit")}
        groups = [group for group in range(1, regex.groups + 1) if group not in described]
        if len(groups) != 1:
            problem = "several groups, and none named 'value'" if groups else "no group for the number"
            raise UsageError(f"--metric-regex has {problem}.", hint=_HINT)
    return regex, groups


def pattern_findings(text: str, pattern: str) -> Iterator[Finding]:
    regex, groups = _compile(pattern)
    group_names = {index: name for name, index in regex.groupindex.items()}
    for match in regex.finditer(text):
        named = match.groupdict()
        for group in groups:
            number = _NUMBER.match(text, *match.span(group)) if match[group] else None
            if not number:
                continue
            if stated := (named.get("unit") or "").strip():
                unit = parse_unit(stated) or Unit(stated)
            else:
                following = unit_at(text[number.end(1) : number.end(1) + 60].lstrip(" "), 0)
                unit = following[0] if following else Unit("units")
            if group in ("lower", "higher"):
                unit = replace(unit, better="higher" if group == "higher" else "lower")
            if reading := unit.reading(parse_number(number[1])):
                fallback = group_names.get(group, "value") if isinstance(group, int) else "value"
                yield Finding(named.get("name") or fallback, reading, verbatim=True)
