"""A real Dask scheduler and real workers, each with a home of its own, that listen on loopback only."""

import importlib
import json
import multiprocessing
import os
import sys
from contextlib import contextmanager
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

from tests import forked
from tests.harness import until

# So that the processes that a worker starts run this checkout, whichever one is installed.
_CHECKOUT = str(Path(__file__).parents[1])
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_UNWATCHED = {  # Dask's watch on itself is most of what an idle cluster costs
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "10s",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
}


@contextmanager
def preloaded():
    """Meanwhile every fork is of a process that has imported Dask too, which other tests should not pay for."""
    server = forkserver.ForkServer()
    server.set_forkserver_preload(
        ["tests.preloaded", "distributed.cli.dask_scheduler", "distributed.cli.dask_worker", __name__]
    )
    with (
        mock.patch.object(forkserver, "connect_to_new_process", server.connect_to_new_process),
        mock.patch.object(forked, "PRELUDE", "import dask.config; dask.config.refresh()"),
    ):
        yield


def _main(program, arguments, folder, env):
    import dask.config

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for number in (1, 2):
        os.dup2(os.open("log", os.O_WRONLY | os.O_APPEND), number)
    module = f"distributed.cli.{program}"
    if env["PYTHONPATH"] != _CHECKOUT:  # which only a new Python reads
        os.execv(sys.executable, [sys.executable, "-P", "-m", module, *arguments])
    if program == "dask_scheduler":
        sys.modules.update({name: None for name in sys.modules if name.startswith("autoresearch")})
    dask.config.refresh()
    importlib.import_module(module).main(arguments)


def without(package, folder):
    """A PYTHONPATH under which `package` is as if it were not installed."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules[{package!r}] = None\n")
    return {"PYTHONPATH": f"{folder}{os.pathsep}{_CHECKOUT}"}


class Dask:
    def __init__(self, root, **env):
        self.root, self.processes, self.homes = root, {}, {}
        self.root.mkdir(exist_ok=True)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env = {"PATH": path, "PYTHONPATH": _CHECKOUT} | _UNWATCHED | env

    def _start(self, name, program, arguments, env):
        folder = self.root / name
        folder.mkdir(exist_ok=True)
        (folder / "log").write_text("")
        arguments, env = [*_LOOPBACK, *map(str, arguments)], self.env | {"HOME": str(folder)} | env
        self.processes[name] = multiprocessing.get_context("forkserver").Process(
            target=_main, args=(program, arguments, folder, env)
        )
        self.processes[name].start()

    def scheduler(self, *arguments, port=0):
        """It has no autoresearch, which it must not need."""
        card = self.root / "scheduler.json"
        card.unlink(missing_ok=True)
        options = ["--port", port, "--scheduler-file", card, *arguments]
        self._start("scheduler", "dask_scheduler", options, {})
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
                lambda name=name, process=process: "Registered to" in self.log(name) or process.exitcode, name
            )
            assert process.is_alive(), self.log(name)

    def log(self, name):
        return (self.root / name / "log").read_text()

    def work_folders(self):
        return [path for home in self.homes.values() for path in home.glob("cluster/runs/*")]

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].join()

    def close(self):
        for name in self.processes:
            self.kill(name)
