"""The tool's own clone of a repository. The user's checkout is only ever read."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from bisect_perf.errors import UserError
from bisect_perf.history.tags import version_tags
from bisect_perf.search.steer.graph import Graph, with_hints
from bisect_perf.system import git, process
from bisect_perf.system.addresses import local_path, public_address
from bisect_perf.system.cache import Cache, digest
from bisect_perf.system.fetching import fetch_refs
from bisect_perf.system.git import Git, RepositoryUnreachable

UNLIKELY_WEIGHT = 0.05
NOT_CODE = (
    *("doc/**", "docs/**", "**/tests/**", "test/**", "examples/**", "benchmarks/**"),
    *(".github/**", ".circleci/**", ".*.yml", ".*.yaml", ".gitignore", ".gitmodules", "tox.ini"),
    *("**/*.md", "**/*.rst", "CHANGE*", "CHANGE*/**", "changelog.d/**", "LICENSE*", "README*"),
)
ONLY_CODE = ("--", ".", *(f":(exclude,glob){pattern}" for pattern in NOT_CODE))
NATIVE_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|cu|mm|pyx|rs|f90|zig)$")


class Repository:
    def __init__(self, git_dir: Path, origin: str, subdirectory: str = "") -> None:
        self.git_dir = git_dir
        self.origin = origin
        self.subdirectory = subdirectory  # where --repo pointed, inside the checkout
        self.is_local = os.path.isdir(origin)
        self.git = Git.of(git_dir)

    @classmethod
    def clone(cls, cache: Cache, source: str) -> "Repository":
        origin, subdirectory = _locate(source)
        git_dir = cache.entry("repositories", digest(origin))
        with cache.writing(git_dir):
            git.remove_stale_locks(git_dir)
            git.create(git_dir, "--bare")
            try:
                fetch_refs(
                    git_dir, origin, {prefix: prefix for prefix in ("refs/heads/", "refs/tags/")}, lazily=True
                )
            except process.CommandFailed as error:
                raise RepositoryUnreachable(
                    f"Cannot fetch the repository {public_address(origin) or origin}.",
                    "Clone it yourself and pass --repo PATH.",
                    error.details,
                ) from error
            _follow_head(Git.of(git_dir), origin)
        return cls(git_dir, origin, subdirectory)

    @cached_property
    def address(self) -> str:
        """Where others can clone it, or ""."""
        if not self.is_local:
            return public_address(self.origin)
        with suppress(process.CommandFailed):
            remotes = dict(
                re.findall(r"(?m)^(\S+)\t(.*) \(fetch\)", Git(Path(self.origin)).run("remote", "-v"))
            )
            # Where `origin` is a fork, pull requests have their numbers from `upstream`.
            names = sorted(remotes, key=lambda name: (name != "upstream", name != "origin"))
            return next(filter(None, (public_address(remotes[name]) for name in names)), "")
        return ""

    @cached_property
    def tags(self) -> list[str]:
        return self._tags()

    @property
    def is_shallow(self) -> bool:
        return (self.git_dir / "shallow").exists()

    def resolve(self, revision: str) -> str | None:
        """The commit's full hash. A local checkout's own names work too: HEAD~3, origin/main."""
        if self.is_local:
            for name in (revision, f"origin/{revision}"):
                with suppress(process.CommandFailed):  # as for main@{upstream} where there is none
                    if commit := Git(Path(self.origin)).commit(name):
                        revision = commit
                        break
        commit = None if "@{" in revision else self.git.commit(revision)
        if not commit and re.fullmatch(r"[0-9a-f]{40,64}|(refs/)?(pull|merge-requests)/\d+/\w+", revision):
            with suppress(process.CommandFailed):  # the origin lacks it too
                self.git.fetch(self.origin, f"+{revision}:refs/fetched/{digest(revision)}")
                return self.git.commit(f"refs/fetched/{digest(revision)}")
        return commit

    def absorb(self, other: "Repository") -> None:
        fork = f"refs/forks/{other.git_dir.name}"
        fetch_refs(
            self.git_dir, other.origin, {"refs/heads/": f"{fork}/heads/", "refs/tags/": f"{fork}/tags/"}
        )

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self.git.ask("merge-base", ancestor, descendant) == ancestor

    def subject(self, commit: str) -> str:
        return self.git.run("log", "-1", "--format=%s", commit, "--").rstrip("\n")

    def date(self, commit: str) -> datetime:
        return datetime.fromtimestamp(int(self.git.run("log", "-1", "--format=%ct", commit, "--")), UTC)

    def as_of(self, tip: str, moment: datetime) -> str:
        """Where the branch stood then, or ""."""
        before = f"--min-age={moment.timestamp():.0f}"
        return self.git.run("rev-list", "-1", "--first-parent", before, tip, "--").strip()

    def between(self, older: str, newer: str, *, every_branch: bool) -> list[str]:
        """Oldest first, without the two themselves."""
        order = "--topo-order" if every_branch else "--first-parent"
        return self.git.run("rev-list", "--reverse", order, f"{older}..{newer}").split()[:-1]

    def changing_requirement(self, dependency: str, older: str, newer: str) -> list[str]:
        line = f"(^|[^[:alnum:]_-]){dependency.replace('-', '[-_.]')}([^[:alnum:]_-]|$)"
        files = (
            f":(glob)**/{name}" for name in ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
        )
        return self.git.run(
            "log", "--format=%H", "-i", f"-G{line}", f"{older}..{newer}", "--", *files
        ).split()

    def ordinary_commits(self, older: str, newer: str) -> list[str]:
        """Newest first, without merges."""
        return self.git.run("rev-list", "--no-merges", "--topo-order", f"{older}..{newer}", "--").split()

    def changing_more_than_python(self, older: str, newer: str) -> list[str]:
        span, not_python = f"{older}..{newer}", ":(exclude,glob)*/**/*.py"  # setup.py is at the top
        return self.git.run("rev-list", "--full-history", "--no-merges", span, *ONLY_CODE, not_python).split()

    def root(self, commit: str) -> str:
        return self.git.run("rev-list", "--first-parent", "--max-parents=0", commit, "--").strip()

    def tagged(self, package: str, version: Version) -> str:
        """The commit of that version's tag, or ""."""
        tags = version_tags(self.tags, package)
        tag = tags.get(version) or tags.get(Version(version.public))
        return (self.resolve(f"refs/tags/{tag}") or "") if tag else ""

    def tags_containing(self, commit: str) -> set[str]:
        return set(self._tags("--contains", commit))

    def native_sources(self, commit: str) -> list[str]:
        return list(filter(NATIVE_SOURCE.search, self.git.tree(commit)[0]))

    def graph(self, older: str, newer: str, name: Callable[[str], str], hints: Mapping[str, float]) -> Graph:
        """The graph between two commits, each under the name that the search is to know it by."""
        span = f"{older}...{newer}"
        parents: dict[str, list[str]] = {older: [], newer: []}
        for line in self.git.run("rev-list", "--parents", "--boundary", span).splitlines():
            commit, *its_parents = line.split()
            parents[commit.removeprefix("-")] = [] if commit.startswith("-") else its_parents
        names = {commit: name(commit) for commit in parents}
        with_code = set(self.git.run("rev-list", "--full-history", "--no-merges", span, *ONLY_CODE).split())
        weights = {
            c: UNLIKELY_WEIGHT if len(its) == 1 and c not in with_code else 1 for c, its in parents.items()
        }
        return Graph(
            {names[commit]: [names[parent] for parent in its] for commit, its in parents.items()},
            names[older],
            names[newer],
            {names[commit]: weight for commit, weight in with_hints(weights, hints).items()},
        )

    def commits_in(self, ranges: Iterable[str]) -> set[str]:
        """Each is a revision or a range `A..B`, which, as in git, leaves A out."""
        commits: set[str] = set()
        for text in ranges:
            ends = [self.resolve(name) for name in text.split("..", 1)]
            if None in ends:
                raise UserError(
                    f"Cannot skip {text}: the repository has no such commit.", "Use REV or REV..REV."
                )
            commits.update(
                self.git.run("rev-list", f"{ends[0]}..{ends[1]}").split() if ends[1:] else [str(ends[0])]
            )
        return commits

    def moved_submodule(self, before: str, after: str) -> tuple[str, str, str] | None:
        """Its path, old commit and new commit, where moving one submodule is the only change to code."""
        change = self.git.run("diff-tree", "-r", "-z", "--ignore-submodules=none", before, after, *ONLY_CODE)
        match = re.fullmatch(r":160000 160000 (\w+) (\w+) M\0([^\0]+)\0", change)
        return (match[3], match[1], match[2]) if match else None

    def _tags(self, *filters: str) -> list[str]:
        return self.git.run("for-each-ref", "--format=%(refname:strip=2)", *filters, "refs/tags").splitlines()


