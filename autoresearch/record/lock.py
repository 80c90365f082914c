"""The locks that give a run one writer, and show others whether its controller is alive.

The kernel drops a lock when its holder dies, so a reused process id can never pass for a controller.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from autoresearch.errors import Declined
from autoresearch.home import RunFolder

# The controller's lock file holds its status. That is overwritten in place, which works on a full disk.
_STATUS_BYTES = 4096
_TIMEOUT_SECONDS = 30


class Busy(Declined):
    pass


def prepare(folder: RunFolder) -> None:
    (folder.path / "writer.lock").touch()
    (folder.path / "controller.lock").write_bytes(b"{}".ljust(_STATUS_BYTES))


def _try(file: IO[bytes], mode: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, mode | fcntl.LOCK_NB)
        return True
    return False


def _open(path: Path) -> IO[bytes]:
    return open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)


@contextmanager
def writing(folder: RunFolder) -> Iterator[None]:
    """Wait for a brief writer, such as `export` or `gc`, but not for a controller."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    with _open(folder.path / "writer.lock") as file:
        while not _try(file, fcntl.LOCK_EX):
            if pid := controller_pid(folder):
                raise Busy(
                    f"Run {folder.id} is already running (pid {pid}). "
                    "Use `autoresearch wait`, or `autoresearch stop` first."
                )
            if time.monotonic() >= deadline:
                raise Busy(f"Another command is writing to run {folder.id}. Try again when it is done.")
            time.sleep(0.02)
        yield


@contextmanager
def wait_for_lock(path: Path) -> Iterator[None]:
    """Wait for this lock, however long it takes."""
    with _open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def submitting(folder: RunFolder) -> AbstractContextManager[None]:
    return wait_for_lock(folder.path / "submitter.lock")


@contextmanager
def controlling(folder: RunFolder) -> Iterator[None]:
    """Show this process as the run's controller. It must be `writing`."""
    with _open(folder.path / "controller.lock") as file:
        write_controller_status(folder, pid=os.getpid())
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def write_controller_status(folder: RunFolder, **fields: object) -> None:
    with _open(folder.path / "controller.lock") as file:
        file.write(json.dumps(fields).encode().ljust(_STATUS_BYTES))


def update_controller_status(folder: RunFolder, **fields: object) -> None:
    write_controller_status(folder, **read_controller_status(folder) | fields)


def read_controller_status(folder: RunFolder) -> dict[str, Any]:
    """The last controller's id, what it waits for, and why it halted if the tracker could not take that."""
    with suppress(OSError, ValueError):
        return dict(json.loads((folder.path / "controller.lock").read_bytes()))
    return {}


def controller_pid(folder: RunFolder) -> int | None:
    with suppress(FileNotFoundError), open(folder.path / "controller.lock", "rb") as file:
        if not _try(file, fcntl.LOCK_SH):
            return read_controller_status(folder).get("pid")
    return None
