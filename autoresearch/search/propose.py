"""Get a candidate, from the proposer or from a person, and record its tree."""

import dataclasses
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from autoresearch.decision import tuning
from autoresearch.evaluation import machine_faults
from autoresearch.evaluation.local import EvaluatorSetup
from autoresearch.git import merge
from autoresearch.git.ignore import IgnoreRules
from autoresearch.git.snapshot import Snapshot, snapshot
from autoresearch.proposers import brief
from autoresearch.proposers.handoff import Handoff
from autoresearch.proposers.memory import Memory
from autoresearch.proposers.protocol import Proposal
from autoresearch.proposers.run_view import project
from autoresearch.record import events
from autoresearch.record.attempt import Attempt
from autoresearch.record.writer import Tracker
from autoresearch.rules.boundary import Boundary
from autoresearch.search import own_words, repeats
from autoresearch.search.history_file import HistoryFile
from autoresearch.search.measure import Measurer
from autoresearch.search.monitor import Monitor
from autoresearch.search.program import ProgramRunner
from autoresearch.search.tries import Tries
from autoresearch.util.text import listing
from autoresearch.util.values import Failure


class ProposalStep:
    def __init__(
        self,
        tracker: Tracker,
        setup: EvaluatorSetup,
        runner: ProgramRunner,
        measurer: Measurer,
        monitor: Monitor,
        remembered: Callable[[], Memory],
        history: HistoryFile,
        quotes_held_out: Callable[[str], bool],
    ) -> None:
        """`remembered` gives what the brief says of earlier runs."""
        self._tracker, self._state, self._store, self._links = (
            tracker,
            tracker.state,
            setup.store,
            setup.links,
        )
        self._runner, self._remembered = runner, remembered
        self._profiles = measurer.profiles
        self._history, self._quotes_held_out, self._warn = history, quotes_held_out, monitor.warn
        scratch = tracker.folder.work / f"ignore-{runner.worktree.folder.name}"
        evaluator = self._state.config.evaluator
        self._ignore = IgnoreRules(
            setup.store, self._state.start.tree, scratch, evaluator.untracked, evaluator.outputs
        )
        self._tries = Tries(tracker, setup.store, measurer, monitor.lock, runner, self._snapshot)

    def propose(self, attempt: Attempt) -> None:
        self._profiles.ensure(self._state.best)
        if self._state.submissions:
            self._take_submission(attempt, self._state.submissions[0])
            return
        assert attempt.parent is not None
        parent = self._state.attempts[attempt.parent].tree
        assert parent
        start = time.monotonic()
        run = project(self._tracker, self._store, attempt.number, attempt.parent, self._remembered)
        if run.tries:
            run = dataclasses.replace(run, try_command=shlex.quote(str(self._tries.command)))
        history = {"AUTORESEARCH_HISTORY": run.history_file} if run.history_file else {}
        if history:
            self._history.update(run)
        read = tuple(Path(each).parent for each in history.values())
        assignment = self._runner.assign(
            run, parent, brief.build(run), read, meanwhile=lambda: self._tries.serve(attempt)
        )
        assignment = dataclasses.replace(
            assignment, env=assignment.env | history | self._tries.open(self._state.proposer_of(attempt))
        )
        if (proposal := self._runner.ask(assignment, attempt, lambda: self._differs_from(parent))) is None:
            return
        taken = None
        try:
            taken = self._snapshot() if proposal.outcome == "proposed" else None
        except Failure as failure:
            proposal.reason, proposal.detail = failure.reason, failure.detail
            self._runner.worktree.discard()
        if taken is None:
            machine_faults.raise_if_disk_full(self._runner.worktree)
        self._record(attempt, parent, proposal, taken, time.monotonic() - start, given=assignment.brief)

    def _take_submission(self, attempt: Attempt, entry: events.Entry) -> None:
        """Merge it with what has been kept since the person began, unless the two conflict."""
        submitted, store, best = entry.event, self._store, self._state.best
        assert isinstance(submitted, events.Submitted) and best and best.tree
        parent = best.tree
        base = parent if submitted.base is None else self._state.attempts[submitted.base].tree
        assert base
        tree, collisions = merge.merge(
            store, base, parent, submitted.tree, self._tracker.folder.work / "merge"
        )
        log = f"Submitted from {submitted.source}.\n"
        if tree != submitted.tree:
            log += f"Merged onto attempt {best.number}.\n"
        if collisions:
            log += (
                f"You and attempt {best.number} changed neighbouring or the same lines of {listing(collisions)}. "
                "Yours was taken whole, so it lacks the kept changes there. To build on them, "
                "`export --apply` first.\n"
            )
        proposal = Proposal(log=log.encode(errors="replace"))
        for name in ("hypothesis", "prediction", "notes"):
            setattr(proposal, name, self._tracker.text(entry, name) or "")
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
        store, prose = self._store, self._runner.secrets.redactor.prose
        changes = store.changes(parent, taken.tree) if taken else []
        drawn = (
            bool(proposal.parameters) and self._state.proposer_of(attempt).can.draws_points
        )  # our own words
        words = own_words.storable(
            {name: getattr(proposal, name) for name in ("hypothesis", "prediction", "notes", "detail")},
            self._runner.secrets.redactor,
            lambda text: not drawn and self._quotes_held_out(text),
            lambda message: self._warn(f"Attempt {attempt.number}: {message}"),
        )
        handoff = Handoff(
            Boundary.of(self._state), store, parent, taken.tree if taken else parent, self._showable
        )
        if proposal.tune and changes and tuning.is_on(self._state):
            handoff.take(proposal.tune)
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
                tune=handoff.accepted,
            ),
            brief=given,
            log=proposal.log,
            request=None,
            **words,
            untuned="\n".join(handoff.refusals),
            dropped=prose("\n".join(taken.dropped[:100])) if taken else None,
        )
        if taken:
            store.name(attempt.number, taken.tree)
        self._links.check()

    def _showable(self, text: str) -> str:
        return "" if self._quotes_held_out(text) else self._runner.secrets.redactor.prose(text)

    def _differs_from(self, tree: str) -> bool:
        try:
            return self._snapshot().tree != tree
        except Failure:
            return True

    def _snapshot(self) -> Snapshot:
        self._runner.program.tidy()
        return snapshot(self._runner.worktree, self._ignore, self._runner.secrets.redactor.find)
