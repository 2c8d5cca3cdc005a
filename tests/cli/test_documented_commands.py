"""Every command in the README and the docs gets through the real parser, as far as its work."""

import re
import shlex
from pathlib import Path

import pytest

from bisect_perf.cli.commands import dispatch

TOP = Path(__file__).parents[2]
COMMAND = re.compile(r"""(?:^ *(?:\w+=\S+ )*)(perf-bisect (?:\\\n|.)+)|`(perf-bisect [^`]+)`""", re.MULTILINE)
CODE_BLOCK = re.compile(r"^```.*?^```|^    [^\n]*(?:\n    [^\n]*)*|`[^`]+`", re.MULTILINE | re.DOTALL)
PLACEHOLDERS = {"REV": "1.0", "SIDE": "1.0", "SIDE...": "2.0", "SCRIPT": "repro.py", "COMMAND...": "black"}
NAMES_ALONE = ("perf-bisect compare", "perf-bisect verify")  # in a sentence


def documented():
    for page in [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]:
        for code in CODE_BLOCK.findall(page.read_text()):
            for found in COMMAND.findall(code):
                if (line := "".join(found).replace("\\\n", "")) not in NAMES_ALONE:
                    yield line


def spellings(line):
    """A synopsis stands for the command without its optional parts, and with them."""
    line = re.sub(r" \[(OPTIONS|ARGS\.\.\.)\]", "", line)
    for text in {re.sub(r" \[(--[^]]*)\]", kept, line) for kept in ("", r" \1")}:
        yield [PLACEHOLDERS.get(word, word) for word in shlex.split(text, comments=True)[1:]]


class WorkBegins(Exception):
    pass


@pytest.fixture
def stopping_before_the_work(tmp_path, monkeypatch):
    def begin(*arguments):
        raise WorkBegins(*arguments)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", None)
    monkeypatch.setenv("PERF_BISECT_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("wiring.investigate", "cli.doctor.show_doctor", "api.load_result"):
        monkeypatch.setattr(f"bisect_perf.{name}", begin)
    for name in ("repro.py", "bench.py", "issue.md"):
        (tmp_path / name).write_text("pass\n")
    (tmp_path / "pyproject.toml").write_text('[tool.perf-bisect]\nworkload = "bench.py"\n')  # as in the guide


def test_the_headline_commands_are_among_them():
    assert {"perf-bisect repro.py", "perf-bisect --good 2.0.1 --bad 3.0.2 repro.py"} < set(documented())


@pytest.mark.parametrize("line", sorted(set(documented())))
def test_a_documented_command_is_understood(stopping_before_the_work, line):
    for words in spellings(line):
        with pytest.raises((WorkBegins, SystemExit)) as ending:
            dispatch(words)

        assert ending.type is WorkBegins or ending.value.code == 0


@pytest.mark.parametrize(
    ("words", "script", "arguments"),
    [
        (["repro.py"], Path("repro.py"), ()),
        (["repro.py", "--size", "3", "--"], Path("repro.py"), ("--size", "3", "--")),
        (["--", "black", "src"], None, ("black", "src")),
        (["python -m lib"], None, ("python", "-m", "lib")),
    ],
)
def test_the_workload_may_be_the_first_word(stopping_before_the_work, words, script, arguments):
    with pytest.raises(WorkBegins) as ending:
        dispatch(words)

    settings = ending.value.args[0]
    assert (settings.script, settings.arguments) == (script, arguments)
