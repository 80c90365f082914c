"""What proposers and evaluators printed during an attempt."""

from contextlib import suppress

from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.util import text
from autoresearch.util.values import HELD_OUT
from autoresearch.views.documents import Document, stage


def log_source(event: events.Event, held_out: bool = False) -> tuple[int, str] | None:
    """The attempt and the stage that an event's log belongs to, or None if it has no log to show."""
    match event:
        case events.Proposed():
            return event.attempt, "proposal"
        case events.Measured() | events.ChecksRun():
            return event.about, "evaluation"
        case events.Compared():
            return event.attempt, "ablation"
        case events.Staged() | events.Remeasured():
            return event.attempt, "evaluation"
        case events.MeasuredHeldOut() if held_out:
            return event.about, event.split
        case events.Profiled():
            return event.attempt, "profile"
        case events.Tried():
            return event.attempt, "try"
        case events.Checked(check="review"):
            return event.attempt, "review"
        case events.Deferred() if held_out or event.stage not in HELD_OUT:
            return event.attempt, event.stage
    return None


def recorded_log(record: Record, entry: events.Entry) -> str:
    if "log" in entry.notes and record.was_pruned(entry, "log"):
        return "(dropped by `gc --prune`)\n"
    return text.decode(record.note(entry, "log") or b"")


def logs(record: Record, attempt: Attempt, held_out: bool = False) -> list[Document]:
    found = [
        (source[1], recorded_log(record, entry))
        for entry in attempt.entries
        if (source := log_source(entry.event, held_out))
    ]
    if attempt.verdict is None:
        with suppress(FileNotFoundError):
            live = record.folder.live_log(attempt.number, stage(attempt))
            found.append((stage(attempt), text.decode(live.read_bytes())))
    return [{"attempt": attempt.number, "stage": name, "text": content} for name, content in found]
