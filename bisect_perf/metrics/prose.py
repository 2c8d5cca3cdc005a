"""Findings in a line of free text: which quantities are measurements, and what labels them."""

import re

from bisect_perf.metrics.keys import (
    STATISTICS,
    is_measured,
    is_memory_in_use,
    is_size_in_use,
    words_of,
)
from bisect_perf.metrics.quantities import Quantity, joined_thousands, quantities
from bisect_perf.metrics.reading import Finding, Passage

MEASURED = "<measured>"

_BREAK = re.compile(r"[,;|](?![^(\[]*[)\]])")
_LAST_BREAK = re.compile(r".*(?:: |[)\]|] )(?=.*\w)")
_NOT_A_COST = re.compile(r" (?:ago|left|remaining|faster|slower|timeout|limit|free|available)\b(?! ?[:=])")
# As in a model's answer, "light takes 8 minutes to reach us".
_IN_A_SENTENCE = re.compile(r"\d+ (?:minutes?|hours?)(?: [a-z]|[.,!])")
_REPORTS = re.compile(r"(?i)[:=] *$|took|elapsed|time|spent|(?:ed|done|ran)\b.* (?:in|after) $")
_NAMES_IT = re.compile(r" +(?:for|to|in) +(?=\w)")


def read_prose(line: str, on_stderr: bool) -> Passage:
    line = joined_thousands(line)
    every = list(quantities(line))
    if not every:
        return Passage(1, rest=[line])
    chosen: list[tuple[str, Quantity]] = []
    rest, passed_over, position = "", "", 0
    for index, quantity in enumerate(every):
        if _is_measurement(line, every, index, on_stderr):
            chosen.append((passed_over + quantity.before, quantity))
            passed_over = ""
        elif not chosen:  # a setting that is part of the label: "copy 4 KB in 3 ms"
            passed_over = line[: quantity.end]
        rest += line[position : quantity.start] + MEASURED
        position = quantity.end
    return Passage(1, _labelled(chosen, line[position:]), [rest + line[position:]])


def _is_measurement(line: str, every: list[Quantity], index: int, on_stderr: bool) -> bool:
    quantity = every[index]
    label = _BREAK.split(quantity.before[-200:])[-1]
    if not is_measured(label) or _NOT_A_COST.match(line, quantity.end):
        return False
    if _IN_A_SENTENCE.match(line, quantity.start) and words_of(label)[1:] and not _REPORTS.search(label):
        return False
    if quantity.reading.kind != "size":
        return True
    after = _BREAK.split(line[quantity.end : quantity.end + 24])[0]
    if is_memory_in_use(label) or (not re.search(r"[:=\d]", after) and is_memory_in_use(after)):
        return True
    # Other sizes are often inputs, and on stderr a loader's constants.
    if on_stderr or not is_size_in_use(label) or after.strip(" .}"):
        return False
    if any(later.reading.kind != "size" for later in every[index + 1 :]):
        return False
    return not label.strip() or label.rstrip().endswith((":", "=")) or "size" in words_of(label)


def _labelled(chosen: list[tuple[str, Quantity]], tail: str) -> list[Finding]:
    if not chosen:
        return []
    first = chosen[0][0].rstrip(" :=")
    # Between two quantities, text up to a comma belongs to the earlier one.
    gaps = [_BREAK.split(before, maxsplit=1) for before, _ in chosen[1:]]
    labels = [first] + [gap[-1].lstrip(" ([/-").rstrip(" :=") for gap in gaps]
    trailers = [gap[0] if len(gap) == 2 else "" for gap in gaps] + [tail]
    findings = []
    for index, (label, trailer, (_, quantity)) in enumerate(zip(labels, trailers, chosen, strict=True)):
        context = [trailer[:80]] if index == len(chosen) - 1 else [trailer[:80], tail[:80]]
        if not words_of(label):
            if naming := _NAMES_IT.match(trailer):  # "3 ms for parsing"
                label += " " + trailer[naming.end() : 80]
            elif len(chosen) > 1 and re.fullmatch(
                r" +[^\W\d]+( [^\W\d]+)?\)?", trailer
            ):  # "3 s user, 1 s sys"
                label += trailer.rstrip(")")
        if index:
            shared, likely = _shared_part(first, label)
            label = f"{shared} {label}"
            context.insert(0, likely)
        findings.append(Finding(label + quantity.per, quantity.reading, tuple(context)))
    return findings


def _shared_part(first: str, label: str) -> tuple[str, str]:
    """The part of a line's first label that heads a later one too: for certain, and if need be."""
    own = words_of(label)
    if heading := _LAST_BREAK.match(first[:300]):
        return (heading[0] if own else first), first[heading.end() :] if own else ""
    if not own and STATISTICS.issuperset(words_of(first)[-1:] or ("",)):  # "p50=2 ms p95=4 ms 500 req/s"
        return first.rpartition(" ")[0], ""
    if not own or (STATISTICS.issuperset(own) and STATISTICS.isdisjoint(words_of(first)[-1:])):
        return first, ""
    lead = " ".join(first.split()[: -len(label.split())])
    return (lead, "") if STATISTICS.issuperset(own) else ("", lead or first)
