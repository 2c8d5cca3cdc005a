import json
import subprocess
import sys
from pathlib import Path

import pytest

from bisect_perf.errors import UserError
from bisect_perf.metrics import read_metrics
from bisect_perf.options import settings_from
from bisect_perf.workload.pasted import read_paste
from bisect_perf.workload.words import started_by

IPYTHON = """\
Python 3.11.7 (main) Type 'copyright' for more information

In [1]: def twice(n):
   ...:     return 2 * n
   ...:

In [2]: twice(
   ...:     4)
Out[2]: 8

In [3]: twise(4)
---------------------------------------------------------------------------
NameError                                 Traceback (most recent call last)

In [4]: %timeit -n 10 -r 3 twice(4)
2.2 ms ± 31 µs per loop (mean ± std. dev. of 7 runs, 100 loops each)

In [5]: exit
"""
ISSUE = """\
Fine on v1.14, 3.5x slower (2.5 s) on 1.15.2.

<details>
```py
x = 3
print("ran", x)
```
</details>

```
array([1, 2])
```

```python
Traceback (most recent call last):
```

```console
$ pip install -U 'lib[all]==1.14' other>=2 -r more.txt
$ pip install 'lib[all]==1.15.2'
$ python -m timeit -n 5 -s 'import math' 'math.sqrt(x)'
```

```py
x = 3
print("ran", x)
```
"""


def printed(text, name="repro.py"):
    code = read_paste(text, Path(name)).code
    done = subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, code + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("text", "metrics"),
    [
        (IPYTHON, ["%timeit twice(4)"]),
        (
            "  x = 1\n  %timeit x + 1\n  12 ns ± 1 ns per loop (mean ± std. dev. of 7 runs)\n",
            ["%timeit x + 1"],
        ),
        ("%%timeit x = [1]\ny = x * 2\nlen(y)\n", ["%timeit y = x * 2..."]),
        ("%%time\nfor n in (1, 2):\n    x = n\n", ["%time for n in (1, 2)..."]),
        ("%load_ext line_profiler\nx = %time 1 + 1\nassert x == 2\n", ["%time 1 + 1"]),
        ("def f(n):\n    %timeit n\nf(1), f(2)\n", ["%timeit n", "%timeit n #2"]),
        ("from __future__ import annotations\nr = %timeit -o -q 1\nassert r.best\n", ["%timeit 1"]),
        (">>> for n in (1, 2):\n...     pass\n...\n>>> print(f'step: {n} ms')\nstep: 2 ms\n", ["step"]),
        ("# %%\nx = 1\n# %%\n%%timeit\nx + 1\n# %%\nx = 2\n%%time\nx\n", ["%timeit x + 1", "%time x"]),
        ("from IPython import get_ipython\nip = get_ipython()\nip.run_line_magic('time', '1')", ["%time 1"]),
        ("# In[1]:\n\nget_ipython().run_cell_magic('time', '', 'x = 1\\n')\n", ["%time x = 1"]),
        ("t = %timeit -qo -n1 -r 1 1\n%timeit -v u -t t\nassert u.best", ["%timeit 1", "%timeit t"]),
        ("%timeit -abs(1)", ["%timeit -abs(1)"]),
        ("%timeit math.sqrt(2)", ["%timeit math.sqrt(2)"]),
        ("In [1]: print('step: 2 ms')\n", ["step"]),
    ],
)
def test_sessions(text, metrics):
    assert list(read_metrics(printed(text), "")) == metrics


def test_a_slow_statement_is_run_once_for_warmth_and_once_for_time():
    code = "import time\n%timeit {} print('call'); time.sleep(0.11)"

    assert printed(code.format("")).count("call\n") == 2
    assert printed(code.format("-n1 -r1")).count("call\n") == 1


def test_a_script_is_left_as_it_is():
    script = '"""\n>>> 1\n```\n"""\nx = (1\n% 2)\n'

    assert read_paste(script, Path("a.py")).code == script


def test_only_imports_that_are_plainly_left_out_are_added():
    code = (
        "from a.b import c\ndef f(pd, *time):\n    return np.x, a.y, os.z, pd.x, time.y, unknown.z, str.join"
    )

    assert read_paste(code, Path("a.py")).added_imports == ("import a", "import numpy as np", "import os")
    assert read_paste("from pylab import *\nrandom.rand()", Path("a.py")).added_imports == ()


def test_an_issue():
    paste = read_paste(ISSUE, Path("ISSUE.MD"))

    assert printed(ISSUE, "pasted.txt").partition(": ")[0] == "ran 3\n%timeit math.sqrt(x)"
    assert (paste.is_a_strangers, paste.versions) == (True, ("v1.14", "1.15.2"))
    assert [str(each) for each in paste.requirements] == ["lib[all]", "other>=2"]


def test_a_notebook():
    sources = ["!pip install -q lib==1.0\n!pip list", "%matplotlib inline\nx = 1", "%%capture\n%time x += 1"]
    cells = [{"cell_type": "code", "metadata": {}, "source": each} for each in sources]
    cells.append({"cell_type": "markdown", "metadata": {}, "source": "# Slow!"})
    text = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})

    assert list(read_metrics(printed(text, "a.ipynb"), "")) == ["%time x += 1"]
    assert [str(each) for each in read_paste(text, Path("a.json")).requirements] == ["lib==1.0"]


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("a.ipynb", "[1]", "not a notebook"),
        ("a.ipynb", "{", "not a notebook"),
        ("a.md", "It is slow.\n```\nlib 2.0\n```\n```sh\npip install lib\n```", "no block of Python"),
        ("a.py", "%time x\n" + "x = 1\n" * 200_000, "over 1 MB"),
        ("a.py", "%%cython\ncdef int x", "cannot run %%cython"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_run(name, text, phrase):
    with pytest.raises(UserError, match=phrase):
        read_paste(text, Path(name))


@pytest.mark.parametrize(
    ("typed", "programs", "modules", "code"),
    [
        ("python -c 'import a; a.f()'", [], [], ["import a; a.f()"]),
        ("time black --check .", ["black"], [], []),
        ("N=1 python3 -X importtime -m a.cli -c conf | tail -1", [], ["a"], []),
        ("uv run python -m timeit -s 'from a import f' 'f()'", [], ["timeit"], ["from a import f"]),
        ("sh bench.sh", ["mypy"], ["b"], []),
    ],
)
def test_a_command_typed_as_one_word(tmp_path, typed, programs, modules, code):
    (tmp_path / "bench.sh").write_text("#!/bin/sh\n# run it\nset -e\nmypy . && python \\\n -m b\n")

    started = started_by(settings_from("", {}, ["--", typed]).arguments, tmp_path)

    assert (started.programs, started.modules, started.code) == (programs, modules, code)
