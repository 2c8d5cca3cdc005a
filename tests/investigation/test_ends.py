"""Ends that are left open or described."""

from datetime import UTC, datetime

import pytest
from packaging.version import Version

from bisect_perf.history.releases import Release, ReleaseFile
from bisect_perf.history.spellings import hashes_in, release_meant
from tests.investigation.test_bisection import by_commit, by_release


def pair_of(answer):
    return [each.releases for each in answer.culprits]


def test_with_no_ends_the_strides_double(fakes):
    by_release(fakes, {f"1.{n}": 30 if n >= 40 else 10 for n in range(100)} | {"2.0rc1": 1})

    answer = fakes.bisect("", "", releases_only=True)

    tried = [fakes.measurer.revisions.specs[id].label for id in fakes.measurer.cold_runs]
    assert pair_of(answer) == [("1.39", "1.40")]
    assert list(dict.fromkeys(tried))[:7] == ["1.98", "1.99", "1.96", "1.92", "1.84", "1.68", "1.36"]


def test_strides_turn_back_where_releases_do_not_run(fakes):
    by_release(fakes, {str(n): 30 if n >= 12 else 10 for n in range(1, 21)})
    fakes.broken = {str(n) for n in range(1, 10)}

    assert pair_of(fakes.bisect("", "20", releases_only=True)) == [("11", "12")]


def test_no_release_is_faster(fakes):
    by_release(fakes, dict.fromkeys("12345", 10))
    fakes.broken = {"1"}

    assert fakes.bisect("", "latest", releases_only=True).outcome == "no-regression"
    assert "back to 2, is 15% faster. Older ones do not run." in " ".join(fakes.notes.texts)


@pytest.mark.parametrize(
    ("costs", "pair"),
    [
        ((10, 10, 10, 10, 30), ("1.1.1", "1.1.2")),
        ((10, 10, 10, 30, 10), ("1.1.0", "1.1.1")),
        ((30, 10, 30, 30, 30), ("1.0.1", "1.1.0")),
    ],
)
@pytest.mark.parametrize("ends", [("1.0", "v1.1"), ("1.0.x", "1.1.*")])
def test_a_series_is_looked_through(fakes, costs, pair, ends):
    by_release(fakes, dict(zip(["1.0.0", "1.0.1", "1.1.0", "1.1.1", "1.1.2"], costs, strict=True)))

    assert pair_of(fakes.bisect(*ends, releases_only=True)) == [pair]


def test_an_exact_release_is_not(fakes):
    by_release(fakes, {"1.0.0": 10, "1.1.0": 10, "1.1.1": 30})

    assert fakes.bisect("1.0.0", "1.1.0", releases_only=True).outcome == "no-regression"


def test_a_date_is_that_of_the_commits_and_never_of_the_reflog(fakes, monkeypatch):
    repo, _ = fakes.repo(0)
    commits = []
    for month in range(1, 7):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2025-0{month}-01T12:00:00Z")
        commits.append(repo.commit(month))
    fakes.cost = lambda lib: 20 if lib in commits[4:] else 10

    answer = fakes.bisect("main@{2025-03-15}", "2025-05-01", repository=str(repo.path))

    assert [fakes.measurer.revisions.specs[id].commit.hash for id in answer.sides] == [commits[2], commits[4]]
    fakes.bisect("main@{1}", "main", repository=str(repo.path))
    assert "reflog" in fakes.measurer.limits.stop.reason


def test_a_development_version_is_its_commit(fakes):
    repo, commits = by_commit(fakes, 10, 10, 20)

    answer = fakes.bisect(commits[0], f"2.0.dev3+g{commits[2][:9]}.d20250101", repository=str(repo.path))

    assert answer.culprits[0].commits == [commits[2]]


@pytest.mark.parametrize("local", ["gabc1234", "123.gabc1234.dirty", "gitabc1234", "git20240101.abc1234"])
def test_how_projects_write_the_commit(local):
    assert hashes_in(Version(f"2.0.dev0+{local}")) == ["abc1234"]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("latest", "2.0"),
        ("2025-03-01", "2.0"),
        ("2025/1/31", "1.9.1"),
        ("1.9", "1.9.2"),
        ("1.X", "1.9.2"),
        ("2024-01-01", None),
    ],
)
def test_described_releases(text, meant):
    months = {"1.9.1": 1, "1.9.2": 3, "2.0": 2, "2.1": 4, "3.0rc1": 5}
    releases = [
        Release(
            Version(v), (ReleaseFile("", frozenset(), "", datetime(2025, m, 1, 12, tzinfo=UTC), v == "2.1"),)
        )
        for v, m in months.items()
    ]

    found = release_meant(releases, text)

    assert (found and str(found.version)) == meant
