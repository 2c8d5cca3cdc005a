"""Linux: gives up rights for good, and then becomes the launcher, whose runs inherit that.

Its argument is JSON. Landlock lets only the `writable` and the `logs` be written. The seccomp `filter`
holds up calls until the tool has answered, through a descriptor that is sent to it over standard input.
"""

from __future__ import annotations

import _socket
import ctypes
import json
import os
import struct
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
WRITE, TRUNCATE = 1 << 1, 1 << 14
ALL_CHANGES = WRITE | sum(1 << bit for bit in range(4, 15))  # also removing, making, moving and truncating
NO_NEW_PRIVILEGES, ADOPT_ORPHANS = 38, 36
SET_FILTER, KEEP_SPECULATING, NEW_LISTENER, WAIT_THROUGH_SIGNALS = 1, 4, 8, 32


def call(number: int, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments)]
    result: int = LIBC.syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def raise_the_wall(writable: list[str], logs: list[str]) -> None:
    """Fails before Linux 6.2, whose Landlock would let files be truncated."""
    ruleset = call(CREATE_RULESET, struct.pack("Q", ALL_CHANGES), 8, 0)
    for path in filter(os.path.exists, [*writable, *logs]):
        rights = WRITE if path in logs else ALL_CHANGES if os.path.isdir(path) else WRITE | TRUNCATE
        descriptor = os.open(path, getattr(os, "O_PATH", 0))
        call(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        os.close(descriptor)
    call(RESTRICT_SELF, ruleset, 0)


def listen(seccomp: int, code: bytes) -> None:
    instructions = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(instructions))
    flags = NEW_LISTENER | KEEP_SPECULATING  # or else older kernels would slow the runs down
    try:
        listener = call(seccomp, SET_FILTER, flags | WAIT_THROUGH_SIGNALS, program)
    except OSError:  # before Linux 5.19
        listener = call(seccomp, SET_FILTER, flags, program)
    line = _socket.socket(fileno=0)
    try:
        line.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
    finally:  # or else, with the tool gone, the next call would wait for ever on this very process
        os.close(listener)
    line.detach()


def main() -> None:
    asked = json.loads(sys.argv[1])
    LIBC.prctl(ADOPT_ORPHANS, 1, 0, 0, 0)  # so that a daemon can be found even if it clears its variables
    if asked:
        LIBC.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    if "writable" in asked:
        raise_the_wall(asked["writable"], asked["logs"])
    if "filter" in asked:
        listen(asked["seccomp"], bytes.fromhex(asked["filter"]))
    os.execv(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    main()
