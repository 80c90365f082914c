"""The attempts of a report. Their text is bounded however long the run is, so the most interesting come first."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from autoresearch.evidence.run_secrets import HeldOutFiles
from autoresearch.git.command import GitError
from autoresearch.git.objects import StoreDamaged
from autoresearch.git.store import Store
from autoresearch.record.attempt import Attempt
from autoresearch.record.run import Record
from autoresearch.record.state import State
from autoresearch.reports.censor import Censor
from autoresearch.util import files
from autoresearch.util.limits import MIB
from autoresearch.util.text import listing
from autoresearch.util.values import SUBMODULE
from autoresearch.views import documents, logs
from autoresearch.views.documents import Document

LISTED, DETAILED, IN_MARKDOWN = 20_000, 500, 64  # attempts
BRIEF_TEXT, FULL_TEXT = 1_500_000, 2_000_000  # characters, over all that are listed and all that are detailed
DIFF, LOG, PROSE = 20_000, 4_000, 2_000  # characters of one
_LOGS = 6  # of one attempt; a kept one is measured many times
_DIFFED_BYTES = 2 * MIB


def by_interest(state: State) -> list[Attempt]:
    """The latest kept attempts, the flagged, a few for each reason, the other kept ones, and then the latest."""
    keeps, latest, seen = state.accepted[::-1], state.attempts[::-1], Counter[str | None]()

    def examples() -> Iterator[Attempt]:
        for each in latest:
            seen[each.reason] += 1
            if each.reason and seen[each.reason] <= 3:
                yield each

    flagged = [each for each in latest if each.number in state.flagged]
    order = (*keeps[:30], *state.attempts[:1], *flagged[:30], *examples(), *keeps, *latest)
    return list({each.number: each for each in order}.values())


class AttemptRows:
    """If the run's scores are held out, everything that its evaluator wrote is left out."""

    def __init__(self, record: Record, censor: Censor) -> None:
        self._record, self._state, self._censor = record, record.state, censor
        self._hide_evaluator, self._held_out = (
            record.state.config.scores_are_held_out,
            HeldOutFiles(record.state),
        )

    def for_markdown(self) -> list[Document]:
        return [self.row(each, PROSE) for each in by_interest(self._state)[:IN_MARKDOWN]]

    def listed(self) -> list[Document]:
        """The most interesting first."""
        chosen = by_interest(self._state)[:LISTED]
        share, room, rows = min(BRIEF_TEXT // max(len(chosen), 1), PROSE), FULL_TEXT, []
        for rank, attempt in enumerate(chosen):
            if rank < DETAILED and room > 0:
                rows.append(row := self.row(attempt, 3 * PROSE) | self._details(attempt))
                room -= len(str(row))
            else:
                rows.append(self.row(attempt, share))
        return rows

    def row(self, attempt: Attempt, room: int) -> Document:
        """Its three texts share `room` characters, and each leaves at least a third of the rest to the next."""
        found = documents.summary(self._record, attempt)
        copied = ("attempt", "parent", "verdict", "reason", "score", "flags", "confirmed")
        row = {key: found[key] for key in copied}
        texts = {
            "hypothesis": found["hypothesis"],
            "detail": None if self._hide_evaluator else found["detail"],
            "paths": listing(found["paths"], 20),
        }
        for name, content in texts.items():
            row[name] = self._censor.text(content, min(max(room * 2 // 3, 24), PROSE))
            room -= len(row[name])
        return row | {
            "submitted": attempt.submitted,
            "proposer": "" if attempt.submitted else attempt.proposer,
        }

    def _details(self, attempt: Attempt) -> Document:
        record, text = self._record, self._censor.text
        found = documents.attempt(record, attempt)
        printed = [
            each
            for each in logs.logs(record, attempt)
            if each["text"].strip() and (each["stage"] == "proposal" or not self._hide_evaluator)
        ]
        shown = printed if len(printed) <= _LOGS else [*printed[: _LOGS - 1], printed[-1]]
        from_evaluator = {
            "feedback": text(found["feedback"], PROSE),
            "metrics": {text(name, 80): value for name, value in [*found["metrics"].items()][:20]},
            "findings": self._censor.throughout(found["findings"], PROSE),
        }
        parent = None if attempt.parent is None else self._state.attempts[attempt.parent]
        return ({} if self._hide_evaluator else from_evaluator) | {
            "prediction": text(found["prediction"], PROSE),
            "tree": attempt.tree,
            "change": parent and self.change(parent, attempt),
            "logs": [{"stage": each["stage"], "text": text(each["text"], LOG)} for each in shown],
            "more_logs": len(printed) - len(shown),
        }

    @cached_property
    def _store(self) -> Store:
        return Store(self._record.folder.store)

    def change(self, old: Attempt, new: Attempt) -> Document:
        """A `diff`, or `why` there is none."""
        if not (old.tree and new.tree):
            return {"why": "the attempt produced no code"}
        if {old.tree, new.tree} & self._state.pruned_trees:
            return {"why": "its code was deleted by gc --prune"}
        try:
            if why := self._why_withheld(old.tree, new.tree):
                return {"why": why}
            patch = self._store.diff(old.tree, new.tree, binary=False)
        except (StoreDamaged, GitError):
            return {"why": "the run's store is damaged"}
        diff = self._censor.text(patch.decode(errors="backslashreplace"), DIFF, True)
        return {"diff": diff} if diff else {"why": "nothing changed"}

    def _why_withheld(self, old: str, new: str) -> str | None:
        blobs = [
            (path, node.id)
            for path, *nodes in self._store.changes(old, new)
            for node in nodes
            if node and node.mode != SUBMODULE
        ]
        if sum(self._store.size(id) for _, id in blobs) > _DIFFED_BYTES:
            return "the changed files are too large"
        for path, id in blobs:
            content = self._store.read(id)
            if self._held_out.has(path, files.digest_bytes(content), len(content)):
                return "a changed file is a copy of held-out data"
        return None
