"""Undoing commits on a published wheel, for real."""

from tests.end_to_end.world import pyproject


def source(cost, later=0):
    work = f"def work():\n    time.sleep({cost} / 400)\n    return {cost}\n"
    return f"import time\n\n\n{work}\n\ndef other():\n    return {later}\n"


def test_a_project_that_cannot_be_built_gets_its_commit_by_an_undo(world):
    repo = world.repo()
    main = "def main():\n    print(f'step: {core.work()} ms')\n"
    repo.write(
        {"steps.py": "raise SystemExit('no GEOS')", "src/lib/__init__.py": f"from . import core\n{main}"}
    )
    repo.commit(files={"src/lib/core.py": source(10)}, tag="v1.0")
    repo.commit(files={"src/lib/core.py": source(10, 1)})
    culprit = repo.commit(files={"src/lib/core.py": source(40, 1)})
    repo.commit(
        files={"src/lib/core.py": source(40, 2), "pyproject.toml": pyproject(version="2.0")}, tag="v2.0"
    )
    for version, core in {"1.0": source(10), "2.0": source(40, 2).replace("\n", "\r\n")}.items():
        script = {f"lib-{version}.dist-info/entry_points.txt": "[console_scripts]\nlib = lib:main\n"}
        world.index.wheel(
            "lib",
            version,
            files={"lib/__init__.py": f"from . import core\n{main}", "lib/core.py": core, **script},
        )

    done = world.run("--good", "1.0", "--bad", "2.0", "--package", "lib", "--repo", repo.path, "--", "lib")

    found = done.culprit
    assert (found["commits"], found["evidence"], found["releases"]) == ([culprit], "undo", ["1.0", "2.0"])
    assert (round(found["ratio"], 2), found["explanation"]["profile"][0]["function"]) == (4, "work")
    assert "undone on a copy of the wheel" in done.markdown and "false accusation" not in done.stdout
    assert f"Confirmed: {culprit[:8]}" in done.stderr

    verified = world.run("verify", done.folder / "result.json", "--yes", "--repo", repo.path)
    assert verified.status == 0 and "files changed" in verified.stderr, verified.stderr
    untouched = world.run("compare", "--side", "1.0", "--side", "2.0", "--package", "lib", "--", "lib")
    assert "4.00×" in untouched.stdout
