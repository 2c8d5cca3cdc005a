"""Nothing is claimed that was not measured."""

SUITE = """
    import lib
    def time_work():
        lib.work()
    time_work.timeout = 3
    def track_other():
        return 5
"""


def gate(world, repo, *workload):
    return world.run(
        "compare", "--repo", repo.path, "--side=main~1", "--side=main", "--fail-if-slower", *workload
    )


def test_a_benchmark_that_stops_working_fails_the_gate(world):
    repo = world.repo()
    files = {"asv.conf.json": "{}", "benchmarks/__init__.py": "", "benchmarks/suite.py": SUITE}
    repo.commit(files=files | {"lib/__init__.py": "def work(): pass"})
    repo.commit(files={"lib/__init__.py": "def work(): raise KeyError('gone')"})

    done = gate(world, repo, "--asv", ".")

    assert (done.status, done.result["gate"]) == (5, "failed") and "KeyError: 'gone'" in done.stdout
    assert [(each["metric"], each["ending"]) for each in done.result["unmeasured"]] == [
        ("suite.time_work", "failed")
    ]
    assert {"suite.time_work": "failed"} in [sample["unmeasured"] for sample in done.result["samples"]]


def test_a_metric_that_is_no_longer_printed_fails_the_gate_and_a_new_one_does_not(world):
    repo = world.repo()
    repo.line(10, 20)
    script = "import lib\nprint('step: 1 ms')\nif lib.COST == {}:\n    print('other: 1 ms')"

    world.write("repro.py", script.format(10))
    assert gate(world, repo, "repro.py").status == 5
    world.write("repro.py", script.format(20))
    assert gate(world, repo, "repro.py").result["gate"] == "passed"


def test_a_script_that_gives_up_everywhere_measured_nothing(world):
    repo = world.repo()
    repo.line(10, 20)
    world.write("repro.py", "import lib, sys\nsys.exit('run ./download.sh first')")

    assert gate(world, repo, "repro.py").failed_with(1, "measured nothing", "run ./download.sh first")


def test_an_endless_leak_is_traced_by_memory_after_equal_work(world):
    for version, size in (("1.0", 1), ("1.1", 1), ("1.2", 2_000_000)):
        world.index.wheel("lib", version, f"KEPT = []\ndef work(): KEPT.append(b'x' * {size})")
    world.write("repro.py", "import lib, time\nwhile True:\n    lib.work()\n    time.sleep(0.002)")

    done = world.bisect("1.0", "1.2", "--releases-only", "--no-profile", "--run-for", "0.05s")

    assert (done.culprit["releases"], done.culprit["metric"]) == (["1.1", "1.2"], "memory")
    assert "rounds of its endless loop" in done.notes
