"""At exit, writes down which modules and shared libraries this process loaded."""

from __future__ import annotations

import atexit
import os
import sys


def loaded_libraries() -> list[str]:
    if sys.platform == "darwin":
        import ctypes

        system = ctypes.CDLL(None)
        system._dyld_get_image_name.restype = ctypes.c_char_p
        return [os.fsdecode(system._dyld_get_image_name(i)) for i in range(system._dyld_image_count())]
    else:  # noqa: RET505 - mypy skips the other platform's branch only in this form
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            rows = [line.rstrip("\n").split(None, 5) for line in maps]
        return sorted({row[5] for row in rows if len(row) == 6 and "x" in row[1]})


def testify(folder: str) -> None:
    modules = {}
    for name, module in list(sys.modules.items()):
        try:
            # Not getattr: lazy modules answer that by importing.
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        modules[name] = file if isinstance(file, str) else ""
    libraries = loaded_libraries()
    import json

    with open(os.path.join(folder, f"{os.getpid()}.json"), "w") as statement:
        json.dump({"prefix": sys.prefix, "modules": modules, "libraries": libraries}, statement)


if "PERF_BISECT_WITNESS" in os.environ:
    atexit.register(testify, os.environ["PERF_BISECT_WITNESS"])
