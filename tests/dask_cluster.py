"""A real Dask scheduler and real workers, each with a home of its own, that listen on loopback only."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.harness import until

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_UNWATCHED = {  # Dask's watch on itself is most of what an idle cluster costs
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
}


def without(package, folder):
    """A PYTHONPATH under which `package` is as if it were not installed."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules[{package!r}] = None\n")
    return {"PYTHONPATH": str(folder)}


class Dask:
    def __init__(self, root, **env):
        self.root, self.processes, self.homes = root, {}, {}
        self.root.mkdir(exist_ok=True)
        self.env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | _UNWATCHED | env

    def _start(self, name, program, arguments, env):
        folder = self.root / name
        folder.mkdir(exist_ok=True)
        command = [sys.executable, "-P", "-m", f"distributed.cli.{program}", *_LOOPBACK, *map(str, arguments)]
        with (folder / "log").open("wb") as log:
            env = self.env | {"HOME": str(folder)} | env
            self.processes[name] = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)

    def scheduler(self, *arguments, port=0):
        """It has no autoresearch, which it must not need."""
        card = self.root / "scheduler.json"
        card.unlink(missing_ok=True)
        options = ["--port", port, "--scheduler-file", card, *arguments]
        self._start("scheduler", "dask_scheduler", options, without("autoresearch", self.root / "bare"))
        until(lambda: card.exists() and card.read_text().endswith("}"), "the scheduler")
        self.address = json.loads(card.read_text())["address"]
        return self

    def worker(self, name, *arguments, threads=1, **env):
        self.homes[name] = self.root / name / "state"
        options = ["--no-nanny", "--nthreads", threads, "--death-timeout", 60]
        options += ["--local-directory", self.root / name / "dask"]
        env |= {"AUTORESEARCH_HOME": str(self.homes[name])}
        self._start(name, "dask_worker", [self.address, *options, *arguments], env)

    def ready(self, *names):
        for name in names:
            process = self.processes[name]
            until(
                lambda name=name, process=process: "Registered to" in self.log(name) or process.poll(), name
            )
            assert process.poll() is None, self.log(name)

    def log(self, name):
        return (self.root / name / "log").read_text()

    def work_folders(self):
        return [path for home in self.homes.values() for path in home.glob("cluster/runs/*")]

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def close(self):
        for name in self.processes:
            self.kill(name)
