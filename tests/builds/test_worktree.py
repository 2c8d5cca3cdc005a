import shutil

import pytest

from bisect_perf.errors import UsageError


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    }


def test_uncommitted_changes_are_built_and_the_tree_is_untouched(lab):
    steps = "git describe --tags > demo/tag; test ! -e build"
    lab.repo.commit(lab.project | {"demo/old.py": "", ".gitignore": "*.so", "steps.sh": steps})
    lab.repo.git("tag", "v1")
    changes = {"demo/__init__.py": "edited", "demo/old.py": None, "demo/new.py": "new"}
    lab.repo.write(changes | {"demo/stale.so": "", "build/lib/stale.py": ""})
    before = snapshot(lab.repo.path)
    builder = lab.builder()
    wheel = builder.build_tree(lab.repo.path)
    assert lab.files(wheel) == {"demo/__init__.py": "edited", "demo/new.py": "new", "demo/tag": "v1\n"}
    assert snapshot(lab.repo.path) == before

    assert builder.build_tree(lab.repo.path).cached
    lab.repo.write({"demo/new.py": "now"})
    assert lab.files(builder.build_tree(lab.repo.path))["demo/new.py"] == "now"


def test_edits_in_a_submodule_count_and_an_empty_one_is_fetched(lab):
    engine = lab.repository("engine")
    link = (engine.path, engine.commit({"speed": "committed"}))
    lab.repo.commit(lab.project, {"demo/edited": link, "demo/empty": link})
    lab.repo.git("clone", "-q", engine.path, "demo/edited")
    lab.repo.write({"demo/edited/speed": "edited"})
    files = lab.files(lab.builder().build_tree(lab.repo.path))
    assert (files["demo/edited/speed"], files["demo/empty/speed"]) == ("edited", "committed")


def test_a_subdirectory_is_built_with_the_repository_around_it(lab):
    project = {f"examples/one/{name}": text for name, text in lab.project.items()}
    lab.repo.commit(project | {"examples/one/steps.sh": "cp ../../shared demo", "shared": "top"})
    assert lab.files(lab.builder().build_tree(lab.repo.path / "examples/one"))["demo/shared"] == "top"


def test_a_folder_without_git(lab):
    lab.repo.write(lab.project | {"demo/__pycache__/stale.pyc": ""})
    shutil.rmtree(lab.repo.path / ".git")
    assert lab.files(lab.builder().build_tree(lab.repo.path)) == {"demo/__init__.py": "VALUE = 0\n"}
    with pytest.raises(UsageError, match="not a folder"):
        lab.builder().build_tree(lab.folder / "typo")
