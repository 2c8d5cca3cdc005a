"""Files in each stored format, which must open, whole, for ever. Add to them; never edit them."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.spec import Package, Pin, Published, Spec, Surroundings
from bisect_perf.measure.samples.journal import Block, Journal, RunRecord
from bisect_perf.measure.samples.migration import adopt_journals, earlier_key
from bisect_perf.metrics import Reading
from bisect_perf.report.files import load_result
from bisect_perf.settings import BuildOptions, Settings
from bisect_perf.system.cache import Cache
from bisect_perf.system.pythons import Python

HERE = Path(__file__).parent


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("name", ["result-1.json", "result-1-added-fields.json"])
def test_a_result_of_schema_1(name):
    path = HERE / name

    assert holds(json.loads(load_result(path).model_dump_json()), json.loads(path.read_text()))


def test_a_journal_of_format_1(tmp_path):
    journal = Journal(Path(shutil.copy(HERE / "journal-1.jsonl", tmp_path)))

    (run,) = journal.recall("ends", ["f1"]).runs
    assert (journal.seed, journal.started, journal.builds["a1"].failure) == (7, {"a1"}, "does not build")
    assert (run.readings, run.conditions.temperature) == ({"step": Reading(0.01, "s", "lower")}, 50)
    assert journal.recall("ends", ["f1"]) is None


def test_a_journal_with_added_fields_is_adopted_and_gives_all_its_runs(tmp_path):
    cache, stored = Cache(tmp_path), HERE / "journal-1-added-fields.jsonl"
    (tmp_path / "journals/earlier").mkdir(parents=True)
    shutil.copy(stored, tmp_path / "journals/earlier/0.jsonl")

    adopt_journals(cache, "earlier", "key")

    journal = Journal(tmp_path / "journals/key/0.jsonl")
    blocks = [
        each for each in map(json.loads, stored.read_text().splitlines()) if each.get("event") == "block"
    ]
    assert journal.earlier_runs == 16 and journal.hints
    for block in blocks:
        assert holds(journal.recall(block["purpose"], block["environments"]).model_dump(mode="json"), block)


def test_blocks_in_another_order_still_steer_and_never_confirm(tmp_path):
    journal = Journal(tmp_path / "journal")
    runs = [
        RunRecord(position=n, started=0, seconds=n, readings={"t": Reading(1, "s", "lower")})
        for n in range(4)
    ]
    for purpose in ("remainder", "confirm"):
        journal.add(Block(purpose=purpose, environments=list("abba"), runs=runs))
    journal = Journal(journal.path)

    assert journal.recall("confirm", "baab") is journal.recall("probe", "ac") is None
    halves = [journal.recall("probe", "ba").runs for _ in range(2)]
    assert [[(run.position, run.seconds) for run in half] for half in halves] == [
        [(0, 1), (1, 0)],
        [(0, 2), (1, 3)],
    ]
    assert journal.recall("probe", "ba") is None


def test_the_same_command_finds_a_journal_of_format_1(monkeypatch):
    """The expected names were computed by 0.1.0."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    build = BuildOptions({"A": "1"}, skips=("x",))
    settings = Settings(
        Path("r.py"), directory=Path("/tmp"), good="1", bad="2", variables={"K": "V"}, build=build
    )
    python = Python(Path("/p"), Version("3.11.7"), "b")
    spec = Spec(Surroundings(python, pins=(Pin("d", "1"),)), Package("lib"), compiled=True)

    def key(**changes):
        return earlier_key(replace(settings, **changes), build, {"r.py": "import lib"}, "k", "m")

    assert key() == key(max_time=9, verbose=True, output=True) == "b3d141a3a7b59601a2ee" != key(metric="cpu")
    assert (spec.at(Published("1.0")).build_id, spec.at(Commit("abc")).build_id) == (
        "a8ada291edac",
        "b8a054810ffa",
    )
