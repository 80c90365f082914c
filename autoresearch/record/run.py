"""A run's record: its tracker as it is read, with the state. A writer may be at work meanwhile."""

import json
import time
from collections.abc import Iterator
from typing import Any

from autoresearch.home import RunFolder
from autoresearch.record import anchor, checkpoint, lock
from autoresearch.record.attempt import Attempt
from autoresearch.record.database import Damaged, Database
from autoresearch.record.events import BULKY_NOTES, KINDS, Entry, Measured, MeasuredHeldOut
from autoresearch.record.reader import Reader
from autoresearch.record.state import State
from autoresearch.record.transitions.rules import IllegalTransition


class Record(Reader):
    """`state` is the fold of every event before the first bad one, which `damage` names.

    The fold starts from the checkpoint if there is one that fits. With `whole` it starts from event 1,
    and `bad_checkpoint` names the event at which such a checkpoint has another state.
    """

    folder: RunFolder

    def __init__(self, folder: RunFolder, database: Database | None = None, *, whole: bool = False) -> None:
        super().__init__(folder, database or Database(folder.tracker), KINDS)
        self.bad_checkpoint: int | None = None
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

    def _start_from(self, found: checkpoint.Checkpoint) -> None:
        """If anything is amiss, the whole chain is folded, which names the first bad event."""
        anchored = anchor.read(self.folder.anchor)
        if (
            anchored
            and self.entries.hash_at(anchored[0]) == anchored[1]
            and self.entries.skip(found.seq, found.digest)
        ):
            self.state, self._checkpointed = self._codec.restore(found), found.seq

    def refresh(self) -> None:
        super().refresh()
        if not self.entries:
            raise Damaged(self.damage[1] if self.damage else "event 1 is missing")

    def follow(self) -> Iterator[None]:
        """Refresh it ten times a second, and once more when the run has no controller."""
        while True:
            alive = lock.controller_pid(self.folder)  # asked first, so that the last look has the last event
            self.refresh()
            yield
            if not alive:
                return
            time.sleep(0.1)

    def _accept(self, entry: Entry, body: bytes, head: str) -> str | None:
        try:
            self._fold(entry)
        except IllegalTransition as rule:
            return f"breaks the rule that {rule}"
        self.entries.append(entry, body, head)
        if (found := self._to_compare) and found.seq == entry.seq and found.digest == self.entries.digest:
            self.bad_checkpoint = None if found == self._codec.capture(self.state) else entry.seq
        return None

    def _fold(self, entry: Entry) -> None:
        if self.entries:
            self.state.apply(entry)
        else:
            self.state = State(entry)

    def text(self, source: Attempt | Entry | None, name: str) -> str | None:
        """An entry's note of that name, or an attempt's latest."""
        entries = source.own_entries if isinstance(source, Attempt) else [source] if source else []
        return super().text(next((entry for entry in reversed(entries) if name in entry.notes), None), name)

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
