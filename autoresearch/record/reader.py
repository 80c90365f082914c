"""Reading a chain of events and its notes, a run's or a journal's. A writer may be at work meanwhile."""

from typing import Self

from autoresearch.home import TrackerFolder
from autoresearch.record import anchor, chain, notes
from autoresearch.record.database import Database, TooNew
from autoresearch.record.entries import Entries
from autoresearch.record.events import Entry, Kinds


class Reader:
    """`entries` holds every event before the first bad one, which `damage` names."""

    def __init__(self, folder: TrackerFolder, database: Database, kinds: Kinds) -> None:
        self.folder = folder
        self.damage: tuple[int, str] | None = None
        self.entries = Entries(database, kinds)
        self._database = database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def head(self) -> str:
        return self.entries.head

    def refresh(self) -> None:
        """Take in what was appended since the last look."""
        # The anchor is written after its event, so it is read before.
        anchored = self._anchored()
        problem = None
        for seq, body, stored in self.entries.unread():
            if problem := self._take(seq, body or b"", stored, anchored):
                break
        expected = len(self.entries) + 1
        if not problem and anchored is None:
            expected, problem = expected - 1, f"may not be the last: {self.folder.anchor} cannot be read"
        elif not problem and anchored and anchored[0] >= expected:
            problem = f"is missing: the chain was truncated, and ran to event {anchored[0]}"
        self.damage = (expected, f"event {expected} {problem}") if problem else None

    def _anchored(self) -> tuple[int, str] | None:
        return anchor.read(self.folder.anchor)

    def _take(
        self, seq: int, body: bytes, stored: bytes | None, anchored: tuple[int, str] | None
    ) -> str | None:
        if seq != len(self.entries) + 1:
            return f"is missing: the next one is numbered {seq}"
        head = chain.link(self.head, body)
        if head.encode() != stored:
            return "was edited or moved: its hash does not follow from the event before it"
        if anchored and anchored[0] == seq and anchored[1] != head:
            return "is not the anchored head: the chain was rewritten here or earlier"
        try:
            entry = chain.decode(body, self.entries.kinds)
        except (KeyError, TypeError):
            raise TooNew(self.folder.tracker, f"event {seq} is of a kind unknown to this one") from None
        except ValueError:
            return "is not JSON"
        return self._accept(entry, body, head)

    def _accept(self, entry: Entry, body: bytes, head: str) -> str | None:
        """What is wrong with an entry whose link holds, if anything is."""
        self.entries.append(entry, body, head)
        return None

    def note(self, entry: Entry, name: str) -> bytes | None:
        """None if the entry has no such note, or it is gone, or it is not what the chain says."""
        row = notes.read(self._database, entry.seq, name) if name in entry.notes else None
        return row.content if row and chain.salted(row.salt, row.content) == entry.notes[name] else None

    def salted_note(self, entry: Entry, name: str) -> bytes | None:
        """Its salt and then its content, unchecked."""
        row = notes.read(self._database, entry.seq, name)
        return row and row.salt + row.content

    def rows(self) -> list[tuple[bytes, bytes]]:
        """The body and the hash of each entry, as stored."""
        columns = "CAST(body AS BLOB), CAST(hash AS BLOB)"
        return self._database.query(f"SELECT {columns} FROM events ORDER BY seq LIMIT ?", len(self.entries))

    def text(self, source: Entry | None, name: str) -> str | None:
        note = source and self.note(source, name)
        return note.decode(errors="replace") if note else None

    def has_note(self, entry: Entry, name: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM notes WHERE seq = ? AND name = ?", entry.seq, name))
