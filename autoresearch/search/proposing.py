"""Ask the proposer for a candidate, and record the tree that it left."""

import time

from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.snapshot import Snapshot, snapshot
from autoresearch.proposers import brief, kinds
from autoresearch.proposers.projection import project
from autoresearch.proposers.protocol import Proposal
from autoresearch.search import mishaps
from autoresearch.search.desk import Desk
from autoresearch.search.workshop import Workshop
from autoresearch.spec import limits
from autoresearch.spec.objective import Objective
from autoresearch.spec.values import Failure
from autoresearch.tracker import events
from autoresearch.tracker.state import Attempt


class Proposing:
    def __init__(self, shop: Workshop) -> None:
        self._shop, self._tracker, self._state = shop, shop.tracker, shop.tracker.state
        self._proposer = kinds.create(Objective.model_validate(self._state.objective).proposer)
        self._desk = Desk(shop, "proposer", "proposal")
        self._worktree = self._desk.worktree
        scratch = shop.tracker.folder.work / "ignore"
        self._ignore = IgnoreRules(shop.store, self._state.start.tree, scratch, shop.evaluator.untracked)

    def propose(self, attempt: Attempt) -> None:
        assert attempt.parent is not None
        start = time.monotonic()
        parent_tree = self._state.attempts[attempt.parent].tree
        assert parent_tree
        run = project(self._tracker, self._shop.store, attempt.number, attempt.parent)
        assignment = self._desk.assign(run, parent_tree, brief.build(run))
        proposal = self._proposer.propose(assignment)
        mishap = mishaps.taken_away(self._worktree, attempt, proposal.reason)
        if cause := "try_later" if proposal.outcome == "unavailable" else mishap:
            self._tracker.append(
                events.Deferred(attempt.number, "proposal", proposal.usage, cause), log=proposal.log
            )
            return
        taken = self._snapshot(proposal) if proposal.outcome == "proposed" else None
        if taken is None:
            mishaps.blame_the_disk_if_full(self._worktree)
        changes = self._shop.store.changes(parent_tree, taken.tree) if taken else []
        self._tracker.append(
            events.Proposed(
                attempt.number,
                tree=taken.tree if taken else None,
                paths=[change.path for change in changes],
                reason=proposal.reason,
                parameters=proposal.parameters,
                addresses=[self._scrubbed(each)[:100] for each in proposal.addresses],
                usage=proposal.usage,
                seconds=round(time.monotonic() - start, 3),
            ),
            brief=assignment.brief,
            log=proposal.log,
            hypothesis=self._scrubbed(proposal.hypothesis),
            prediction=self._scrubbed(proposal.prediction),
            detail=self._scrubbed(proposal.detail),
            dropped=self._scrubbed("\n".join(taken.dropped[:100])) if taken else None,
        )
        if taken:
            self._shop.store.name(attempt.number, taken.tree)
        self._shop.links.check()

    def _scrubbed(self, prose: str) -> str:
        return self._shop.redactor.hide_text(prose)[: limits.PROSE_CHARACTERS]

    def _snapshot(self, proposal: Proposal) -> Snapshot | None:
        try:
            return snapshot(self._worktree, self._ignore, self._shop.redactor.find)
        except Failure as failure:
            proposal.reason, proposal.detail = failure.reason, failure.detail
            self._worktree.discard()
            return None
