"""One character per revision: a digit d costs 1.25 ** d, x does not build, ! crashes."""

import math

import pytest

from benchmarks.calibration import locating, machines, worlds
from benchmarks.calibration.simulator import METRIC, SimulatedSampler
from bisect_perf.search.engine import Search
from bisect_perf.search.sampler import Run, Untestable
from bisect_perf.search.stats.comparison import ENDS
from bisect_perf.search.steer.graph import Graph


def sampler_for(picture, machine=machines.quiet, kind=SimulatedSampler, **options):
    effects, level = {}, 0
    for index, mark in enumerate(picture):
        if mark.isdigit() and int(mark) != level:
            effects[index], level = 1.25 ** (int(mark) - level), int(mark)
    world = worlds.line(len(picture) - 1, effects)
    world.unbuildable = {str(index) for index, mark in enumerate(picture) if mark == "x"}
    world.crashing = {str(index) for index, mark in enumerate(picture) if mark == "!"}
    return kind(world, machine, **options)


def unresolved(findings):
    return [(each.before, each.after, each.candidates) for each in findings.unresolved]


def locate(sampler, gap=0.5, seeking="slowdown", others=(), *, thorough=False):
    return locating.locate(
        Search(sampler, seed=1), sampler.world.history(), [METRIC, *others], gap, seeking, thorough=thorough
    )


def marks(findings):
    """^ under each suspect of a step, and v under those of an offset."""
    drawn = {int(name): "^" for step in findings.steps for name in step.suspects}
    drawn |= {int(name): "v" for step in findings.offsets for name in step.suspects}
    return "".join(drawn.get(index, " ") for index in range(max(drawn, default=-1) + 1))


PICTURES = [
    ("02",
     " ^"),
    ("0222222222222222",
     " ^"),
    ("0000000000000002",
     "               ^"),
    ("0000011111113333",
     "     ^      ^"),
    ("0001111122222333",
     "   ^    ^    ^"),
    ("0000444444442222",
     "    ^       v"),
    ("1100000005555533",
     "  v      ^    v"),
    ("0003333000003333",
     "            ^"),
    ("0000000000000000",
     ""),
    ("00xxxx0002222!22",
     "         ^"),
    ("00000xx!!2222222",
     "     ^^^^^"),
    ("0xxxxxxxxxxxxxx2",
     " ^^^^^^^^^^^^^^^"),
    ("00xxxxx0xxx22222",
     "        ^^^^"),
    ("x!x0000022222xx!",
     "        ^"),
    ("0002xxxxxxxxxxxx",
     "   ^"),
    ("!!!!!!!!!!!!0222",
     "             ^"),
]  # fmt: skip


@pytest.mark.parametrize(("picture", "expected"), PICTURES)
def test_slowdowns(picture, expected):
    assert marks(locate(sampler_for(picture), thorough=True)) == expected


def test_a_fix_is_a_step_with_a_ratio_below_one():
    findings = locate(sampler_for("5555554444400000"), gap=5 * math.log(1.25), seeking="fix")
    assert [step.suspects for step in findings.steps] == [["11"], ["6"]]
    assert [findings.proof(step).estimate.ratio for step in findings.steps] == pytest.approx(
        [1.25**-4, 0.8], rel=0.03
    )
    assert findings.curve[-1].level == pytest.approx(1.25**-5, rel=0.05)


def test_a_step_an_offset_and_the_curve():
    findings = locate(sampler_for("0000444444442222", machines.exact), gap=2 * math.log(1.25))
    assert [proof.estimate.ratio for _, proof in findings.proofs] == pytest.approx([1.25**4, 1.25**-2])
    assert (findings.unresolved, findings.gradual) == ([], False)
    for point in findings.curve:
        assert point.position == int(point.revision)
        assert point.level == pytest.approx(1.25 ** int("0000444444442222"[point.position]), rel=1e-3)


def test_a_step_under_a_tenth_of_the_gap_is_left_unexplained():
    findings = locate(
        SimulatedSampler(worlds.line(15, {4: 9, 11: 1.15}), machines.exact), gap=math.log(10.35)
    )
    assert marks(findings) == "    ^"


def test_creep_is_gradual():
    world = worlds.line(64, dict.fromkeys(range(1, 65), 1.005))
    findings = locate(SimulatedSampler(world, machines.quiet), gap=0.32)
    assert (findings.steps, findings.unresolved, findings.gradual) == ([], [], True)


