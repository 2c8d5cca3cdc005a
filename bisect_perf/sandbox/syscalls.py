"""Linux: which system calls the kernel holds up for the tool, and what each is about to do."""

import errno
import fcntl
import os
import platform
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress
from ctypes import c_int
from typing import Literal, NamedTuple

from bisect_perf.sandbox.acts import CHANGES, CONNECT, LOOKS, OPENS_TO_CHANGE, Act, Decide, opening

Heard = Literal["alterations", "changes", "everything"]


class Operand(NamedTuple):
    """The numbers are those of the call's arguments."""

    kind: str
    path: int | None
    folder: int | None = None  # a descriptor, from which the path counts
    flags: int | None = None
    follows: bool = True


def _name(kind: str, path: int, folder: int | None = None) -> Operand:
    return Operand(kind, path, folder, follows=False)


# By their numbers on x86-64 and on ARM64, which lacks the older ones.
_CALLS: dict[str, tuple[int, int | None, list[Operand]]] = {
    "open": (2, None, [Operand("open", 0, flags=1)]),
    "openat": (257, 56, [Operand("open", 1, 0, flags=2)]),
    "openat2": (437, 437, [Operand("open_how", 1, 0, flags=2)]),
    "creat": (85, None, [Operand("write", 0)]),
    "truncate": (76, 45, [Operand("write", 0)]),
    "ftruncate": (77, 46, [Operand("write", None, 0)]),
    "mkdir": (83, None, [_name("make", 0)]),
    "mkdirat": (258, 34, [_name("make", 1, 0)]),
    "mknod": (133, None, [_name("make", 0)]),
    "mknodat": (259, 33, [_name("make", 1, 0)]),
    "symlink": (88, None, [_name("make", 1)]),
    "symlinkat": (266, 36, [_name("make", 2, 1)]),
    "link": (86, None, [_name("link", 0), _name("make", 1)]),
    "linkat": (265, 37, [_name("link", 1, 0), _name("make", 3, 2)]),
    "unlink": (87, None, [_name("remove", 0)]),
    "unlinkat": (263, 35, [_name("remove", 1, 0)]),
    "rmdir": (84, None, [_name("remove", 0)]),
    "rename": (82, None, [_name("move", 0), _name("replace", 1)]),
    "renameat": (264, 38, [_name("move", 1, 0), _name("replace", 3, 2)]),
    "renameat2": (316, 276, [_name("move", 1, 0), _name("replace", 3, 2)]),
    "bind": (49, 200, [_name("bind", 1)]),
    "connect": (42, 203, [Operand(CONNECT, 1)]),
    "chmod": (90, None, [Operand("alter", 0)]),
    "fchmod": (91, 52, [Operand("alter", None, 0)]),
    "fchmodat": (268, 53, [Operand("alter", 1, 0)]),
    "fchmodat2": (452, 452, [Operand("alter", 1, 0, flags=3)]),
    "chown": (92, None, [Operand("alter", 0)]),
    "fchown": (93, 55, [Operand("alter", None, 0)]),
    "lchown": (94, None, [_name("alter", 0)]),
    "fchownat": (260, 54, [Operand("alter", 1, 0, flags=4)]),
    "utime": (132, None, [Operand("alter", 0)]),
    "utimes": (235, None, [Operand("alter", 0)]),
    "futimesat": (261, None, [Operand("alter", 1, 0)]),
    "utimensat": (280, 88, [Operand("alter", 1, 0, flags=3)]),
    "setxattr": (188, 5, [Operand("alter", 0)]),
    "lsetxattr": (189, 6, [_name("alter", 0)]),
    "fsetxattr": (190, 7, [Operand("alter", None, 0)]),
    "removexattr": (197, 14, [Operand("alter", 0)]),
    "lremovexattr": (198, 15, [_name("alter", 0)]),
    "fremovexattr": (199, 16, [Operand("alter", None, 0)]),
    "stat": (4, None, [Operand("check", 0)]),
    "lstat": (6, None, [_name("check", 0)]),
    "newfstatat": (262, 79, [Operand("check", 1, 0, flags=3)]),
    "statx": (332, 291, [Operand("check", 1, 0, flags=2)]),
    "access": (21, None, [Operand("check", 0)]),
    "faccessat": (269, 48, [Operand("check", 1, 0)]),
    "faccessat2": (439, 439, [Operand("check", 1, 0, flags=3)]),
    "readlink": (89, None, [_name("check", 0)]),
    "readlinkat": (267, 78, [_name("check", 1, 0)]),
    "chdir": (80, 49, [Operand("enter", 0)]),
    "execve": (59, 221, [Operand("read", 0)]),
}
# The machine's mark in a filter, and the number of the call that sets one.
_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
_IS_ARM = platform.machine() == "aarch64"
_OPERANDS = {
    number: operands for x86, arm, operands in _CALLS.values() if (number := arm if _IS_ARM else x86)
}
ARCHITECTURE, SECCOMP = _MACHINES.get(platform.machine(), (0, 0))

