"""How a package's commits become revisions, and the graph of those between two."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.spec import Published, Spec, Undone
from bisect_perf.history.repository import Repository


@dataclass(frozen=True)
class CommitLine:
    """Each is built, and installed like `base`, unless the line is rewound."""

    repository: Repository
    base: Spec
    is_clean: bool = False
    rewound_from: str = ""  # the commit of `base`, over whose files each commit's shipped ones are copied
    submodule: tuple[str, str] | None = None  # the commit of the project around it, and its path there

    def at(self, commit: str) -> Spec:
        if self.submodule:
            around, path = self.submodule
            return self.base.at(Commit(around, (path, commit), self.is_clean))
        if not self.rewound_from:
            return self.base.at(Commit(commit, clean=self.is_clean))
        if commit == self.rewound_from:
            return self.base
        return self.without(commit, self.rewound_from, "rewound to", commit)

    def without(self, older: str, newer: str, how: str, named: str) -> Spec:
        """A copy of `base` with those changes taken out."""
        whole = self.base
        assert isinstance(whole.origin, Published | Commit)
        return replace(whole, compiled=False).at(
            Undone(whole.origin, older, newer), f"{whole.label} {how} {named[:8]}"
        )


class CommitRange:
    """`ends` gives the older and then the newer commit, each with the revision that stands for it."""

    def __init__(self, line: CommitLine, ends: Mapping[str, Spec], hints: Mapping[str, float]) -> None:
        specs = dict(ends)

        def name(commit: str) -> str:
            return (specs.get(commit) or specs.setdefault(commit, line.at(commit))).id

        older, newer = ends
        self.graph = line.repository.graph(older, newer, name, hints)
        self.specs = list(specs.values())
        self.hashes = {spec.id: commit for commit, spec in specs.items()}  # by revision
