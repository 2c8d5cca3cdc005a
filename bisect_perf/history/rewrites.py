"""Which later commits may have taken a commit's change out again. It only says where to measure."""

import re
from collections import defaultdict
from itertools import accumulate, takewhile

from bisect_perf.history.repository import ONLY_CODE
from bisect_perf.system.git import Git

MOST_FILES, MOST_BYTES = 200, 60 * 2**20
MUCH = 1 / 3  # of the lines that the commit changed
_SAYS_SOMETHING = re.compile(rb"(?!#|//).*\w")


def rewriting(git: Git, parent: str, commit: str, tip: str, guilty_at: str = "") -> list[str]:
    """Those that bring back lines that it removed come first, then those that remove many that it added.

    `guilty_at` is a later commit at which undoing it restored the speed. Only what stood there can matter.
    """
    paths = git.run("diff-tree", "-r", "-z", "--name-only", parent, commit, *ONLY_CODE).split("\0")[:-1][
        :MOST_FILES
    ]
    if not paths:
        return []
    walk = ("rev-list", "--reverse", "--no-merges", "--full-history", "--ancestry-path", f"{commit}..{tip}")
    later = git.run(*walk, "--", *(f":(literal){path}" for path in paths)).split()
    edits = [edit for edit in git.edits(later) if edit.path in paths]
    if not edits:
        return []
    before, after, standing = (git.tree(each)[0] for each in (parent, commit, guilty_at or commit))
    blobs = [tree.get(path, "") for path in paths for tree in (before, after, standing)]
    sizes = git.sizes(
        [blob for blob in dict.fromkeys([*blobs, *(b for e in edits for b in (e.old, e.new))]) if blob]
    )
    affordable = takewhile(
        lambda each: each[1] <= MOST_BYTES, zip(sizes, accumulate(sizes.values()), strict=True)
    )
    contents = git.contents([blob for blob, _ in affordable])

    def lines(blob: str) -> set[bytes]:
        return set(filter(_SAYS_SOMETHING.match, map(bytes.strip, contents.get(blob, b"").splitlines())))

    added = {path: lines(after.get(path, "")) - lines(before.get(path, "")) for path in paths}
    removed = {path: lines(before.get(path, "")) - lines(after.get(path, "")) for path in paths}
    for path in paths:
        if standing.get(path) in contents:  # else it has moved, or is too large
            added[path] &= lines(standing[path])
            removed[path] -= lines(standing[path])
    gone, back = defaultdict[str, int](int), defaultdict[str, int](int)
    for edit in edits:
        if all(blob in contents or not blob.strip("0") for blob in (edit.old, edit.new)):
            old, new = lines(edit.old), lines(edit.new)
            gone[edit.commit] += len(added[edit.path] & old - new)
            back[edit.commit] += len(removed[edit.path] & new - old)
    all_added, all_removed = (sum(map(len, each.values())) for each in (added, removed))
    likely = [
        each
        for each in gone
        if (gone[each] and back[each])
        or gone[each] >= MUCH * all_added > 0
        or back[each] >= MUCH * all_removed > 0
    ]
    return sorted(likely, key=lambda each: (-back[each], -gone[each]))
