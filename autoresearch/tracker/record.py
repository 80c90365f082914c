"""Reading a run's record. Any number of readers may do so while a writer is at work."""

import json
from typing import Any, Self

from autoresearch.home import RunFolder
from autoresearch.tracker import anchor, chain, checkpoint, notes
from autoresearch.tracker.attempt import Attempt
from autoresearch.tracker.database import Damaged, Database, TooNew
from autoresearch.tracker.events import BULKY_NOTES, Entry, Measured, MeasuredHeldOut
from autoresearch.tracker.log import Log
from autoresearch.tracker.state import IllegalTransition, State


class Record:
    """`state` is the fold of every event before the first bad one, which `damage` names.

    The fold starts from the checkpoint if there is one that fits. With `whole` it starts from event 1,
    and `bad_checkpoint` names the event at which such a checkpoint has another state.
    """

    def __init__(self, folder: RunFolder, database: Database | None = None, *, whole: bool = False) -> None:
        self.folder = folder
        self.damage: tuple[int, str] | None = None
        self.bad_checkpoint: int | None = None
        self._database = database or Database(folder.tracker)
        self.entries = Log(self._database)
        self._codec = checkpoint.Codec(self.entries)
        self._checkpointed = 0
        try:
            found = checkpoint.read(folder.checkpoint)
            self._to_compare = found if whole else None
            if found and not whole:
                self._start_from(found)
            self.refresh()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def head(self) -> str:
        return self.entries.head

    def _start_from(self, found: checkpoint.Checkpoint) -> None:
        """If anything is amiss, the whole log is folded, which names the first bad event."""
        anchored = anchor.read(self.folder.anchor)
        if (
            anchored
            and self.entries.hash_at(anchored[0]) == anchored[1]
            and self.entries.skip(found.seq, found.digest)
        ):
            self.state, self._checkpointed = self._codec.restore(found), found.seq

    def refresh(self) -> None:
        """Fold in what was appended since the last look."""
        # The anchor is written after its event, so it is read before.
        anchored = anchor.read(self.folder.anchor)
        problem = None
        for seq, body, stored in self.entries.unread():
            if problem := self._take(seq, body or b"", stored, anchored):
                break
        expected = len(self.entries) + 1
        if not problem and anchored is None:
            expected, problem = expected - 1, f"may not be the last: {self.folder.anchor} cannot be read"
        elif not problem and anchored and anchored[0] >= expected:
            problem = f"is missing: the log was truncated, and ran to event {anchored[0]}"
        self.damage = (expected, f"event {expected} {problem}") if problem else None
        if not self.entries:
            raise Damaged(self.damage[1] if self.damage else "event 1 is missing")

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
            entry = chain.decode(body)
        except (KeyError, TypeError):
            raise TooNew(self.folder.tracker, f"event {seq} is of a kind unknown to this one") from None
        except ValueError:
            return "is not JSON"
        try:
            self._fold(entry)
        except IllegalTransition as rule:
            return f"breaks the rule that {rule}"
        self.entries.append(entry, body, head)
        if (found := self._to_compare) and found.seq == seq and found.digest == self.entries.digest:
            self.bad_checkpoint = None if found == self._codec.capture(self.state) else seq
        return None

    def _fold(self, entry: Entry) -> None:
        if self.entries:
            self.state.apply(entry)
        else:
            self.state = State(entry)

    def note(self, entry: Entry, name: str) -> bytes | None:
        """None if the entry has no such note, or it is gone, or it is not what the chain says."""
        row = notes.read(self._database, entry.seq, name) if name in entry.notes else None
        return row.content if row and chain.salted(row.salt, row.content) == entry.notes[name] else None

    def text(self, source: Attempt | Entry | None, name: str) -> str | None:
        """An entry's note of that name, or an attempt's latest."""
        entries = source.own_entries if isinstance(source, Attempt) else [source] if source else []
        entry = next((entry for entry in reversed(entries) if name in entry.notes), None)
        note = entry and self.note(entry, name)
        return note.decode(errors="replace") if note else None

    def cases(self, sample: Measured) -> dict[str, float]:
        return dict(json.loads(self.text(self._entry(sample), "cases") or "{}"))

    def held_out(self, sample: MeasuredHeldOut) -> dict[str, Any]:
        """Its `score` or `reason`, with `detail`, `metrics`, `cases`, `feedback` and `remade`."""
        entry = self._entry(sample)
        if not (result := self.text(entry, "result")):
            raise Damaged(f"the note `result` of event {entry.seq} is missing or altered")
        return dict(json.loads(result))

    def _entry(self, sample: Measured | MeasuredHeldOut) -> Entry:
        return next(each for each in self.state.attempts[sample.about].entries if each.event is sample)

    def was_pruned(self, entry: Entry, name: str) -> bool:
        return name in BULKY_NOTES and entry.seq < self.state.pruned_before

    def has_note(self, entry: Entry, name: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM notes WHERE seq = ? AND name = ?", entry.seq, name))
