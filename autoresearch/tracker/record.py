"""Reading a run's record. Any number of readers may do so while a writer is at work."""

import json
from typing import Any, Self

from autoresearch.files import read_json
from autoresearch.home import RunFolder
from autoresearch.tracker import chain
from autoresearch.tracker.database import Damaged, Database, TooNew
from autoresearch.tracker.events import BULKY_NOTES, Entry, Measured, MeasuredHeldOut
from autoresearch.tracker.state import Attempt, IllegalTransition, State


class Record:
    """`state` is the fold of every event before the first bad one, which `damage` names."""

    def __init__(self, folder: RunFolder, database: Database | None = None) -> None:
        self.folder = folder
        self.entries: list[Entry] = []
        self.head = chain.GENESIS
        self.damage: tuple[int, str] | None = None
        self._database = database or Database(folder.tracker)
        try:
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

    def refresh(self) -> None:
        """Fold in what was appended since the last look."""
        # The anchor is written after its event, so it is read before.
        anchor = self._read_anchor()
        rows = self._database.query(
            "SELECT seq, CAST(body AS BLOB), CAST(hash AS BLOB) FROM events WHERE seq > ? ORDER BY seq",
            len(self.entries) or -(2**63),
        )
        problem = None
        for seq, body, stored in rows:
            if problem := self._take(seq, body or b"", stored, anchor):
                break
        expected = len(self.entries) + 1
        if not problem and anchor is None:
            expected, problem = expected - 1, f"may not be the last: {self.folder.anchor} cannot be read"
        elif not problem and anchor and anchor[0] >= expected:
            problem = f"is missing: the log was truncated, and ran to event {anchor[0]}"
        self.damage = (expected, f"event {expected} {problem}") if problem else None
        if not self.entries:
            raise Damaged(self.damage[1] if self.damage else "event 1 is missing")

    def _take(self, seq: int, body: bytes, stored: bytes, anchor: tuple[int, str] | None) -> str | None:
        if seq != len(self.entries) + 1:
            return f"is missing: the next one is numbered {seq}"
        head = chain.link(self.head, body)
        if head.encode() != stored:
            return "was edited or moved: its hash does not follow from the event before it"
        if anchor and anchor[0] == seq and anchor[1] != head:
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
        self.entries.append(entry)
        self.head = head
        return None

    def _fold(self, entry: Entry) -> None:
        if self.entries:
            self.state.apply(entry)
        else:
            self.state: State = State(entry)

    def _read_anchor(self) -> tuple[int, str] | None:
        try:
            anchor = read_json(self.folder.anchor)
            return int(anchor["seq"]), str(anchor["hash"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def note(self, entry: Entry, name: str) -> bytes | None:
        """None if the entry has no such note, or it is gone, or it is not what the chain says."""
        if name in entry.notes:
            sql = "SELECT CAST(salt AS BLOB), CAST(content AS BLOB) FROM notes WHERE seq = ? AND name = ?"
            for salt, content in self._database.query(sql, entry.seq, name):
                if chain.salted(salt, content) == entry.notes[name]:
                    return bytes(content)
        return None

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
