"""What a commit changed: its files, its pull request, the functions it edited, the variables it reads."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from bisect_perf.explain import variables
from bisect_perf.explain.functions import BRACED, CYTHON, PYTHON, bare_name, functions
from bisect_perf.explain.guilt import Edited, hunks_between
from bisect_perf.result import CommitDetails
from bisect_perf.system.git import Git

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
    hunks: Sequence[Edited] = ()  # of the files that may be shipped

    def touches(self, file: str, function: str) -> bool:
        """`file` is as installed, which in the repository may lie under a folder such as src."""
        return any(name == function and f"/{path}".endswith(f"/{file}") for path, name in self.touched)

    def touches_native(self, symbol: str) -> bool:
        wanted = bare_name(symbol)
        return any(bare_name(name) == wanted and not path.endswith(PYTHON) for path, name in self.touched)


def describe_commit(git: Git, commit: str, address: str) -> CommitDetails:
    full, date, author, subject = git.run("log", "-1", "--format=%H%n%cs%n%aN%n%s", commit, "--").split("\n")[
        :4
    ]
    return CommitDetails(
        hash=full, subject=subject, date=date, author=author, url=_page(address, "commit", full)
    )


def read_change(git: Git, before: str, after: str, address: str, *, tip: str) -> Change:
    before, after = git.run("rev-parse", f"{before}^{{commit}}", f"{after}^{{commit}}").split()
    files = git.run("diff-tree", "-r", "-z", "--name-only", before, after).split("\0")[:-1]
    # Code first: a report has room for a few names only.
    files.sort(key=lambda path: (bool(_NOT_SHIPPED.search(path)), not path.endswith(_SOURCES)))
    old, new = _sources(git, before, files), _sources(git, after, files)
    number = _request_number(git, before, after, tip)
    return Change(
        files=files,
        pull_request=number and (_page(address, "pull", number) or f"#{number}"),
        new_variables=_new_variables(git, before, after, old, new),
        touched=frozenset((path, name) for path, name, _ in _bodies(old) ^ _bodies(new)),
        hunks=hunks_between(git, before, after, [path for path in files if _may_run(path)]),
    )


def _may_run(path: str) -> bool:
    return not (_NOT_SHIPPED.search(path) or path.endswith((".md", ".rst", ".lock")) or "CHANGE" in path)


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


def _sources(git: Git, commit: str, paths: Iterable[str]) -> dict[str, str]:
    shipped = [path for path in paths if path.endswith(_SOURCES) and not _NOT_SHIPPED.search(path)]
    files = git.tree(commit)[0]
    blobs = {path: files[path] for path in shipped[:_MOST_FILES] if path in files}
    texts = git.texts(blobs.values())
    return {
        path: text for path, blob in blobs.items() if 0 < len(text := texts.get(blob, "")) < _LARGEST_FILE
    }


def _bodies(sources: dict[str, str]) -> set[tuple[str, str, str]]:
    return {(path, each.name, each.text) for path, text in sources.items() for each in functions(path, text)}


def _holding(git: Git, commit: str, *patterns: str) -> list[str]:
    return git.holding(commit, _SOURCES, "-iE", *(word for pattern in patterns for word in ("-e", pattern)))


def _new_variables(git: Git, before: str, after: str, old: dict[str, str], new: dict[str, str]) -> list[str]:
    if not new:
        return []
    readers = _sources(git, after, _holding(git, after, variables.MENTION)) | new
    if helpers := variables.find_helpers(readers):
        callers = _holding(git, after, *(f"{name} *[(<]" for name in helpers))
        readers |= _sources(git, after, [path for path in callers if path not in readers])
        helpers = variables.find_helpers(readers)
    prefixes = {name.partition("_")[0] for name in variables.variables_read(readers, helpers)}
    read = partial(variables.variables_read, prefixes=prefixes)
    names = read(new, helpers) - read(old, helpers)
    if names:  # a read that only moved here, or is not the first, is no news
        elsewhere = _sources(git, before, _holding(git, before, *names))
        names -= read(elsewhere, helpers | variables.find_helpers(elsewhere))
    return sorted(names)


def _request_number(git: Git, before: str, after: str, tip: str) -> str:
    """For a range of commits, only a request that holds them all."""
    commits = [after]
    if before not in git.parents(after):
        commits = git.run("rev-list", "--max-count=21", f"{before}..{after}").split()
    if len(commits) > 20:
        return ""
    numbers = {_named_in(git, commit) or _named_by_merge(git, commit, tip) for commit in commits}
    return numbers.pop() if len(numbers) == 1 else ""


def _named_in(git: Git, commit: str) -> str:
    subject, _, body = git.run("log", "-1", "--format=%s%n%b", commit, "--").partition("\n")
    match = _REQUEST.search(subject) or _REQUEST_TRAILER.search(body)
    return match[match.lastindex or 0] if match else ""


def _named_by_merge(git: Git, commit: str, tip: str) -> str:
    if not git.commit(tip):  # as in a submodule's store
        return ""
    listing = git.run("rev-list", "--ancestry-path", "--topo-order", "--parents", f"{commit}..{tip}")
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
    return next(filter(None, (_named_in(git, merge) for merge in bringing[:5])), "")
