"""Patches, build commands and published wheels."""

import functools
import http.server
import shutil
import threading

import pytest

from bisect_perf.builds.recipe import Commit
from bisect_perf.errors import UsageError, UserError
from bisect_perf.faults import Fault

PATCH = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-VALUE = 0\n+VALUE = 1\n"
FIX = PATCH.format("demo/__init__.py")


@pytest.mark.parametrize("patch", [FIX, "\ufeff" + FIX.replace("\n", "\r\n"), FIX.rstrip()])
def test_a_patch_as_people_save_it(lab, patch):
    wheel = lab.builder(patches=(patch,)).build(Commit(lab.repo.commit(lab.project)))
    assert lab.files(wheel) == {"demo/__init__.py": "VALUE = 1\n"}


def test_a_patch_is_used_only_where_it_is_needed(lab):
    builder = lab.builder(patches=(FIX,))
    lab.repo.commit(lab.project)
    wheels = [
        builder.build(Commit(lab.repo.commit({"demo/__init__.py": f"VALUE = {n}\n"}))) for n in (0, 1, 2)
    ]
    assert [lab.files(wheel)["demo/__init__.py"][-2] for wheel in wheels] == ["1", "1", "2"]
    assert [bool(wheel.notes) for wheel in wheels] == [False, False, True]


def test_a_patch_reaches_into_a_submodule_and_keeps_its_files_time(lab):
    engine = lab.repository("engine")
    link = {"demo/core": (engine.path, engine.commit({"value": "VALUE = 0\n"}))}
    steps = """python -c "import os; print(os.stat('demo/core/value').st_mtime_ns)" > demo/time"""
    commits = [lab.repo.commit(lab.project | {"steps.sh": steps}, link) for _ in range(2)]
    builder = lab.builder(patches=(PATCH.format("demo/core/value"),))
    first, second = (lab.files(builder.build(Commit(commit))) for commit in commits)
    assert first["demo/core/value"] == "VALUE = 1\n"
    assert first == second


def test_text_that_is_no_patch_is_refused(lab):
    with pytest.raises(UsageError, match="Patch 1 is not a patch"):
        lab.builder(patches=("<html>Not found</html>",)).build(Commit(lab.repo.commit(lab.project)))


def test_a_build_command_may_make_the_wheel_or_prepare_for_it(lab):
    commit = lab.repo.commit(lab.project)
    own_way = "echo own > demo/by && python -m build -wn"
    assert lab.files(lab.builder(command=own_way).build(Commit(commit)))["demo/by"] == "own\n"
    assert (
        lab.files(lab.builder(command="echo usual > demo/by").build(Commit(commit)))["demo/by"] == "usual\n"
    )
    assert lab.builds() == 2
    with pytest.raises(Fault, match="no luck"):
        lab.builder(command="echo no luck; exit 2").build(Commit(commit))


def test_a_wheel_that_was_committed_to_dist_is_not_taken_for_the_commands(lab):
    commit = lab.repo.commit(lab.project | {"dist/demo-0.1-py3-none-any.whl": "ancient"})
    assert lab.builder(command="true").build(Commit(commit)).path.name == "demo-1.0-py3-none-any.whl"


@pytest.fixture
def server(lab):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/down/"):
                self.send_error(503)
            elif self.headers["Authorization"] != "Basic bWU6cEBzcw==":
                self.send_error(401)
            else:
                super().do_GET()

    handler = functools.partial(Handler, directory=lab.folder / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://me:p%40ss@127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize("template", ["/{short}/demo-1.0-py3-none-any.whl", "/{short}/", "/{short}"])
def test_published_wheels_are_taken_and_missing_ones_built(lab, server, template):
    published = lab.repo.commit(lab.project | {"steps.sh": 'echo "$BY" > demo/by'})
    missing = lab.repo.commit()
    folder = lab.folder / "site" / published[:7]
    folder.mkdir(parents=True)
    shutil.copy(lab.builder(variables={"BY": "ci"}).build(Commit(published)).path, folder)
    for other in ("demo-1.0-cp27-cp27m-win32.whl", "addon-1.0-py3-none-any.whl"):
        (folder / other).touch()

    builder = lab.builder(wheel_url=server + template, variables={"BY": "us"})
    wheels = [
        builder.build(Commit(published)),
        builder.build(Commit(missing)),
        builder.build(Commit(published, clean=True)),
    ]
    assert [lab.files(wheel)["demo/by"] for wheel in wheels] == ["ci\n", "us\n", "us\n"]
    assert [wheel.grade for wheel in wheels] == ["downloaded", "clean", "clean"]
    assert builder.build(Commit(published)).cached


def test_a_failing_wheel_server_stops_the_run(lab, server):
    commit = lab.repo.commit(lab.project)
    (lab.folder / "site" / commit).mkdir(parents=True)
    (lab.folder / "site" / commit / "demo-1.0-py3-none-any.whl").write_text("Please sign in")
    for path in ("/down/{commit}/", "/{commit}/"):
        builder = lab.builder(wheel_url=server + path)
        with pytest.raises(UserError, match="wheel server"):
            builder.build(Commit(commit))
        assert not builder.is_cached(Commit(commit))


@pytest.mark.parametrize("template", ["https://example.invalid/latest/", "https://example.invalid/{sha}/"])
def test_a_wheel_address_must_name_the_commit(lab, template):
    with pytest.raises(UsageError, match="wheel-url"):
        lab.builder(wheel_url=template)
