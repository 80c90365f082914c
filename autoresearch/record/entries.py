"""A tracker's entries as a sequence. The latest are in memory, and the others are read when they are asked for."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import overload
from weakref import WeakValueDictionary

from autoresearch.record import chain
from autoresearch.record.database import Damaged, Database
from autoresearch.record.events import Entry, Event, Kinds

_BATCH = 1000
_BEFORE_ALL = -(2**63)  # a row that was given a number below 1 must be seen too
_ROWS = "SELECT seq, CAST(body AS BLOB), CAST(hash AS BLOB) FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
# As `append` spells a row. Neither a tab nor a line feed can be in a body.
_JOINED = """
    SELECT count(*), CAST(group_concat(seq || char(9) || hash || char(9) || body, char(10)) AS BLOB)
    FROM events WHERE seq > ? AND seq <= ?
"""


class Entries(Sequence[Entry]):
    def __init__(self, database: Database, kinds: Kinds) -> None:
        self.head, self.kinds = chain.GENESIS, kinds
        self._database = database
        self._earlier, self._latest = 0, list[Entry]()
        self._hasher = hashlib.blake2b(digest_size=32)
        # Samples are told apart by identity, so an event that is in use is never decoded a second time.
        self._in_use: WeakValueDictionary[int, Event] = WeakValueDictionary()

    @property
    def digest(self) -> str:
        """Of every row so far. It is much quicker to check than their links are, one by one."""
        return self._hasher.hexdigest()

    def append(self, entry: Entry, body: bytes, head: str) -> None:
        self._latest.append(entry)
        self._in_use[entry.seq] = entry.event
        self._hasher.update(b"%d\t%s\t%s\n" % (entry.seq, head.encode(), body))
        self.head = head

    def skip(self, count: int, digest: str) -> bool:
        """Take the first rows without decoding them, if they are the very ones that had this digest."""
        hasher, found = self._hasher.copy(), 0
        for start in range(0, count, _BATCH):
            ((rows, joined),) = self._database.query(
                _JOINED, start or _BEFORE_ALL, min(start + _BATCH, count)
            )
            hasher.update(joined or b"")
            hasher.update(b"\n")
            found += rows
        if (found, hasher.hexdigest()) != (count, digest):
            return False
        self._earlier, self._hasher, self.head = count, hasher, self.hash_at(count)
        return True

    def unread(self) -> Iterator[tuple[int, bytes | None, bytes | None]]:
        """The number, body and hash of each row after the last that was appended, unchecked."""
        after = len(self) or _BEFORE_ALL
        while rows := self._database.query(_ROWS, after, _BATCH):
            yield from rows
            after = rows[-1][0]

    def hash_at(self, seq: int) -> str:
        rows = self._database.query(_ROWS, seq - 1, 1)
        return str((rows[0][2] or b"").decode(errors="replace")) if rows else ""

    def forget(self) -> None:
        self._earlier, self._latest = len(self), []

    def numbers(self) -> dict[int, int]:
        """The `seq` of each event that is in use, by its `id`."""
        return {id(event): seq for seq, event in self._in_use.items()}

    def event(self, seq: int) -> Event:
        return self._in_use.get(seq) or self[seq - 1].event

    def __len__(self) -> int:
        return self._earlier + len(self._latest)

    def __iter__(self) -> Iterator[Entry]:
        start = 0
        while batch := self[start : start + _BATCH]:
            yield from batch
            start += len(batch)

    @overload
    def __getitem__(self, index: int) -> Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[Entry]: ...
    def __getitem__(self, index: int | slice) -> Entry | list[Entry]:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        return self._latest[place - self._earlier] if place >= self._earlier else self._read(place + 1)

    def _read(self, seq: int) -> Entry:
        rows = {
            number: (body or b"", head or b"")
            for number, body, head in self._database.query(_ROWS, seq - 2, 2)
        }
        previous = rows.get(seq - 1, (b"", chain.GENESIS.encode()))[1].decode(errors="replace")
        body, head = rows.get(seq, (b"", b""))
        if chain.link(previous, body).encode() != head:
            raise Damaged(f"something else changed {self._database.path} at event {seq}")
        entry = chain.decode(body, self.kinds)
        event = self._in_use.setdefault(seq, entry.event)
        return entry if event is entry.event else replace(entry, event=event)
