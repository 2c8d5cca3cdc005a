from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_perf.search.steer.reducing import fewest


@settings(derandomize=True, max_examples=60)
@given(st.sets(st.integers(0, 29), min_size=1, max_size=4), st.sets(st.integers(0, 29), max_size=2))
def test_nothing_that_comes_back_can_be_left_out(needed, inseparable):
    def suffices(some):
        return needed <= set(some) and len(inseparable & set(some)) in (0, len(inseparable))

    kept = fewest(range(30), suffices, 10_000)

    assert suffices(kept) and not any(suffices(set(kept) - {each}) for each in kept)


def test_one_among_many_takes_few_tries_and_a_limit_leaves_a_set_that_suffices():
    tries = []

    assert fewest(range(256), lambda some: tries.append(some) or 200 in some, 99) == [200]
    assert len(tries) <= 16
    assert fewest(range(256), lambda some: 200 in some, 2) == list(range(128, 256))
