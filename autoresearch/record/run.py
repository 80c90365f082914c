"""A run's record: its events, and the state that they add up to."""

import json
import time
from collections.abc import Iterator
from typing import Any

from autoresearch.home import RunFolder
from autoresearch.record import lock
from autoresearch.record.attempt import Attempt
from autoresearch.record.database import Damaged, Database
from autoresearch.record.events import BULKY_NOTES, KINDS, ChecksRun, Entry, Measured, MeasuredHeldOut
from autoresearch.record.reader import Reader
from autoresearch.record.state import State
from autoresearch.record.transitions.rules import IllegalTransition


class Record(Reader):
    """Opening one reads and applies every event. To keep up with a live run, keep it open and `refresh` it."""

    folder: RunFolder
    state: State

    def __init__(self, folder: RunFolder, database: Database | None = None) -> None:
        super().__init__(folder, database or Database(folder.tracker), KINDS)
        try:
            self.refresh()
        except BaseException:
            self.close()
            raise

    def refresh(self) -> None:
        super().refresh()
        if not self.entries:
            raise Damaged(self.damage[1] if self.damage else "event 1 is missing")

    def follow(self) -> Iterator[None]:
        """Refresh it ten times a second, and once more when the run has no controller."""
        while True:
            alive = lock.controller_pid(self.folder)  # asked first, so that the last refresh has every event
            self.refresh()
            yield
            if not alive:
                return
            time.sleep(0.1)

    def _apply(self, entry: Entry) -> str | None:
        try:
            if self.entries:
                self.state.apply(entry)
            else:
                self.state = State(entry)
        except IllegalTransition as rule:
            return f"breaks the rule that {rule}"
        return None

    def text(self, source: Attempt | Entry | None, name: str) -> str | None:
        """An entry's note of that name, or an attempt's latest."""
        if isinstance(source, Attempt):
            # A flaky failure says nothing about an attempt that went on to be measured.
            excused = source.verdict not in (None, "failed")
            found = (each for each in reversed(source.own_entries) if name in each.notes)
            source = next(
                (each for each in found if not (excused and isinstance(each.event, ChecksRun))), None
            )
        return super().text(source, name)

    def cases(self, sample: Measured) -> dict[str, float]:
        return dict(json.loads(self.text(self.entry_of(sample), "cases") or "{}"))

    def case_feedback(self, sample: Measured) -> dict[str, str]:
        """Only an attempt's first sample has it."""
        return dict(json.loads(self.text(self.entry_of(sample), "case_feedback") or "{}"))

    def held_out(self, sample: MeasuredHeldOut) -> dict[str, Any]:
        """Its `score` or `reason`, with `detail`, `metrics`, `cases`, `feedback` and `remade`."""
        entry = self.entry_of(sample)
        if not (result := self.text(entry, "result")):
            raise Damaged(f"the note `result` of event {entry.seq} is missing or altered")
        return dict(json.loads(result))

    def entry_of(self, sample: Measured | MeasuredHeldOut) -> Entry:
        return next(each for each in self.state.attempts[sample.about].entries if each.event is sample)

    def was_pruned(self, entry: Entry, name: str) -> bool:
        return name in BULKY_NOTES and entry.seq < self.state.pruned_before
