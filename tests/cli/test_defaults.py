import pytest

from bisect_perf.cli.defaults import with_defaults
from bisect_perf.errors import UsageError

UNTYPED = {"asv": None, "min_effect": None, "with_": None, "fail_if_slower": False, "repo": None}


def defaults(folder, table, typed=(), workload=("--",), start=""):
    (folder / "pyproject.toml").write_text(
        f"[tool.perf-bisect]\n{table}", encoding="utf-8-sig", newline="\r\n"
    )
    (folder / "bench.py").touch()
    (folder / start).mkdir(exist_ok=True)
    return with_defaults(UNTYPED | dict(typed), workload, folder / start)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('"bench.py"', ["bench.py"]),
        ('"bench.py 3"', ["bench.py", "3"]),
        ('["bench.py", "a b"]', ["bench.py", "a b"]),
        ('"pytest bench | tail"', ["--", "pytest bench | tail"]),
        ('["pytest", "bench"]', ["--", "pytest", "bench"]),
    ],
)
def test_the_workload_is_a_script_or_a_command(tmp_path, value, words):
    assert defaults(tmp_path, f"workload = {value}")[1] == words


def test_what_was_typed_wins(tmp_path):
    table = 'workload = "bench.py"\nmin-effect = "5%"\nwith = ["numpy"]\nfail-if-slower = true\ngood = "1.0"'
    options, words = defaults(tmp_path, table, {"min_effect": "9%"}, ["mine.py"])
    assert words == ["mine.py"]
    assert options == UNTYPED | {"min_effect": "9%", "with_": ["numpy"], "fail_if_slower": True}


def test_paths_count_from_the_project(tmp_path):
    options, words = defaults(tmp_path, 'workload = "bench.py"\nrepo = "."', start="docs")
    assert (options["repo"], words) == ("..", ["../bench.py"])


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('min_effect = "5%"', "Did you mean min-effect"),
        ("yes = true", "cannot set yes"),
        ('allow-write = "~"', "cannot set allow-write"),
        ('undo = "no"', "true or false"),
        ("workload = ", "Cannot read"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, table, said):
    with pytest.raises(UsageError) as caught:
        defaults(tmp_path, table)
    assert said in caught.value.message + caught.value.hint
