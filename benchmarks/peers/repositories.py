"""Generated histories in which one commit makes a loop longer."""

import subprocess
import timeit
from dataclasses import dataclass
from pathlib import Path

COMMITS = 256

PROJECT = '[project]\nname = "spin"\nversion = "1.0"\ndescription = "A loop"\n'
PURE_PROJECT = f'[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n{PROJECT}'
NATIVE_PROJECT = f"""\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
{PROJECT}
[tool.setuptools]
py-modules = []
ext-modules = [{{name = "spin", sources = ["spin.c"]}}]
"""
PURE = """\
REVISION = {revision}


def work():
    total = 0
    for n in range({turns}):
        total = (total * 31 + n) & 0xFFFF
    return total
"""
NATIVE = """\
#include <Python.h>

static PyObject *work(PyObject *self, PyObject *unused) {{
    unsigned long total = {revision};
    for (unsigned long n = 0; n < {turns}UL; n++) total = (total ^ (total >> 7)) * 31 + n;
    return PyLong_FromUnsignedLong(total);
}}
static PyMethodDef methods[] = {{{{"work", work, METH_NOARGS, NULL}}, {{NULL}}}};
static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "spin", NULL, -1, methods}};
PyMODINIT_FUNC PyInit_spin(void) {{ return PyModule_Create(&module); }}
"""
NATIVE_TURNS_PER_SECOND = 600_000_000  # six dependent cycles a turn, at about 3.6 GHz
SCRIPT = """\
import time

import spin

start = time.perf_counter()
spin.work()
print(f"work took {(time.perf_counter() - start) * 1000:.2f} ms")
"""


@dataclass(frozen=True)
class Case:
    step: float
    seconds: float
    native: bool = False


@dataclass(frozen=True)
class Staged:
    repository: Path
    script: Path
    commits: list[str]


def pure_turns_per_second() -> float:
    code: dict = {}
    exec(PURE.format(revision=0, turns=200_000), code)
    return 200_000 / min(timeit.repeat(code["work"], number=1, repeat=20))


def stage(folder: Path, case: Case, culprit: int, pure_speed: float) -> Staged:
    """Every commit changes the installed code, so that no tool can skip one."""

    def data(text: str) -> str:
        return f"data {len(text.encode())}\n{text}\n"

    turns = case.seconds * (NATIVE_TURNS_PER_SECOND if case.native else pure_speed)
    name, template, project = (
        ("spin.c", NATIVE, NATIVE_PROJECT) if case.native else ("spin.py", PURE, PURE_PROJECT)
    )
    stream = []
    for index in range(COMMITS + 1):
        source = template.format(revision=index, turns=round(turns * (1 + case.step * (index >= culprit))))
        stream += [
            "commit refs/heads/main\n",
            f"committer Bench <bench@example.invalid> {1_750_000_000 + index} +0000\n",
            data(f"Change {index}"),
            f"M 100644 inline pyproject.toml\n{data(project)}M 100644 inline {name}\n{data(source)}",
        ]
    repository = folder / "spin"
    git = ["git", "-C", str(repository)]
    subprocess.run(["git", "init", "-q", "-b", "main", repository], check=True)
    subprocess.run([*git, "fast-import", "--quiet"], input="".join(stream), text=True, check=True)
    subprocess.run([*git, "reset", "-q", "--hard"], check=True)
    (folder / "repro.py").write_text(SCRIPT)
    commits = subprocess.check_output([*git, "rev-list", "--reverse", "main"], text=True).split()
    return Staged(repository, folder / "repro.py", commits)
