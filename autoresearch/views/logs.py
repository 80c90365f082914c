"""What proposers and evaluators printed: from the record, and from the job that is running now."""

import codecs
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.util import text
from autoresearch.util.values import HELD_OUT
from autoresearch.views.documents import Document, stage


def _stage(event: events.Event, held_out: bool = False) -> tuple[int, str] | None:
    match event:
        case events.Proposed():
            return event.attempt, "proposal"
        case events.Measured():
            return event.about, "evaluation"
        case events.Compared():
            return event.attempt, "ablation"
        case events.Staged():
            return event.attempt, "evaluation"
        case events.MeasuredHeldOut() if held_out:
            return event.about, event.split
        case events.Tried():
            return event.attempt, "try"
        case events.Checked(check="review"):
            return event.attempt, "review"
        case events.Deferred() if held_out or event.stage not in HELD_OUT:
            return event.attempt, event.stage
    return None


def _recorded(record: Record, entry: events.Entry) -> str:
    if "log" in entry.notes and record.was_pruned(entry, "log"):
        return "(dropped by `gc --prune`)\n"
    return text.decode(record.note(entry, "log") or b"")


def logs(record: Record, attempt: Attempt, held_out: bool = False) -> list[Document]:
    found = [
        (place[1], _recorded(record, entry))
        for entry in attempt.entries
        if (place := _stage(entry.event, held_out))
    ]
    if attempt.verdict is None:
        with suppress(FileNotFoundError):
            live = record.folder.live_log(attempt.number, stage(attempt))
            found.append((stage(attempt), text.decode(live.read_bytes())))
    return [{"attempt": attempt.number, "stage": name, "text": content} for name, content in found]


def heading(attempt: int, stage: str) -> str:
    return f"== attempt {attempt}, {stage} ==\n"


class _Tail:
    """An open live log, which can be read to its end even after the controller has deleted it."""

    def __init__(self, path: Path, place: tuple[int, str]) -> None:
        self.place = place
        self._path = path
        self._file: IO[bytes] = path.open("rb")
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self) -> str:
        replaced = not os.fstat(self._file.fileno()).st_nlink
        data = self._file.read()
        if replaced:
            with suppress(FileNotFoundError):
                self._file, old = self._path.open("rb"), self._file
                old.close()
        return self._decoder.decode(data)

    def finish(self) -> str:
        with self._file:
            return self._decoder.decode(self._file.read(), final=True)


def follow(record: Record, first: int, last: int | None) -> Iterator[str]:
    """The logs from attempt `first` on, as they grow, until attempt `last` or the run has ended."""
    shown = record.state.attempts[first].entries[0].seq if first > 0 else 0
    tail: _Tail | None = None
    interrupted = False

    def more(text: str) -> str:
        """Of the tail. Another worker's log may have been printed in between."""
        nonlocal interrupted
        if tail and text and interrupted:
            text, interrupted = heading(*tail.place) + text, False
        return text

    for _ in record.follow():
        for entry in record.entries[shown:]:
            place = _stage(entry.event)
            if tail and place == tail.place:
                yield more(tail.finish())
                tail = None
            elif place and first <= place[0] and last in (None, place[0]):
                yield heading(*place) + _recorded(record, entry)
                interrupted = True
        shown = len(record.entries)
        for attempt in record.state.in_flight.values():
            if not tail and last in (None, attempt.number) and not attempt.deferrals:
                place = attempt.number, stage(attempt)
                with suppress(FileNotFoundError):
                    tail = _Tail(record.folder.live_log(*place), place)
                    yield heading(*place)
                    interrupted = False
        if tail and tail.place[0] not in record.state.in_flight:  # cut short, and so never recorded
            yield more(tail.finish())
            tail = None
        elif tail:
            yield more(tail.read())
        if last is not None and last not in record.state.in_flight:
            return
