"""The gates of `audit`. Each calls the same code as a run does."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from autoresearch.config.reasons import REFUSALS
from autoresearch.decision import budget, holdout_gate
from autoresearch.errors import Warn
from autoresearch.evaluation.held_out import HeldOut
from autoresearch.evaluation.registry import Registration
from autoresearch.evidence.journals import open_journal
from autoresearch.git import intake
from autoresearch.git.command import fields
from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.repository import Repository
from autoresearch.git.store import Store
from autoresearch.logbook import rollbacks
from autoresearch.record.journal_events import Audited
from autoresearch.record.writer import Tracker
from autoresearch.rules.boundary import Boundary, Breach, review
from autoresearch.search import compare, repeats
from autoresearch.search.backend import Backend
from autoresearch.search.measure import open_measurer
from autoresearch.search.monitor import Monitor
from autoresearch.search.rollbacks import Rollbacks
from autoresearch.util import files
from autoresearch.util.text import counted, listing

_HOLDOUT_MESSAGES = {
    "not-worse": "It is not shown to be worse than the base on the holdout.",
    "better": "It is better than the base on the holdout.",
    "holdout_worse": "It is worse than the base on the holdout.",
    "holdout_not_better": "It was not shown to be better than the base on the holdout.",
    "holdout_failed": "It could not be measured on the holdout.",
    "holdout_unusable": "The base could not be measured on the holdout.",
}
# These would recur under the same rules, unlike a crash.
_LASTING_REASONS = REFUSALS | {"holdout_not_better"}


@dataclass(frozen=True)
class Gate:
    gate: str
    result: Literal["passed", "failed", "skipped"]
    detail: str
    reasons: list[str] = field(default_factory=list)


class AuditedTree:
    """Imports a commit, perhaps with the checkout's changes, into a scratch run that starts at the base."""

    def __init__(
        self, tracker: Tracker, repository: Repository, commit: str, with_changes: bool, warn: Warn
    ) -> None:
        self._tracker, self._state, self._repository = tracker, tracker.state, repository
        self._store, self._boundary = Store(tracker.folder.store), Boundary.of(tracker.state)
        start = tracker.state.start
        withhold = HeldOut(Registration(**start.evaluator), repository.root).in_commit
        taken = intake.add(
            repository, commit, self._tracker.folder.store, withhold, with_changes=with_changes
        )
        for warning in taken.warnings:
            warn(warning)
        self.tree = self._without_outputs(self._without_ignored(taken.tree) if with_changes else taken.tree)
        self._changes = self._store.changes(start.tree, self.tree)
        self.fingerprint = repeats.fingerprint(self._store, self._changes) if self._changes else None
        self.review = review(self._boundary, self._store, start.tree, self.tree)
        # Neither tree has the held-out files, so only the user's repository can show a change to them.
        differing = fields(repository.git("diff-tree", "-r", "-z", "--name-only", start.commit, commit))
        differing += repository.uncommitted() if with_changes else []
        if held := [path for path in differing if files.within_any(path, {*start.withheld, *taken.withheld})]:
            detail = f"Changed or copied held-out data: {listing(dict.fromkeys(held))}."
            self.review.breaches.insert(0, Breach("judge", "protected", detail))
        if not self._changes and not held:
            warn("The candidate holds the same files as its base. Name another with REV or --base.")

    def _without_outputs(self, tree: str) -> str:
        """As in a run, what the evaluator writes is no part of the candidate."""
        outputs = self._state.config.evaluator.outputs
        changes = self._store.changes(self._state.start.tree, tree)
        undone = {path: old for path, old, _ in changes if path in outputs}
        return self._store.edit(tree, undone) if undone else tree

    def _without_ignored(self, tree: str) -> str:
        """Drop the new files that a run would ignore, and the objective file if git does not track it."""
        start = self._state.start
        untracked = self._repository.new_files()
        new = [each.path for each in self._store.changes(start.tree, tree) if not each.old]
        objective = os.path.relpath(start.objective_path, start.checkout)
        also = [*self._state.config.evaluator.untracked, objective]
        ignore = IgnoreRules(self._store, start.tree, self._tracker.folder.work / "ignore", also)
        return self._store.edit(tree, dict.fromkeys(ignore.covered(sorted(set(untracked).intersection(new)))))

    def boundary(self) -> Iterator[Gate]:
        most, edits = self._boundary.max_edits, self.review.edits
        allowed = f", of at most {most}" if most else ""
        for gate, passed in {
            "judge": "The evaluator's files and held-out data are as they were.",
            "surfaces": "Only what is mutable has changed.",
            "guards": "No guard is broken." if self._state.config.guards else "The objective has none.",
            "edits": counted(len(edits), "edit") + allowed + (f": {listing(edits)}." if edits else "."),
        }.items():
            if breaches := [each for each in self.review.breaches if each.gate == gate]:
                detail = "\n".join(each.detail for each in breaches)
                yield Gate(gate, "failed", detail, [each.reason for each in breaches])
            elif gate == "guards" and self.review.unguarded:
                yield Gate(gate, "skipped", f"They cannot be checked in {listing(self.review.unguarded)}.")
            else:
                yield Gate(gate, "passed", passed)

    def repeat(self, objective: str) -> Gate:
        """`objective` is the digest of the rules, which an earlier refusal may have rested on."""
        if not self.fingerprint:
            return Gate("repeat", "passed", "There is no edit.")
        with open_journal(self._repository) as journal:
            undone = Rollbacks(self._store).refusal(
                rollbacks.read(journal), self._state.start.tree, self.tree
            )
        if undone:
            return Gate("repeat", "failed", undone.detail, ["rolled_back"])
        if self._state.config.policy.allow_repeats:
            return Gate("repeat", "passed", "Repeats are allowed.")
        rejected = repeats.Repeats(self._tracker)
        if refusal := rejected.of([self.tree, self.fingerprint], self._state.start.tree):
            return Gate("repeat", "failed", refusal.detail, ["repeat"])
        if seq := self._refused_before(objective):
            detail = f"It repeats the edit that audit {seq} refused. See `autoresearch audit --list`."
            return Gate("repeat", "failed", detail, ["repeat"])
        return Gate(
            "repeat", "passed", "No run has rejected this edit, and no recorded audit has refused it."
        )

    def _refused_before(self, objective: str) -> int | None:
        """The number of the recorded audit whose refusal of this edit still stands."""
        refused, evaluator = None, self._state.config.evaluator_digest
        with open_journal(self._repository) as journal:
            for entry, audited in journal.of_kind(Audited):
                if audited.edit != self.fingerprint or audited.evaluator != evaluator:
                    continue
                reasons = {reason for gate in audited.gates for reason in gate["reasons"]}
                if audited.verdict != "refused":
                    refused = None
                elif "holdout_worse" in reasons or (
                    audited.objective == objective and reasons & _LASTING_REASONS
                ):
                    refused = refused or entry.seq
        return refused

    def holdout(self, others: Sequence[Gate], overriding: bool, backend: Backend, warn: Warn) -> Gate:
        """Each use of the holdout reveals a little about it, so a candidate that is refused anyway skips it."""
        stopped = [each.gate for each in others if each.result != "passed"]
        if "judge" in stopped or (stopped and not overriding) or not self._changes:
            why = f"the gate {stopped[0]} has not passed" if stopped else "nothing has changed"
            return Gate("holdout", "skipped", f"The holdout was not used, since {why}.")
        state, tracker = self._state, self._tracker
        with open_measurer(tracker, self._repository.root, backend, Monitor(tracker, warn)) as measurer:
            attempt = compare.add_candidate(tracker, measurer, "The base", self.tree)
            # The gate needs the noise and the artifacts from dev. The score on dev does not matter.
            step = measurer.select(attempt)
            if step.verdict == "failed":
                detail = f"It could not be measured on dev. {step.detail or tracker.text(attempt, 'detail')}"
                return Gate("holdout", "failed", detail, [str(step.reason)])
            found = measurer.measure_until(
                lambda: holdout_gate.check(
                    state, attempt, state.attempts[0], budget.make_plan(state), True, tracker
                )
            )
        if found.result == "vetoed":
            return Gate("holdout", "failed", _HOLDOUT_MESSAGES[str(found.reason)], [str(found.reason)])
        asked = state.config.selection.holdout_gate
        return Gate("holdout", "passed", f"{_HOLDOUT_MESSAGES[asked]} {found.evidence}".strip())
