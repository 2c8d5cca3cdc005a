"""Keeps the system from going to sleep."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bisect_perf.process import kill_group


@contextmanager
def kept_awake() -> Iterator[None]:
    # Both end by themselves if we are killed: one watches our pid, the other our pipe.
    if sys.platform == "darwin":
        command = ["caffeinate", "-i", "-w", str(os.getpid())]
    else:
        command = ["systemd-inhibit", "--what=idle:sleep", "--who=perf-bisect", "--why=Timing runs", "cat"]
    if not shutil.which(command[0]):
        yield
        return
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as keeper:
        try:
            yield
        finally:
            kill_group(keeper.pid)
