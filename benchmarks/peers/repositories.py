"""Generated histories whose commits each edit one function, and one of which makes its loop longer."""

import random
import subprocess
import timeit
from dataclasses import dataclass
from pathlib import Path

COMMITS, FUNCTIONS = 256, 64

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
PURE_PART = """
def part{number}():
    total = {revision}
    mask = 0xFFFF
    for n in range({turns}):
        total = (total * 31 + n) & mask
    return total
"""
OBJECT_PART = """
def part{number}():
    rows = [{revision}]
    dump = json.dumps
    for n in range({turns}):
        rows.append(dump(dataclasses.asdict(Point(n, str(n)))))
    return rows
"""
OBJECT_HEAD = "import dataclasses, json\n@dataclasses.dataclass\nclass Point:\n    x: int\n    y: str\n"
OBJECT_TURNS = 1 / 120  # for each turn of arithmetic, in about the same time
IMPORTS = "for n in range({turns}): total = (n * 31 + n) & 0xFFFF\n"
NATIVE_PART = """
static PyObject *part{number}(PyObject *self, PyObject *unused) {{
    unsigned long total = {revision};
    for (unsigned long n = 0; n < {turns}UL; n++) total = (total ^ (total >> 7)) * 31 + n;
    return PyLong_FromUnsignedLong(total);
}}
"""
NATIVE = """\
#include <Python.h>
{parts}
static PyMethodDef methods[] = {{{methods} {{NULL}}}};
static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "spin", NULL, -1, methods}};
PyMODINIT_FUNC PyInit_spin(void) {{ return PyModule_Create(&module); }}
"""
NATIVE_TURNS_PER_SECOND = 600_000_000  # six dependent cycles a turn, at about 3.6 GHz
WORK = f"for number in range({FUNCTIONS}): getattr(spin, 'part%d' % number)()"
SCRIPT = f"""\
import time

import spin

start = time.perf_counter()
{WORK}
print(f"work took {{(time.perf_counter() - start) * 1000:.2f}} ms")
"""


@dataclass(frozen=True)
class Case:
    step: float
    seconds: float
    native: bool = False
    busy: bool = False  # other work fills all cores but one
    trials: int = 5
    objects: bool = False  # ordinary object code, in place of arithmetic
    imports: float = 0  # seconds of computing before the timed part


@dataclass(frozen=True)
class Staged:
    repository: Path
    script: Path
    commits: list[str]


def pure_turns_per_second() -> float:
    code: dict = {}
    exec(PURE_PART.format(number=0, revision=0, turns=200_000), code)
    return 200_000 / min(timeit.repeat(code["part0"], number=1, repeat=20))


def _native(parts: list[dict[str, int]]) -> str:
    methods = "".join(f'{{"part{n}", part{n}, METH_NOARGS, NULL}},\n' for n in range(FUNCTIONS))
    return NATIVE.format(parts="".join(NATIVE_PART.format(**part) for part in parts), methods=methods)


def stage(folder: Path, case: Case, culprit: int, pure_speed: float) -> Staged:
    """Every commit changes the installed code, so that no tool can skip one."""

    def data(text: str) -> str:
        return f"data {len(text.encode())}\n{text}\n"

    turns = case.seconds * (NATIVE_TURNS_PER_SECOND if case.native else pure_speed)
    turns *= OBJECT_TURNS if case.objects else 1
    head = OBJECT_HEAD * case.objects + IMPORTS.format(turns=round(case.imports * pure_speed / 2)) * bool(
        case.imports
    )
    template = OBJECT_PART if case.objects else PURE_PART
    name, project = ("spin.c", NATIVE_PROJECT) if case.native else ("spin.py", PURE_PROJECT)
    parts = [
        {"number": number, "revision": 0, "turns": round(turns / FUNCTIONS)} for number in range(FUNCTIONS)
    ]
    stream, chance = [], random.Random(culprit)
    for index in range(COMMITS + 1):
        edited = chance.choice(parts)
        edited["revision"] = index
        edited["turns"] += round(turns * case.step) * (index == culprit)
        source = (
            _native(parts) if case.native else head + "\n".join(template.format(**part) for part in parts)
        )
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
