"""The environment is the one that an installer would have made, and a failure has one cause."""

import socket

from tests.end_to_end.world import costing

STEP = {"1.0": 10, "1.1": 10, "1.2": 30, "2.0": 30}


def pair_of(world, *options, **more):
    return world.bisect("1.0", "2.0", "--releases-only", *options, **more).culprit["releases"]


def test_a_package_that_requires_the_one_under_test_moves_with_it(world):
    for number, (version, cost) in enumerate(STEP.items(), 1):
        world.index.wheel("lib", version, f"COST = {cost}\nAPI_{number} = True")
        world.index.wheel("front", f"{number}.0", f"from lib import COST, API_{number}", [f"lib=={version}"])
    world.write("repro.py", "import front\nprint(f'step: {front.COST} ms')")

    assert pair_of(world, "--package", "lib", "--with", "front") == ["1.1", "1.2"]


def test_an_import_under_try_is_not_installed(world):
    for version, cost in STEP.items():
        code = f"try:\n    import turbo\n    COST = 5\nexcept ImportError:\n    COST = {cost}"
        world.index.wheel("lib", version, code, ['turbo; extra == "fast"'], metadata="Provides-Extra: fast\n")
    world.index.wheel("turbo", "1.0", "#")
    world.index.wheel("tabulate", "1.0", "#")
    script = "import lib, tabulate\ntry:\n    import turbo\nexcept ImportError:\n    pass\n"
    world.write("repro.py", script + "print(f'step: {lib.COST} ms')")

    assert pair_of(world, "--package", "lib") == ["1.1", "1.2"]


def test_a_dependency_gets_the_extra_that_it_needs_here(world):
    core = """
        import importlib.util
        if not importlib.util.find_spec("core_cpu"):
            raise ImportError("libcore.so: cannot open shared object file: No such file or directory")
    """
    world.index.wheel(
        "core", "1.0", core, ['core-cpu==1.0; extra == "cpu"'], metadata="Provides-Extra: cpu\n"
    )
    world.index.wheel("core-cpu", "1.0", "#")
    for version, cost in STEP.items():
        world.index.wheel("lib", version, f"import core\n{costing(cost)}", ["core"])

    assert pair_of(world) == ["1.1", "1.2"]


def test_an_optional_dependency_that_an_error_asks_for_is_installed(world):
    check = "import importlib.util\nif not importlib.util.find_spec('engine'):\n"
    check += "    raise ValueError('cannot write such files without engine installed')\n"
    for version, cost in STEP.items():
        requires = ['engine; extra == "io"']
        world.index.wheel("lib", version, check + costing(cost), requires, metadata="Provides-Extra: io\n")
    world.index.wheel("engine", "1.0", "#")

    assert pair_of(world) == ["1.1", "1.2"]


def test_a_refused_connection_tries_no_other_environment(world):
    world.index.releases(STEP)
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))  # and never listens
        world.write("repro.py", f"import lib, socket\nsocket.create_connection({taken.getsockname()})")
        outcome = world.bisect("1.0", "2.0", "--releases-only")

    assert outcome.failed_with(1, "Nothing answers") and "Trying" not in outcome.stderr


def test_a_pipe_does_not_hide_that_the_package_crashed(world):
    world.index.wheel("lib", "1.0", "raise RuntimeError('too old')")
    world.index.wheel("lib", "2.0", "#")

    outcome = world.bisect(
        "1.0", "2.0", "--package", "lib", workload=("--", "python -c 'import lib' 2> log | tail")
    )

    assert outcome.failed_with(1, "1.0 (--good)", "too old")


def test_a_shell_does_not_hide_that_a_client_crashed_beside_the_package(world):
    world.index.releases(STEP)
    world.write("repro.sh", "python -c 'import lib'\ntime python -c 'raise KeyError(404)'\necho done\n")

    outcome = world.bisect("1.0", "2.0", "--package", "lib", workload=("repro.sh",))

    assert outcome.failed_with(1, "1.0 (--good)", "KeyError: 404")


def test_a_crash_that_a_shell_retries_or_a_python_expects_is_none(world):
    world.index.releases(STEP)
    world.write("ready.py", "import sys\nassert sys.stdin.read() == '2\\n'")
    world.write("probe.py", "import subprocess\nsubprocess.run(['python', '-c', 'import absent'])")
    retries = "for n in 1 2; do echo $n | python ready.py; done"
    world.write("repro.sh", f"{retries} 2> /dev/null\npython probe.py 2> /dev/null\npython repro.py\n")

    outcome = world.bisect("1.0", "2.0", "--releases-only", "--package", "lib", workload=("repro.sh",))

    assert outcome.status == 0


def test_ends_on_different_devices_are_not_searched(world):
    torch = """
        from types import SimpleNamespace as N
        get_num_threads = get_num_interop_threads = lambda: 1
        version, card = N(cuda="13.0"), N(name="RTX", major=8, minor=9, multi_processor_count=128)
        cuda = N(is_available=lambda: USABLE, get_device_properties=lambda _: card)
        backends = N(cudnn=N(version=lambda: 9), cuda=N(matmul=N(allow_tf32=False)))
    """
    for version, usable in ("1.0", "True"), ("2.0", "False"):
        world.index.wheel("torch", version, torch.replace("USABLE", usable))
    world.write("repro.py", "import torch\nprint(f'step: {2 if torch.cuda.is_available() else 60} ms')")

    assert world.bisect("1.0", "2.0", "--releases-only").failed_with(1, "same device", "UV_TORCH_BACKEND")


def test_an_issue_that_names_its_files_is_several_files(world):
    world.index.releases(STEP)
    issue = """\
        It got slower. `models.py`:

        ```python
        import lib
        def cost():
            return lib.COST
        ```

        main.py:

        ```python
        import models
        print(f"step: {models.cost()} ms")
        ```
    """
    world.write("issue.md", issue)

    assert pair_of(world, "--yes", workload=("issue.md",)) == ["1.1", "1.2"]
