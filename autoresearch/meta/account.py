"""Put inner runs on the outer run's record, with what they have spent, and none of it twice."""

import dataclasses
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from autoresearch.home import RunFolder
from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.util import files

if TYPE_CHECKING:
    from autoresearch.meta.outcome import Outcome


def ended(state: State, run: str) -> events.Entry | None:
    """The entry that has its outcome."""
    return next((each for each in state.inner_runs.get(run, ()) if each.notes), None)


def charged(state: State, runs: Iterable[str]) -> dict[str, float]:
    usage = Counter[str]()
    for entry in (each for run in runs for each in state.inner_runs.get(run, ())):
        assert isinstance(entry.event, events.InnerEnded)
        usage.update(entry.event.usage)
    return dict(usage)


def record(outer: Tracker, folder: RunFolder, found: "Outcome | None") -> None:
    """Without an outcome, only if it has spent something new."""
    with Record(folder) as inner:
        about, usage = inner.state.start.inner["about"], Counter(inner.state.usage)
        usage.subtract(charged(outer.state, [folder.id]))
        unknown = inner.state.unknown if found else {}
        event = events.InnerEnded(
            folder.id, **about, events=len(inner.entries), head=inner.head, usage=dict(usage), unknown=unknown
        )
    if found or any(amount > 1e-9 for amount in usage.values()):
        outer.append(event, outcome=files.canonical(dataclasses.asdict(found)) if found else None)


def settle(outer: Tracker, folders: Iterable[RunFolder]) -> None:
    """Charge for those that were cut short, since their measurement may never be asked for again."""
    for folder in folders:
        if folder.path.exists() and not ended(outer.state, folder.id):
            record(outer, folder, None)
