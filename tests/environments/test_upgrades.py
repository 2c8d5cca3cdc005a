from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from bisect_perf.environments.upgrades import Present, Upgrades

NAMES = "abcdef"


@st.composite
def environments(draw, version):
    present = draw(st.sets(st.sampled_from(NAMES), min_size=1))
    demands = st.lists(
        st.tuples(st.sampled_from(sorted(present)), st.sampled_from(["", "==", ">=", "<="])), max_size=3
    )
    return {
        name: Present(
            version, version, [Requirement(other + (op and op + version)) for other, op in draw(demands)]
        )
        for name in sorted(present)
    }


@given(environments("1"), environments("2"))
def test_every_prefix_of_the_groups_can_be_installed(before, after):
    upgrades = Upgrades(before, after)

    prefixes = list(accumulate(upgrades.groups(), frozenset.union))

    assert prefixes[-1] == {*before, *after}
    for moved in prefixes:
        mixed = {n: p for n, p in before.items() if n not in moved} | {
            n: p for n, p in after.items() if n in moved
        }
        for requirement in (each for package in mixed.values() for each in package.requires):
            assert mixed[requirement.name].version in requirement.specifier


def test_the_package_under_test_moves_last_and_apart_from_its_pins():
    before, after = (
        {
            "app": Present(v, v, [Requirement(f"dep=={v}")]),
            "dep": Present(v, v, []),
            "zlib": Present(v, v, []),
        }
        for v in "12"
    )
    own = frozenset({"app"})

    assert Upgrades(before, after).groups() == [{"zlib"}, {"app", "dep"}]
    assert Upgrades(before, after, loose=own).groups(last=own) == [{"dep"}, {"zlib"}, {"app"}]
