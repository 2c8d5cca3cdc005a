import pytest

from bisect_perf.faults import Fault

IN_A_PACKAGE = 'File "/v/lib/python3.11/site-packages/a.py", line 1\n'


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        ("FileNotFoundError: [Errno 2] No such file or directory: 'a.csv'", "file"),
        ("No such file or directory, trying another\nValueError: 3", "script"),
        ("NameError: name 'np' is not defined", "mistake"),
        ("ConnectionRefusedError: [Errno 111] Connection refused", "connection"),
        (f"{IN_A_PACKAGE}ImportError: libmlx.so: cannot open shared object file: No such file", "library"),
        (f"{IN_A_PACKAGE}NameError: name 'np' is not defined", "inside"),
        ("ModuleNotFoundError: No module named 'six'", "inside"),
    ],
)
def test_the_cause_of_a_failed_run(details, cause):
    assert Fault("exited with status 1", details, is_of_a_run=True).cause == cause


@pytest.mark.parametrize(
    ("details", "cause"),
    [
        ("k.c:1:10: fatal error: geos.h: No such file or directory", "file"),
        ("k.c:3:1: error: no such member", "compiler"),
        ("k.c:3:1: error: PyFrameObject has no member f_back", "build"),
    ],
)
def test_the_cause_of_a_failed_build(details, cause):
    assert Fault("does not build", details).cause == cause


def test_faults_are_alike_whatever_their_paths_and_lines():
    first, second, other = (
        Fault("does not build", text)
        for text in ("a/k.c:1: error: no", "b/k.c:9: error: no", "k.c:1: error: x")
    )
    assert first.is_like(second) and not first.is_like(other)


@pytest.mark.parametrize(
    ("ending", "may_be_chance"),
    [
        ("    f()\nImportError: lib needs numpy.\n\nPlease install it.", False),
        ('    from lib import f\n  File "lib.py", line 1\n    np.old\nAttributeError: it was removed', False),
        ("    f()\nAttributeError: 'NoneType' object has no attribute 'close'", True),
    ],
)
def test_what_an_import_raises_is_not_tried_again(ending, may_be_chance):
    details = f'Traceback (most recent call last):\n  File "repro.py", line 1\n{ending}'
    assert Fault("exited with status 1", details, is_of_a_run=True).may_be_chance == may_be_chance
