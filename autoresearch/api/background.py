"""A controller that goes on beside its caller: in a process that outlives its terminal, or in a thread."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from autoresearch.errors import Declined, Error, InputError, StorageError, Warn
from autoresearch.home import RunFolder, home
from autoresearch.launch import controller as make_controller
from autoresearch.process.supervisor import python_calling

if TYPE_CHECKING:
    from autoresearch.search.controller import Controller


def launch(folder: RunFolder, resuming: bool, limits: dict[str, float], warn: Warn) -> None:
    """Returns once the controller holds the lock and has reconciled the run, or has ended."""
    log = folder.path / "controller.log"
    with log.open("ab") as errors:
        said = subprocess.run(
            python_calling(__name__, str(folder.path), json.dumps([resuming, limits])),
            env=os.environ | {"AUTORESEARCH_HOME": str(home())},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
            check=False,
        ).stdout
    for kind, message in map(json.loads, said.splitlines()):
        if kind == "warning":
            warn(message)
        elif kind == "started":
            return
        else:
            raise (InputError if kind == "input" else Declined)(message)
    raise Declined(f"The controller died as it started. See {log}, then `autoresearch resume`.")


def in_a_thread(controller: "Controller") -> None:
    """As `launch`, for a proposer that only this process has. If the process ends, the run is interrupted."""
    from autoresearch.api.ending import see_through

    begun: Future[None] = Future()

    def control() -> None:
        try:
            see_through(controller)
        except BaseException as error:
            if begun.done():
                raise
            begun.set_exception(error)
        if not begun.done():
            begun.set_result(None)

    controller.on_start = lambda: begun.set_result(None)
    threading.Thread(target=control, name=f"autoresearch {controller.folder.id}", daemon=True).start()
    begun.result()


def main() -> None:
    if os.fork():  # so that the launcher is left with no child to reap
        os._exit(0)
    from autoresearch.api.ending import see_through

    def say(kind: str, message: str = "") -> None:
        with suppress(BrokenPipeError):
            os.write(1, json.dumps([kind, message]).encode() + b"\n")

    def let_go() -> None:
        say("started")
        os.dup2(2, 1)
        os.chdir("/")

    folder = RunFolder(Path(sys.argv[1]))
    resuming, limits = json.loads(sys.argv[2])
    try:
        see_through(
            make_controller(folder, resuming, limits, lambda message: say("warning", message), let_go)
        )
    except Error as error:
        say("input" if isinstance(error, InputError) else "declined", str(error))
    except OSError as error:
        say("declined", str(StorageError(error)))
    else:
        say("started")
