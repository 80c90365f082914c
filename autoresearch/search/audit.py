"""The step before any measuring: does a candidate keep to the rules, and is it new?"""

from collections.abc import Callable

from autoresearch.git import merge
from autoresearch.git.store import Store
from autoresearch.proposers.memory import Memory
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.rules import boundary
from autoresearch.search.repeats import Repeats
from autoresearch.search.rollbacks import Rollbacks
from autoresearch.util.values import Decision


class Auditor:
    def __init__(self, tracker: Tracker, store: Store, remembered: Callable[[], Memory]) -> None:
        self._tracker, self._state, self._store = tracker, tracker.state, store
        self._boundary = boundary.Boundary.of(tracker.state)
        self._repeats, self._rollbacks, self._remembered = Repeats(tracker), Rollbacks(store), remembered

    def audit(self, attempt: Attempt) -> Decision | None:
        """None if the attempt may be measured."""
        rival = self._state.rival(attempt)
        if rival is None or attempt.merges:
            return None
        old, new = self._state.attempts[attempt.parent or 0].tree, attempt.tree
        assert old and new
        if new == rival.tree != old:
            detail = f"Its files are those of attempt {rival.number}, the best so far."
            return Decision("failed", "empty", detail)
        return self._refusal(attempt, old, new, self._repeats.refusal(attempt))

    def merge_onto_best(self, attempt: Attempt, merge_trees: bool) -> Decision | None:
        """Record that another attempt has become the best. Returns a verdict if that one has this change."""
        best, base = self._state.best, self._state.attempts[attempt.parent or 0].tree
        assert best and best.tree and base and attempt.tree
        tree, conflicts = attempt.tree, list[str]()
        if merge_trees:
            tree, conflicts = merge.merge(
                self._store, base, best.tree, tree, self._tracker.folder.work / "merge"
            )
        if tree == best.tree and attempt.score is not None:
            detail = f"Attempt {best.number}, which was kept meanwhile, has this change already."
            return Decision("rejected", "superseded", detail)
        if merge_trees and not conflicts and self._refusal(attempt, best.tree, tree):
            conflicts = attempt.paths  # as when the symlinks of the two together lead out of the worktree
        merged = tree if merge_trees and not conflicts else None
        self._tracker.append(events.Merged(attempt.number, best.number, merged, conflicts))
        if merged:
            self._store.name(attempt.number, merged)
        return None

    def _refusal(
        self, attempt: Attempt, old: str, new: str, repeat: Decision | None = None
    ) -> Decision | None:
        """None also for a submission with an override, whose use is recorded here."""
        review = boundary.review(self._boundary, self._store, old, new)
        undone = self._rollbacks.refusal(self._remembered().rollbacks, old, new)
        refusal, seq = review.refusal or undone or repeat, attempt.proposal and attempt.proposal.submission
        entry = self._tracker.entries[seq - 1] if refusal and seq and review.can_be_overridden else None
        if not (entry and isinstance(entry.event, events.Submitted) and entry.event.override):
            return refusal
        gates = [str(each.reason) for each in (*review.breaches, undone, repeat) if each]
        event = events.Overridden(attempt.number, gates, entry.event.owner or "")
        if all(each.event != event for each in self._state.promotions):
            self._tracker.append(event, why=self._tracker.text(entry, "why"))
        return None
