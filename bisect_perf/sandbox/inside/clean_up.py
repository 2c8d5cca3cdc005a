"""Gives back what a run has borrowed. As a program, it also removes a dead investigation's folders.

The ledger has a JSON line for each path that a run may change: where its original is kept, or "".
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import time

LEDGER, FOLDERS = "ledger", "folders"
LAST_WRITES_SECONDS = 0.2  # for which a run may outlive the tool


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        os.chmod(path, 0o700)
        for folder, names, _ in os.walk(path):
            for inner in (os.path.join(folder, name) for name in names):
                if not os.path.islink(inner):
                    os.chmod(inner, 0o700)
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def give_back(closed: str, late: bool = False) -> None:
    """When it is `late`, what now lies at a path may be the user's newer work, so none of it is removed."""
    with open(os.path.join(closed, LEDGER), "r+", encoding="utf-8") as ledger:
        entries = [json.loads(line) for line in ledger if line.endswith("\n")]
        for path, kept in reversed(entries):
            folder = os.path.dirname(path)
            if not kept:
                if not late and os.path.realpath(folder) == folder:
                    remove(path)
            elif os.path.lexists(kept):
                os.makedirs(folder, exist_ok=True)
                put_back(kept, path, late)
        ledger.truncate(0)


def put_back(kept: str, path: str, late: bool) -> None:
    if os.path.lexists(path):
        if os.path.samestat(os.lstat(kept), os.lstat(path)):  # it had not been replaced yet
            return os.unlink(kept)
        if late:
            os.rename(path, f"{path}.{int(time.time())}.replaced")
        elif os.path.isdir(path) or os.path.isdir(kept):
            remove(path)
    return os.rename(kept, path)


def clean_up(closed: str, late: bool = False) -> None:
    """No folder goes before all is given back."""
    give_back(closed, late)
    with open(os.path.join(closed, FOLDERS), encoding="utf-8") as listing:
        folders = json.load(listing)
    for folder in [*folders, closed]:
        remove(folder)


if __name__ == "__main__":
    time.sleep(LAST_WRITES_SECONDS)
    clean_up(sys.argv[1])
