import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from bisect_perf.builds import shell
from bisect_perf.builds.recipe import Commit
from bisect_perf.faults import Fault

# Like ninja's, this child is in a process group of its own. It keeps writing into the checkout.
STEPS = """
[ -z "$HANG" ] && exit
python -c "
import os, time
os.setsid()
stray = os.path.abspath('demo/stray')
print('child', os.getpid())
for _ in range(6000):
    try:
        open(stray, 'w').close()
    except OSError:
        pass
    time.sleep(0.01)
" &
echo $$ > "$HANG"
wait
"""
TOOL = """
import os, sys
from pathlib import Path
from bisect_perf.builds.builder import Builder
from bisect_perf.builds.recipe import Commit
from bisect_perf.settings import BuildOptions
from bisect_perf.system.cache import Cache
from bisect_perf.system.uv import Uv

cache, repo, commit = sys.argv[1:]
Builder(
    Cache(Path(cache)), Uv(dict(os.environ)), git_dir=Path(repo, ".git"), origin=repo, package="demo",
    python=Path(sys.executable), recipe=BuildOptions(), submodule_clones={},
    on_line=lambda line: print(line, flush=True),
).build(Commit(commit))
"""


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_ctrl_c_leaves_no_child_and_no_wheel(lab):
    commit = lab.repo.commit(lab.project | {"steps.sh": STEPS})
    children = []

    def interrupt(line):
        if line.startswith("child"):
            children.append(int(line.split()[1]))
            raise KeyboardInterrupt

    lab.env["HANG"] = os.devnull
    with pytest.raises(KeyboardInterrupt):
        lab.builder(on_line=interrupt).build(Commit(commit))
    assert not is_running(children[0])
    del lab.env["HANG"]
    assert not lab.builder().is_cached(Commit(commit))
    assert list(lab.files(lab.builder().build(Commit(commit)))) == ["demo/__init__.py"]


def test_a_killed_runs_orphans_cannot_touch_the_resumed_build(lab):
    commit = lab.repo.commit(lab.project | {"steps.sh": STEPS})
    command = [sys.executable, "-c", TOOL, lab.cache.root, lab.repo.path, commit]
    env = {**os.environ, **lab.env, "HANG": str(lab.folder / "shell.pid")}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as tool:
        orphan = next(int(line.split()[1]) for line in tool.stdout if line.startswith("child"))
        tool.send_signal(signal.SIGKILL)
    shell = int((lab.folder / "shell.pid").read_text())
    deadline = time.monotonic() + 30
    while is_running(shell):  # the build itself ends with the tool
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert is_running(orphan)

    assert list(lab.files(lab.builder().build(Commit(commit)))) == ["demo/__init__.py"]
    assert not is_running(orphan)


def test_a_build_that_stays_silent_is_ended_as_the_commits_fault(lab, monkeypatch):
    monkeypatch.setattr(shell, "LONGEST_SILENCE", 0.5)
    commit = lab.repo.commit(lab.project)

    with pytest.raises(Fault) as caught:
        lab.builder(command="sleep 600").build(Commit(commit))

    assert "seemed to hang" in caught.value.details
