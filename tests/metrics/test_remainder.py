"""Noticing that the two sides compute different things."""

import pytest

from bisect_perf.metrics import output_difference, rest_of_output


def difference(first, second):
    return output_difference([rest_of_output(run) for run in first], [rest_of_output(run) for run in second])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("parse: 900 ms", "parse: 1.2 s"),
        ("lib 3.0.0 at /a/b/lib.py", "lib 3.1.dev4+g12ab34c at /c/lib/__init__.py"),
        ("networkx 3.1: 5 ms", "networkx 3.2.1: 9 ms"),
        ("networkx 3.1", "networkx 3.2"),
        ("networkx: 3.1", "networkx: 3.2.1"),
        ("Version: 3.1", "Version: 3.2"),
        ("commit 12ab34c", "commit 9900aab"),
        ("{'version': '3.1', 'seconds': 0.2}", "{'version': '3.2.1', 'seconds': 0.4}"),
        ("sum 1234.56789", "sum 1234.56801"),
        ("sum 0.333", "sum 0.334"),
        ("max error 1.2e-07", "max error 0.0"),
        ("<Row object at 0x7fd00b74c350>", "<Row object at 0x7fd00b754a10>"),
        ("2026-01-01 12:00:00 INFO ready", "2026-01-02 09:30:00 INFO ready"),
        ("5000 loops, best of 5: 40 usec per loop", "1 loop, best of 5: 400 msec per loop"),
        ("speedup: 2.3x", "speedup: 1.1x"),
        ("run 1: 3 ms\nrun 2: 3 ms\nrun 3: 3 ms", "run 1: 9 ms"),
    ],
)
def test_what_is_no_change_of_result(one, other):
    assert difference([one] * 3, [other] * 3) == ""


@pytest.mark.parametrize(
    ("one", "other", "shown"),
    [
        ("5000 rows in 412 ms", "0 rows in 3 ms", "+0 rows in <measured>"),
        ("checksum 1000000", "checksum 1000001", "+checksum 1000001"),
        ("checksum 3.1", "checksum 3.2", "+checksum 3.2"),
        ("area: 3.14", "area: 6.28", "+area: 6.28"),
        ("sha256 9f86d081884c7d65", "sha256 e3b0c44298fc1c14", "+sha256 e3b0c44298fc1c14"),
        ("{'keys': 28, 'parse_seconds': 0.2}", "{'keys': 0, 'parse_seconds': 0.1}", "+keys=0"),
        ("| n | found | ms |\n| 10 | 7 | 1.5 |", "| n | found | ms |\n| 10 | 0 | 0.5 |", "+n=10 found=0"),
        ("[1, 2, 3]\n3 ms", "[]\n1 ms", "+[]"),
        ("done", "", "-done"),
    ],
)
def test_a_changed_result_is_shown(one, other, shown):
    assert shown in difference([one] * 3, [other] * 3).splitlines()


def test_a_side_whose_words_vary_proves_nothing():
    assert difference(["cat", "dog"], ["fish", "fish"]) == ""
    assert difference([], ["fish"]) == ""


def test_a_number_that_varies_hides_only_itself():
    first = ["0.31\nfound 7", "0.35\nfound 7"]
    assert difference(first, ["0.61\nfound 7", "0.61\nfound 7"]) == ""
    assert difference(first, ["0.61\nfound 0", "0.65\nfound 0"]).splitlines()[-2:] == ["-found 7", "+found 0"]


def test_the_text_and_the_difference_are_bounded():
    first, second = ("".join(f"{word} {n} {'x' * 2000}\n" for n in range(300)) for word in ("old", "new"))
    assert len(rest_of_output(first)) < 170_000
    assert len(difference([first], [second]).splitlines()) == 21
