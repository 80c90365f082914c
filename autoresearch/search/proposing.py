"""Ask the proposer for a candidate, and record the tree that it left."""

import dataclasses
import os
import time

from autoresearch import files
from autoresearch.evaluation import python
from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.snapshot import Snapshot, snapshot
from autoresearch.judge import samples
from autoresearch.process.job import Job, Outcome
from autoresearch.proposers import brief, kinds
from autoresearch.proposers.projection import project
from autoresearch.proposers.protocol import Assignment, Proposal
from autoresearch.search import mishaps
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
        self._worktree = shop.worktree("proposal")
        scratch = shop.tracker.folder.work / "ignore"
        self._ignore = IgnoreRules(shop.store, self._state.start.tree, scratch, shop.evaluator.untracked)

    def propose(self, attempt: Attempt) -> None:
        assert attempt.parent is not None
        start = time.monotonic()
        parent_tree = self._state.attempts[attempt.parent].tree
        assert parent_tree
        assignment = self._assign(attempt.number, attempt.parent, parent_tree)
        proposal = self._proposer.propose(assignment)
        self._worktree.reclaim()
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

    def _assign(self, number: int, parent: int, tree: str) -> Assignment:
        shop, worktree = self._shop, self._worktree
        worktree.restore(tree)
        scratch = worktree.folder / "scratch"
        files.remove(scratch)
        scratch.mkdir()
        run = project(self._tracker, shop.store, number, parent)
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env = python.shield(env, worktree, shop.checkout, self._state.start.redirect_imports)
        live_log = shop.live_log(number, "proposal")

        def supervise(job: Job) -> Outcome:
            shop.pins.check()
            return shop.supervisor.run(dataclasses.replace(job, live_log=str(live_log), secrets=shop.secrets))

        return Assignment(
            run=run,
            brief=shop.redactor.hide_text(brief.build(run)),
            seed=samples.seed(self._state, "proposal", number),
            worktree=worktree.path,
            scratch=scratch,
            env=env | {"PWD": str(worktree.path)},
            supervise=supervise,
        )

    def _snapshot(self, proposal: Proposal) -> Snapshot | None:
        try:
            return snapshot(self._worktree, self._ignore, self._shop.redactor.find)
        except Failure as failure:
            proposal.reason, proposal.detail = failure.reason, failure.detail
            self._worktree.discard()
            return None
