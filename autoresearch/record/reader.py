"""Read a chain of events and its notes, a run's or a journal's, while a writer may be appending."""

from collections.abc import Iterator
from typing import Self

from autoresearch.home import TrackerFolder
from autoresearch.record import anchor, chain, notes
from autoresearch.record.database import Database, TooNew
from autoresearch.record.events import Entry, Event, Kinds

_BATCH = 1000
_ROWS = "SELECT seq, CAST(body AS BLOB), CAST(hash AS BLOB) FROM events WHERE seq > ? ORDER BY seq LIMIT ?"


class Entries(list[Entry]):
    """Event number N is at index N - 1."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def event(self, seq: int) -> Event:
        return self[seq - 1].event

    def hash_at(self, seq: int) -> str:
        rows = self._database.query(_ROWS, seq - 1, 1)
        return str((rows[0][2] or b"").decode(errors="replace")) if rows else ""


class Reader:
    """`entries` holds every event before the first bad one, which `damage` names."""

    def __init__(self, folder: TrackerFolder, database: Database, kinds: Kinds) -> None:
        self.folder = folder
        self.entries = Entries(database)
        self.head = chain.GENESIS  # the hash of the last entry
        self.damage: tuple[int, str] | None = None
        self._database, self._kinds = database, kinds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def reopen(self) -> None:
        """Go on after `close`, with what was read so far."""
        self._database.reopen()

    def refresh(self) -> None:
        """Read the events that were appended since the last call."""
        anchored = self._read_anchor()  # it is written after its event, so it is read first
        self._database.catch_up()
        problem = None
        for seq, body, stored_hash in self._new_rows():
            if problem := self._add_row(seq, body or b"", stored_hash, anchored):
                break
        expected = len(self.entries) + 1
        if not problem and anchored is None:
            expected, problem = expected - 1, f"may not be the last: {self.folder.anchor} cannot be read"
        elif not problem and anchored and anchored[0] >= expected:
            problem = f"is missing: the chain was truncated, and ran to event {anchored[0]}"
        self.damage = (expected, f"event {expected} {problem}") if problem else None

    def _read_anchor(self) -> tuple[int, str] | None:
        return anchor.read(self.folder.anchor)

    def _new_rows(self) -> Iterator[tuple[int, bytes | None, bytes | None]]:
        after = len(self.entries) or -(2**63)  # a row that was given a number below 1 must be seen too
        while rows := self._database.query(_ROWS, after, _BATCH):
            yield from rows
            after = rows[-1][0]

    def _add_row(
        self, seq: int, body: bytes, stored_hash: bytes | None, anchored: tuple[int, str] | None
    ) -> str | None:
        """Returns what is wrong with the row, if it cannot be added."""
        if seq != len(self.entries) + 1:
            return f"is missing: the next one is numbered {seq}"
        head = chain.link(self.head, body)
        if head.encode() != stored_hash:
            return "was edited or moved: its hash does not follow from the event before it"
        if anchored and anchored[0] == seq and anchored[1] != head:
            return "is not the anchored head: the chain was rewritten here or earlier"
        try:
            entry = chain.decode(body, self._kinds)
        except (KeyError, TypeError):
            raise TooNew(self.folder.tracker, f"event {seq} is of a kind unknown to this one") from None
        except ValueError:
            return "is not JSON"
        if problem := self._apply(entry):
            return problem
        self.entries.append(entry)
        self.head = head
        return None

    def _apply(self, entry: Entry) -> str | None:
        """For a subclass with a state. Returns what is wrong with the entry, if it cannot be applied."""
        return None

    def rows(self) -> list[tuple[bytes, bytes]]:
        """The body and the hash of each entry, as stored."""
        return [row[1:] for row in self._database.query(_ROWS, 0, len(self.entries))]

    def note(self, entry: Entry, name: str) -> bytes | None:
        """None if the entry has no such note, or it is gone, or it does not match its digest."""
        row = notes.read(self._database, entry.seq, name) if name in entry.notes else None
        return row.content if row and chain.salted(row.salt, row.content) == entry.notes[name] else None

    def text(self, source: Entry | None, name: str) -> str | None:
        note = source and self.note(source, name)
        return note.decode(errors="replace") if note else None

    def salted_note(self, entry: Entry, name: str) -> bytes | None:
        """Its salt and then its content, unchecked."""
        row = notes.read(self._database, entry.seq, name)
        return row and row.salt + row.content

    def has_note(self, entry: Entry, name: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM notes WHERE seq = ? AND name = ?", entry.seq, name))
