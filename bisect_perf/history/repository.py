"""The tool's own clone of a repository. The user's checkout is only ever read."""

import os
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bisect_perf import process
from bisect_perf.cache.store import Cache, digest
from bisect_perf.errors import UserError
from bisect_perf.history.addresses import public_address
from bisect_perf.search.history import History

UNLIKELY_WEIGHT = 0.05
NOT_CODE = (
    *("doc/**", "docs/**", "**/tests/**", "test/**", "examples/**", "benchmarks/**"),
    *(".github/**", ".circleci/**", ".*.yml", ".*.yaml", ".gitignore", ".gitmodules", "tox.ini"),
    *("**/*.md", "**/*.rst", "CHANGE*", "CHANGE*/**", "changelog.d/**", "LICENSE*", "README*"),
)
ONLY_CODE = ("--", ".", *(f":(exclude,glob){pattern}" for pattern in NOT_CODE))
NATIVE_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|cu|mm|pyx|rs|f90|zig)$", re.MULTILINE)


class RepositoryUnreachable(UserError):
    pass


def require_git() -> None:
    if shutil.which("git") is None:
        raise RepositoryUnreachable(
            "git is not installed, and searching commits needs it.", "Install git, or pass --releases-only."
        )


class Repository:
    def __init__(self, git_dir: Path, origin: str, subdirectory: str = "") -> None:
        import git  # fails where there is no git program

        self.git_dir = git_dir
        self.origin = origin
        self.subdirectory = subdirectory  # where --repo pointed, inside the checkout
        self.is_local = os.path.isdir(origin)
        self._git = git.Git(git_dir)
        self._git.set_persistent_git_options(git_dir=str(git_dir))

    @classmethod
    def clone(cls, cache: Cache, source: str) -> "Repository":
        require_git()
        origin, subdirectory = _locate(source)
        git_dir = cache.entry("repositories", digest(origin))
        refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        with cache.writing(git_dir):
            # Only a killed fetch leaves these, and nothing else is writing now.
            for stale in [*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock")]:
                stale.unlink()
            process.run(["git", "init", "--quiet", "--bare", "--template=", git_dir])
            try:
                _fetch(git_dir, origin, *refspecs)
            except process.CommandFailed as error:
                raise RepositoryUnreachable(
                    f"Cannot fetch the repository {public_address(origin) or origin}.",
                    "Clone it yourself and pass --repo PATH.",
                    error.details,
                ) from error
            _follow_head(git_dir, origin)
        return cls(git_dir, origin, subdirectory)

    @cached_property
    def address(self) -> str:
        """Where others can clone it, or ""."""
        if not self.is_local:
            return public_address(self.origin)
        with suppress(process.CommandFailed):
            return public_address(
                process.run(["git", "-C", self.origin, "remote", "get-url", "origin"]).strip()
            )
        return ""

    @cached_property
    def tags(self) -> list[str]:
        return self._ask("tag", "--list").splitlines()

    @property
    def is_shallow(self) -> bool:
        return (self.git_dir / "shallow").exists()

    def resolve(self, revision: str) -> str | None:
        """The commit's full hash. A local checkout's own names work too: HEAD~3, origin/main."""
        if self.is_local:
            for name in (revision, f"origin/{revision}"):
                with suppress(process.CommandFailed):
                    command = ["git", "-C", self.origin, "rev-parse", "--verify", "--end-of-options"]
                    revision = process.run([*command, f"{name}^{{commit}}"]).strip()
                    break
        commit = self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if not commit and re.fullmatch(r"[0-9a-f]{40,64}|(refs/)?(pull|merge-requests)/\d+/\w+", revision):
            with suppress(process.CommandFailed):
                _fetch(self.git_dir, self.origin, f"+{revision}:refs/fetched/{digest(revision)}")
                return self._ask("rev-parse", f"refs/fetched/{digest(revision)}")
        return commit or None

    def absorb(self, other: "Repository") -> None:
        _fetch(self.git_dir, str(other.git_dir), f"+refs/*:refs/forks/{other.git_dir.name}/*")

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self._ask("merge-base", ancestor, descendant) == ancestor

    def subject(self, commit: str) -> str:
        return self._ask("log", "-1", "--no-show-signature", "--format=%s", commit)

    def read(self, commit: str, path: str) -> str:
        """The file's text, or "" where the commit lacks it."""
        return self._ask("cat-file", "blob", f"{commit}:{path}", whole=True)

    def count(self, older: str, newer: str) -> int:
        """The commits gained or, for a step back, lost."""
        lost, gained = self._ask("rev-list", "--count", "--left-right", f"{older}...{newer}").split()
        return int(gained) or int(lost)

    def between(self, older: str, newer: str, *, every_branch: bool) -> list[str]:
        """Oldest first, without the two themselves."""
        order = "--topo-order" if every_branch else "--first-parent"
        return self._ask("rev-list", "--reverse", order, f"{older}..{newer}").split()[:-1]

    def changing_requirement(self, dependency: str, older: str, newer: str) -> list[str]:
        line = f"(^|[^[:alnum:]_-]){dependency.replace('-', '[-_.]')}([^[:alnum:]_-]|$)"
        files = (
            f":(glob)**/{name}" for name in ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
        )
        return self._ask(
            "log", "--format=%H", "--no-show-signature", "-i", f"-G{line}", f"{older}..{newer}", "--", *files
        ).split()

    def root(self, commit: str) -> str:
        return self._ask("rev-list", "--first-parent", "--max-parents=0", commit)

    def tags_containing(self, commit: str) -> set[str]:
        return set(self._ask("tag", "--contains", commit).splitlines())

    def has_native_source(self, commit: str) -> bool:
        return bool(NATIVE_SOURCE.search(self._ask("ls-tree", "-r", "--name-only", commit)))

    def history(self, older: str, newer: str, name: Callable[[str], str]) -> History:
        """The graph between two commits, each under the name that the search is to know it by."""
        span = f"{older}...{newer}"
        parents: dict[str, list[str]] = {older: [], newer: []}
        for line in self._ask("rev-list", "--parents", "--boundary", span).splitlines():
            commit, *its_parents = line.split()
            parents[commit.removeprefix("-")] = [] if commit.startswith("-") else its_parents
        names = {commit: name(commit) for commit in parents}
        with_code = set(self._ask("rev-list", "--full-history", "--no-merges", span, *ONLY_CODE).split())
        return History(
            {names[commit]: [names[parent] for parent in its] for commit, its in parents.items()},
            names[older],
            names[newer],
            {names[c]: UNLIKELY_WEIGHT for c, its in parents.items() if len(its) == 1 and c not in with_code},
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
                self._ask("rev-list", f"{ends[0]}..{ends[1]}").split() if ends[1:] else [str(ends[0])]
            )
        return commits

    def moved_submodule(self, before: str, after: str) -> tuple[str, str, str] | None:
        """Its path, old commit and new commit, where moving one submodule is the only change to code."""
        change = self._ask("diff-tree", "-r", "-z", "--ignore-submodules=none", before, after, *ONLY_CODE)
        match = re.fullmatch(r":160000 160000 (\w+) (\w+) M\0([^\0]+)\0", change)
        return (match[3], match[1], match[2]) if match else None

    def _ask(self, command: str, *arguments: str, whole: bool = False) -> str:
        """Git's answer; empty where it has none."""
        answer = getattr(self._git, command)(
            *arguments, with_exceptions=False, strip_newline_in_stdout=not whole
        )
        return str(answer).encode(errors="surrogateescape").decode(errors="replace")


def _fetch(git_dir: Path, origin: str, *refspecs: str) -> None:
    # No upkeep in the background, where it would compete with timed runs.
    git = ["git", "--git-dir", str(git_dir), "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
    options = ["--quiet", "--keep", "--prune", "--no-tags", "--update-shallow", "--no-recurse-submodules"]
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    process.run([*git, "fetch", *options, "--", origin, *refspecs], env=env)


def _follow_head(git_dir: Path, origin: str) -> None:
    git = ["git", "--git-dir", str(git_dir)]
    try:
        _fetch(git_dir, origin, "+HEAD:refs/origin-head")
        head = "refs/origin-head"
    except process.CommandFailed:  # its HEAD names a branch that was never pushed
        head = process.run([*git, "rev-list", "--max-count=1", "--branches", "--tags"]).strip()
    if not head:
        raise UserError(f"The repository {public_address(origin) or origin} has no commits.", "Check --repo.")
    process.run([*git, "update-ref", "--no-deref", "HEAD", head])


def _locate(source: str) -> tuple[str, str]:
    """The address to fetch from and, for a folder inside a checkout, its place there."""
    path = Path(unquote(urlsplit(source).path) if source.startswith("file://") else source).expanduser()
    if not os.path.isdir(path):
        if not source.startswith("file://") and re.match(r"\w[\w+.-]*://|[\w.-]+@[\w.-]+:", source):
            return source.removeprefix("git+"), ""
        raise UserError(f"There is no repository at {source}.", "--repo takes a clone's path or a URL.")
    try:
        inside = process.run(["git", "-C", path, "rev-parse", "--show-prefix"]).strip("\n/")
    except process.CommandFailed as error:
        raise UserError(
            f"{source} is not a git repository.", "--repo takes a clone's path or a URL.", error.details
        ) from error
    top = path.resolve().parents[inside.count("/")] if inside else path.resolve()
    return str(top), inside
