"""The quick form of `python -m benchmarks.calibration.investigations`."""

import pytest

from benchmarks.calibration.investigations import investigate


@pytest.mark.parametrize(
    "seed", [*range(30), 148, 184, 392, 659, 700]
)  # the later ones have reverts in hard places
def test_a_random_investigation_breaks_no_rule(seed):
    score, broken = investigate(seed)

    assert not broken and score != "vague"