@pytest.mark.parametrize("effects", [{}, {7: 1.02}])
def test_ends_that_hardly_differ_are_not_gradual(effects):
    findings = locate(SimulatedSampler(worlds.line(15, effects), machines.quiet))
    assert (findings.steps, findings.unresolved, findings.gradual) == ([], [], False)


def test_untestable_ends_leave_their_stretches_unresolved():
    findings = locate(sampler_for("xx00002222222!!!"))
    assert unresolved(findings) == [("0", "2", 2), ("12", "15", 3)]


@pytest.mark.parametrize("picture", ["xxxxxxxx", "0xxxxxxx", "!!!!!!!2"])
def test_nothing_to_compare(picture):
    findings = locate(sampler_for(picture))
    assert (findings.steps, unresolved(findings)) == ([], [("0", "7", 7)])


def test_a_long_broken_stretch_is_not_built_commit_by_commit():
    sampler = sampler_for("0" * 20 + "x" * 400 + "2" * 20, build_seconds=400)
    [step] = locate(sampler).steps
    assert tuple(step.span.pair) == ("19", "420")
    assert len(sampler.built) < 30


@pytest.mark.parametrize("most_runs", range(0, 70, 3))
def test_running_out_keeps_the_culprit_in_what_is_reported(most_runs):
    findings = locate(sampler_for("0" * 41 + "3" * 23, most_runs=most_runs))
    ranges = [
        (int(each.before), int(each.after))
        for each in [*(step.span for step in findings.steps), *findings.unresolved]
    ]
    assert ranges[0][0] < 41 <= ranges[0][1]
    assert not findings.gradual


def test_a_revision_that_stops_working_does_not_undo_or_repeat_its_step():
    class Decaying(SimulatedSampler):
        def run_block(self, order, purpose, metrics, may_cut, **_):
            if purpose == "remainder" and "5" in order:
                raise Untestable("5")
            return super().run_block(order, purpose, metrics)

    assert [step.suspects for step in locate(sampler_for("0000033333333444", kind=Decaying)).steps] == [
        ["5"],
        ["13"],
    ]


def test_builds_with_the_same_files_are_not_run_to_steer():
    class Repetitive(SimulatedSampler):
        def prepare(self, revision):
            return str(self.world.cost(super().prepare(revision)))

    sampler = sampler_for("0" * 41 + "3" * 23, kind=Repetitive)
    assert marks(locate(sampler)) == " " * 41 + "^"
    assert {name for purpose, order in sampler.blocks if purpose != "confirm" for name in order} == {
        "0",
        "63",
    }


def test_a_cached_build_near_the_middle_is_probed_first():
    sampler = sampler_for("0" * 41 + "3" * 23, build_seconds=300)
    sampler.prepare("24")
    locate(sampler)
    assert sampler.progress[1].before == "24"


@pytest.mark.parametrize(("culprit", "most_builds"), [(20, 6), (33, 14)])
def test_low_weights_save_builds_but_rule_nothing_out(culprit, most_builds):
    sampler = sampler_for("0" * culprit + "3" * (64 - culprit))
    sampler.world.weights = {str(index): 0.0 for index in range(64) if index % 20}
    assert [step.suspects for step in locate(sampler).steps] == [[str(culprit)]]
    assert len(sampler.built) <= most_builds


def test_other_metrics_are_judged_from_the_confirming_runs():
    def timer(cost):
        return Run({METRIC: cost, "memory": 4096, "other shape": 1 / cost})

    [(_, step)] = locate(sampler_for("00002222", timer=timer), others=["other shape"]).proofs
    assert {name: other.verdict for name, other in step.others.items()} == {
        "memory": "same",
        "other shape": "faster",
    }


def test_judged_ends_are_not_measured_again_and_a_replay_asks_the_same():
    def blocks():
        sampler = sampler_for("0" * 41 + "3" * 23)
        search = Search(sampler, seed=7)
        search.side_by_side(["0", "63"], [METRIC], locating.min_effects(METRIC), ENDS).settle()
        locating.locate(search, Graph.line(list(sampler.world.parents)), [METRIC], 0.67)
        return sampler.blocks

    first = blocks()
    assert len(set(first[1][1])) == 3
    assert first == blocks()


def test_a_noisy_remainder_takes_bounded_effort():
    world = worlds.line(256, dict.fromkeys(range(1, 257), 1.003) | {100: 9})
    sampler = SimulatedSampler(world, machines.heavy_tails)
    assert [step.suspects for step in locate(sampler, gap=3).steps] == [["100"]]
    assert sum(len(order) for purpose, order in sampler.blocks if purpose == "remainder") < 650
