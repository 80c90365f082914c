"""What a bundle holds, and under which names.

It follows from the chain alone, so a bundle cannot declare a part withheld to hide that it was altered.
Whatever is not listed here stays behind. To list more for an event that exists is a new VERSION.
"""

from collections.abc import Iterator

from autoresearch.record.events import Entry, InnerEnded
from autoresearch.record.state import State
from autoresearch.util.limits import MIB

FORMAT, VERSION = "autoresearch-bundle", 1
MANIFEST, EVENTS, HASHES = "bundle.json", "events.jsonl", "hashes.txt"

_SAID = {
    "run_started": ("links",),
    "proposed": ("hypothesis", "prediction", "detail", "dropped"),
    "submitted": ("hypothesis", "prediction"),
    "steered": ("text",),
    "approval": ("comment",),
    "overridden": ("why",),
    "rolled_back": ("why",),
}
_FOUND_ON_DEV = {  # but an outer run's dev is its tasks' holdouts
    "staged": ("feedback", "detail"),
    "measured": ("cases", "feedback", "detail"),
    "checked": ("detail", "evidence"),
    "compared": ("detail",),
    "decided": ("detail",),
    "run_ended": ("detail",),
    "applied_measured": ("detail",),
}


def notes(state: State, entry: Entry) -> list[str]:
    """Those of the entry's that travel."""
    listed = (_SAID if state.start.battery else _SAID | _FOUND_ON_DEV).get(entry.event.kind, ())
    return [name for name in entry.notes if name in listed]


def has_tree(state: State, tree: str, inner: bool) -> bool:
    """An inner run brings only its keeps: the outer chain does not record what it prunes."""
    if inner:
        return tree == state.start.tree or any(tree == each.tree for each in state.accepted)
    return tree not in state.pruned_trees


def inner_runs(state: State) -> Iterator[InnerEnded]:
    """The last word on each. What follows it in the inner chain stays behind, since no head covers that."""
    for entries in state.inner_runs.values():
        assert isinstance(entries[-1].event, InnerEnded)
        yield entries[-1].event


def inner_prefix(run: str) -> str:
    return f"inner/{run}/"


def note_name(seq: int, name: str) -> str:
    return f"notes/{seq}/{name}"


def object_name(id: str) -> str:
    return f"objects/{id}"


def most_unpacked(size: int) -> int:
    """For a bundle of this size. It bounds the time and the memory that checking one takes."""
    return 16 * MIB + 50 * size
