"""An issue that holds several files, such as a server and its client."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from packaging.requirements import Requirement

from bisect_perf.system.known_packages import known_provider
from bisect_perf.workload.pasted.cells import Fence, fences_in, issue_cells, python_cells
from bisect_perf.workload.pasted.magics import as_script
from bisect_perf.workload.pasted.omitted import with_omitted_imports
from bisect_perf.workload.source import imported_names

RUNNER = "run.sh"
_SUFFIXES = "pyi?|toml|ya?ml|json|ini|cfg|csv|sql|rst|html|txt"
_FILE = rf"(?<![\w/.-])((?:\w[\w-]*/){{0,3}}\w[\w-]*\.(?:{_SUFFIXES}))(?![\w/])"
_SERVES = re.compile(
    r"\b(?:uvicorn|app|application|reactor)\.run\(|\b(?:run_app|run_simple|serve|serve_forever)\("
)
_SERVERS = re.compile(
    r"(python\S* -m )?(uvicorn|gunicorn|hypercorn|daphne|granian|waitress-serve|flask|fastapi)\b"
)
_CLIENTS = ("curl", "wget", "ab", "wrk", "hey")
_PORT = re.compile(r"""(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::|["'], *)(\d{2,5})\b""")
_WAITING = "until (: < /dev/tcp/127.0.0.1/{port}) 2> /dev/null; do kill -0 $! || exit 1; sleep 0.02; done"


@dataclass(frozen=True)
class IssueFiles:
    files: dict[str, str]
    main: str  # a Python script among them, or RUNNER
    requirements: tuple[Requirement, ...]


def project_in(issue: str) -> IssueFiles | None:
    """None where its blocks are parts of one script."""
    fences = fences_in(issue)[0]
    files = dict(_files_among(fences))
    code = {name: text for name, text in files.items() if name.endswith(".py")}
    imported = {name for text in code.values() for name in imported_names(text)}
    mains = [name for name in code if name.partition("/")[0].removesuffix(".py") not in imported]
    commands = list(dict.fromkeys(_commands_among(fences, files)))
    mentioned = {name for name in mains if any(_uses(command, name) for command in commands)}
    commands += [f"python {name}" for name in mains if name not in mentioned]
    servers = [each for each in commands if _is_a_server(each, code)]
    clients = [each for each in commands if each not in servers]
    is_plain = len(commands) == 1 and commands[0] in [f"python {name}" for name in mains]
    has_names = any(map(_name_of, fences))
    if not clients or not (has_names or servers) or (is_plain and len(files) == 1):
        return None
    requirements = as_script(issue_cells(issue)[0])[1]
    if is_plain:
        return IssueFiles(files, commands[0].removeprefix("python "), requirements)
    ports = _PORT.findall(
        "\n".join([*clients, *(text for text in code.values() if not _SERVES.search(text))])
    )
    lines = ["set -e", *(f"{each.rstrip('& ')} &" for each in servers[:1])]
    if servers:
        lines.append(_WAITING.format(port=ports[0]) if ports else "sleep 2")
    return IssueFiles({**files, RUNNER: "\n".join([*lines, *clients, ""])}, RUNNER, requirements)


def _name_of(fence: Fence) -> str:
    """As its label, its first line or the short line above it gives it."""
    first, above = fence.content.partition("\n")[0], fence.above.rpartition("\n")[2]
    in_a_comment = re.fullmatch(rf"\s*#+ *(?:(?i:file(?:name)?|contents? of):? *)?{_FILE}\W*", first)
    names = re.findall(_FILE, fence.label) or (in_a_comment and [in_a_comment[1]])
    is_a_caption = len(above.split()) <= 3 or above.endswith(":")
    names = names or (re.findall(_FILE, above) if is_a_caption else [])
    is_python = bool(python_cells(fence))
    fitting = [name for name in names if name.endswith((".py", ".pyi")) == is_python]
    return fitting[0] if len(fitting) == 1 and fitting[0] != "requirements.txt" else ""


def _files_among(fences: list[Fence]) -> Iterator[tuple[str, str]]:
    """Python blocks with no name make a server, and one script of the rest."""
    rest: list[str] = []
    for fence in fences:
        cells, name = python_cells(fence), _name_of(fence)
        if name and not cells:
            yield name, fence.content
        elif name or (cells and _SERVES.search(fence.content)):
            yield name or "server.py", with_omitted_imports(as_script(cells)[0])
        else:
            rest += [cell for cell in cells if cell not in rest]
    if (code := as_script(rest)[0]).strip():
        yield "client.py" if _PORT.search(code) else "repro.py", with_omitted_imports(code)


def _commands_among(fences: list[Fence], files: dict[str, str]) -> Iterator[str]:
    """Those that run a well-known program on one of the files, or call the local server."""
    for fence in (each for each in fences if not (python_cells(each) or _name_of(each))):
        for line in fence.content.replace("\\\n", " ").splitlines():
            command = re.sub(r"^\s*(?:.{0,60}[$%❯] |> )?(?:time )?", "", line).strip()
            program = command.partition(" ")[0]
            if program in _CLIENTS and _PORT.search(command):
                yield command
            elif re.fullmatch(r"python[\d.]*", program) and any(_uses(command, name) for name in files):
                yield command.replace(program, "python", 1)
            elif (known_provider(program) or _SERVERS.match(command)) and any(
                _uses(command, name) for name in files
            ):
                yield command


def _uses(command: str, file: str) -> bool:
    module = ".".join(PurePosixPath(file).with_suffix("").parts)
    return bool(re.search(rf"[ =/]({re.escape(file)}|{re.escape(module)})(?![\w./-])", command))


def _is_a_server(command: str, code: dict[str, str]) -> bool:
    own = [text for name, text in code.items() if command.startswith(f"python {shlex.quote(name)}")]
    return bool(_SERVERS.match(command)) or any(map(_SERVES.search, own))
