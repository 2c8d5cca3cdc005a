"""The quick form of `python -m benchmarks.calibration.investigations`."""

import pytest

from benchmarks.calibration.investigations import investigate


@pytest.mark.parametrize("seed", range(30))
def test_a_random_investigation_breaks_no_rule(seed):
    score, broken = investigate(seed)

    assert not broken and score != "vague"


@pytest.mark.parametrize("seed", [148, 155, 168, 184, 392, 640, 659, 700, 1381])
def test_a_revert_among_stale_builds_broken_commits_and_other_slowdowns_blames_no_innocent(seed):
    assert not investigate(seed)[1]
