"""Runs a compiler, and runs it again more leniently where only its age rejects the code.

No added flag changes the code that comes out, and a file that compiles as it is gets none.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys

LOG = "PERF_BISECT_BUILD_LOG"
MARK = "perf-bisect added a compiler flag: "
MOST_TRIES = 6  # a compiler stops after so many errors, and the next try may show others
# A build system asks what the compiler takes by having it fail.
PROBE = re.compile(r"CMakeScratch|CMakeTmp|CompilerId|meson-private|conftest|_configtest")
PROMOTED = re.compile(r"error: .*\[(?:-Werror=|-Werror,-W|-W)([a-z#][\w+#-]*?)=?\]$", re.MULTILINE)
FORGOTTEN_HEADER = re.compile(
    r"is defined in header .<(c[a-z]+|limits|memory|optional|algorithm|stdexcept)>.;"
)
BEFORE_C23 = re.compile(r"keyword with .-std=c23|too many arguments to function .*; expected 0")
DENIED_LINT = re.compile(r"#\[deny\(|`-D [\w:-]+`|lint level is defined here")


def lenient_flags(output: str, command: list[str]) -> list[str]:
    if any(word.startswith("--crate-name") for word in command):
        return ["--cap-lints=warn"] if DENIED_LINT.search(output) else []
    output = re.sub(r"\x1b\[[0-9;]*[mK]|\x1b\]8;;.*?(\x07|\x1b\\)", "", output)
    flags = [f"-Wno-error={name}" for name in PROMOTED.findall(output) if name != "error"]
    flags += [
        flag
        for flag, sign in (("-Wno-error", "[-Werror]"), ("-fpermissive", "[-fpermissive]"))
        if sign in output
    ]
    flags += [f"-include{header}" for header in FORGOTTEN_HEADER.findall(output)]
    if BEFORE_C23.search(output) and not any(word.startswith("-std=") for word in command):
        flags.append("-std=gnu17")
    return list(dict.fromkeys(flags))


def main(command: list[str]) -> int:
    added: list[str] = []
    is_a_probe = "-" in command or PROBE.search(" ".join([os.getcwd(), *command]))
    first = done = subprocess.run(command, stderr=subprocess.PIPE, close_fds=False)  # make's jobs need them
    for _ in range(0 if is_a_probe else MOST_TRIES):
        flags = lenient_flags(done.stderr.decode(errors="replace"), command) if done.returncode else []
        if not set(flags) - set(added):
            break
        added += [flag for flag in flags if flag not in added]
        done = subprocess.run(command + added, stderr=subprocess.PIPE, close_fds=False)
    if done is not first and not done.returncode:
        with open(os.environ[LOG], "a", encoding="utf-8") as log:
            log.writelines(f"\n{MARK}{flag}\n" for flag in added)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode if done.returncode >= 0 else 128 - done.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
