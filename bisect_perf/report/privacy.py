"""Taking out of a result whatever identifies the machine or its user, or would let someone in."""

import getpass
import os
import pwd
import re
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from bisect_perf.report import secrets
from bisect_perf.report.literals import secret_literals
from bisect_perf.result import REDACTED, Result

# Account names, host names and stock passwords that are also everyday words. They are removed only
# where the text around them says what they are.
_EVERYDAY = """
    admin administrator agent alpine app arch bench benchmark bill build builder buildkite cache circleci
    cloud code codespace computer core cpu cuda data debian default demo desktop dev developer docker
    example fedora git github gitlab gpu guest home host jenkins jupyter lab laptop linux local localhost
    mac macbook machine main mark master max metal min mini mysql node nobody none notebook pass password
    perf postgres python redis root run runner sandbox secret server service studio test tester testing
    token travis ubuntu unknown user vagrant value vscode will work worker workstation
"""
_KEPT = {"outcome", "kind", "seeking", "better", "verdict", "purpose", "ending", "gate", "way", "requirement"}
_KEPT |= {"sha256", "finished", "date", "tool_version"}
_KEPT |= {
    "commit",
    "commits",
    "hash",
    "package",
    "together_with",
    "moved_with",
    "version",
    "releases",
    "new_variables",
}
_REFERENCES = {"id", "revision", "before", "after", "sides", "name", "metric", "script", "regressions"}
_ADDRESSES = {"repository", "url", "pull_request"}
_STRINGS_AND_COMMENTS = re.compile(r'(?s:""".*?"""|\'\'\'.*?\'\'\')|"[^"\n]*"|\'[^\'\n]*\'|#.*')
_PATH_START = r"(?:(?<![\w.~<*})\]-])|(?<=-[IL]))"


def scrubber(
    variables: Iterable[Mapping[str, str]] = (), commands: Iterable[str] = (), sources: Iterable[str] = ()
) -> Callable[[str], str]:
    """For text beside a result. The secrets among these go wherever they show."""
    return _Scrubber(_secrets_in(variables, commands, sources)).text


def _secrets_in(
    variables: Iterable[Mapping[str, str]], commands: Iterable[str], sources: Iterable[str]
) -> list[str]:
    known = [value for each in variables for value in secrets.values_in(each)]
    known += [value for source in sources for value in secret_literals(source)]
    return known + [value for line in commands for value in secrets.values_on(line)]


def scrub(result: Result) -> Result:
    build, workload = result.build, result.workload
    addresses = [
        build.wheel_url,
        *(pin for each in result.revisions for pin in each.pins.values() if "/" in pin),
    ]
    known = _secrets_in(
        [workload.variables, build.variables, *(each.variables for each in result.revisions)],
        [result.command, build.command, " ".join(workload.arguments), *build.config_settings, *addresses],
        [*workload.files.values(), *workload.arguments],
    )
    packages = {result.package.partition("[")[0], *(name for each in result.revisions for name in each.pins)}
    clean = Result.model_validate(_Scrubber(known, packages).field("", result.model_dump()))
    clean.workload.redacted |= (clean.workload.files, clean.workload.arguments) != (
        workload.files,
        workload.arguments,
    )
    return clean


def _account() -> tuple[set[str], set[str]]:
    """The user's names and home folders. A container's user may be in no database."""
    names, homes = {os.environ.get("SUDO_USER", "")}, {os.environ.get("HOME", "")}
    with suppress(KeyError, OSError):
        names.add(getpass.getuser())
        entry = pwd.getpwuid(os.getuid())
        names.add(entry.pw_name)
        homes.add(entry.pw_dir)
    homes |= {os.path.realpath(home) for home in homes if home}
    return names - {""}, {home.rstrip("/") for home in homes if home.startswith("/")} - {""}


def _any_of(words: Iterable[str]) -> str:
    return "(?:" + ("|".join(map(re.escape, sorted(set(words), key=len, reverse=True))) or "(?!)") + ")"


