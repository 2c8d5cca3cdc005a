"""What a commit changed: its files, its pull request, the functions it edited, the variables it reads."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bisect_perf.builds import git
from bisect_perf.explain import variables
from bisect_perf.explain.functions import BRACED, CYTHON, PYTHON, functions
from bisect_perf.process import CommandFailed
from bisect_perf.report.result import Commit

_SOURCES = PYTHON + CYTHON + BRACED
_NOT_SHIPPED = re.compile(
    r"(^|/)(tests?|docs?|examples?|benchmarks?|\.\w+)/|(^|/)(test_\w+|conftest|setup)\.py$"
)
_REQUEST = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)$")
_REQUEST_TRAILER = re.compile(
    r"^(?:See merge request \S*!|PR #|Pull Request resolved: \S+/pull/)(\d+)\.?$", re.M
)
_MOST_FILES = 200
_LARGEST_FILE = 2_000_000  # characters: anything larger is generated


@dataclass(frozen=True)
class Change:
    files: list[str]
    pull_request: str  # its address, "#123" where the host is unknown, or ""
    new_variables: list[str]
    touched: frozenset[tuple[str, str]]  # the path and name of each function added, edited or removed

    def touches(self, file: str, function: str) -> bool:
        """`file` is as installed, which in the repository may lie under a folder such as src."""
        return any(name == function and f"/{path}".endswith(f"/{file}") for path, name in self.touched)

    def touches_native(self, symbol: str) -> bool:
        bare = re.sub(r"[<(].*|::h[0-9a-f]{16}$", "", symbol.replace("(anonymous namespace)", ""))
        wanted = re.split(r"::|[. ]", bare.strip())[-1]
        return any(name == wanted and not path.endswith(PYTHON) for path, name in self.touched)


def describe_commit(git_dir: Path, commit: str, address: str) -> Commit:
    full, date, subject = _log(git_dir, "-1", "--format=%H%n%cs%n%s", commit).split("\n")[:3]
    return Commit(hash=full, subject=subject, date=date, url=_page(address, "commit", full))


def read_change(git_dir: Path, before: str, after: str, address: str, *, tip: str) -> Change:
    before, after = _git(git_dir, "rev-parse", f"{before}^{{commit}}", f"{after}^{{commit}}").split()
    files = _git(git_dir, "diff-tree", "-r", "-z", "--name-only", before, after).split("\0")[:-1]
    # Code first: a report has room for a few names only.
    files.sort(key=lambda path: (bool(_NOT_SHIPPED.search(path)), not path.endswith(_SOURCES)))
    old, new = _sources(git_dir, before, files), _sources(git_dir, after, files)
    number = _request_number(git_dir, before, after, tip)
    return Change(
        files=files,
        pull_request=number and (_page(address, "pull", number) or f"#{number}"),
        new_variables=_new_variables(git_dir, before, after, old, new),
        touched=frozenset((path, name) for path, name, _ in _bodies(old) ^ _bodies(new)),
    )


def _git(git_dir: Path, *arguments: str) -> str:
    return git.as_user(git_dir, "-c", "safe.bareRepository=all", *arguments)


def _log(git_dir: Path, *arguments: str) -> str:
    return _git(git_dir, "log", "--no-show-signature", "--encoding=UTF-8", *arguments, "--")


def _page(address: str, kind: str, name: str) -> str:
    """The address of a commit or a pull request, on hosts whose layout is known."""
    layouts = {
        "github": {"commit": "commit", "pull": "pull"},
        "gitlab": {"commit": "-/commit", "pull": "-/merge_requests"},
        "codeberg": {"commit": "commit", "pull": "pulls"},
        "bitbucket": {"commit": "commits", "pull": "pull-requests"},
    }
    host = re.match(r"https://(?:www\.)?(\w+)\.", address)
    if not host or host[1] not in layouts:
        return ""
    return f"{address.rstrip('/').removesuffix('.git')}/{layouts[host[1]][kind]}/{name}"


def _sources(git_dir: Path, commit: str, paths: Iterable[str]) -> dict[str, str]:
    shipped = [path for path in paths if path.endswith(_SOURCES) and not _NOT_SHIPPED.search(path)]
    sources = {}
    for path in shipped[:_MOST_FILES]:
        with suppress(CommandFailed):  # this side lacks the file
            text = _git(git_dir, "cat-file", "blob", f"{commit}:{path}")
            if len(text) < _LARGEST_FILE:
                sources[path] = text
    return sources


def _bodies(sources: dict[str, str]) -> set[tuple[str, str, str]]:
    return {(path, each.name, each.text) for path, text in sources.items() for each in functions(path, text)}


def _holding(git_dir: Path, commit: str, *patterns: str) -> list[str]:
    options = [word for pattern in patterns for word in ("-e", pattern)]
    kinds = [f"*{suffix}" for suffix in _SOURCES]
    try:
        found = _git(git_dir, "grep", "--no-color", "-lziE", *options, commit, "--", *kinds)
    except CommandFailed:  # no match
        return []
    return [entry.removeprefix(f"{commit}:") for entry in found.split("\0")[:-1]]


def _new_variables(
    git_dir: Path, before: str, after: str, old: dict[str, str], new: dict[str, str]
) -> list[str]:
    if not new:
        return []
    readers = _sources(git_dir, after, _holding(git_dir, after, variables.MENTION)) | new
    if helpers := variables.find_helpers(readers):
        callers = _holding(git_dir, after, *(f"{name} *[(<]" for name in helpers))
        readers |= _sources(git_dir, after, [path for path in callers if path not in readers])
        helpers = variables.find_helpers(readers)
    prefixes = {name.partition("_")[0] for name in variables.variables_read(readers, helpers)}
    read = partial(variables.variables_read, prefixes=prefixes)
    names = read(new, helpers) - read(old, helpers)
    if names:  # a read that only moved here, or is not the first, is no news
        elsewhere = _sources(git_dir, before, _holding(git_dir, before, *names))
        names -= read(elsewhere, helpers | variables.find_helpers(elsewhere))
    return sorted(names)


def _request_number(git_dir: Path, before: str, after: str, tip: str) -> str:
    """For a range of commits, only a request that holds them all."""
    commits = [after]
    if before not in _log(git_dir, "-1", "--format=%P", after).split():
        commits = _git(git_dir, "rev-list", "--max-count=21", f"{before}..{after}").split()
    if len(commits) > 20:
        return ""
    numbers = {_named_in(git_dir, commit) or _named_by_merge(git_dir, commit, tip) for commit in commits}
    return numbers.pop() if len(numbers) == 1 else ""


def _named_in(git_dir: Path, commit: str) -> str:
    subject, _, body = _log(git_dir, "-1", "--format=%s%n%b", commit).partition("\n")
    match = _REQUEST.search(subject) or _REQUEST_TRAILER.search(body)
    return match[match.lastindex or 0] if match else ""


def _named_by_merge(git_dir: Path, commit: str, tip: str) -> str:
    try:
        listing = _git(
            git_dir, "rev-list", "--ancestry-path", "--topo-order", "--parents", f"{commit}..{tip}"
        )
    except CommandFailed:  # the tip is not in this repository, as for a submodule
        return ""
    parents: dict[str, list[str]] = {}
    for line in listing.splitlines():
        child, *parents[child] = line.split()
    mainline = next(iter(parents), commit)
    while mainline in parents:
        mainline = parents[mainline][0]
    if mainline == commit:  # later merges only carried it to other branches
        return ""
    bringing = [
        child for child, own in reversed(parents.items()) if own[0] != commit and own[0] not in parents
    ]
    return next(filter(None, (_named_in(git_dir, merge) for merge in bringing[:5])), "")
