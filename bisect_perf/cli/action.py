"""The steps of `action.yml`. Inputs and the event come as data, and no shell ever reads them."""

import base64
import json
import os
import secrets
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bisect_perf import api
from bisect_perf.cli.commands import EXIT_STATUS, dispatch
from bisect_perf.cli.main import main
from bisect_perf.errors import UsageError, UserError
from bisect_perf.system.git import Git
from bisect_perf.system.process import CommandFailed

# Only those with write access start these, or else GitHub gives the job no secrets and a cache of its own.
SAFE_EVENTS = ("merge_group", "pull_request", "push", "release", "schedule", "workflow_dispatch")
MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")


@contextmanager
def trusting_the_checkout() -> Iterator[None]:
    """In a container it has another owner. A file, since git passes no option on to a local clone."""
    home = Path.home()
    usual = [Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config"), home / ".gitconfig"]
    own = [Path(os.environ["GIT_CONFIG_GLOBAL"])] if "GIT_CONFIG_GLOBAL" in os.environ else usual
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"[include]\npath = {json.dumps(str(path), ensure_ascii=False)}\n" for path in own)
        file.write("[safe]\ndirectory = *\n")
        file.flush()
        os.environ["GIT_CONFIG_GLOBAL"] = file.name
        yield


def deepen(variables: Mapping[str, str]) -> None:
    git, server = Git(Path.cwd()), variables.get("GITHUB_SERVER_URL", "")
    login = base64.b64encode(f"x-access-token:{variables.get('TOKEN', '')}".encode()).decode()
    # The empty value drops the header that a checkout may have stored. Arguments would show in `ps`.
    headers = {"GIT_CONFIG_COUNT": "2"}
    for number, value in enumerate(["", f"AUTHORIZATION: basic {login}"]):
        headers |= {
            f"GIT_CONFIG_KEY_{number}": f"http.{server}/.extraheader",
            f"GIT_CONFIG_VALUE_{number}": value,
        }
    try:
        if git.run("rev-parse", "--is-shallow-repository").strip() == "true":
            fetch = ("fetch", "--quiet", "--unshallow", "--force", "--tags", "origin")
            Git(git.folder, variables=headers).run(*fetch, "+refs/heads/*:refs/remotes/origin/*")
    except CommandFailed as error:
        hint = "Put actions/checkout before this action, and give the job `contents: read`."
        raise UserError("Cannot fetch the checkout's history.", hint, error.details) from error


def measure(variables: Mapping[str, str]) -> None:
    event = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
    folder = Path(variables["RUNNER_TEMP"], f"perf-bisect-{secrets.token_hex(4)}")
    words = command_for(variables, event, folder)
    # Commit subjects and the workload's output must not pass for the runner's own commands.
    print(f"::stop-commands::{(token := secrets.token_hex(16))}", flush=True)
    try:
        dispatch(words)
    except SystemExit as ending:
        if ending.code not in EXIT_STATUS.values():  # "no regression" is an answer, not a failure
            raise
    finally:
        if (stored := folder / "report/result.json").exists():
            result = api.load_result(stored)
            commits = " ".join(commit for culprit in result.culprits for commit in culprit.commits)
            with open(variables["GITHUB_OUTPUT"], "a", encoding="utf-8") as outputs:
                outputs.write(f"outcome={result.outcome}\ncommits={commits}\nreport={stored.parent}\n")
                outputs.write(f"gate={result.gate or ''}\nrequirement={result.requirement}\n")
                outputs.write(f"id={folder.name.removeprefix('perf-bisect-')}\n")
    print(f"::{token}::")


def command_for(variables: Mapping[str, str], event: Mapping[str, Any], folder: Path) -> list[str]:
    def option(name: str) -> list[str]:
        value = variables.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()
        return [f"--{name}={value}"] if value else []

    def words(name: str) -> list[str]:
        try:
            return shlex.split(variables.get(f"INPUT_{name.upper()}", ""))
        except ValueError as error:
            raise UsageError(f"Cannot read the input `{name}`: {error}.", "Check its quotes.") from error

    kind, ends = variables["GITHUB_EVENT_NAME"], [*option("good"), *option("bad")]
    common = ["--repo=.", f"--output={folder / 'report'}", *option("max-time"), *words("options")]
    if kind == "issues":
        _require_a_maintainers_label(event, variables.get("INPUT_LABEL", ""))
        folder.mkdir()
        (folder / "issue.md").write_text(event["issue"]["body"] or "", encoding="utf-8")
        return [*ends, *common, "--yes", str(folder / "issue.md")]
    if kind not in SAFE_EVENTS:
        raise UsageError(
            f"Anyone can start a {kind} event, so nothing was run.", f"Use issues, {', '.join(SAFE_EVENTS)}."
        )
    rest = [*common, *option("asv"), *words("workload")]
    if ends:
        return [*ends, *rest]
    sides = [f"--side={commit}" for commit in _base_and_head(event)]
    request = event.get("pull_request") or {}
    names = [request.get(end, {}).get("ref") for end in ("base", "head")]
    labels = [f"--label={name}" for name in names] if all(names) and names[0] != names[1] else []
    return ["compare", "--fail-if-slower", *sides, *labels, *rest]


def _require_a_maintainers_label(event: Mapping[str, Any], label: str) -> None:
    """The event holds the text as it was then, so a later edit is not run."""
    issue, sender = event["issue"], event["sender"]
    # An issue's template can set labels too, in the name of whoever opens it.
    is_maintainer = sender["login"] != issue["user"]["login"] or issue["author_association"] in MAINTAINERS
    is_labelled = event["action"] == "labeled" and event["label"]["name"] == label
    if not (is_labelled and is_maintainer and sender["type"] == "User"):
        raise UsageError(
            "An issue's code runs only when a maintainer labels it, so nothing was run.",
            f"Read the issue, then add the label {label}.",
        )


def _base_and_head(event: Mapping[str, Any]) -> list[str]:
    git = Git(Path.cwd())
    request, group = event.get("pull_request"), event.get("merge_group") or {}
    target = f"origin/{request['base']['ref']}" if request else group.get("base_sha") or event.get("before")
    if not (commit := target and git.commit(target)) or not (base := git.ask("merge-base", commit, "HEAD")):
        raise UsageError("This event has no base to compare with.", "To bisect, set the inputs good and bad.")
    return [base, str(git.commit("HEAD"))]


if __name__ == "__main__":
    with trusting_the_checkout():
        main(lambda words: {"deepen": deepen, "measure": measure}[words[0]](os.environ))
