"""The template variables for notes, rollbacks and old attempts. What does not fit takes turns."""

from collections.abc import Sequence
from typing import Any, TypeVar

from autoresearch.proposers.brief import quoting
from autoresearch.proposers.run_view import RunView
from autoresearch.util import limits

_NEWEST_NOTES, _OLDER_NOTES, _OLD_ATTEMPTS, _ROLLBACKS = 8, 4, 15, 5
_RECENT = 10  # attempts, which the brief shows in full
Item = TypeVar("Item")


def of(run: RunView) -> dict[str, Any]:
    memory = run.remembered()
    notes = [
        *memory.notes[:_NEWEST_NOTES],
        *_turn(run, memory.notes[_NEWEST_NOTES:][::-1], _OLDER_NOTES)[::-1],
    ]
    return {
        "notes": [
            {
                "text": quoting.inline(each.text, limits.NOTE_CHARACTERS),
                "attempt": each.attempt,
                "verdict": each.verdict,
                "earlier_run": each.run != run.id,
            }
            for each in notes
        ],
        "notes_left_out": len(memory.notes) - len(notes),
        "rollbacks": [
            {
                "why": quoting.inline(each.why, 500),
                "ideas": quoting.inline(each.ideas, 400),
                "paths": quoting.names(sorted({path for edit in each.edits for path in edit}), 230),
            }
            for each in memory.rollbacks[:_ROLLBACKS]
        ],
        "rollbacks_left_out": len(memory.rollbacks[_ROLLBACKS:]),
        "history_file": quoting.block(run.history_file, 4200),
    }


def dead_ends(run: RunView, shown: set[str]) -> list[dict[str, Any]]:
    """For a model that cannot look anything up: old ideas that failed, other than those `shown`."""
    old = run.past[1:-_RECENT] if run.capabilities.sees_editable_files else []
    failed = (
        each
        for each in _turn(run, old, _OLD_ATTEMPTS)
        if each.verdict != "kept" and not (each.kept_with or each.tunes)
    )
    ideas = {quoting.inline(run.text(each.number, "hypothesis"), 140): each for each in failed}
    return [
        {"number": each.number, "reason": quoting.reason(each.reason), "hypothesis": idea}
        for idea, each in ideas.items()
        if idea and idea not in shown
    ]


def _turn(run: RunView, items: Sequence[Item], size: int) -> Sequence[Item]:
    """One page of `items`, and the next one for the next attempt."""
    pages = -(-len(items) // size)
    # The cycle is a power of two, so that it does not shift with each new item and skip some for good.
    page = run.attempt % (1 << (pages - 1).bit_length()) % pages if pages else 0
    return items[page * size : (page + 1) * size]
