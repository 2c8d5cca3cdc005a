"""A real scheduler and real workers on loopback."""

import json
import subprocess
import sys
import time
from pathlib import Path

DASK = str(Path(sys.executable).with_name("dask"))


class Cluster:
    def __init__(self, folder, env):
        self.folder, self.env, self.workers = folder, env, []
        folder.mkdir()
        announcement = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", announcement)
        self._wait_until(lambda: announcement.exists() and announcement.read_text().endswith("}"))
        self.address = json.loads(announcement.read_text())["address"]

    def add_workers(self, count, **variables):
        options = "--nthreads", "1", "--no-nanny", "--local-directory", self.folder
        self.workers += [self._start("worker", self.address, *options, **variables) for _ in range(count)]
        self._wait_until(lambda: self.log().count("Registered to") >= len(self.workers))

    def log(self):
        return (self.folder / "log").read_text()

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def _start(self, role, *words, **variables):
        command = [
            DASK,
            role,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            *words,
        ]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command, env=self.env | variables, cwd=self.folder, stdout=log, stderr=log
            )

    def _wait_until(self, condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.1)
