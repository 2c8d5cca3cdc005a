"""Which metric leads, what may be named, and when a comparison ends."""

import random

import pytest

from benchmarks.calibration import machines
from bisect_perf.metrics import Reading
from tests.investigation.test_bisection import by_release


def reading(fakes, **metrics):
    """Each metric with its unit, and its values at the releases 1 and 2."""
    fakes.others = lambda lib: {
        name.replace("_", " "): Reading(
            values[int(lib) - 1], unit, "lower", is_fitted=name.endswith("per_loop")
        )
        for name, (unit, *values) in metrics.items()
    }


@pytest.mark.parametrize(
    ("step", "others", "headline"),
    [
        (5, {"memory": ("B", 1e7, 1.6e8)}, "memory"),
        (13, {"memory": ("B", 1e7, 1.1e8)}, "memory"),
        (13, {"memory": ("B", 1e7, 2e7)}, "step"),
        (10, {"memory": ("B", 1e7, 2e7)}, "memory"),
        (5, {"memory": ("B", 1e7, 1.4e7)}, "memory"),
        (10, {"memory": ("B", 1e7, 1.1e7)}, None),
        (13, {"wall": ("s", 1, 9)}, "step"),
        (5, {"wall": ("s", 1, 1.5)}, "wall"),
        (0, {"wall": ("s", 1, 1.5), "time_per_loop": ("s", 2, 1)}, None),
        (10, {"memory": ("B", 2e7, 2e8), "peak_RSS": ("B", 3e7, 2e8)}, "peak RSS"),
    ],
)
def test_what_got_worst_leads(fakes, step, others, headline):
    by_release(fakes, {"1": 10 * bool(step), "2": step})
    reading(fakes, **others)

    answer = fakes.bisect("1", "2", releases_only=True)

    assert (answer.metric.name if answer.outcome == "found" else None) == headline


def test_a_little_memory_stops_neither_a_stride_nor_a_gate(fakes):
    by_release(fakes, {"1": 5, "2": 10, "3": 10, "4": 10})
    reading(fakes, memory=("B", 1e7, 1e7, 1.9e7, 2e7))

    assert fakes.bisect("", "4", releases_only=True).culprits[0].releases == ("1", "2")
    assert [each.verdict for each in fakes.compare("3", "4", fail_if_slower=True).comparisons] == ["same"]


def test_adjacent_releases_pass_the_confirming_test(fakes):
    by_release(fakes, {"1": 10, "2": 20})

    assert fakes.bisect("1", "2", releases_only=True).outcome == "found"
    assert sum(sample.purpose == "confirm" for sample in fakes.measurer.book.samples) >= 12


def test_a_difference_that_fresh_runs_do_not_show_is_not_named(fakes):
    fakes.versions["lib"] = ["1", "2"]
    fakes.cost = lambda lib: 20 if lib == "2" and len(fakes.plans) <= 3 else 10

    answer = fakes.bisect("1", "2", releases_only=True)

    assert (answer.outcome, answer.culprits) == ("no-regression", [])


@pytest.mark.parametrize(("step", "is_named"), [(1.018, False), (1.3, True)])
def test_a_step_well_under_the_minimum_effect_is_not_named_on_a_busy_machine(fakes, step, is_named):
    noise = machines.busy(random.Random(1))
    fakes.versions["lib"] = ["1", "2"]
    fakes.cost = lambda lib: (step if lib == "2" else 1) * next(noise)

    assert bool(fakes.bisect("1", "2", releases_only=True).culprits) == is_named


def noisy(fakes, cost):
    noise = random.Random(1)
    by_release(fakes, {"1": 10, "2": cost})
    fakes.others = lambda lib: {name: Reading(noise.lognormvariate(0, 0.3), "s", "lower") for name in "abc"}


def test_a_gate_stops_at_the_first_slowdown_and_a_plain_comparison_soon_after(fakes):
    noisy(fakes, 200)

    gate = fakes.compare("1", "2", fail_if_slower=True)
    runs = len(fakes.measurer.book.samples)
    (fakes.folder / "journal").unlink()
    plain = fakes.compare("1", "2")

    assert gate.outcome == plain.outcome == "compared"
    assert runs <= 20 < len(fakes.measurer.book.samples) <= 60


@pytest.mark.parametrize(("runs", "outcome"), [(60, "compared"), (4, "inconclusive")])
def test_a_gate_that_shows_nothing_says_what_could_hide(fakes, runs, outcome):
    noisy(fakes, 10)

    assert fakes.compare("1", "2", fail_if_slower=True, max_runs=runs).outcome == outcome
    assert ("could still hide" in " ".join(fakes.notes.texts)) == (outcome == "compared")
