"""What the functions of several commands share."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from autoresearch.api.results import Status
from autoresearch.errors import Warn as Warn
from autoresearch.home import RunFolder
from autoresearch.record import inbox
from autoresearch.record.run import Record
from autoresearch.search import runs as finder
from autoresearch.views import documents, terminal

if TYPE_CHECKING:
    from autoresearch.search.controller import Controller

Place = str | os.PathLike[str]
OnProgress = Callable[[Record], None]


def ignore(_: object) -> None:
    pass


def log(message: str) -> None:
    """Where warnings go unless the caller takes them."""
    import logging

    logging.getLogger("autoresearch").warning(message)


def to_measure(run: str | None, scheduler: str | None) -> RunFolder:
    """The run that a command is about to measure in, moved to the `scheduler` if one is given."""
    from autoresearch import launch as requests

    folder = finder.find(run)
    Record(folder).close()  # a newer release's run is left untouched
    if scheduler is not None:
        requests.relocate(folder, scheduler)
    return folder


def drive(controller: "Controller", background: bool) -> Status:
    from autoresearch.api.background import in_a_thread, launch
    from autoresearch.api.ending import see_through

    if background and controller.function:
        in_a_thread(controller)
    elif background:
        launch(controller.folder, controller.resuming, controller.limits, controller.warn)
    else:
        see_through(controller)
    return Status(documents.status(controller.folder))


def open_record(run: str | None, warn: Warn, on_result: Warn = ignore) -> Record:
    """`on_result` is told the run's result, in a phrase."""
    record = Record(finder.find(run, to_read=True))
    if record.damage:
        warn(f"The run's record is damaged: {record.damage[1]}. Only what came before is used.")
    if exposure := documents.exposure(record.state):
        warn(f"{exposure}.")
    for refusal in inbox.uncollected(record.folder):
        warn(refusal)
    on_result(terminal.result(record))
    return record
