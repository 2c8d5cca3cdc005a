"""What of the user's files and runs a result holds."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate
from pathlib import Path, PurePosixPath

from bisect_perf.measure.samples.journal import WARM_UP
from bisect_perf.result import Sample, StoredWorkload

MOST_STORED_CHARACTERS = 2_000_000  # of the workload's code, so that a result stays attachable
MOST_DATA_FILES = 20
MOST_VALUE_BYTES = 12 * 2**20


def as_it_ran(workload: StoredWorkload, folders: Sequence[str], read: Collection[str]) -> StoredWorkload:
    """With only the modules that runs loaded. `folders` are the working directory and, last, the code's."""
    loaded = {
        name: text
        for name, text in sorted(workload.files.items(), key=lambda file: file[0] != workload.script)
        if name == workload.script or f"{folders[-1]}/{name}" in read
    }
    sizes = zip(loaded.items(), accumulate(map(len, loaded.values())), strict=True)
    files = dict(file for file, size in sizes if size <= MOST_STORED_CHARACTERS)
    holding = {str(folder) for name in files for folder in PurePosixPath(name).parents}
    data = set()
    for path in filter(os.path.isfile, read):
        folder = next((each for each in reversed(folders) if path.startswith(f"{each}/")), "")
        if folder and (name := Path(path).relative_to(folder)).as_posix() not in files:
            data.add(
                next(str(at) for at in [*reversed(name.parents), name] if str(at) not in {*holding, "."})
            )
    visible = sorted(name for name in data if not name.startswith("."))
    return workload.model_copy(update={"files": files, "data_files": visible[:MOST_DATA_FILES]})


def thinned(samples: Sequence[Sample], kept: Collection[str]) -> tuple[list[Sample], int]:
    """Where they are too large, only each revision's first so many keep metrics besides `kept`; else 0."""
    sizes = [sum(len(name.encode(errors="replace")) + 36 for name in each.values) for each in samples]
    if sum(sizes) <= MOST_VALUE_BYTES:
        return list(samples), 0
    most = max(1, MOST_VALUE_BYTES // max(sizes) // len({each.revision for each in samples}))
    seen, result = Counter[str](), []
    for each in samples:
        seen[each.revision] += each.purpose != WARM_UP
        is_whole = each.purpose != WARM_UP and seen[each.revision] <= most
        few = {name: each.values[name] for name in kept if name in each.values}
        result.append(each if is_whole else each.model_copy(update={"values": few}))
    return result, most
