"""The one way to run a helper program: quiet on success, with its output on failure."""

import os
import shlex
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bisect_perf.errors import UserError

_running: set[int] = set()


class CommandFailed(UserError):
    def __init__(self, command: Sequence[str], output: str) -> None:
        super().__init__(f"This command failed: {shlex.join(command)}", details=last_lines(output))
        self.output = output


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(line[:400] for line in text.strip().splitlines()[-count:])


def kill_group(leader: int) -> None:
    # macOS answers "not permitted" for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


@contextmanager
def killing_all_on_error() -> Iterator[None]:
    """For commands run by other threads, which Ctrl-C does not reach."""
    try:
        yield
    except BaseException:
        for leader in list(_running):
            kill_group(leader)
        raise


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    timeout: float | None = None,
) -> str:
    """Return the command's stdout. A timeout or an interruption kills it with its children."""
    words = [str(word) for word in command]
    try:
        child = subprocess.Popen(
            words,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except (FileNotFoundError, PermissionError) as error:
        raise CommandFailed(words, str(error)) from error
    _running.add(child.pid)
    with child:
        try:
            stdout, stderr = child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            kill_group(child.pid)
            raise CommandFailed(words, f"no answer within {timeout:g} s") from None
        except BaseException:
            kill_group(child.pid)
            raise
        finally:
            _running.discard(child.pid)
    if child.returncode:
        raise CommandFailed(words, stdout + stderr)
    return stdout
