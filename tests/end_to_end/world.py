"""Generated repositories, a local index, and the real command run against them.

Workloads print a cost that the package under test dictates, so no verdict depends on the machine.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import threading
import zipfile
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.end_to_end.forked import run_forked

COMMAND = str(Path(sys.executable).with_name("perf-bisect"))
SCRIPT = "import lib\nprint(f'step: {lib.COST} ms')\n"

BACKEND = """\
import os, pathlib, tomllib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    name, version = project["name"], project["version"]
    if os.path.exists("steps.py"):
        exec(open("steps.py").read(), {})
    file, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info/"
    with zipfile.ZipFile(os.path.join(wheel_directory, file), "w") as wheel:
        for path in sorted(pathlib.Path(name).rglob("*")):
            if path.is_file() and ".git" not in path.parts:
                wheel.write(path)
        requires = "".join(f"Requires-Dist: {each}\\n" for each in project.get("dependencies", []))
        head = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n"
        wheel.writestr(info + "METADATA", head + requires)
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "RECORD", "".join(n + ",,\\n" for n in wheel.namelist() + [info + "RECORD"]))
    with open(os.environ["BUILDS_LOG"], "a") as log:
        log.write(os.popen("git rev-parse HEAD 2>/dev/null").read())
    return file
"""


def pyproject(name="lib", version="1.0", requires=()):
    return (
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = {json.dumps(list(requires))}\n'
    )


def costing(cost, note=""):
    return f"COST = {cost}  # {note}\n"


class Repo:
    def __init__(self, path, name="lib"):
        self.path, self.name = path, name
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.write({"pyproject.toml": pyproject(name), "backend.py": BACKEND})
        self.count = 0

    def git(self, *arguments):
        command = ["git", "-C", self.path, "-c", "protocol.file.allow=always", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def write(self, files):
        for name, text in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(textwrap.dedent(text))

    def commit(self, cost=None, files=None, tag=None, subject=None):
        """Without a cost, only `files` change."""
        self.count += 1
        if cost is not None:
            self.write({f"{self.name}/__init__.py": costing(cost, self.count)})
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject or f"Change {self.count}")
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")

    def line(self, *costs):
        return [self.commit(cost) for cost in costs]


class Index:
    """A JSON simple index on loopback."""

    def __init__(self):
        self.files, self.projects, self.requests = {}, {}, []
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self, send_body=True):
                index.requests.append(self.path)
                kind, name = self.path.strip("/").split("/")
                if kind == "simple" and name in index.projects:
                    page = {"meta": {"api-version": "1.1"}, "name": name, "files": index.projects[name]}
                    body = json.dumps(page).encode()
                else:
                    body = index.files.get(name)
                self.send_response(200 if body else 404)
                self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
                self.send_header("Content-Length", str(len(body or b"")))
                self.end_headers()
                self.wfile.write(body if body and send_body else b"")

            def do_HEAD(self):
                self.do_GET(send_body=False)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/simple"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def wheel(
        self, name, version, code="", requires=(), files=None, tag="py3-none-any", metadata="", **listing
    ):
        module = name.replace("-", "_")
        info = f"{module}-{version}.dist-info/"
        contents = files or {f"{module}/__init__.py": textwrap.dedent(code)}
        head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
        contents = contents | {
            info + "METADATA": head + "".join(f"Requires-Dist: {each}\n" for each in requires),
            info + "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        contents[info + "RECORD"] = "".join(f"{file},,\n" for file in [*contents, info + "RECORD"])
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for file, text in contents.items():
                archive.writestr(file, text)
        self._add(name, f"{module}-{version}-{tag}.whl", buffer.getvalue(), **listing)

    def sdist(self, name, version, code, steps=""):
        contents = {"pyproject.toml": pyproject(name, version), "backend.py": BACKEND, "steps.py": steps}
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
            for file, text in (contents | {f"{name}/__init__.py": code}).items():
                member = tarfile.TarInfo(f"{name}-{version}/{file}")
                member.size, member.mtime = len(text.encode()), 1_700_000_000
                archive.addfile(member, io.BytesIO(text.encode()))
        self._add(name, f"{name}-{version}.tar.gz", buffer.getvalue())

    def releases(self, costs, name="lib"):
        for version, cost in costs.items():
            self.wheel(name, version, costing(cost))

    def _add(self, name, filename, content, date="2020-01-01", yanked=False):
        self.files[filename] = content
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": {}, "yanked": yanked}
        self.projects.setdefault(name, []).append(entry | {"upload-time": f"{date}T12:00:00Z"})

    def close(self):
        self.server.shutdown()
        self.server.server_close()


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def result(self):
        assert (self.folder / "result.json").exists(), self.stderr
        return json.loads((self.folder / "result.json").read_text())

    @property
    def markdown(self):
        return (self.folder / "report.md").read_text()

    @property
    def culprit(self):
        assert (self.status, self.result["outcome"]) == (0, "found"), self.stdout + self.stderr
        (only,) = self.result["culprits"]
        return only

    @property
    def notes(self):
        return " ".join(self.result["notes"])

    def failed_with(self, status, *phrases):
        assert "Traceback" not in self.stderr.replace("    Traceback", ""), self.stderr
        assert self.status == status, self.stdout + self.stderr
        return all(phrase in self.stderr.partition("Error: ")[2] for phrase in phrases)


class World:
    def __init__(self, folder):
        self.folder, self.index = folder, Index()
        self.cwd = folder / "work"
        self.cwd.mkdir()
        self.write("repro.py", SCRIPT)
        (folder / "active").mkdir()
        self.env = {name: value for name, value in os.environ.items() if "INDEX" not in name} | {
            "PERF_BISECT_CACHE_DIR": str(folder / "cache"),
            "UV_DEFAULT_INDEX": self.index.url,
            "UV_NO_CONFIG": "1",
            "UV_HTTP_RETRIES": "0",
            "VIRTUAL_ENV": str(folder / "active"),
            "OUTSIDE": str(folder),  # where workloads append what a test wants to know
            "BUILDS_LOG": str(folder / "builds.log"),
        }
        self.runs = 0

    def repo(self, name="lib"):
        return Repo(self.folder / f"{name}-checkout", name)

    def write(self, name, text):
        path = self.cwd / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def builds(self):
        log = self.folder / "builds.log"
        return log.read_text().split() if log.exists() else []

    def _with_output(self, words):
        """Each run's reports go to a new folder."""
        self.runs += 1
        output = self.folder / f"output-{self.runs}"
        words = [str(word) for word in words]
        if words[0] not in ("verify", "cache", "doctor"):
            at = 0 if words[0].startswith("-") else 1
            words[at:at] = ["--output", str(output)]
        return words, output

    def start(self, *words, **popen):
        words, output = self._with_output(words)
        options = {"cwd": self.cwd, "env": self.env, "stdin": subprocess.DEVNULL, "text": True} | popen
        process = subprocess.Popen(
            [COMMAND, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
        )
        process.output = output
        return process

    @staticmethod
    def finish(process):
        stdout, stderr = process.communicate(timeout=400)
        return Outcome(process.returncode, stdout, stderr, process.output)

    def run(self, *words, **popen):
        """Forked, unless it matters how the command is started."""
        if popen or "PYTHONPATH" in self.env:
            return self.finish(self.start(*words, **popen))
        words, output = self._with_output(words)
        with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
            status = run_forked(words, self.cwd, self.env, [stdout.name, stderr.name])
            return Outcome(status, stdout.read(), stderr.read(), output)

    def bisect(self, good, bad, *options, workload=("repro.py",), **popen):
        return self.run("--good", good, "--bad", bad, *options, *workload, **popen)
