"""The step that confines the launcher."""

import json
import socket
import subprocess
import sys

import pytest

from bisect_perf.sandbox import syscalls
from bisect_perf.sandbox.inside import confine


@pytest.mark.skipif(sys.platform != "linux" or not syscalls.SECCOMP, reason="it needs seccomp")
def test_it_does_not_outlive_a_tool_that_was_killed_before_it_could_listen():
    asked = {"seccomp": syscalls.SECCOMP, "filter": syscalls.seccomp_filter("everything").hex()}
    command = [sys.executable, "-I", "-S", confine.__file__, json.dumps(asked), "/bin/true"]
    ours, theirs = socket.socketpair()
    ours.close()

    with theirs:
        done = subprocess.run(command, stdin=theirs.fileno(), capture_output=True, timeout=60)

    assert done.returncode != 0
