import pytest

from bisect_perf.errors import UserError


def by_release(fakes, costs):
    fakes.versions["lib"], fakes.cost = list(costs), lambda lib: costs[lib]


def by_commit(fakes, *costs):
    repo, commits = fakes.repo(len(costs))
    fakes.cost = lambda lib: costs[commits.index(lib)]
    return repo, commits


def test_releases_are_narrowed_to_each_pair_and_offset(fakes):
    by_release(fakes, {"1": 10, "2": 10, "3": 40, "4": 40, "5": 80, "6": 60, "7": 60})

    answer = fakes.bisect("1", "7", releases_only=True)

    assert [(each.releases, round(each.ratio, 2)) for each in answer.culprits] == [
        (("2", "3"), 4),
        (("4", "5"), 2),
    ]
    assert [each.releases for each in answer.offsets] == [("5", "6")]
    assert answer.unexplained == pytest.approx(0, abs=0.01)


def test_a_fix_reads_newer_over_older(fakes):
    by_release(fakes, {"1": 40, "2": 40, "3": 10})

    answer = fakes.bisect("3", "1", releases_only=True)

    (fix,) = answer.culprits
    assert (answer.seeking, fix.releases, fix.ratio) == ("fix", ("2", "3"), pytest.approx(0.25))
    assert fix.metrics[0].verdict == "faster"


@pytest.mark.parametrize(("bad", "reason"), [(10, "below the minimum effect"), (5, "other way round")])
def test_no_regression(fakes, bad, reason):
    by_release(fakes, {"1": 10, "2": bad})

    answer = fakes.bisect("1", "2", releases_only=True)

    assert (answer.outcome, answer.stages) == ("no-regression", [])
    assert reason in answer.reason


def test_each_block_is_told_what_it_must_give(fakes):
    by_release(fakes, {"1": 10, "2": None, "3": 20})

    (culprit,) = fakes.bisect("1", "3", releases_only=True).culprits

    assert culprit.releases == ("1", "3")
    assert [fault.summary for fault in fakes.measurer.revisions.faults.values()] == ["did not print 'step'"]
    assert [list(plan.metrics) for plan in fakes.plans[:3]] == [[], [], ["step"]]


def test_from_a_release_pair_to_its_commit(fakes):
    repo, commits = fakes.repo(6)
    repo.git("tag", "v1.0", commits[0]), repo.git("tag", "v2.0", commits[-1])
    fakes.versions["lib"] = ["1.0", "2.0"]
    fakes.cost = lambda lib: 20 if lib in ("2.0", *commits[3:]) else 10

    answer = fakes.bisect("1.0", "2.0", repository=str(repo.path))

    assert [(each.releases, each.commits) for each in answer.culprits] == [(("1.0", "2.0"), [commits[3]])]
    assert [stage.kind for stage in answer.stages] == ["releases", "commits"]


def test_broken_commits_give_a_range(fakes):
    repo, commits = by_commit(fakes, 10, 10, 0, 0, 20, 20)
    fakes.broken = set(commits[2:4])

    (culprit,) = fakes.bisect(commits[0], commits[-1], repository=str(repo.path)).culprits

    assert culprit.commits == commits[2:5]


def test_between_compiled_ends_a_build_without_extensions_is_never_timed(fakes):
    repo, commits = by_commit(fakes, 10, 99, 99, 10, 20)
    fakes.compiled = {commits[0], *commits[3:]}

    answer = fakes.bisect(commits[0], commits[-1], repository=str(repo.path))

    assert ([each.commits for each in answer.culprits], answer.offsets) == ([[commits[4]]], [])
    assert all(each.has_extensions for plan in fakes.plans for each in plan.environments)


def test_a_step_that_only_stale_builds_show_leaves_no_trace(fakes):
    repo, commits = by_commit(fakes, 10, 20, 20, 20, 20)
    fakes.stale_cost = lambda lib: 20 if lib in commits[3:] else 10

    answer = fakes.bisect(commits[0], commits[-1], repository=str(repo.path))

    assert ([each.commits for each in answer.culprits], answer.suspects) == ([[commits[1]]], [])
    assert len(answer.stages) == 1 and "repeated on clean ones" in fakes.notes.texts[-1]


def test_an_upgrade_without_which_the_culprit_does_not_run_is_not_accused(fakes, tmp_path):
    for version in "12":
        (tmp_path / f"{version}.txt").write_text("\n".join(f"{name}=={version}" for name in "abcd"))
    fakes.cost = lambda a, b, c, d: 10 if c == "1" else 30 if a == "2" else 0

    (culprit,) = fakes.bisect(f"{tmp_path}/1.txt", f"{tmp_path}/2.txt", releases_only=True).culprits

    assert (culprit.package, culprit.together_with, culprit.moved_with) == ("c", [], ["a"])


def test_an_upgrade_that_is_slow_only_beside_another(fakes, tmp_path):
    for version in "12":
        (tmp_path / f"{version}.txt").write_text("\n".join(f"{name}=={version}" for name in "abcd"))
    fakes.cost = lambda a, b, c, d: 30 if a == c == "2" else 10

    (culprit,) = fakes.bisect(f"{tmp_path}/1.txt", f"{tmp_path}/2.txt", releases_only=True).culprits

    assert (culprit.package, culprit.together_with, culprit.releases) == ("c", ["a"], ("1", "2"))


@pytest.mark.parametrize(
    "error", [KeyboardInterrupt(), UserError("The index has gone."), OSError(28, "Full")]
)
@pytest.mark.parametrize("blocks", range(3, 10, 2))
def test_a_stop_in_mid_search_keeps_the_range_and_the_error(fakes, error, blocks):
    by_release(fakes, {str(number): 20 if number > 21 else 10 for number in range(1, 34)})
    usual = fakes.cost

    def cost(lib):
        if len(fakes.plans) > blocks:
            raise error
        return usual(lib)

    fakes.cost = cost
    answer = fakes.bisect("1", "33", releases_only=True)

    before, after = (
        int(fakes.measurer.revisions.specs[id].label)
        for id in (answer.suspects[0].before, answer.suspects[0].after)
    )
    assert (answer.outcome, before <= 21 < after) == ("inconclusive", True)
    stop = fakes.measurer.limits.stop
    assert stop.error is error or stop.error.message == "The disk is full."

    fakes.cost, fakes.plans = usual, []
    assert fakes.bisect("1", "33", releases_only=True).culprits[0].releases == ("21", "22")
    assert sum(not plan.cold for plan in fakes.plans) < len(
        {each.block for each in fakes.measurer.book.samples if each.purpose != "warm-up"}
    )


def test_an_end_that_fails_is_an_error_and_no_answer(fakes):
    by_release(fakes, {"1": 10, "2": 20})
    fakes.broken = {"2"}

    assert fakes.bisect("1", "2", releases_only=True).sides == []
    assert "lib 2 (--bad) does not build" in fakes.measurer.limits.stop.error.message


def test_sides_are_compared_with_the_first(fakes):
    by_release(fakes, {"1": 10, "2": 30, "3": 10, "4": 5})

    answer = fakes.compare("1", "2", "3", "4")

    assert [(each.side, each.verdict) for each in answer.comparisons] == [
        (1, "slower"),
        (2, "same"),
        (3, "faster"),
    ]
