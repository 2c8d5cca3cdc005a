"""Tells the tool what a first run loads. Where the kernel does not, it also asks before touching a file.

An event is a kind and a text, each ended by a null byte.
"""

from __future__ import annotations

import _socket
import atexit
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import FrameType
    from typing import Any

SETTINGS = {name[20:]: value for name, value in os.environ.items() if name.startswith("PERF_BISECT_WITNESS_")}
LOG, SOCKET, TRACED = (SETTINGS.get(name, "") for name in ("LOG", "SOCKET", "TRACED"))
WATCHED = frozenset(SETTINGS.get("MODULES", "").split())
PYTHONS_OWN = tuple(
    os.path.join(folder, "")
    for folder in (sys.prefix, os.path.dirname(os.__file__), os.path.dirname(__file__), "/proc", "/sys")
)
# By audit event: what it does to which argument, and where that argument's folder descriptor is.
ACTS = {
    "os.chmod": [("alter", 0, 2)],
    "os.chown": [("alter", 0, 3)],
    "os.link": [("link", 0, 2), ("make", 1, 3)],
    "os.mkdir": [("make", 0, 2)],
    "os.remove": [("remove", 0, 1)],
    "os.rename": [("move", 0, 2), ("replace", 1, 3)],
    "os.rmdir": [("remove", 0, 1)],
    "os.symlink": [("make", 1, 2)],
    "os.truncate": [("write", 0, 0)],
    "os.utime": [("alter", 0, 3)],
    "os.chdir": [("enter", 0, 0)],
    "socket.bind": [("make", 1, 0)],
}
OF_THE_NAME = ("link", "make", "move", "remove", "replace")  # and not of what a link leads to
NO_FAILURES = (StopIteration, StopAsyncIteration, GeneratorExit, SystemExit)
told: set[tuple[str, str]] = set()
granted: set[tuple[str, int, str]] = set()


def tell(kind: str, text: str) -> None:
    if (kind, text) not in told:
        told.add((kind, text))
        log = os.open(LOG, os.O_WRONLY | os.O_APPEND)
        os.write(log, f"{kind}\0{text}\0".encode(errors="surrogateescape"))
        os.close(log)


def ask(kind: str, number: int, path: str) -> None:
    """The number is the flags of an "open", and else says whether a link is followed."""
    is_look = kind in ("check", "list", "search") or (
        kind == "open" and not number & (os.O_WRONLY | os.O_RDWR)
    )
    if not (SOCKET and path) or (is_look and path.startswith(PYTHONS_OWN)) or (kind, number, path) in granted:
        return
    line = _socket.socket(_socket.AF_UNIX)
    try:
        line.settimeout(None)
        line.connect(SOCKET)
        line.sendall(os.fsencode(f"{kind}\0{number}\0{path}\0"))
        line.shutdown(_socket.SHUT_WR)
        (error,) = line.recv(1)
    finally:
        line.close()
    if error:
        raise OSError(error, os.strerror(error), path)
    granted.add((kind, number, path))


def absolute(path: Any, folder: object = None) -> str:
    """Empty where it is no path. It keeps each `..`, which may follow a link."""
    if not isinstance(path, (str, bytes, os.PathLike)) or "\0" in (name := os.fsdecode(path)):
        return ""
    try:
        if name.startswith("/"):
            return name
        return os.path.join(
            folder_of(folder) if isinstance(folder, int) and folder >= 0 else os.getcwd(), name
        )
    except OSError:
        return ""


def folder_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, 50, bytes(1024)).rstrip(b"\0"))  # F_GETPATH
    else:  # noqa: RET505 - mypy skips the other platform's branch only in this form
        return os.readlink(f"/proc/self/fd/{descriptor}")


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "sys.excepthook":
        if not issubclass(arguments[1], (BrokenPipeError, KeyboardInterrupt)):  # how others end it
            tell("failed", str(os.getpid()))
            if os.getpid() != os.getpgrp():
                tell("crashed", str(os.getpid()))
                tell("traceback", "".join(__import__("traceback").format_exception(*arguments[1:], limit=-5)))
    elif event in ("os.listdir", "os.scandir"):
        caller = sys._getframe().f_back
        kind = "search" if caller and "importlib" in caller.f_code.co_filename else "list"
        path = absolute("." if arguments[0] is None else arguments[0])
        if path and not path.startswith(PYTHONS_OWN):
            tell(kind, path)
            ask(kind, 1, path)
    elif not SOCKET:
        return
    elif event == "open":
        if arguments[0] != LOG:
            ask("open", arguments[2], absolute(arguments[0]))
    elif event in ACTS:
        for kind, at, folder in ACTS[event]:
            ask(
                kind,
                int(kind not in OF_THE_NAME),
                absolute(arguments[at], arguments[folder] if folder else None),
            )
    elif event == "shutil.rmtree":
        ask("move", 0, absolute(arguments[0]))  # it opens folders in a way that the audit does not show
    elif event == "sqlite3.connect" and arguments[0] not in ("", ":memory:"):
        try:  # noqa: SIM105 - contextlib is not loaded yet
            ask("update", 1, absolute(arguments[0]))
        except PermissionError:  # SQLite then opens it for reading
            pass
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        ask("connect", 1, str(arguments[1][0]))


