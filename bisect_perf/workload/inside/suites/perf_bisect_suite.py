"""How the tool and a suite's run talk: a request in a file, and a marked line for each benchmark."""

from __future__ import annotations

import json
import os
from typing import Any

REQUEST = "PERF_BISECT_SUITE"  # names the file
MARK = "perf-bisect-benchmark "
SAMPLE_SECONDS = 0.03  # after which a benchmark gets no further call


def request() -> dict[str, Any]:
    with open(os.environ[REQUEST], encoding="utf-8") as file:
        return dict(json.load(file))


def tell(descriptor: int, name: str, **facts: object) -> None:
    """With a `value` and a `unit`, or why it `failed`, or that it was `skipped`."""
    os.write(descriptor, f"\n{MARK}{json.dumps({'name': name, **facts})}\n".encode())
