"""What a bundle holds, and under which names.

The events alone determine this, so a bundle cannot hide an altered part by declaring it withheld.
Anything not listed here is left out. Listing more for an existing kind of event needs a new VERSION.
"""

from autoresearch.record.events import Entry, InnerEnded
from autoresearch.record.state import State
from autoresearch.util.limits import MIB

FORMAT, VERSION = "autoresearch-bundle", 1
MANIFEST, EVENTS, HASHES = "bundle.json", "events.jsonl", "hashes.txt"

_AUTHORS_NOTES = {
    "run_started": ("links",),
    "proposed": ("hypothesis", "prediction", "detail", "dropped"),
    "submitted": ("hypothesis", "prediction"),
    "steered": ("text",),
    "approval": ("comment",),
    "overridden": ("why",),
    "rolled_back": ("why",),
}
_EVALUATORS_NOTES = {  # left out if the run's scores are held out
    "checks_run": ("feedback", "detail"),
    "profiled": ("output", "detail"),
    "staged": ("feedback", "detail"),
    "measured": ("cases", "feedback", "detail"),
    "checked": ("detail", "evidence"),
    "compared": ("detail",),
    "decided": ("detail",),
    "run_ended": ("detail",),
    "applied_measured": ("detail",),
}


def notes(state: State, entry: Entry) -> list[str]:
    """The names of the entry's notes that go into a bundle."""
    listed = (_AUTHORS_NOTES if state.config.scores_are_held_out else _AUTHORS_NOTES | _EVALUATORS_NOTES).get(
        entry.event.kind, ()
    )
    return [name for name in entry.notes if name in listed]


def has_tree(state: State, tree: str, inner: bool) -> bool:
    """Of an inner run only the kept trees go in, since the outer run does not record what it prunes."""
    if inner:
        return tree == state.start.tree or any(tree == each.tree for each in state.accepted)
    return tree not in state.pruned_trees


def inner_end(state: State, run: str) -> InnerEnded:
    """The last event about an inner run. Its later events are left out, since no hash here covers them."""
    event = state.inner_runs[run][-1].event
    assert isinstance(event, InnerEnded)
    return event


def inner_prefix(run: str) -> str:
    return f"inner/{run}/"


def note_name(seq: int, name: str) -> str:
    return f"notes/{seq}/{name}"


def object_name(id: str) -> str:
    return f"objects/{id}"


def max_unpacked_size(size: int) -> int:
    """The limit for a zip file of `size` bytes. It bounds the time and the memory that verifying takes."""
    return 16 * MIB + 50 * size