class Checking:
    """In place of `os.stat` or `os.lstat`, which have no audit event. A function would bind a `self`."""

    def __init__(self, check: Any, follows: bool) -> None:
        self.check, self.follows = check, follows
        for supporters in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if check in supporters:
                supporters.add(self)

    def __call__(self, path: Any, **options: Any) -> Any:
        follows = options.get("follow_symlinks", self.follows)
        ask("check", int(follows), absolute(path, options.get("dir_fd")))
        return self.check(path, **options)


class Finder:
    """Tells at once, since a worker may leave without running any exit handler."""

    def find_spec(self, name: str, *rest: Any, **options: Any) -> ModuleSpec | None:
        sys.dont_write_bytecode = False  # or else every timed run would compile what it imports
        if name.partition(".")[0] in WATCHED:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := hasattr(finder, "find_spec") and finder.find_spec(name, *rest, **options):
                    if spec.has_location:
                        tell("module", f"{name} {absolute(spec.origin)}")
                        tell("user", str(os.getpid()))
                    return spec
        return None


def timing_compilation() -> None:
    """No later run spends that time, so it is taken off."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    to_code, now = loader.source_to_code, time.perf_counter

    def source_to_code(*arguments: Any, **options: Any) -> Any:
        began, code = now(), to_code(*arguments, **options)
        if code.co_filename.startswith(sys.prefix):
            tell("compiling", str(now() - began))
        return code

    loader.source_to_code = source_to_code


def telling_exit(status: Any = None) -> Any:
    if status:
        tell("failed", str(os.getpid()))
    raise SystemExit(status)


def trace_call(frame: FrameType, *_: object) -> Any:
    file = frame.f_code.co_filename
    is_typed = file in ("<string>", "<stdin>") and frame.f_globals.get("__name__") == "__main__"
    if file.startswith(("/", "<")) and not (is_typed or file.startswith(TRACED)):
        return None
    frame.f_trace_lines = False
    return trace_exception


def trace_exception(frame: FrameType, event: str, argument: Any) -> Any:
    if event == "exception" and not issubclass(argument[0], NO_FAILURES):
        file = os.path.basename(frame.f_code.co_filename)
        tell("raised", f"{argument[0].__name__} at line {frame.f_lineno} of {file}")
    return trace_exception


def loaded_libraries() -> list[str]:
    if sys.platform == "darwin":
        import ctypes

        system = ctypes.CDLL(None)
        system._dyld_get_image_name.restype = ctypes.c_char_p
        return [os.fsdecode(system._dyld_get_image_name(i)) for i in range(system._dyld_image_count())]
    else:  # noqa: RET505
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            rows = [line.rstrip("\n").split(None, 5) for line in maps]
        return sorted({row[5] for row in rows if len(row) == 6 and "x" in row[1]})


def testify() -> None:
    for name, module in list(sys.modules.items()):
        try:
            # Not getattr: lazy modules answer that by importing.
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str) and (name.partition(".")[0] in WATCHED or file.endswith(".so")):
            tell("module", f"{name} {absolute(file)}")
    for library in loaded_libraries():
        tell("library", library)


if LOG and sys.version_info >= (3, 8):
    tell("prefix", sys.prefix)
    atexit.register(testify)
    sys.meta_path.insert(0, Finder())
    if SOCKET:
        os.stat, os.lstat = Checking(os.stat, follows=True), Checking(os.lstat, follows=False)
    sys.addaudithook(audit)
    timing_compilation()
    if os.getpid() != os.getpgrp():  # the status of the run's first process is known anyway
        sys.exit = telling_exit
    if "WITHIN" not in SETTINGS:  # no Python above this one judges how it ends
        tell("command", f"{os.getpid()} {getattr(sys, 'orig_argv', sys.argv)!r}")
        os.environ["PERF_BISECT_WITNESS_WITHIN"] = "1"
    if TRACED:
        import threading

        threading.settrace(trace_call)
        sys.settrace(trace_call)
