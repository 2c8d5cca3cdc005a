"""--metric and --metric-regex."""

import pytest

from bisect_perf.errors import UsageError
from bisect_perf.metrics import Reading, check_pattern, match_metric, read_metrics

NAMES = ["eval time", "prompt eval time", "Peak memory", "wall", "cpu", "memory"]


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("memory", "memory"),
        ("EVAL  time", "eval time"),
        ("prompt", "prompt eval time"),
        ("peak", "Peak memory"),
    ],
)
def test_a_metric_is_matched(wanted, name):
    assert match_metric(wanted, iter(NAMES)) == name


@pytest.mark.parametrize(("wanted", "listed"), [("eval", "prompt eval time"), ("nope", "wall"), ("", "wall")])
def test_a_mismatch_lists_the_names(wanted, listed):
    with pytest.raises(UsageError, match=listed):
        match_metric(wanted, NAMES)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"cost (\S+)", {"value": Reading(1200, "units", "lower")}),
        (r"cost (?P<cost>\S+)", {"cost": Reading(1200, "units", "lower")}),
        (r"^lap (\d+)", {"value": Reading(0.004, "s", "lower")}),
        (r"cost (?P<value>\S+) (?P<unit>\w+)", {"value": Reading(1200, "ticks", "lower")}),
        (
            r"(?P<name>\w+) scored (?P<higher>\d+)",
            {"a": Reading(7, "units", "higher"), "printed cpu": Reading(9, "units", "higher")},
        ),
        (r"absent (\d+)|(?:ticks)", {}),
        (r"(\w+) scored", {}),
    ],
)
def test_a_pattern_replaces_other_reading(pattern, expected):
    stdout = "cost \x1b[1m1,200\x1b[0m ticks\r\nlap 3 ms\nlap 5 ms\na scored 7"
    check_pattern(pattern)
    assert read_metrics(stdout, "cpu scored 9", pattern) == expected


@pytest.mark.parametrize("pattern", ["(", r"cost \d+", r"(\w+) (\d+)", r"(?P<name>\w+)", "(a{99999999999})"])
def test_a_bad_pattern_is_a_usage_error(pattern):
    with pytest.raises(UsageError, match="--metric-regex"):
        check_pattern(pattern)