_AT_CWD, _AT_NO_FOLLOW, _AT_EMPTY_PATH = -100, 0x100, 0x1000
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _ASK = 0x7FFF0000, 0x7FC00000
_RECEIVE, _SEND, _SET_FLAGS, _GO_ON = 0xC0502100, 0xC0182101, 0x40082104, 1
_NOTICE, _REPLY = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


def seccomp_filter(heard: Heard) -> bytes:
    code = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, ARCHITECTURE), (_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, 0)]
    for number, (operand, *_) in _OPERANDS.items():
        if steps := _steps(operand, heard):
            code += [(_IF_EQUAL, 0, len(steps), number), *steps]
    return b"".join(struct.pack("HBBI", *step) for step in [*code, (_RETURN, 0, 0, _ALLOW)])


def _steps(operand: Operand, heard: Heard) -> list[tuple[int, int, int, int]]:
    def by_flag(mask: int, if_set: int, if_not: int) -> list[tuple[int, int, int, int]]:
        load = (_LOAD, 0, 0, 16 + 8 * (operand.flags or 0))
        return [load, (_IF_ANY_BIT, 0, 1, mask), (_RETURN, 0, 0, if_set), (_RETURN, 0, 0, if_not)]

    if heard == "alterations" and operand.kind != "alter":
        return []
    if heard == "changes" and (operand.kind in LOOKS or operand.kind == CONNECT):
        return []
    if heard == "changes" and operand.kind == "open":
        return by_flag(OPENS_TO_CHANGE, _ASK, _ALLOW)
    if operand.kind == "check" and operand.flags:
        return by_flag(_AT_EMPTY_PATH, _ALLOW, _ASK)  # of a file that is already open
    return [(_RETURN, 0, 0, _ASK)]


class Listener:
    """The tool's end of a filter. Once it is closed, every call that would be held up fails."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        with suppress(OSError):  # from Linux 6.6 on, the two take turns on one core, which is quicker
            fcntl.ioctl(descriptor, _SET_FLAGS, 1)

    def fileno(self) -> int:
        return self._descriptor

    def close(self) -> None:
        os.close(self._descriptor)

    def answer(self, decide: Decide, trusted: int) -> None:
        """One call. `trusted` is the process that may do anything."""
        notice = bytearray(_NOTICE.size)
        try:
            fcntl.ioctl(self._descriptor, _RECEIVE, notice)
        except (FileNotFoundError, InterruptedError):  # the caller was interrupted, or killed
            return
        ticket, process, _, number, _, _, *arguments = _NOTICE.unpack(notice)
        error = 0
        for operand in _OPERANDS[number] if process != trusted else ():
            error = error or _decided(operand, process, arguments, decide)
        with suppress(FileNotFoundError):
            fcntl.ioctl(self._descriptor, _SEND, _REPLY.pack(ticket, 0, -error, 0 if error else _GO_ON))


def _decided(operand: Operand, process: int, arguments: Sequence[int], decide: Decide) -> int:
    try:
        act = _act(operand, process, arguments)
    except PermissionError:  # a process that hides its memory may only look
        writes = operand.kind == "open" and arguments[operand.flags or 0] & OPENS_TO_CHANGE
        return errno.EACCES if writes or operand.kind in (*CHANGES, "open_how") else 0
    except (OSError, OverflowError):  # no such address, descriptor or process: the call fails by itself
        return 0
    return decide(act) if act else 0


def _act(operand: Operand, process: int, arguments: Sequence[int]) -> Act | None:
    kind = operand.kind
    flags = 0 if operand.flags is None else arguments[operand.flags]
    address = 0 if operand.path is None else arguments[operand.path]
    data = _memory(process, address, 4096) if address else b""
    if kind in ("bind", CONNECT):
        family = int.from_bytes(data[:2], "little")
        if kind == CONNECT and family in (socket.AF_INET, socket.AF_INET6):
            return Act(
                CONNECT, socket.inet_ntop(family, data[4:8] if family == socket.AF_INET else data[8:24])
            )
        data = data[2 : arguments[2] & 0xFFFF]
        if family != socket.AF_UNIX or data[:1] in (b"", b"\0"):
            return None
        kind = "make" if kind == "bind" else "check"
    path = os.fsdecode(data.partition(b"\0")[0])
    if kind == "open_how":
        kind, flags = "open", int.from_bytes(_memory(process, flags, 8), "little")
    if not path.startswith("/"):
        folder = _AT_CWD if operand.folder is None else c_int(arguments[operand.folder]).value
        base = os.readlink(f"/proc/{process}/{'cwd' if folder == _AT_CWD else f'fd/{folder}'}")
        if not base.startswith("/") or (not path and base.endswith(" (deleted)")):  # a pipe, or no one's file
            return None
        path = f"{base}/{path}"
    elif path.startswith("/proc/self/fd/"):
        path = path.replace("self", str(process), 1)
    if kind == "open":
        return opening(path, flags)
    return Act(kind, path, operand.follows and not flags & _AT_NO_FOLLOW)


def _memory(process: int, address: int, size: int) -> bytes:
    descriptor = os.open(f"/proc/{process}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, size, address)
    finally:
        os.close(descriptor)
