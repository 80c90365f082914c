"""Acting on a run from outside its controller."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from autoresearch.config import secrets
from autoresearch.errors import Declined, Halt, InputError, StorageError, Warn
from autoresearch.home import RunFolder
from autoresearch.process.supervisor import settle
from autoresearch.record import events, inbox, lock
from autoresearch.record.run import Record
from autoresearch.record.writer import Tracker
from autoresearch.util import limits

_PATIENCE = 5  # seconds, for a controller that is busy or suspended


class Refused(Declined):
    """The run has not recorded a request, and will not."""

    def __init__(self, folder: RunFolder, why: str) -> None:
        super().__init__(
            f"Run {folder.id} did not record that: {why}. Look at `autoresearch status`, then try again."
        )


def send(folder: RunFolder, event: events.Event, **notes: str) -> Path:
    """Offer `event` to the live controller, or else record it. `is_recorded` says what became of the request."""
    request = inbox.add_request(folder, event, **notes)
    try:
        _serve(folder, request)
    except (Halt, OSError) as failure:
        if inbox.is_pending(request):
            error = failure if isinstance(failure, Halt) else StorageError(failure)
            error.args = (
                f"{error}\nThe request itself is kept, and will be recorded without being repeated.",
            )
            raise error from None
    return request


def is_recorded(folder: RunFolder, request: Path) -> bool:
    """False while it is queued, where it survives a crash. Raises Refused."""
    if inbox.is_pending(request):
        return False
    why = inbox.collect_refusal(request)
    with Record(folder) as run:
        if request.stem in run.state.requests:
            return True
    raise Refused(folder, why or "the request was removed without an answer")


def report(folder: RunFolder, event: events.Event, warn: Warn, **notes: str) -> None:
    """Have something recorded that has happened, and so cannot be taken back. Raises Refused."""
    if not is_recorded(folder, send(folder, event, **notes)):
        warn(f"Run {folder.id} has not answered, so `{event.kind}` is queued, and not in its record yet.")


def insist(folder: RunFolder, event: events.Event, **notes: str) -> None:
    """Have `event` recorded now, or else take the request back and raise."""
    request = inbox.add_request(folder, event, **notes)
    try:
        _serve(folder, request)
    finally:
        taken_back = _take_back(request)
    try:
        if not is_recorded(folder, request):
            raise lock.Busy(
                f"Run {folder.id} was held up while it recorded that. See `autoresearch status` once it goes on."
            )
    except Refused:
        if not taken_back:
            raise
        raise lock.Busy(
            f"Run {folder.id} did not answer, so nothing was recorded. Try again, or `autoresearch stop` it first."
        ) from None


def _serve(folder: RunFolder, request: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while inbox.is_pending(request) and time.monotonic() < deadline:
        with suppress(lock.Busy), lock.writing(folder), Tracker(folder) as tracker:
            tracker.answer_requests()
        if inbox.is_pending(request):
            time.sleep(0.05)


def _take_back(request: Path) -> bool:
    with inbox.claim(request) as content:
        if content is not None:
            request.unlink()
            return True
    return False


def _ask_to_stop(folder: RunFolder, event: events.Event) -> Path:
    """A run that has stopped already records nothing, and that is no refusal."""
    request = send(folder, event)
    if why := inbox.collect_refusal(request):
        raise Refused(folder, why)
    return request


def stop(folder: RunFolder) -> None:
    """Returns when no process of the run is left."""
    pid = lock.controller_pid(folder)
    with suppress(OSError):
        if pid and not lock.other_host(folder):
            # After Ctrl-Z it could not read the request, and may hold the record.
            os.kill(pid, signal.SIGCONT)
    Record(folder).close()  # a newer release's run is left untouched
    request = _ask_to_stop(folder, events.RunEnded("stopped", "stop"))
    if inbox.is_pending(request):  # a controller may have started meanwhile
        pid = pid or lock.controller_pid(folder)
    while pid and lock.controller_pid(folder) == pid:
        time.sleep(0.02)
    with suppress(lock.Busy), lock.writing(folder):
        settle(folder.supervisors)


def stop_after(folder: RunFolder, on_progress: Callable[[Record], None]) -> None:
    Record(folder).close()
    if lock.controller_pid(folder):
        _ask_to_stop(folder, events.StopRequested())
        wait(folder, on_progress, None)


def steer(folder: RunFolder, text: str) -> bool:
    """Whether it is recorded, and not only queued."""
    with Record(folder) as run:
        config = run.state.config
    if not config.has_briefs:
        raise InputError("The tuner reads no brief, so it cannot be steered. Start a run with other ranges.")
    if not text.strip() or len(text) > limits.GUIDANCE_CHARACTERS:
        raise InputError(
            f"Give the guidance as 1 to {limits.GUIDANCE_CHARACTERS:,} characters. More belongs in a `context` file."
        )
    hidden = secrets.redactor(config).hide_text(text.strip())
    return is_recorded(folder, send(folder, events.Steered(), text=hidden))


def wait(folder: RunFolder, on_progress: Callable[[Record], None], timeout: float | None) -> None:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    with Record(folder) as followed:
        for _ in followed.follow():
            on_progress(followed)
            if time.monotonic() > deadline:
                return
