"""The steps that add an event to a run's chain or a journal's: `seal`, `insert`, then `move_anchor`."""

import os
import time

from autoresearch.errors import StorageError
from autoresearch.home import TrackerFolder
from autoresearch.record import anchor, chain
from autoresearch.record.database import Damaged, Database
from autoresearch.record.events import Entry, Event
from autoresearch.record.notes import Row

Note = str | bytes | None


def seal(
    seq: int, event: Event, elapsed: float, notes: dict[str, Note], request: str | None
) -> tuple[Entry, bytes, list[Row]]:
    """Returns the entry, its stored body and its notes.

    The entry is decoded from that body, so that the writer's state is exactly what a reader's will be.
    """
    rows = [Row(name, os.urandom(chain.SALT_BYTES), _encoded(note)) for name, note in notes.items() if note]
    digests = {row.name: chain.salted(row.salt, row.content) for row in rows}
    body = chain.encode(Entry(seq, event, round(time.time(), 3), elapsed, digests, request)).encode()
    return chain.decode(body, event.kinds), body, rows


def _encoded(note: str | bytes) -> bytes:
    return note if isinstance(note, bytes) else note.encode(errors="backslashreplace")


def insert(database: Database, entry: Entry, body: bytes, notes: list[Row], previous: str) -> str:
    """Within a transaction. Returns the new head."""
    last = database.query("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1") or [(0, chain.GENESIS)]
    if last != [(entry.seq - 1, previous)]:
        raise changed(database, entry.seq - 1)
    head = chain.link(previous, body)
    database.query("INSERT INTO events VALUES (?, ?, ?)", entry.seq, body.decode(), head)
    for note in notes:
        database.query("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", entry.seq, *note)
    return head


def changed(database: Database, seq: int) -> Damaged:
    return Damaged(f"something else changed {database.path} after event {seq}")


def move_anchor(folder: TrackerFolder, seq: int, head: str) -> None:
    try:
        anchor.write(folder.anchor, seq, head)
    except OSError as error:
        raise StorageError(f"{folder.anchor}: {error.strerror}") from None
