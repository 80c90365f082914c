"""A candidate that was measured and rejected is not measured again."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from autoresearch import files
from autoresearch.errors import Error
from autoresearch.git.store import Store
from autoresearch.judge import layout
from autoresearch.search import runs
from autoresearch.spec.text import one_line
from autoresearch.spec.units import show_score
from autoresearch.spec.values import SUBMODULE, SYMLINK, Change, Decision, Node
from autoresearch.tracker.record import Record
from autoresearch.tracker.state import Attempt, State

# A rejection for one of these reasons says nothing to a run with other settings.
_RESTS_ON = {
    "below_min_gain": ("selection", "min_gain"),
    "case_loss": ("selection", "max_case_loss"),
    "holdout_not_better": ("selection", "holdout_gate"),
    "unconfirmed": ("selection",),
}


def fingerprint(store: Store, changes: Sequence[Change]) -> str:
    """The same for two edits that take the same files from the same state to the same, layout and comments aside."""

    def essence(path: str, node: Node | None) -> tuple[int, str] | None:
        if node is None or node.mode in (SYMLINK, SUBMODULE) or not layout.knows(path):
            return node
        return node.mode, files.digest(layout.essence(path, store.read(node.id)) or node.id)

    steps = [(path, essence(path, old), essence(path, new)) for path, old, new in changes]
    return files.digest([step for step in steps if step[1] != step[2]] or steps)


class Repeats:
    def __init__(self, record: Record) -> None:
        self._record, self._state = record, record.state

    def refusal(self, attempt: Attempt) -> Decision | None:
        state = self._state
        if state.objective["policy"].get("allow_repeats", True) or not attempt.proposal:
            return None
        parent = state.attempts[attempt.parent or 0].tree
        for key in filter(None, (attempt.tree, attempt.proposal.edit)):
            if found := state.rejected.get(key):
                return _refusal(self._record, found, f"attempt {found.number}")
            if refusal := self._earlier.get((parent, key)):
                return refusal
        return None

    @cached_property
    def _earlier(self) -> dict[tuple[str | None, str], Decision]:
        """By parent, and then by tree or fingerprint."""
        found = {}
        own, start = self._record.folder, self._state.start
        number = runs.origin(own).get("number", 0)
        for folder in runs.everywhere():
            origin = runs.origin(folder)
            if origin.get("evaluator") == start.evaluator["digest"] and origin.get("number", 0) < number:
                with suppress(Error), Record(folder) as record:
                    for key, attempt in record.state.rejected.items():
                        same = _setting(record.state, attempt) == _setting(self._state, attempt)
                        if same and attempt.reason != "vetoed":  # a verifier is not pinned, and may be mended
                            parent = record.state.attempts[attempt.parent or 0].tree
                            found[parent, key] = _refusal(
                                record, attempt, f"attempt {attempt.number} of run {folder.id}"
                            )
        return found


def _setting(state: State, attempt: Attempt) -> Any:
    keys = _RESTS_ON.get(attempt.reason or "", ())
    value: Any = state.objective if keys else None
    for key in keys:
        value = (value or {}).get(key)
    return value


def _refusal(record: Record, repeated: Attempt, name: str) -> Decision:
    hypothesis = one_line(record.text(repeated, "hypothesis") or "", 300)
    detail = (
        f"It repeats {name}, which scored {show_score(repeated.score)} and was rejected ({repeated.reason}). "
        "Layout and comments do not make an edit new."
    ) + (f" That attempt's hypothesis: {hypothesis}" if hypothesis else "")
    repeats = {
        "run": record.state.start.run,
        "attempt": repeated.number,
        "score": repeated.score,
        "reason": repeated.reason,
    }
    return Decision("refused", "repeat", detail, repeats)
