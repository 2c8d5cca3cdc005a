import pytest

from bisect_perf.report import quantities, steps
from bisect_perf.result import Advice, MetricEffect
from tests.report.examples import EXAMPLES, RATE, compared, found, full_hash
from tests.report.formats import as_on_github, markdown, screen

CULPRIT = full_hash(22)[:8]
SAYS = {
    "found": [
        f"widgets is 1.78× slower since commit {CULPRIT} (1.3 → 1.4)",
        "pull request 1864",
        "6 against 6",
    ],
    "triage": [
        "got worse in 2 metrics",
        "not found",
        "undo.patch (1 hunk of 9)",
        "is fast already",
        "+SIZE = 64",
    ],
    "fix": ["widgets is 4.00× faster since", "interval 3.92 to 4.08", "◀ fix"],
    "memory": ["widgets uses 3.20× more memory", "peak memory went from 86.4 MiB to 274 MiB"],
    "timeout": ["at least 50.0× slower", "ran into the timeout"],
    "several": [
        "in 2 steps",
        "75% of the time added",
        "Partial fix",
        "% of the gap is unexplained",
        "Output differs",
        "+checksum 0",
        "failed in 6 of 200 runs (3%)",
    ],
    "range": ["one of 3 commits", full_hash(20)[:8], "1.4 (yanked)", "198 tokens/s to 187 tokens/s"],
    "dependency": ["37 packages differ", "comes with specs", "1.3 → 1.4", "brought in by widgets 4.20.0"],
    "release": [
        "widgets together with gadgets is 2.50× slower in 1.4 than in 1.3",
        "No repository was found.",
    ],
    "packaging": ["because of its packaging", "no compiled extension"],
    "interpreter": ["slower on Python 3.13.0 than on 3.12.1"],
    "gradual": ["gradually", "no single change is to blame", "No step holds a tenth."],
    "no-regression": ["No regression in widgets", "3% or more", "interval 0.98 to 1.02"],
    "inconclusive": ["cause not confirmed", "Time ran out.", "16 candidates, unconfirmed"],
    "interrupted": ["Inconclusive", "Interrupted."],
    "compared": ["1.78× slower (1.74 to 1.82)", "same: 1.01× (0.99 to 1.03)", "1.4 WIDGETS_MAX_OPS=8"],
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_answer_is_worded_alike_in_an_issue_and_a_terminal(name):
    result = EXAMPLES[name]()
    for text in (as_on_github(markdown(result)).text, screen(result)):
        assert [phrase for phrase in SAYS[name] if phrase not in text] == []


@pytest.mark.parametrize("name", ["found", "fix", "several", "range", "dependency", "timeout"])
def test_the_first_four_lines_hold_the_commit_the_ratio_and_p(name):
    result = EXAMPLES[name]()
    head, culprit = "\n".join(markdown(result).splitlines()[:4]), result.culprits[0]
    assert head.startswith("# ")
    for expected in (
        culprit.commits[0],
        quantities.change(culprit, result.metric),
        quantities.interval(culprit),
        "p = 0.0003",
    ):
        assert expected in head


def test_details_are_folded():
    text = markdown(EXAMPLES["range"]())
    folded = as_on_github(text[text.index("<details>") :]).text
    for expected in (
        "Apple M2",
        "numpy==2.2.0",
        "the build failed",
        "ops.cpp:3",
        "widgets.step()",
        "-DFAST=ON",
    ):
        assert expected in folded
    assert "perf-bisect --good 1.0 --bad 1.9 repro.py" in folded


def test_the_whole_gap_is_given_where_the_step_is_clearly_not_it():
    assert "Overall: that accounts for the gap from 1.0 to 1.9" in screen(found())
    verdict = screen(found(share=1.6, interval=(2.4, 2.6))).partition("\n\n")[2].partition("\n\n")[0]
    assert "make up for part of the step" in verdict and verdict.count("×") == 2


@pytest.mark.parametrize(
    ("interval", "p", "verdict", "bounds"),
    [
        ((1, 1), 0.5, "unclear", "too few runs"),
        ((1.1, 1.2), 0.17, "unclear", "too few runs"),
        ((0.9, 1.2), 0.17, "unclear", "to 1.20"),
        ((1, 1), 1, "same", "1.00 to 1.00"),
    ],
)
def test_the_range_of_a_few_runs_is_not_called_an_interval(interval, p, verdict, bounds):
    effect = MetricEffect(metric="step", verdict=verdict, ratio=sum(interval) / 2, interval=interval, p=p)
    assert bounds in steps.judged(effect, RATE)[0]


def test_a_slower_rate_is_called_slower():
    assert "2.00× slower" in markdown(found(RATE, 2)).splitlines()[0]


def test_no_commit_of_a_range_is_marked_as_the_culprit():
    chart = screen(EXAMPLES["range"]())
    assert "◀ range ends" in chart
    assert "◀ culprit" not in chart


def test_the_title_names_the_users_package_and_the_guilty_dependency():
    title = markdown(found(package="specs")).splitlines()[0]
    assert title == f"# widgets is 1.78× slower since commit {CULPRIT} of specs (1.3 → 1.4)"


def test_a_commit_that_the_slow_end_lacks_is_not_accused():
    assert f"slower without commit {CULPRIT}" in markdown(found(missing=True))


def test_an_interrupted_comparison_keeps_its_table():
    text = screen(compared().model_copy(update={"outcome": "inconclusive", "reason": "Interrupted."}))
    assert "Inconclusive" not in text
    assert "1.78× slower" in text
    assert "Interrupted." in text


def test_warm_up_runs_count_for_nothing():
    result = found()
    before = markdown(result)
    for sample in result.samples:
        if sample.purpose == "warm-up":
            sample.values = dict.fromkeys(sample.values, 99.0)
    assert markdown(result) == before


@pytest.mark.parametrize("terminal", [False, True])
def test_commands_are_never_broken_across_lines(terminal):
    command = "perf-bisect " + " ".join(f"--with package{number}" for number in range(20))
    result = found().model_copy(update={"advice": [Advice(text="Try:", command=command)]})
    assert command in screen(result, width=50, force_terminal=terminal)


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (0.0015031, "s", "1.50 ms"),
        (3.1e-6, "s", "3.10 µs"),
        (0, "s", "0 s"),
        (0, "B", "0 B"),
        (9.999, "s", "10.0 s"),
        (5 * 2**20, "B", "5.00 MiB"),
        (1204551.2, "URLs/s", "1,204,551 URLs/s"),
    ],
)
def test_quantities(value, unit, expected):
    assert quantities.quantity(value, unit) == expected
