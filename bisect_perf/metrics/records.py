"""Findings in named fields: a row of a table, a JSON object."""

import re
from collections.abc import Iterable
from dataclasses import replace

from bisect_perf.metrics.keys import is_measured, is_memory_in_use, unit_of_key, words_of
from bisect_perf.metrics.quantities import quantities
from bisect_perf.metrics.reading import Finding, Reading
from bisect_perf.metrics.units import NUMBER, Unit, parse_number, parse_unit

MAX_FIELDS = 1000

_TITLES = frozenset(["", "name", "test", "benchmark", "bench", "case", "label", "metric", "op", "operation"])
_UNIT_FIELDS = ("unit", "units", "time_unit")
_VALUE_WORDS = frozenset(["value", "mean", "median", "time"])
_BARE_NUMBER = re.compile(rf"({NUMBER})(?: ?(?:±|\+/?-) ?{NUMBER})?")
_CONTEXTS = 12


def read_record(
    fields: Iterable[tuple[str, str]], on_stderr: bool, path: str = ""
) -> tuple[list[Finding], list[str]]:
    """The measurements, each under the record's title and its own key, and the other fields as text.

    `path` is the keys above a nested record, and may hold its unit: {"seconds": {"parse": 0.2}}.
    """
    fields = list(fields)[:MAX_FIELDS]
    stated = next((parse_unit(value[:40]) for key, value in fields if key.lower() in _UNIT_FIELDS), None)
    measured: list[Finding] = []
    titles, others, rest = [path], [], []
    inherited = unit_of_key(path, False)
    for key, value in fields:
        found = _measurement(key[-160:], value, stated) if len(value) < 80 else None
        if not found and inherited and not value.isdigit() and len(value) < 80:
            found = _measurement(path, value, stated)
            found = found and (key, found[1])
        if found and found[1].kind == "size" and not is_memory_in_use(key):
            is_constant = on_stderr or key.lower() == "size"
            found = None if is_constant else found
        if found:
            if is_measured(key):
                measured.append(Finding(*found))
        elif value and key.lower() not in _UNIT_FIELDS:
            is_word = not _BARE_NUMBER.match(value)
            rest.append(f"{key}={value}" if key else value)
            if key.lower() in _TITLES and is_word:
                titles.append(value)
            else:
                others.append(rest[-1][:120])
    title = " ".join(titles).strip()[:200]
    findings = []
    for finding in measured:
        plain = title and len(measured) == 1 and _VALUE_WORDS.issuperset(words_of(finding.label))
        label = title if plain else f"{title} {finding.label}"
        findings.append(replace(finding, label=label, context=tuple(others[:_CONTEXTS])))
    return findings, rest


def _measurement(key: str, value: str, stated: Unit | None) -> tuple[str, Reading] | None:
    if bare := _BARE_NUMBER.fullmatch(value):
        unit, label = unit_of_key(key, bare[1].isdigit()) or (None, key)
        if stated and (not unit.name if unit else key.lower() in _VALUE_WORDS):
            unit = stated
        reading = unit.reading(parse_number(bare[1])) if unit else None
        is_date = reading and not reading.unit and reading.value >= 1e9
        return (label, reading) if reading and not is_date else None
    quantity = next(quantities(value), None) if value[:1].isdigit() else None
    if quantity and quantity.start == 0 and not value[quantity.end :].partition("(")[0].strip():
        return key + quantity.per, quantity.reading
    return None
