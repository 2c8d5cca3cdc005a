"""Finding a submodule's commits: in a clone that the user has, or at one of its addresses."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bisect_perf.errors import UsageError
from bisect_perf.system import git
from bisect_perf.system.cache import Cache, digest
from bisect_perf.system.fetching import fetch_refs
from bisect_perf.system.git import Git
from bisect_perf.system.process import CommandFailed

_SSH = re.compile(
    r"(?:(?:git\+)?ssh|git)://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^:/]+):(?!//)/?(.+)"
)


@dataclass(frozen=True)
class Submodule:
    """`path` is from the top of the outermost repository. `addresses` are the likeliest first."""

    name: str
    path: str
    commit: str
    addresses: tuple[str, ...]

    def answers_to(self, name: str) -> bool:
        repositories = [re.split("[/:]", url.rstrip("/").removesuffix(".git")) for url in self.addresses]
        names = [self.name, self.path, posixpath.basename(self.path)]
        names += ["/".join(parts[-count:]) for parts in repositories for count in (1, 2)]
        return name.rstrip("/").lower() in map(str.lower, names)


def resolve_address(url: str, parent: str) -> str:
    """A relative address counts from the parent repository's own."""
    if not url.startswith(("./", "../")):
        return url
    host = re.match(r"\w+://[^/]*|[^/]+:|", parent)
    assert host
    return host[0] + posixpath.normpath(f"{parent[host.end() :]}/{url}")


def spellings(url: str) -> list[str]:
    """A public repository needs no key over https, and the git protocol is mostly switched off."""
    if match := _SSH.fullmatch(url):
        return [f"https://{match[1] or match[3]}/{match[2] or match[4]}", url]
    return [url]


def declared(git_dir: Path, revision: str) -> dict[str, tuple[str, str]]:
    """The name and address for each path in that revision's .gitmodules."""
    try:
        listing = Git.of(git_dir).run("config", "-z", "--list", f"--blob={revision}:.gitmodules")
    except CommandFailed:  # it has none, or one that git itself cannot read
        return {}
    values = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    names = [key[len("submodule.") : -len(".path")] for key in values if key.endswith(".path")]
    return {
        posixpath.normpath(values[f"submodule.{name}.path"]): (name, values.get(f"submodule.{name}.url", ""))
        for name in names
    }


@dataclass
class Submodules:
    _cache: Cache
    _origin: str
    _clones: Mapping[str, str]
    _on_line: Callable[[str], None]
    _tried: set[tuple[Path, str]] = field(default_factory=set)
    _unreachable: set[str] = field(default_factory=set)

    def top_addresses(self) -> tuple[str, ...]:
        local = Path(self._origin.removeprefix("file://"))
        if not local.is_dir():
            return (self._origin,)
        with suppress(CommandFailed):
            upstream = Git(local).run("config", "remote.origin.url").strip()
            return (str(local.resolve()), upstream)
        return (str(local.resolve()),)

    def within(
        self, git_dir: Path, commit: str, links: Mapping[str, str], parent: Submodule | None
    ) -> Iterator[Submodule]:
        """Describe a commit's submodules, given the commit that each path is linked to."""
        then, now = declared(git_dir, commit), declared(git_dir, "HEAD")
        bases = parent.addresses if parent else self.top_addresses()
        for path, linked in links.items():
            entries = [table[path] for table in (then, now) if path in table]  # it may have moved since
            urls = [resolve_address(url, base) for _, url in entries if url for base in bases or ("",)]
            full_path = posixpath.join(parent.path, path) if parent else path
            yield Submodule(entries[0][0] if entries else path, full_path, linked, tuple(dict.fromkeys(urls)))

    def locate(self, submodule: Submodule) -> Path | None:
        """A git directory with the submodule's commit and, if at all possible, its history."""
        given = [place for name, place in self._clones.items() if submodule.answers_to(name)]
        local = [found for found in self._local(submodule, given) if Git.of(found).commit(submodule.commit)]
        if complete := [found for found in local if not (found / "shallow").exists()]:
            return complete[0]
        addresses = [spelling for url in (*given, *submodule.addresses) for spelling in spellings(url)]
        return self._fetch(submodule, addresses) or next(iter(local), None)

    def _local(self, submodule: Submodule, given: list[str]) -> Iterator[Path]:
        for place in given:
            if "://" not in place and not _SSH.fullmatch(place):
                if not (found := git.directory_of(Path(place).expanduser())):
                    raise UsageError(
                        f"{place}, given for the submodule {submodule.path}, is not a git clone.",
                        "Give --repo NAME=PATH the top folder of a clone, or its address.",
                    )
                yield found
        origin = Path(self._origin.removeprefix("file://"))
        if own := git.directory_of(origin):
            if found := git.directory_of(origin / submodule.path):
                yield found
            if (own / "modules" / submodule.name / "objects").is_dir():
                yield own / "modules" / submodule.name

    def _fetch(self, submodule: Submodule, addresses: list[str]) -> Path | None:
        """One store gathers all addresses' commits: a hash means the same code wherever it came from."""
        store = self._cache.entry("repositories", f"submodule-{digest(self._origin, submodule.path)}")
        with self._cache.writing(store):
            if not (store / "objects").is_dir():
                git.create(store, "--bare", like=submodule.commit)
            if self._is_complete(store, submodule.commit):
                return store
            for url in addresses:
                places = {"refs/heads/": f"refs/remotes/{digest(url)}/", "refs/tags/": "refs/tags/"}
                if (store, url) not in self._tried:
                    self._tried.add((store, url))
                    self._on_line(f"Fetching the submodule {submodule.path}")
                    if not self._download(store, partial(fetch_refs, store, url, places)):
                        self._unreachable.add(url)
                if url in self._unreachable:
                    continue
                # A commit of a pull request, or of a rewritten branch, has to be asked for by hash.
                by_hash = partial(
                    Git.of(store).fetch, url, f"{submodule.commit}:refs/pinned/{submodule.commit}"
                )
                if self._is_complete(store, submodule.commit) or self._download(store, by_hash):
                    return store
        return None

    @staticmethod
    def _is_complete(store: Path, commit: str) -> bool:
        """An interrupted fetch can leave a commit without its files."""
        try:
            Git.of(store).run("rev-list", "--quiet", "--objects", commit, "--not", "--all")
        except CommandFailed:
            return False
        return True

    @staticmethod
    def _download(store: Path, fetch: Callable[[], None]) -> bool:
        git.remove_stale_locks(store)
        try:
            fetch()
        except CommandFailed:
            return False
        return True
