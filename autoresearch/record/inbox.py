"""A run's requests: events that other processes leave for the holder of its lock to record.

A request's file goes once its event is recorded. If it cannot be, the file is replaced by a refusal,
which stays until someone has been told.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from autoresearch.home import RunFolder
from autoresearch.record import chain
from autoresearch.record.events import Event
from autoresearch.util import files


def leave_request(folder: RunFolder, event: Event, **notes: str) -> Path:
    """Ask the holder of the run's lock, now or later, to record `event`."""
    path = folder.requests / f"{time.time_ns():020}-{os.urandom(4).hex()}.json"
    folder.requests.mkdir(exist_ok=True)
    files.write_json(path, chain.encode_event(event) | {"notes": notes})
    return path


def pending_requests(folder: RunFolder) -> list[Path]:
    return _listed(folder, ".json")


@contextmanager
def claim(request: Path) -> Iterator[bytes | None]:
    """Its content, or None if it has gone or another has it. So it is answered or taken back, never both."""
    with ExitStack() as held:
        content = None
        with suppress(FileNotFoundError, BlockingIOError):
            file = held.enter_context(open(request, "r+b"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            content = request.read_bytes()
        yield content


def refuse(request: Path, content: bytes, why: str) -> str:
    """Returns a warning that says so."""
    path = request.with_suffix(".refused")
    files.write_json(path, {"why": why, "request": content.decode(errors="replace")})
    request.unlink(missing_ok=True)
    return f"A request to this run was not recorded: {why}."


def collect_refusal(request: Path) -> str | None:
    """Why it was refused, for its sender."""
    path = request.with_suffix(".refused")
    why = _why(path)
    path.unlink(missing_ok=True)
    return why


def uncollected(folder: RunFolder) -> list[str]:
    """A warning for each refusal whose sender did not stay to hear it."""
    return [
        f"A request to this run was not recorded: {why}. It is in {path}. "
        "Give its command again if you still want it, and delete that file."
        for path in _listed(folder, ".refused")
        if (why := _why(path))
    ]


def _why(path: Path) -> str | None:
    try:
        return str(json.loads(path.read_bytes())["why"])
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        return "the reason cannot be read"


def _listed(folder: RunFolder, suffix: str) -> list[Path]:
    try:
        names = os.listdir(folder.requests)
    except FileNotFoundError:
        return []
    return [folder.requests / name for name in sorted(names) if name[0].isdigit() and name.endswith(suffix)]
