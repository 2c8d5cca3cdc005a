import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisect_perf.delivery.disclosed import thinned
from bisect_perf.errors import UserError
from bisect_perf.report.debug_log import DebugLog
from bisect_perf.report.files import (
    SIZE_LIMIT,
    add_to_step_summary,
    check_destination,
    load_result,
    write_reports,
)
from bisect_perf.result import Result
from bisect_perf.settings import Settings
from tests.report.examples import EXAMPLES, compared, found, several
from tests.report.formats import markdown, screen
from tests.report.schema import schema_text

BARE = EXAMPLES["interrupted"]()


def stored(result, tmp_path, edit=lambda data: None):
    data = result.model_dump(mode="json")
    edit(data)
    (tmp_path / "result.json").write_text(json.dumps(data))
    return tmp_path / "result.json"


def test_every_file_is_written_and_the_result_loads_again(tmp_path, monkeypatch):
    result, folder, summary = found(), tmp_path / "new" / "out", tmp_path / "summary"
    summary.write_text("earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    write_reports(result, folder, tmp_path / "copy.json")
    add_to_step_summary(folder)
    assert sorted(os.listdir(folder)) == ["plot.png", "report.html", "report.md", "result.json"]
    assert load_result(folder / "result.json") == load_result(tmp_path / "copy.json") == result
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "report.html").read_text().count("<svg") == 5
    assert summary.read_text() == "earlier step\n\n" + (folder / "report.md").read_text()


def test_an_unwritable_copy_costs_no_report(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(UserError, match=r"Cannot write .*taken"):
        write_reports(BARE, tmp_path / "out", tmp_path / "taken")
    assert len(os.listdir(tmp_path / "out")) == 4


def test_matplotlib_ignores_the_users_settings_and_home(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    (tmp_path / "home").mkdir()
    stored(BARE, tmp_path)
    env = {"HOME": str(tmp_path / "home"), "PERF_BISECT_CACHE_DIR": "cache", "MPLBACKEND": "nonsense"}
    done = subprocess.run(
        [Path(sys.executable).with_name("perf-bisect"), "report", "result.json"],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert os.listdir(tmp_path / "cache" / "matplotlib")
    assert not os.listdir(tmp_path / "home")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_result_saved_by_another_program_loads(tmp_path, encoding):
    result = BARE.model_copy(update={"reason": "3 µs"})
    (tmp_path / "r.json").write_bytes(result.model_dump_json(indent=2).replace("\n", "\r\n").encode(encoding))
    assert load_result(tmp_path / "r.json") == result


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"schema": 1, "min_effect": NaN}', "not valid JSON"),
        (b"[]", "not a result"),
        (b'{"schema": 2}', "newer perf-bisect"),
        (b'{"schema": 1}', "does not match"),
    ],
    ids=range(7),
)
def test_what_is_no_result_is_refused(tmp_path, content, message):
    (tmp_path / "r.json").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_result(tmp_path / "r.json")


def test_missing_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        load_result(tmp_path / "r.json")
    with (tmp_path / "r.json").open("wb") as file:
        file.truncate(SIZE_LIMIT + 1)
    with pytest.raises(UserError, match="over 25 MiB"):
        load_result(tmp_path / "r.json")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        *(
            (("workload", "files"), {path: ""})
            for path in ("../x.py", "/x.py", "a/../../x.py", "a//b", ".", "")
        ),
        (("revisions", 0, "package"), "--index-url=x"),
        (("revisions", 0, "version"), "1.0\nother"),
        (("revisions", 0, "pins"), {"-e .": "1"}),
        (("revisions", -1, "source", "commit"), "--upload-pack=x"),
        (("revisions", -1, "source", "repository"), "--template=x"),
        (("revisions", -1, "source", "subdirectory"), "../up"),
        (("culprits", 0, "commits"), ["main"]),
        (("notes",), ["\ud800"]),
    ],
)
def test_values_that_verify_would_misuse_are_refused(tmp_path, place, value):
    def edit(data):
        for key in place[:-1]:
            data = data[key]
        data[place[-1]] = value

    with pytest.raises(UserError, match="does not match"):
        load_result(stored(found(), tmp_path, edit))


def mangled(value, choose, share):
    """Still valid, but with extreme numbers, empty lists and references that lead nowhere."""
    hit = choose.random() < share
    match value:
        case dict():
            return {
                key: inner if key == "schema" else mangled(inner, choose, share)
                for key, inner in value.items()
            }
        case list():
            return [] if hit and len(value) != 2 else [mangled(inner, choose, share) for inner in value]
        case bool():
            return value ^ hit
        case float() if hit:
            return choose.choice([0.0, -1.0, 5e-324, 1e-300, 1.7e308, -1.7e308])
        case int() if hit:
            return choose.choice([0, -5, 10**11])
        case str() if hit and value.startswith("id-"):
            return choose.choice(["nowhere", "id-0", ""])
    return value


@settings(max_examples=12)
@given(make=st.sampled_from([several, compared]), choose=st.randoms(use_true_random=True))
@pytest.mark.filterwarnings("error")
def test_whatever_loads_can_be_rendered(tmp_path_factory, make, choose):
    result = Result.model_validate(
        mangled(make().model_dump(mode="json"), choose, choose.choice([0.05, 0.3]))
    )
    folder = tmp_path_factory.mktemp("mangled")
    write_reports(result, folder)
    assert (folder / "report.md").read_text() == markdown(result)
    assert screen(result)


def test_the_published_schema_is_current():
    published = Path(__file__).parents[2] / "docs" / "result.schema.json"
    assert json.loads(published.read_text()) == json.loads(schema_text()), (
        "run: python -m tests.report.schema > docs/result.schema.json"
    )


@pytest.mark.parametrize("name", ["report.md", "report.html", "plot.png", "result.json", "debug.log"])
def test_only_the_tools_own_files_are_replaced(tmp_path, name):
    write_reports(BARE, tmp_path, tmp_path / "copy.json")
    with DebugLog(Settings(), tmp_path):
        (tmp_path / "empty").touch()
    for json_copy in ("copy.json", "empty", "/dev/stdout"):
        check_destination(tmp_path, tmp_path / json_copy)

    (tmp_path / name).write_text('{"schema": 1, "of": "my thesis"}')

    with pytest.raises(UserError, match=f"--output would replace .*{name}"):
        check_destination(tmp_path, None)
    with pytest.raises(UserError, match="--json would replace"):
        check_destination(None, tmp_path / name)


def test_a_result_of_many_metrics_and_runs_stays_readable(tmp_path):
    result = found()
    values = {f"{'tests/test_shapes.py::test_matmul' * 4}[{n}]": 1 / 3 for n in range(500)}
    values[result.metric.name] = 1.0
    many = [
        each.model_copy(update={"values": values})
        for each in result.samples * (600 // len(result.samples) + 1)
    ]

    result.samples, whole = thinned(many, {result.metric.name})
    write_reports(result, None, tmp_path / "result.json")

    assert whole and all(
        result.metric.name in each.values for each in load_result(tmp_path / "result.json").samples
    )
