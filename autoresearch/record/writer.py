"""Append events to a run's record. Only the process that holds the run's lock may do so."""

import json
import time
from contextlib import closing, suppress
from pathlib import Path

import autoresearch
from autoresearch.errors import Halt, Warn
from autoresearch.home import RunFolder
from autoresearch.record import anchor, chain, events, inbox
from autoresearch.record.append import Note, changed, insert, move_anchor, seal
from autoresearch.record.database import Damaged, Database
from autoresearch.record.events import Entry, Event
from autoresearch.record.notes import Packer, Row
from autoresearch.record.run import Record
from autoresearch.record.transitions.rules import IllegalTransition
from autoresearch.util import files


class Tracker(Record):
    """After an append that failed, `state` may be ahead of the file: open the tracker again."""

    def __init__(self, folder: RunFolder) -> None:
        super().__init__(folder, Database(folder.tracker, write=True))
        try:
            if self.damage:
                raise Damaged(self.damage[1])
            # A crash may have come between an event and its anchor.
            if anchor.read(folder.anchor) != (len(self.entries), self.head):
                move_anchor(folder, len(self.entries), self.head)
        except BaseException:
            self.close()
            raise
        self._inode = folder.tracker.stat().st_ino
        self._clock_zero: float | None = None
        self._packer = Packer()

    def close(self) -> None:
        with suppress(OSError):  # an anchor that is behind is still valid
            files.sync(self.folder.anchor)
        super().close()

    @staticmethod
    def create(folder: RunFolder, event: events.RunStarted, **notes: Note) -> None:
        entry, body, rows = seal(1, event, 0.0, notes, None)
        with closing(Database(folder.tracker, create=True)) as database:
            _write(folder, database, entry, body, rows, chain.GENESIS)

    def start_clock(self) -> None:
        """From now on time counts against the budget. It does not while the machine sleeps."""
        self._clock_zero = time.monotonic() - self.state.last.elapsed

    @property
    def elapsed(self) -> float:
        if self._clock_zero is None or self.state.ending:
            return self.state.last.elapsed
        return max(round(time.monotonic() - self._clock_zero, 3), self.state.last.elapsed)

    def append(self, event: Event, *, request: str | None = None, **notes: Note) -> Entry:
        """Check the transition, then make it durable. Empty notes are left out."""
        return self._store(*self._check_and_apply(event, request, notes))

    def _check_and_apply(
        self, event: Event, request: str | None, notes: dict[str, Note]
    ) -> tuple[Entry, bytes, list[Row]]:
        self._check_not_replaced()
        entry, body, rows = seal(len(self.entries) + 1, event, self.elapsed, notes, request)
        self.state.apply(entry)
        return entry, body, rows

    def _store(self, entry: Entry, body: bytes, rows: list[Row]) -> Entry:
        rows = [self._packer.pack(entry.seq, row, self.state.pruned_before) for row in rows]
        self.head = _write(self.folder, self._database, entry, body, rows, self.head)
        self.entries.append(entry)
        return entry

    def _check_not_replaced(self) -> None:
        try:
            replaced = self.folder.tracker.stat().st_ino != self._inode
        except FileNotFoundError:
            replaced = True
        if replaced:
            raise changed(self._database, len(self.entries))

    def answer_requests(self, paths: list[Path] | None = None, warn: Warn = lambda message: None) -> None:
        """Record other processes' requests as events, each at most once, or refuse them."""
        for path in inbox.pending_requests(self.folder) if paths is None else paths:
            with inbox.claim(path) as content:
                if content is None:  # its sender has withdrawn it
                    continue
                if why := self._answer(path.stem, content):
                    warn(inbox.refuse(path, content, why))
                else:
                    path.unlink(missing_ok=True)

    def _answer(self, request: str, content: bytes) -> str | None:
        """Record one request, or return why it cannot be recorded."""
        if request in self.state.requests:  # a crash came between its event and its removal
            return None
        try:
            asked = json.loads(content)
            event = chain.decode_event(asked)
            if self._has_stopped(event):
                return None
            applied = self._check_and_apply(event, request, asked.get("notes", {}))
        except IllegalTransition as rule:
            return f"`{event.kind}` breaks the rule that {rule}"
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            return f"autoresearch {autoresearch.__version__} cannot read it ({type(error).__name__}: {error})"
        self._store(*applied)
        return None

    def _has_stopped(self, event: Event) -> bool:
        """Whether `event` asks for a stop that has already happened."""
        if isinstance(event, events.StopRequested):
            return bool(self.state.ending or self.state.stopping)
        return isinstance(event, events.RunEnded) and bool(self.state.ending)

    def drop_pruned_notes(self) -> None:
        marks = ", ".join("?" * len(events.BULKY_NOTES))
        sql = f"DELETE FROM notes WHERE seq < ? AND name IN ({marks})"
        self._database.query(sql, self.state.pruned_before, *events.BULKY_NOTES)
        with suppress(Halt):  # giving the space back takes space, and can wait
            self._database.query("VACUUM")


def _write(
    folder: RunFolder, database: Database, entry: Entry, body: bytes, notes: list[Row], previous: str
) -> str:
    with database.transaction():
        head = insert(database, entry, body, notes, previous)
    move_anchor(folder, entry.seq, head)
    return head
