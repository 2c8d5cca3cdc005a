"""All use of git. Nothing in the user's set-up changes an answer, and a failure is an error."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from bisect_perf.errors import UserError
from bisect_perf.system import apple, process

# What git itself clears before it enters another repository. A hook or `git bisect run` sets these.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "NAMESPACE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "CONFIG"),
        *("GRAFT_FILE", "SHALLOW_FILE", "REPLACE_REF_BASE", "TEMPLATE_DIR", "DEFAULT_HASH"),
    )
)
_SETTINGS = (
    *("color.ui=never", "color.grep=never", "column.ui=never", "core.quotePath=false", "grep.fullName=false"),
    *("log.showSignature=false", "log.follow=false", "i18n.logOutputEncoding=UTF-8"),
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "safe.bareRepository=all"),
    *("gc.auto=0", "maintenance.auto=false"),  # upkeep in the background would compete with timed runs
)
_NO_CONFIGURATION = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}

PATIENCE = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")
PROMISOR = "perf-bisect-source"  # the remote from which a clone of the tool's gets the files that it lacks


class RepositoryUnreachable(UserError):
    pass


class GitUnusable(RepositoryUnreachable):
    """No other clone would help."""


class FileEdit(NamedTuple):
    commit: str
    path: str
    old: str  # blobs; all zeros where there is no file
    new: str


@dataclass(frozen=True)
class Git:
    """The user's credentials, proxies and trusted folders apply, unless it is `isolated`."""

    folder: Path
    isolated: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, git_dir: Path) -> "Git":
        """For exactly this git directory, never one around it."""
        return cls(git_dir, variables={"GIT_DIR": "."})

    def run(self, *arguments: str | Path, stdin: str = "") -> str:
        return self.run_on_bytes(*arguments, stdin=stdin.encode(errors="replace")).decode(errors="replace")

    def run_on_bytes(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        if shutil.which("git") is None:  # GitPython would not even load
            raise GitUnusable(
                "git is not installed, and building from source needs it.",
                "Install git, or pass --releases-only.",
            )
        import git

        env = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **self.variables}
        env |= _NO_CONFIGURATION if self.isolated else {}
        inherited = {name for name in os.environ if name.startswith("GIT_")} - env.keys()
        unwanted = inherited if self.isolated else inherited & _REPOSITORY_VARIABLES
        shield = [word for setting in _SETTINGS for word in ("-c", setting)]
        # GitPython can add variables, but not take them away.
        program = ["/usr/bin/env", *(f"-u{name}" for name in unwanted), "git", *shield]
        words = ["-C", str(self.folder), *map(str, arguments)]
        handle = git.Git().execute(
            [*program, *words], as_process=True, istream=PIPE, env=env, start_new_session=True
        )
        assert handle.proc
        with process.supervised(handle.proc, ["git", *words]) as child:
            try:
                return process.output_of(child, ["git", *words], stdin)
            except process.CommandFailed as error:
                if lack := apple.lack_in(error.output):  # a Mac's git is a stub without them
                    raise GitUnusable(f"git needs {lack.what}.", lack.remedy, error.details) from error
                raise

    def ask(self, *arguments: str | Path) -> str | None:
        """For commands that say "there is none" with status 1."""
        try:
            return self.run(*arguments).rstrip("\n")
        except process.CommandFailed as error:
            if error.status != 1:
                raise
            return None

    def commit(self, revision: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")

    def tree(self, commit: str) -> tuple[dict[str, str], dict[str, str]]:
        """The hash at each path: of files, and of submodules."""
        files: dict[str, str] = {}
        links: dict[str, str] = {}
        for entry in self.run("ls-tree", "-r", "-z", "--full-tree", commit).split("\0")[:-1]:
            facts, _, path = entry.partition("\t")
            _, kind, name = facts.split()
            (links if kind == "commit" else files)[path] = name
        return files, links

    def read(self, commit: str, path: str) -> str | None:
        """None where the commit has no such file."""
        answer = self.run("cat-file", "--batch=%(objecttype)", stdin=f"{commit}:{path}\n")
        return answer[len("blob\n") : -1] if answer.startswith("blob\n") else None

    def parents(self, commit: str) -> list[str]:
        return self.run("log", "-1", "--format=%P", commit, "--").split()

    def holding(self, commit: str, suffixes: Collection[str], *options: str) -> list[str]:
        """The files with those suffixes in which `git grep` finds what the options ask for."""
        self.obtain(blob for path, blob in self.tree(commit)[0].items() if path.endswith(tuple(suffixes)))
        found = self.ask("grep", "-lz", *options, commit, "--", *(f"*{suffix}" for suffix in suffixes)) or ""
        return [entry.removeprefix(f"{commit}:") for entry in found.split("\0")[:-1]]

    def edits(self, commits: Iterable[str]) -> list[FileEdit]:
        asked = "".join(f"{commit}\n" for commit in commits)
        listing = self.run("diff-tree", "--stdin", "-r", "-z", "--root", "--no-renames", stdin=asked)
        words, edits, commit = iter(listing.split("\0")[:-1]), [], ""
        for word in words:
            if word.startswith(":"):
                edits.append(FileEdit(commit, next(words), *word.split()[2:4]))
            else:
                commit = word
        return edits

    def sizes(self, blobs: Collection[str]) -> dict[str, int]:
        self.obtain(blobs)
        listing = self.run("cat-file", "--batch-check", stdin="".join(f"{blob}\n" for blob in blobs))
        return {blob: int(size) for blob, size in re.findall(r"(?m)^(\w+) blob (\d+)$", listing)}

    def contents(self, blobs: Collection[str]) -> dict[str, bytes]:
        """Without those that the repository lacks."""
        sizes = self.sizes([blob for blob in dict.fromkeys(blobs) if blob])
        answers = self.run_on_bytes(
            "cat-file", "--batch=", stdin="".join(f"{blob}\n" for blob in sizes).encode()
        )
        contents, start = {}, 0
        for blob, size in sizes.items():  # each stands between two line ends
            contents[blob], start = answers[start + 1 : start + 1 + size], start + size + 2
        return contents

    def texts(self, blobs: Collection[str]) -> dict[str, str]:
        return {blob: content.decode(errors="replace") for blob, content in self.contents(blobs).items()}

    def store(self, content: bytes) -> str:
        return self.run_on_bytes("hash-object", "-w", "--stdin", stdin=content).decode().strip()

    def merged(self, ours: bytes, base: bytes, theirs: bytes) -> bytes:
        """Where both changed the same lines, ours stay."""
        with tempfile.TemporaryDirectory() as folder:
            for name, content in (("ours", ours), ("base", base), ("theirs", theirs)):
                Path(folder, name).write_bytes(content)
            try:
                merging = ("merge-file", "-p", "--ours", "ours", "base", "theirs")
                return Git(Path(folder), isolated=True).run_on_bytes(*merging)
            except process.CommandFailed:  # to git it is no text
                return ours

    @contextmanager
    def staging(self, commit: str) -> Iterator["Git"]:
        """With an index of its own, which holds the commit's files."""
        self.obtain(self.tree(commit)[0].values())
        with tempfile.TemporaryDirectory() as folder:
            index = Git(self.folder, True, {**self.variables, "GIT_INDEX_FILE": f"{folder}/index"})
            index.run("read-tree", commit)
            yield index

    def commit_staged(self, parent: str) -> str:
        """The same files on the same parent always give the same hash, and so find their cached build."""
        date = self.run("log", "-1", "--format=%cI", parent, "--").strip()
        facts = {"NAME": "perf-bisect", "EMAIL": "perf-bisect@invalid", "DATE": date}
        signature = {
            f"GIT_{role}_{fact}": text for role in ("AUTHOR", "COMMITTER") for fact, text in facts.items()
        }
        signing = replace(self, variables={**self.variables, **signature})
        return signing.run(
            "commit-tree", "-p", parent, "-m", "Patched", self.run("write-tree").strip()
        ).strip()

    def write_files(self, commit: str, folder: Path) -> None:
        with self.staging(commit) as index:
            index.run(f"--work-tree={folder}", "checkout-index", "--all")

    def fetch(self, origin: str, *refspecs: str, options: Sequence[str] = ()) -> None:
        """Into a repository of the tool's own."""
        usual = ("--quiet", "--keep", "--no-tags", "--update-shallow", "--no-recurse-submodules", "--stdin")
        asked = "".join(f"{refspec}\n" for refspec in refspecs)
        self.run(*PATIENCE, "fetch", *usual, *options, "--", origin, stdin=asked)

    def obtain(self, blobs: Iterable[str]) -> None:
        """Where the clone was made without them: git itself would ask for one at a time."""
        config = self.folder / "config"
        if not (config.is_file() and PROMISOR.encode() in config.read_bytes()):
            return
        wanted = {blob for blob in blobs if blob.strip("0")}
        listing = ("rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin")
        if lacking := wanted - {*self.run(*listing, stdin="".join(f"{blob}\n" for blob in wanted)).split()}:
            direct = (
                "-c",
                "fetch.negotiationAlgorithm=noop",
                "fetch",
                "--quiet",
                "--no-tags",
                "--filter=blob:none",
            )
            try:
                self.run(
                    *PATIENCE, *direct, "--stdin", PROMISOR, stdin="".join(f"{blob}\n" for blob in lacking)
                )
            except process.CommandFailed as error:
                hint = "Check the network and run the same command, or pass --repo with a whole clone."
                raise RepositoryUnreachable(
                    "Cannot fetch the repository's files.", hint, error.details
                ) from error


def create(folder: Path, *options: str, like: str = "") -> None:
    """A repository, which stays as it is if it exists. `like` is a hash of the kind that it is to hold."""
    folder.mkdir(parents=True, exist_ok=True)
    hash_name = "sha256" if len(like) == 64 else "sha1"
    Git(folder, isolated=True).run("init", "--quiet", "--template=", f"--object-format={hash_name}", *options)


def patch_forms(text: str) -> list[str]:
    """To be tried in turn: CRLF is either an editor's doing, or the patched file's own line ending."""
    text = text.lstrip("\ufeff") + "\n" * (not text.endswith("\n"))
    return list(dict.fromkeys([text.replace("\r\n", "\n"), text]))


def remove_stale_locks(git_dir: Path) -> None:
    """Only a killed fetch leaves these. The caller holds the cache entry's own lock."""
    for stale in [*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock")]:
        stale.unlink()


def outside_any_repository(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}


def directory_of(clone: Path) -> Path | None:
    """Where this clone, bare or not, keeps its objects. None for a folder that is not a clone's top."""
    if not (clone / ".git").exists() and not (clone / "objects").is_dir():
        return None
    try:
        return (clone / Git(clone).run("rev-parse", "--git-common-dir").rstrip("\n")).resolve()
    except process.CommandFailed:
        return None
