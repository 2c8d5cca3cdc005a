"""The action's own steps, as its file gives them, in a shallow checkout."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bisect_perf.cli.action import command_for
from bisect_perf.errors import UsageError
from tests.end_to_end.world import SCRIPT

ACTION = (Path(__file__).parents[2] / "action.yml").read_text()


def test_no_expression_reaches_a_shell_line():
    scripts = re.findall(r"^ +run: (\|\n(?: {8}.*\n)+|.*)", ACTION, re.MULTILINE)

    assert len(scripts) == ACTION.count("shell: bash") == 3 and "${{" not in "".join(scripts)


def test_a_gate_and_a_bisection(world):
    repo = world.repo()
    first = repo.commit(10, {"my bench.py": SCRIPT})
    repo.commit(10)
    repo.git("checkout", "-qb", "request")
    culprit = repo.commit(20, subject="::error::$(touch ran)")
    repo.git("checkout", "-q", "main")
    repo.commit(files={"later.txt": ""})
    repo.git("checkout", "-q", "--detach"), repo.git("merge", "-q", "--no-edit", "request")
    repo.git("update-ref", "refs/pull/1/merge", "HEAD"), repo.git("checkout", "-q", "main")
    for words in (
        ["init", "-q"],
        ["remote", "add", "origin", repo.path.as_uri()],
        ["fetch", "-q", "--depth=1", "origin", "+refs/pull/1/merge:refs/remotes/pull/1/merge"],
        ["checkout", "-qf", "pull/1/merge"],
    ):
        subprocess.run(["git", *words], cwd=world.cwd, check=True)
    (world.folder / "perf-bisect").symlink_to(sys.prefix)
    (world.folder / "event").write_text(json.dumps({"pull_request": {"base": {"ref": "main"}}}))
    env = world.env | {"RUNNER_TEMP": str(world.folder), "GITHUB_EVENT_PATH": str(world.folder / "event")}
    env |= {"GITHUB_SERVER_URL": "https://example.invalid", "INPUT_WORKLOAD": "'my bench.py'"}
    env |= {
        "GITHUB_OUTPUT": str(world.folder / "outputs"),
        "GITHUB_STEP_SUMMARY": str(world.folder / "summary"),
    }

    def step(name, **more):
        (line,) = re.findall(rf"run: '(.* {name})'", ACTION)
        done = subprocess.run(
            ["bash", "-ec", line], cwd=world.cwd, env=env | more, capture_output=True, text=True
        )
        return done.returncode, done.stderr

    def outputs():
        return dict(line.split("=", 1) for line in (world.folder / "outputs").read_text().splitlines())

    assert step("deepen") == (0, "")
    assert step("measure", GITHUB_EVENT_NAME="pull_request")[0] == 5
    assert outputs()["outcome"] == "compared" and "2.00× slower" in (world.folder / "summary").read_text()
    ends = {"INPUT_GOOD": first, "INPUT_BAD": "HEAD", "INPUT_OPTIONS": "--no-profile"}
    assert step("measure", GITHUB_EVENT_NAME="workflow_dispatch", **ends)[0] == 0
    assert outputs()["commits"] == culprit and Path(outputs()["report"], "report.md").exists()
    assert not (world.cwd / "ran").exists()


def labelled(action="labeled", label="go", sender="maintainer", kind="User", author="NONE"):
    issue = {"user": {"login": "reporter"}, "author_association": author, "body": "$(text)"}
    return {
        "action": action,
        "label": {"name": label},
        "sender": {"login": sender, "type": kind},
        "issue": issue,
    }


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("issues", labelled(action="opened")),
        ("issues", labelled(label="bug")),
        ("issues", labelled(sender="reporter")),
        ("issues", labelled(kind="Bot")),
        ("issue_comment", labelled()),
        ("pull_request_target", labelled()),
    ],
)
def test_a_strangers_code_needs_a_maintainers_act(tmp_path, name, event):
    with pytest.raises(UsageError, match="nothing was run"):
        command_for(
            {"GITHUB_EVENT_NAME": name, "INPUT_LABEL": "go", "INPUT_GOOD": "1"}, event, tmp_path / "new"
        )


@pytest.mark.parametrize("event", [labelled(), labelled(sender="reporter", author="OWNER")])
def test_a_labelled_issue_is_the_workload(tmp_path, event):
    variables = {"GITHUB_EVENT_NAME": "issues", "INPUT_LABEL": "go", "INPUT_GOOD": "--build-command=x y"}

    words = command_for(variables, event, tmp_path / "new")

    assert (words[0], words[-2], Path(words[-1]).read_text()) == (
        "--good=--build-command=x y",
        "--yes",
        "$(text)",
    )
