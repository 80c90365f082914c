"""Get a candidate, from the proposer or from a person, and record its tree."""

import dataclasses
import shlex
import time

from autoresearch.evaluation import machine_faults
from autoresearch.git import merge
from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.snapshot import Snapshot, snapshot
from autoresearch.home import numbered
from autoresearch.process.supervisor import Supervisor
from autoresearch.proposers import brief
from autoresearch.proposers.protocol import Proposal
from autoresearch.proposers.run_view import project
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.search import repeats
from autoresearch.search.desk import Desk
from autoresearch.search.measuring import Measuring
from autoresearch.search.trying import Trying
from autoresearch.search.workshop import Workshop
from autoresearch.util.text import listing
from autoresearch.util.values import Failure


class Proposing:
    def __init__(self, shop: Workshop, supervisor: Supervisor, number: int, measuring: Measuring) -> None:
        self._shop, self._tracker, self._state = shop, shop.tracker, shop.tracker.state
        self._desk = Desk(shop, supervisor, number, "proposer", "proposal")
        self._worktree = self._desk.worktree
        scratch = shop.tracker.folder.work / numbered("ignore", number)
        self._ignore = IgnoreRules(shop.store, self._state.start.tree, scratch, shop.evaluator.untracked)
        self._trying = Trying(shop, measuring, self._desk.scratch, self._snapshot)

    def propose(self, attempt: Attempt) -> None:
        if self._state.submissions:
            self._take(attempt, self._state.submissions[0])
            return
        assert attempt.parent is not None
        parent = self._state.attempts[attempt.parent].tree
        assert parent
        start = time.monotonic()
        run = project(self._tracker, self._shop.store, attempt.number, attempt.parent, self._shop.recall)
        if run.tries:
            run = dataclasses.replace(run, try_command=shlex.quote(str(self._trying.command)))
        assignment = self._desk.assign(
            run, parent, brief.build(run), meanwhile=lambda: self._trying.serve(attempt)
        )
        assignment = dataclasses.replace(assignment, env=assignment.env | self._trying.open())
        if (proposal := self._desk.ask(assignment, attempt)) is None:
            return
        taken = None
        try:
            taken = self._snapshot() if proposal.outcome == "proposed" else None
        except Failure as failure:
            proposal.reason, proposal.detail = failure.reason, failure.detail
            self._worktree.discard()
        if taken is None:
            machine_faults.blame_the_disk_if_full(self._worktree)
        self._record(attempt, parent, proposal, taken, time.monotonic() - start, given=assignment.brief)

    def _take(self, attempt: Attempt, entry: events.Entry) -> None:
        """What has been kept since the person's change was made stays, unless the two collide."""
        submitted, store, best = entry.event, self._shop.store, self._state.best
        assert isinstance(submitted, events.Submitted) and best and best.tree
        parent = best.tree
        base = parent if submitted.base is None else self._state.attempts[submitted.base].tree
        assert base
        tree, collisions = merge.merge(
            store, base, parent, submitted.tree, self._tracker.folder.work / "merge"
        )
        log = f"Submitted from {submitted.source}.\n"
        log += f"Merged onto attempt {best.number}.\n" * (tree != submitted.tree)
        if collisions:
            log += (
                f"You and attempt {best.number} changed neighbouring or the same lines of {listing(collisions)}. "
                "Yours was taken whole, so it lacks the kept changes there. To build on them, "
                "`export --apply` first.\n"
            )
        words = {name: self._tracker.text(entry, name) or "" for name in ("hypothesis", "prediction")}
        proposal = Proposal(
            hypothesis=words["hypothesis"], prediction=words["prediction"], log=log.encode(errors="replace")
        )
        self._record(attempt, parent, proposal, Snapshot(tree, []), 0, submission=entry.seq)

    def _record(
        self,
        attempt: Attempt,
        parent: str,
        proposal: Proposal,
        taken: Snapshot | None,
        seconds: float,
        given: str | None = None,
        submission: int | None = None,
    ) -> None:
        store, prose = self._shop.store, self._shop.redactor.prose
        changes = store.changes(parent, taken.tree) if taken else []
        self._tracker.append(
            events.Proposed(
                attempt.number,
                tree=taken.tree if taken else None,
                paths=[change.path for change in changes],
                reason=proposal.reason,
                parameters=proposal.parameters,
                addresses=[prose(each)[:100] for each in proposal.addresses],
                usage=proposal.usage,
                seconds=round(seconds, 3),
                edit=repeats.fingerprint(store, changes) if changes else None,
                submission=submission,
            ),
            brief=given,
            log=proposal.log,
            hypothesis=prose(proposal.hypothesis),
            prediction=prose(proposal.prediction),
            detail=prose(proposal.detail),
            dropped=prose("\n".join(taken.dropped[:100])) if taken else None,
        )
        if taken:
            store.name(attempt.number, taken.tree)
        self._shop.links.check()

    def _snapshot(self) -> Snapshot:
        self._desk.tidy()
        return snapshot(self._worktree, self._ignore, self._shop.redactor.find)
