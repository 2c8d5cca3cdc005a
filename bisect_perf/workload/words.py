"""What a command's words show: the programs that it starts, and the Python among them."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bisect_perf.sandbox.mentions import shell_text

_WRAPPERS = frozenset(
    ["env", "exec", "nice", "nohup", "pipenv", "poetry", "run", "taskset", "time", "timeout", "uv", "xargs"]
)
_SHELLS = frozenset(["bash", "dash", "sh", "zsh"])
_SYSTEM = frozenset(
    [
        "cat",
        "cd",
        "cp",
        "do",
        "done",
        "echo",
        "export",
        "fi",
        "for",
        "grep",
        "head",
        "if",
        "ls",
        "make",
        "mkdir",
        "mv",
        "rm",
        "set",
        "tail",
        "tee",
        "test",
        "then",
        "until",
        "while",
        "kill",
        "wait",
        "sleep",
        "exit",
        "curl",
        ":",
    ]
)
MOST_DEPTH = 3


@dataclass
class Started:
    programs: list[str] = field(default_factory=list)  # by name, other than Python and the system's own
    modules: list[str] = field(default_factory=list)  # after -m
    code: list[str] = field(default_factory=list)  # after -c, or given to timeit
    arguments: list[str] = field(default_factory=list)  # which may name files of code
    scripts: dict[str, str] = field(default_factory=dict)  # the text of shell scripts, by relative path


def started_by(words: Sequence[str], folder: Path) -> Started:
    started = Started()
    for program, *rest in _commands(words, folder, MOST_DEPTH):
        started.arguments += rest
        script = os.path.normpath(rest[0] if os.path.basename(program) in _SHELLS and rest else program)
        if not script.startswith(("/", "..")):
            started.scripts |= (
                dict.fromkeys([script], text) if (text := "".join(shell_text(str(folder / script)))) else {}
            )
        if not re.fullmatch(r"i?python[\d.]*", name := os.path.basename(program)):
            started.programs += [name] * (program == name and name not in _SYSTEM | _SHELLS)
            continue
        for at, word in enumerate(rest):
            value = word[2:] or "".join(rest[at + 1 : at + 2])
            if word.startswith("-m"):
                started.modules.append(value.partition(".")[0])
                is_timer = value == "timeit" or "timeit" in rest[at:]
                started.code += [each for each in rest[at + 1 :] if is_timer and "import" in each]
            if word.startswith("-c"):
                started.code.append(value)
            if word.startswith(("-m", "-c")) or word.endswith(".py"):
                break
    return started


def _commands(words: Sequence[str], folder: Path, depth: int) -> Iterator[Sequence[str]]:
    while words and (os.path.basename(words[0]) in _WRAPPERS or re.match(r"-|\w+=|\d+$", words[0])):
        words = words[1:]
    if not words:
        return
    yield words
    is_shell = os.path.basename(words[0]) in _SHELLS
    texts = [words[words.index("-c") + 1]] if is_shell and "-c" in words[:-1] else []
    files = ["Makefile"] if words[0] == "make" else words[is_shell : is_shell + 1]
    for text in (
        [*texts, *(each for name in files for each in shell_text(str(folder / name)))] if depth else []
    ):
        for line in text.replace("\\\n", " ").splitlines() if text not in texts else [text]:
            for command in _split(line):
                yield from _commands(command, folder, depth - 1)


def _split(line: str) -> Iterator[list[str]]:
    lexer, command = shlex.shlex(line.lstrip("\t@"), posix=True, punctuation_chars=True), list[str]()
    lexer.whitespace_split = True
    with suppress(ValueError):
        for word in lexer:
            if word.strip("&|;()"):
                command.append(word)
            else:
                yield command
                command = []
    yield command
