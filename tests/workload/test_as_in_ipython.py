"""Converting a paste changes no value that its code computes or prints. IPython itself is the reference."""

import contextlib
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from bisect_perf.workload.pasted import read_paste

LINES = [
    *(
        "",
        "a,b",
        "    indented",
        "\ttab",
        "# %%",
        "%%time",
        "%timeit 1",
        "!ls",
        "```",
        "é ±",
        "{x}",
        "it's",
    ),
    *(
        ">>> 1",
        "In [1]: 2",
        "Wall time: 3 s",
        "from __future__ import annotations",
        "get_ipython().system('x')",
    ),
]
NAMES = ["a", "b", "_", "os", "time", "max", "range"]


@st.composite
def strings(draw):
    lines = "\n".join(["first", "second", *draw(st.lists(st.sampled_from(LINES), max_size=4)), "last"])
    return draw(st.sampled_from(['"""{}"""', "r'''{}'''", 'f"""{}"""', '("a"\n  """{}""")'])).format(lines)


names = st.sampled_from(NAMES)
values = st.one_of(
    strings(), names, st.sampled_from(["bump()", "(bump(), count)", "(7\n  % 4)", "'a\\\n b'"])
)
one_line = st.sampled_from(["show(bump(), count)", "show(a, b)", "show('-n', 2)"])
statements = st.one_of(
    st.builds("{} = {}".format, names, values),
    st.builds("show({})".format, values),
    st.builds("for n in (1, 2):\n    show(n, {})".format, values),
    st.builds("%time {}".format, one_line),
    st.builds("{} = %time bump()".format, names),
    st.builds(
        "if count[0]:\n    %timeit {} {}".format, st.sampled_from(["-n1 -r1", "-q -n 2 -r 1"]), one_line
    ),
)
bodies = st.lists(statements, min_size=1, max_size=3).map("\n".join)
cells = st.one_of(
    bodies,
    st.builds("%%time\n{}".format, bodies),
    st.builds("%%timeit -n 2 -r 1 own = bump()\nlocal = {}\nshow(local, own)".format, values),
)
FIRST = f"""\
{" = ".join(NAMES)} = x = 0
count = [0]
def bump():
    count[0] += 1
    return count[0]
def show(*values):
    print("shown", repr(values))"""


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    config = Config(
        {"HistoryManager": {"enabled": False}, "InteractiveShell": {"ast_node_interactivity": "none"}}
    )
    own = InteractiveShell(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    own.restore_sys_module_state()
    return own


def shown(run):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        run()
    return re.findall("shown .*", output.getvalue())


def as_a_notebook(sources):
    listed = [{"cell_type": "code", "metadata": {}, "source": each} for each in sources]
    return json.dumps({"cells": listed, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}), "a.ipynb"


def as_a_script(sources):
    return "\n# %%\n".join(sources), "a.py"


def as_a_transcript(sources):
    entries = (f"In [{n}]: " + each.replace("\n", "\n   ...: ") for n, each in enumerate(sources, 1))
    return "\n\n".join(entries), "a.txt"


def as_an_issue(sources):
    return "It is slow.\n\n````python\n" + as_a_script(sources)[0] + "\n````\n", "a.md"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(cells, max_size=3), st.sampled_from([as_a_notebook, as_a_script, as_a_transcript, as_an_issue])
)
def test_a_paste_computes_what_it_does_in_ipython(shell, drawn, form):
    sources = [FIRST, *drawn, f"show(count, {', '.join(NAMES)})"]
    text, name = form(sources)

    expected = shown(lambda: [shell.run_cell(each).raise_error() for each in sources])

    assert shown(lambda: exec(read_paste(text, Path(name)).code, {})) == expected
