"""Suspects and undos, between releases 1.0 and 2.0 of 40 commits that each edit a function of their own."""

import pytest

from bisect_perf.explain.calls import Place
from bisect_perf.explain.growth import Growth
from bisect_perf.explain.profile import Difference
from tests.end_to_end.world import Repo


class Project:
    """`slow` gives the cost of a set of commit numbers. It stands in for the profiler too."""

    def __init__(self, fakes):
        self.fakes, self.repo = fakes, Repo(fakes.folder / "repo")
        self.commits = [self.repo.commit(files={f"lib/m{n}.py": "def f(): pass\n"}) for n in range(41)]
        self.repo.git("tag", "v1.0", self.commits[0]), self.repo.git("tag", "v2.0", self.commits[-1])
        self.grown, self.profiles, self.can_rewind = {}, 0, False
        self.slow = lambda held: 30 if 17 in held else 10
        fakes.versions["lib"] = ["1.0", "2.0"]
        fakes.undone = lambda older, newer, base: f"{older}-{newer}"
        fakes.cost = self.cost

    def cost(self, lib):
        numbers = [
            {"1.0": 0, "2.0": 40}.get(each) if "." in each else self.commits.index(each)
            for each in lib.split("-")
        ]
        if len(numbers) == 1:
            return self.slow(set(range(numbers[0] + 1)))
        undone = set(range(numbers[0] + 1, numbers[1] + 1))
        return self.slow(set(range(41)) - undone) if len(undone) == 1 or self.can_rewind else None

    def growth(self, lead):
        self.profiles += 1
        return Growth({Place(f"lib/m{n}.py", "f"): share for n, share in self.grown.items()})

    def difference(self, lead, change):
        return Difference("")

    def bisect(self, **options):
        self.answer = self.fakes.bisect("1.0", "2.0", self, repository=str(self.repo.path), **options)
        return [(*map(self.commits.index, each.commits), each.evidence) for each in self.answer.culprits]

    @property
    def built(self):
        specs = (self.fakes.measurer.revisions.specs[id] for id in self.fakes.measurer.revisions.prepared)
        return sorted(self.commits.index(spec.commit.hash) for spec in specs if spec.commit)

    @property
    def confirming_runs(self):
        return sum(each.purpose == "confirm" for each in self.fakes.measurer.book.samples)


@pytest.fixture
def project(fakes):
    return Project(fakes)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_suspect_among_commits_that_do_not_build_is_timed_on_rewound_copies(project, fakes, is_compiled):
    project.grown, project.can_rewind, fakes.broken = {17: 1}, True, set(project.commits[14:20])
    fakes.compiled = {"1.0", "2.0", *project.commits} if is_compiled else set()

    assert project.bisect() == [(*range(14, 21), "parent") if is_compiled else (17, "undo")]


def test_two_culprits_among_commits_that_do_not_build_are_each_named_once(project, fakes):
    project.grown, project.can_rewind, fakes.broken = {17: 1}, True, set(project.commits[10:30])
    project.slow = lambda held: 10 * (3 if 17 in held else 1) * (2 if 25 in held else 1)

    assert project.bisect() == [(17, "undo"), (25, "undo")]


def test_no_range_is_named_around_a_commit_that_is_named_itself(project, fakes):
    project.grown, project.can_rewind, fakes.broken = {17: 1}, True, set(project.commits[10:30])
    rewound = project.cost
    fakes.cost = lambda lib: rewound(lib) * (2 if lib == "2.0" or lib in project.commits[25:] else 1)

    assert all(len(commits) == 2 for commits in project.bisect() if 17 in commits)


def test_an_undo_picks_the_suspect_and_only_it_and_its_parent_are_built(project):
    project.grown = {30: 0.6, 17: 0.4}

    assert project.bisect() == [(17, "parent")]
    assert (project.built, project.confirming_runs) == ([16, 17], 12)
    assert project.answer.culprits[0].releases == ("1.0", "2.0")


