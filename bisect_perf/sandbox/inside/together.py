"""Starts several runs at once on one core, and prints the status and the CPU time of each."""

import json
import os
import signal
import sys

VARIABLE = "PERF_BISECT_TOGETHER"  # not an argument, since the runs' variables may be secrets


def main() -> None:
    request = json.loads(os.environ.pop(VARIABLE))
    if sys.platform == "linux":
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, request["stdin"], os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    children = [
        os.posix_spawn(argv[0], argv, {**os.environ, **own}, file_actions=streams, setsigdef=[signal.SIGPIPE])
        for argv, own in request["runs"]
    ]
    endings = [os.wait4(child, 0) for child in children]
    statuses = [os.WEXITSTATUS(status) if os.WIFEXITED(status) else -1 for _, status, _ in endings]
    print(json.dumps([statuses, [usage.ru_utime + usage.ru_stime for _, _, usage in endings]]))


if __name__ == "__main__":
    main()
