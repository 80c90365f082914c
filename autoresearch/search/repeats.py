"""A candidate that was measured and rejected is not measured again, unless the noise left it undecided."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from autoresearch.config.objective import Selection
from autoresearch.errors import Error
from autoresearch.git.store import Store
from autoresearch.home import RunFolder
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.rules import formatting
from autoresearch.search import runs
from autoresearch.util import files
from autoresearch.util.text import one_line
from autoresearch.util.units import show_score
from autoresearch.util.values import SUBMODULE, SYMLINK, Change, Decision, Node


def fingerprint(store: Store, changes: Sequence[Change]) -> str:
    """The same for two edits that take the same files from the same state to the same, layout and comments aside."""

    def essence(path: str, node: Node | None) -> tuple[int, str] | None:
        if node is None or node.mode in (SYMLINK, SUBMODULE) or not formatting.knows(path):
            return node
        return node.mode, files.digest(formatting.normalized(path, store.read(node.id)) or node.id)

    steps = [(path, essence(path, old), essence(path, new)) for path, old, new in changes]
    return files.digest([step for step in steps if step[1] != step[2]] or steps)


class Repeats:
    def __init__(self, record: Record) -> None:
        self._record, self._state = record, record.state

    def refusal(self, attempt: Attempt) -> Decision | None:
        state = self._state
        if state.config.policy.allow_repeats or not attempt.proposal:
            return None
        found = self.of(state.identities(attempt), state.attempts[attempt.parent or 0].tree)
        # A person can ask for the rest of a run that was stopped early.
        return None if found and attempt.submitted and found.repeats["reason"] == "behind" else found

    def of(self, identities: Sequence[str], parent: str | None) -> Decision | None:
        """For a candidate with this tree and fingerprint, which is a change to the tree `parent`."""
        state = self._state
        for key in identities:
            if found := _rejected(state, key):
                return _refusal(self._record, found, f"attempt {found.number}")
            for folder in reversed(self._earlier.get(key, ())):
                with suppress(Error), Record(folder) as record:
                    found = _rejected(record.state, key)
                    if found and self._counts(record.state, found, parent):
                        return _refusal(record, found, f"attempt {found.number} of run {folder.id}")
        return None

    def _counts(self, theirs: State, rejected: Attempt, parent: str | None) -> bool:
        then, now = (
            _settings_behind(rejected.reason, each.config.selection) for each in (theirs, self._state)
        )
        # A verifier is not pinned, and may have been fixed since.
        return (
            theirs.attempts[rejected.parent or 0].tree == parent
            and then == now
            and rejected.reason != "vetoed"
        )

    @cached_property
    def _earlier(self) -> dict[str, list[RunFolder]]:
        """The earlier runs that rejected each tree or fingerprint, oldest first."""
        found: dict[str, list[RunFolder]] = {}
        number = runs.origin(self._record.folder).get("number", 0)
        for folder in () if self._state.config.independent else runs.everywhere():
            origin = runs.origin(folder)
            if (
                origin.get("evaluator") == self._state.config.evaluator_digest
                and origin.get("number", 0) < number
            ):
                with suppress(Error), Record(folder) as record:
                    for key in record.state.rejected:
                        found.setdefault(key, []).append(folder)
        return found


def _rejected(state: State, key: str) -> Attempt | None:
    return state.attempts[state.rejected[key]] if key in state.rejected else None


def _settings_behind(reason: str | None, selection: Selection) -> object:
    """A rejection for one of these reasons says nothing to a run with other settings."""
    return {
        "not_better": selection.tie_break,
        "below_min_gain": (selection.min_gain, selection.tie_break),
        "must_pass": selection.must_pass,
        "holdout_not_better": selection.holdout_gate,
        "case_loss": selection.model_dump(),
    }.get(reason or "")


def _refusal(record: Record, repeated: Attempt, name: str) -> Decision:
    hypothesis = one_line(record.text(repeated, "hypothesis") or "", 300)
    scored = "" if repeated.score is None else f"scored {show_score(repeated.score)} and "
    detail = (
        f"It repeats {name}, which {scored}was rejected ({repeated.reason}). "
        "Layout and comments do not make an edit new."
    ) + (f" That attempt's hypothesis: {hypothesis}" if hypothesis else "")
    repeats = {
        "run": record.state.start.run,
        "attempt": repeated.number,
        "score": repeated.score,
        "reason": repeated.reason,
    }
    return Decision("refused", "repeat", detail, repeats)