class _Scrubber:
    def __init__(self, known: Iterable[str] = (), packages: Iterable[str] = ()) -> None:
        everyday = {*_EVERYDAY.split(), *packages}
        users, self._homes = _account()
        host = socket.gethostname()
        hosts = {host, host.partition(".")[0]} - {"", "localhost"}
        values = {
            value for value in (*known, *secrets.values_in(os.environ)) if value.lower() not in everyday
        }
        long, short = (
            [value for value in values if low <= len(value) < high] for low, high in ((8, 1e9), (4, 8))
        )
        self._values = re.compile(rf"{_any_of(long)}|(?<![\w.]){_any_of(short)}(?!\w)")
        self._names = {name for name in users | hosts if len(name) > 2 and name.lower() not in everyday}
        self._hosts = hosts & self._names
        user, machine = _any_of(users), _any_of(hosts)
        self._named_as_such = re.compile(
            rf"(?P<lead>\b(?i:(?:user|host|node|log) ?name|user|host|whoami)[\"']?(?: is |:? |=)[\"']?"
            rf"|pytest-of-|/media/|\b(?:Linux|Darwin) |(?<![\w~])~)(?:{user}|{machine})(?![\w-])"
            rf"|(?<![\w.-]){user}(?=@\w)|(?:(?<=@)|(?<=://)){machine}(?![\w-])|\b{machine}(?=\.(?:local|lan)\b)"
        )
        self._renamed: dict[str, str] = {}
        self._taken: set[str] = set()
        self.text = cache(self._text)

    def _text(self, text: str, *, code: bool = False, python: bool = False) -> str:
        # A word that the script uses as a name of its own is no secret, and not the user's name.
        own = set(re.findall(r"[^\W\d]\w*", _STRINGS_AND_COMMENTS.sub("", text))) if python else set()
        words = {word for word in own if word.isalpha() and word.islower() and len(word) < 12}
        text = self._values.sub(lambda match: match[0] if match[0] in words else REDACTED, _encodable(text))
        text = self._without_homes(secrets.redact(text, code=code), code=code)
        names = self._names - own
        if not code:
            text = self._named_as_such.sub(lambda match: (match["lead"] or "") + REDACTED, text)
        # The owner of a public repository may go by the same name there, and its address must still work.
        public = (
            r"(?P<owner>(?:github\.com|gitlab\.com|codeberg\.org|bitbucket\.org|huggingface\.co)[/:][\w.-]+)"
        )
        name = rf"(?<![^\W_])(?:{_any_of(names)}|(?i:{_any_of(names & self._hosts)}))(?![^\W_])"
        return re.sub(f"{public}|{name}", lambda match: match["owner"] or REDACTED, text)

    def _without_homes(self, text: str, *, code: bool) -> str:
        deep = [home for home in self._homes if home.count("/") > 1]
        text = re.sub(rf"{_any_of(deep)}(?![\w-])", "~", text)

        def home(match: re.Match[str]) -> str:
            # In a script, "/root/item" is as likely to be an XPath, and "/home/index" a route.
            real = bool(match["first"]) and os.path.lexists(Path(match[0]))
            return "~" + (match["first"] or "") if real or not code else match[0]

        others = rf"{_any_of(self._homes)}|/(?:home|Users)/[\w.-]+"
        return re.sub(rf"{_PATH_START}(?:{others})(?![\w-])(?P<first>/[\w.-]+)?", home, text)

    def _reference(self, name: str) -> str:
        """Names that differed still differ, and equal ones stay equal."""
        if name not in self._renamed:
            new = self.text(name)
            self._renamed[name] = f"{new}-{len(self._taken)}" if new in self._taken else new
            self._taken.add(self._renamed[name])
        return self._renamed[name]

    def field(self, key: str, value: Any) -> Any:
        match key, value:
            case _ if key in _KEPT or not isinstance(value, str | list | tuple | dict):
                return value
            case "variables", dict():
                return {
                    name: REDACTED if secrets.looks_secret(name, text) else self.text(text)
                    for name, text in value.items()
                }
            case "files", dict():
                return {
                    self._reference(name): self.text(text, code=True, python=True)
                    for name, text in value.items()
                }
            case "values" | "unmeasured", dict():
                return {self._reference(name): number for name, number in value.items()}
            case "pins" | "facts" | "output_differences", dict():
                return {name: self.text(text) for name, text in value.items()}
            case _, dict():
                return {name: self.field(name, inner) for name, inner in value.items()}
            case "arguments", list():
                return [
                    REDACTED if word in secrets.values_on(f"{option} {word}") else self.text(word)
                    for option, word in zip(["", *value], value, strict=False)
                ]
            case _, list() | tuple():
                return [self.field(key, inner) for inner in value]
            case _ if key in _REFERENCES:
                return self._reference(value)
            case _ if key in _ADDRESSES:
                return self.text(secrets.without_login(value))
        return self.text(str(value), code=key in ("patches", "patch", "lines", "code"))


def _encodable(text: str) -> str:
    """Paths and arguments that were not UTF-8 arrive with surrogates, which JSON cannot hold."""
    return text.encode(errors="replace").decode()
