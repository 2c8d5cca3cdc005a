"""Ask a build backend what else it needs. Arguments: the question as JSON, and a file for the answer."""

import importlib
import json
import os
import sys


def main() -> None:
    question = json.loads(sys.argv[1])
    answer = sys.argv[2]
    sys.path[:1] = [os.path.abspath(folder) for folder in question["path"]]
    module, _, attributes = question["backend"].partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    hook = getattr(backend, "get_requires_for_build_wheel", None)
    needed = list(hook(question["settings"] or None)) if hook else []
    with open(answer, "w") as file:
        json.dump(needed, file)


if __name__ == "__main__":
    main()
