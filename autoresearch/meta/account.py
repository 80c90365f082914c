"""Record inner runs in the outer run, and charge what they have spent exactly once."""

import dataclasses
from collections import Counter
from collections.abc import Iterable

from autoresearch.home import RunFolder
from autoresearch.meta.outcome import InnerOutcome
from autoresearch.record import events
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.record.writer import Tracker
from autoresearch.util import files


def end_entry(state: State, run: str) -> events.Entry | None:
    """The entry that holds the inner run's outcome. None while the run is not over."""
    return next((each for each in state.inner_runs.get(run, ()) if each.notes), None)


def charged(state: State, runs: Iterable[str]) -> dict[str, float]:
    usage = Counter[str]()
    for entry in (each for run in runs for each in state.inner_runs.get(run, ())):
        assert isinstance(entry.event, events.InnerEnded)
        usage.update(entry.event.usage)
    return dict(usage)


def record(outer: Tracker, folder: RunFolder, outcome: InnerOutcome | None) -> None:
    """Without an outcome, an event is appended only if the run has spent something since the last one."""
    with Record(folder) as inner:
        about, usage = inner.state.start.inner["about"], Counter(inner.state.usage)
        usage.subtract(charged(outer.state, [folder.id]))
        unknown = inner.state.unknown if outcome else {}
        event = events.InnerEnded(
            folder.id, **about, events=len(inner.entries), head=inner.head, usage=dict(usage), unknown=unknown
        )
    if outcome or any(amount > 1e-9 for amount in usage.values()):
        outer.append(event, outcome=files.canonical(dataclasses.asdict(outcome)) if outcome else None)


def charge_unfinished(outer: Tracker, folders: Iterable[RunFolder]) -> None:
    """Charge for inner runs that were interrupted, since nothing may ever resume them."""
    for folder in folders:
        if folder.path.exists() and not end_entry(outer.state, folder.id):
            record(outer, folder, None)
