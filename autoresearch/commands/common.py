"""Helpers for the commands' Python functions."""

import logging
import os
import sys
from collections.abc import Callable

from autoresearch.errors import Notice, Warn
from autoresearch.record import inbox
from autoresearch.record.run import Record
from autoresearch.search import runs
from autoresearch.views import documents, layout, phrases
from autoresearch.views.layout import hanging

StrPath = str | os.PathLike[str]
OnProgress = Callable[[Record], None]


def ignore(_: object) -> None:
    pass


def log(message: str) -> None:
    """The default `warn`."""
    level = logging.INFO if isinstance(message, Notice) else logging.WARNING
    logging.getLogger("autoresearch").log(level, message)


def open_record(run: str | None, warn: Warn) -> Record:
    """Open a run for reading, and warn of anything that makes its record less reliable."""
    record = Record(runs.find(run, to_read=True))
    if record.damage:
        warn(f"The run's record is damaged: {record.damage[1]}. Only what came before is used.")
    if exposure := documents.exposure(record.state):
        warn(f"{exposure}.")
    for refusal in inbox.unread_refusals(record.folder):
        warn(refusal)
    return record


def result_heading(record: Record) -> str:
    """Goes above any list of scores, so that none of them is mistaken for a proven gain."""
    with layout.fitting(layout.width_of(sys.stdout)):
        return hanging("Result of the run: ", phrases.result(record))
