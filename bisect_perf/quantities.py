"""Percentages, durations and dates as people type them."""

import re
from datetime import UTC, date, datetime, time, timedelta

from bisect_perf.errors import UsageError

_NUMBER = r"(\d+(?:[.,]\d*)?(?:e-?\d+)?|[.,]\d+)"
_SECONDS_IN = {"ms": 0.001, "": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


def parse_fraction(text: str, option: str) -> float:
    match = re.fullmatch(rf"\s*{_NUMBER}\s*(%?)\s*", text.lower())
    if not match or not (number := float(match[1].replace(",", "."))):
        raise UsageError(f"{option} takes a percentage above zero, such as 3%, not {text!r}.")
    if not match[2] and number >= 0.5:
        raise UsageError(f"{option} {text} is ambiguous.", f"Write {match[1]}% if that is what you mean.")
    return number / 100 if match[2] else number


def parse_seconds(text: str, option: str, *, zero_allowed: bool = False) -> float:
    match = re.fullmatch(rf"\s*{_NUMBER}\s*(ms|s|sec|m|min|h|)\s*", text.lower())
    if not match or re.search(r",\d{3}$", match[1]):
        raise UsageError(f"{option} takes a time such as 90, 1.5s, 30m or 2h, not {text!r}.")
    seconds = float(match[1].replace(",", ".")) * _SECONDS_IN[match[2]]
    if not (seconds or zero_allowed) or seconds > 10**8:
        raise UsageError(f"{option} takes a time above zero and under three years, not {text!r}.")
    return seconds


def parse_date(text: str, where: str) -> datetime:
    """A bare date means the end of that day, in UTC. A span means the last midnight at least so long ago."""
    spans = (
        re.findall(r"(\d+) ?(w|d|h|m(?!o))", text.lower())
        if re.fullmatch(r"(?i)(p|\d+ ?[a-z]).*", text)
        else []
    )
    if spans and not re.search(r"(?i)mo|y(?<!day)|^p[^t]*m", text):
        minutes = sum(
            int(count[:5]) * {"w": 10080, "d": 1440, "h": 60, "m": 1}[unit] for count, unit in spans
        )
        return end_of_day((datetime.now(UTC) - timedelta(days=1, minutes=minutes)).date())
    try:
        if len(text) <= len("2024-12-31"):
            return end_of_day(date.fromisoformat(text))
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise UsageError(
            f"{where} takes a date such as 2024-12-31, or a span such as 7 days, not {text!r}."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def end_of_day(day: date) -> datetime:
    return datetime.combine(day, time(23, 59, 59), UTC)


def parse_count(text: str, option: str) -> int:
    if not re.fullmatch(r"\s*[1-9][0-9]{0,8}([,_][0-9]{3}){0,3}\s*", text):
        raise UsageError(f"{option} takes a whole number above zero, not {text!r}.")
    return int(text.replace(",", ""))


def parse_celsius(text: str, option: str) -> float:
    match = re.fullmatch(rf"\s*{_NUMBER}\s*°?c?\s*", text.lower())
    if not match or not 0 < (degrees := float(match[1].replace(",", "."))) <= 150:
        raise UsageError(f"{option} takes degrees Celsius up to 150, such as 70, not {text!r}.")
    return degrees