def test_a_small_step_that_an_undo_has_shown_goes_straight_to_its_test(project):
    project.grown, project.slow = {17: 1}, lambda held: 13 if 17 in held else 10

    assert project.bisect() == [(17, "parent")]
    own = [
        each
        for each in project.fakes.measurer.book.samples
        if each.revision == project.answer.culprits[0].after
    ]
    assert [each.purpose for each in own[:2]] == ["warm-up", "confirm"]


def test_rewinding_finds_what_the_profile_misses(project):
    project.grown, project.can_rewind = {30: 1}, True

    assert (project.bisect(), project.built) == ([(17, "parent")], [16, 17])


@pytest.mark.parametrize("cost", [13, 30])
def test_the_parent_decides_where_an_undo_misleads(project, cost):
    project.grown, project.slow = {17: 1}, lambda held: cost if {17, 33} <= held else 10

    assert project.bisect() == [(33, "parent")]
    assert len(project.built) <= 2 + 6 + 3


def test_a_guess_that_explains_a_part_is_not_proven_again(project):
    project.grown, project.slow = {17: 1}, lambda held: (30 if 17 in held else 10) * (1.5 if 5 in held else 1)

    assert project.bisect() == [(17, "parent"), (5, "parent")]
    assert project.confirming_runs <= 12 + 14


def test_a_native_suspect_is_built_with_no_undo(project):
    project.grown, project.fakes.undone = {17: 1}, lambda older, newer, base: None

    assert (project.bisect(), project.built) == ([(17, "parent")], [16, 17])


@pytest.mark.parametrize("releases_only", [True, False])
@pytest.mark.parametrize("can_rewind", [True, False])
def test_with_no_build_the_undo_of_the_commit_that_switched_it_on_is_named(
    project, releases_only, can_rewind
):
    project.grown, project.slow = {17: 0.9, 33: 0.1}, lambda held: 30 if {17, 33} <= held else 10
    project.can_rewind, project.fakes.broken = can_rewind, set(project.commits)

    assert project.bisect(releases_only=releases_only) == [(33, "undo")]
    assert project.built == ([] if releases_only else [16, 32] if can_rewind else [0, 16, 40])


@pytest.mark.parametrize("can_rewind", [True, False])
def test_a_guess_that_does_not_build_is_undone_and_without_rewinding_is_only_a_suspect(project, can_rewind):
    project.grown, project.can_rewind, project.fakes.broken = {17: 1}, can_rewind, set(project.commits)

    assert project.bisect() == [(17, "undo")]
    assert project.answer.culprits[0].is_suspect != can_rewind


def test_where_no_undo_helps_the_release_pair_is_confirmed(project):
    project.grown = {30: 1}

    assert project.bisect(releases_only=True) == [("parent",)]
    assert (project.answer.culprits[0].releases, project.confirming_runs) == (("1.0", "2.0"), 12)


def test_no_single_undo_is_named_where_all_python_together_makes_no_difference(project):
    project.grown, project.can_rewind = {17: 1}, True
    usual, rewound = project.cost, f"{project.commits[0]}-{project.commits[-1]}"
    project.fakes.cost = lambda lib: usual("2.0" if lib == rewound else lib)

    assert project.bisect(releases_only=True) == [("parent",)]


def test_a_resumed_run_keeps_its_profile_and_its_samples(project):
    project.grown = {17: 1}
    assert project.bisect(max_runs=20) == []
    project.grown, project.fakes.plans = {30: 1}, []

    assert (project.bisect(), project.built, project.profiles) == ([(17, "parent")], [16, 17], 1)
    assert next(len(plan.environments) for plan in project.fakes.plans if not plan.cold) == 12


def test_a_changed_variable_starts_afresh_and_another_terminal_does_not(project, monkeypatch):
    project.bisect(max_runs=20)
    monkeypatch.setenv("TMUX_PANE", "%7")
    project.bisect(max_runs=1)
    assert project.fakes.measurer.journal.earlier_runs

    monkeypatch.setenv("LIB_MODE", "fast")
    project.bisect(max_runs=1)
    assert project.fakes.measurer.journal.changed_input == "the variable LIB_MODE"
    assert not project.fakes.measurer.journal.earlier_runs
