"""Several metrics that got worse, over 24 commits."""

import random

import pytest

from bisect_perf.metrics import Reading


@pytest.fixture
def bisect(fakes):
    repo, commits = fakes.repo(25)
    fakes.cost = lambda lib: 0

    def bisect(costs, *, suite=False, fix=False, **options):
        def readings(lib):
            own = {name: cost(commits.index(lib)) for name, cost in costs.items()}
            units = {"memory": "B"}
            return {name: Reading(v, units.get(name, "s"), "lower") for name, v in own.items() if v}

        fakes.others, fakes.is_a_suite = readings, suite
        ends = commits[-1 if fix else 0], commits[0 if fix else -1]
        bisect.answer = fakes.bisect(*ends, repository=str(repo.path), **options)
        return [(*map(commits.index, each.commits), each.metric) for each in bisect.answer.culprits]

    return bisect


def step(at, ratio):
    return lambda n: ratio if n >= at else 1


def moved(culprit):
    return [each.metric for each in culprit.metrics if each.verdict in ("slower", "faster")]


@pytest.mark.parametrize("suite", [False, True])
def test_each_regression_gets_its_commit_and_one_commit_may_explain_several(bisect, fakes, suite):
    costs = {"a": step(5, 4), "b": step(17, 2), "c": step(5, 3), "d": step(99, 1), "e": step(9, 0.5)}

    assert bisect(costs, suite=suite) == [(5, "a"), (17, "b")]
    assert [moved(each) for each in bisect.answer.culprits] == [["a", "c"], ["b"]]
    assert bisect.answer.regressions == ["a", "c", "b"] and bisect.answer.unexplained == pytest.approx(0)
    assert not any("c" in plan.metrics[:1] and len(plan.metrics) == 1 for plan in fakes.plans)


def test_a_suite_runs_only_the_benchmarks_still_in_question(bisect, fakes):
    bisect({"a": step(5, 4), "b": step(17, 2), **{f"x{n}": step(99, 1) for n in range(30)}}, suite=True)

    ends = set(bisect.answer.sides)
    inner = [each for each in fakes.measurer.book.samples if each.revision not in ends]
    assert inner and all(each.values.keys() in ({"a"}, {"b"}) for each in inner)


def test_a_metric_that_a_culprit_explains_only_in_part_is_searched_too(bisect):
    costs = {"a": step(5, 8), "b": lambda n: step(5, 2)(n) * step(20, 2)(n)}

    assert bisect(costs) == [(5, "a"), (20, "b")]
    assert moved(bisect.answer.culprits[0]) == ["a", "b"]


@pytest.mark.parametrize(("ratio", "culprits"), [(1.6, [(5, "a"), (12, "memory")]), (1.3, [(5, "a")])])
def test_memory_gets_a_search_where_it_grew_by_half(bisect, fakes, ratio, culprits):
    assert bisect({"a": step(5, 4), "memory": lambda n: 2**30 * step(12, ratio)(n)}) == culprits
    assert any("--metric memory" in each.command for each in fakes.notes.advice) == (ratio < 1.5)


@pytest.mark.parametrize(("ratio", "leader"), [(2.2, "a"), (5, "memory")])
def test_memory_leads_a_printed_time_only_where_it_grew_far_more(bisect, ratio, leader):
    assert bisect({"a": step(5, 2), "memory": lambda n: 2**30 * step(5, ratio)(n)}) == [(5, leader)]


@pytest.mark.parametrize("seed", range(4))
def test_a_culprits_small_effect_on_a_noisy_metric_starts_no_second_search(bisect, fakes, seed):
    chance = random.Random(seed)

    assert bisect({"a": step(5, 4), "b": lambda n: step(5, 1.1)(n) * chance.gauss(1, 0.04)}) == [(5, "a")]
    assert not any(text.startswith("b also got worse") for text, _ in fakes.shown)


@pytest.mark.parametrize(("suite", "thorough"), [(False, False), (True, False), (False, True)])
def test_a_scripts_figure_that_is_dwarfed_by_another_is_only_listed(bisect, fakes, suite, thorough):
    culprits = bisect({"a": step(5, 200), "b": step(17, 1.1)}, suite=suite, thorough=thorough)

    assert culprits == ([(5, "a"), (17, "b")] if suite or thorough else [(5, "a")])
    assert any("--metric b" in each.command for each in fakes.notes.advice) == (len(culprits) == 1)


def test_wall_time_that_follows_a_printed_metric_costs_no_further_run(bisect, fakes):
    assert bisect({"a": step(5, 4), "wall": step(5, 3)}) == [(5, "a")]
    assert {plan.metrics[0] for plan in fakes.plans if plan.metrics} == {"a"}


def test_the_metric_option_keeps_to_one(bisect):
    assert bisect({"a": step(5, 4), "b": step(17, 2)}, metric="b") == [(17, "b")]


def test_revisions_that_lack_one_metric_are_still_tried_for_another(bisect):
    costs = {"a": lambda n: 0 if 8 < n < 20 else step(5, 4)(n), "b": step(12, 2)}

    assert bisect(costs, suite=True) == [(5, "a"), (12, "b")]


def test_creep_in_the_worst_metric_does_not_hide_a_step_in_another(bisect, fakes):
    assert bisect({"a": lambda n: 1.028**n, "b": step(17, 1.5)}) == [(17, "b")]
    assert bisect.answer.metric.name == "b" and "a also got worse, ×1.94, gradually." in fakes.notes.texts


def test_several_fixes(bisect):
    assert bisect({"a": step(5, 0.25), "b": step(17, 0.5), "c": step(5, 0.4)}, fix=True) == [
        (5, "a"),
        (17, "b"),
    ]