def _follow_head(clone: Git, origin: str) -> None:
    try:
        clone.fetch(origin, "+HEAD:refs/origin-head")
        head = "refs/origin-head"
    except process.CommandFailed:  # its HEAD names a branch that was never pushed
        head = clone.run("rev-list", "--max-count=1", "--branches", "--tags").strip()
    if not head:
        raise UserError(f"The repository {public_address(origin) or origin} has no commits.", "Check --repo.")
    clone.run("update-ref", "--no-deref", "HEAD", head)


def _locate(source: str) -> tuple[str, str]:
    """The address to fetch from and, for a folder inside a checkout, its place there."""
    path = local_path(source) or Path(source).expanduser()
    if not os.path.isdir(path):
        if not source.startswith("file://") and re.match(r"\w[\w+.-]*://|[\w.-]+@[\w.-]+:", source):
            return source.removeprefix("git+"), ""
        raise UserError(f"There is no repository at {source}.", "--repo takes a clone's path or a URL.")
    try:
        inside = Git(path).run("rev-parse", "--show-prefix").strip("\n/")
    except process.CommandFailed as error:
        raise UserError(
            f"{source} is not a git repository.", "--repo takes a clone's path or a URL.", error.details
        ) from error
    top = path.resolve().parents[inside.count("/")] if inside else path.resolve()
    return str(top), inside
